"""Runs a compiled program on a simulated PLC behind a real Modbus server."""

from collections.abc import Sequence
from typing import Self

lazy import pandas as pd

from patterncc.api.inputs import load_cycles
from patterncc.ir.cycles import Cycles
from patterncc.runtime.modbus.ports import LOOPBACK_HOST, check_station_number, parse_port
from patterncc.runtime.softplc import cycle_sources
from patterncc.runtime.softplc.controller import SoftPlc
from patterncc.runtime.softplc.server import SoftPlcServer
from patterncc.support.files import PathLike


class SoftPlcSession(SoftPlcServer):
    """A running soft PLC that listens on `port`. Close it, or use it in a `with` block."""

    def inject(self, fault: str = "normal", seed: int = 0) -> None:
        """Run one cycle of the simulated rig, as fast as possible.

        Args:
            fault: The name of the fault to simulate.
            seed: The seed of the simulated noise.
        """
        self.run_cycle(cycle_sources.simulate_cycle_samples(self.soft_plc.plant, fault, seed))

    def play(self, data: PathLike | pd.DataFrame | Cycles) -> list[int]:
        """Run recorded cycles as fast as possible, and return the verdict code of each.

        Args:
            data: The table of cycles.
        """
        plant = self.soft_plc.plant
        cycles = cycle_sources.convert_to_samples(load_cycles(data, plant), plant)
        return [self.run_cycle(samples) for samples in cycles]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()


def start_softplc(
    folder: PathLike,
    port: str = f"tcp://{LOOPBACK_HOST}:0",
    *,
    speed: float = 1,
    data: PathLike | pd.DataFrame | Cycles | None = None,
    faults: Sequence[str] = (),
    idle: bool = False,
    blank: bool = False,
    target: str | None = None,
    async_io: bool = False,
) -> SoftPlcSession:
    """Serve the program in `folder`. By default it plays healthy cycles of the simulated rig.

    Args:
        folder: The build directory of the program.
        port: Where to listen. The default is a free TCP port that only this computer can reach.
        speed: The ratio of simulated time to real time.
        data: A table of cycles to play repeatedly. A plant that is not the rig's needs one.
        faults: The faults of the simulated rig to play in turn.
        idle: Play no cycles, and begin no crop.
        blank: Start with no settings, like a PLC whose program has just been typed.
        target: The name of the PLC target, if `folder` holds several.
        async_io: Apply each write when the next scan starts, and serve reads in mid-scan.
    """
    cycle_sources.check_playback_options(speed, data is not None, faults, idle)
    listen_port = parse_port(port)
    soft_plc = SoftPlc.from_build_directory(folder, target)
    check_station_number(listen_port, soft_plc.plant)
    cycles = None if data is None else load_cycles(data, soft_plc.plant)
    soft_plc.cycle_source = cycle_sources.create_cycle_source(soft_plc.plant, cycles, faults, idle)
    if not blank:
        soft_plc.initialize_state(begin_crop=not idle)
    return SoftPlcSession(soft_plc, listen_port, speed, async_io)
