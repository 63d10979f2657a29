"""`patterncc softplc`"""

from contextlib import suppress
from typing import Annotated

import typer

from patterncc.cli import link_options, options
from patterncc.cli.console import print_message, print_result
lazy from patterncc.api.softplc import start_softplc


def command(
    build_directory: link_options.BuildDirectoryArgument,
    port: Annotated[
        str,
        typer.Option("--port", help="Where to listen: [rtu+]tcp://host:port, or a serial device."),
    ] = "tcp://127.0.0.1:5020",
    speed: Annotated[float, typer.Option("--speed", help="Times faster than real time.")] = 1,
    data: options.DataOption = None,
    faults: Annotated[
        list[str] | None,
        typer.Option("--fault", help="Play the simulated rig with this fault. May be repeated."),
    ] = None,
    idle: Annotated[bool, typer.Option("--idle", help="Play no cycles, begin no crop.")] = False,
    blank: Annotated[bool, typer.Option("--blank", help="Start with no settings.")] = False,
    async_io: Annotated[
        bool,
        typer.Option("--async-io", help="Apply writes a scan later, and serve reads in mid-scan."),
    ] = False,
    target: options.TargetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Run a compiled program on a simulated PLC, behind Modbus."""

    plc = start_softplc(
        build_directory,
        port,
        speed=speed,
        data=data,
        faults=faults or (),
        idle=idle,
        blank=blank,
        target=target,
        async_io=async_io,
    )
    with plc, suppress(KeyboardInterrupt):
        station = plc.soft_plc.plant.modbus.station
        fields = {"port": plc.port, "station": station}
        print_result(f"A simulated PLC is station {station} on {plc.port}", fields, as_json)
        print_message("Press Ctrl-C to stop it.")
        plc.wait_until_stopped()
        raise typer.Exit(1)  # the server thread ends only after an internal error
