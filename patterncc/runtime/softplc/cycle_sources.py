"""Produces the cycles that a soft PLC receives: from a table, or from the simulated bioreactor."""

import itertools
import math
from collections.abc import Iterator, Sequence

from patterncc.ir.cycles import Cycles, Series
from patterncc.ir.plant import Plant
from patterncc.process_models import bioreactor
from patterncc.runtime.softplc.controller import CycleSamples
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.parameters import format_parameter
from patterncc.verify.testing.vectors import build_data_vectors


def check_playback_options(
    speed: float, has_data: bool, faults: Sequence[str], is_idle: bool
) -> None:
    """Raise InputError if `speed` is invalid, or if several sources of cycles are selected."""
    if not 0 <= speed < math.inf:
        raise InputError(
            f"the speed cannot be {speed}",
            "Give 1 for real time, or 60 for faster.",
            code=ErrorCode.INVALID_VALUE,
            parameter="speed",
        )
    if sum([has_data, bool(faults), is_idle]) > 1:
        raise InputError(
            f"{format_parameter('data')}, {format_parameter('faults')} and "
            f"{format_parameter('idle', True)} exclude each other",
            "Give only one of them.",
            code=ErrorCode.CONFLICT,
        )


def create_cycle_source(
    plant: Plant, cycles: Cycles | None, faults: Sequence[str], is_idle: bool
) -> Iterator[CycleSamples]:
    """Repeat `cycles`, or else simulate each of `faults` in turn, without end.

    With neither, simulate healthy cycles if `plant` has the bioreactor's sensors, unless `is_idle`.
    """
    if cycles is not None:
        return itertools.cycle(convert_to_samples(cycles, plant))
    if faults or (_is_bioreactor(plant) and not is_idle):
        return _simulate_fault_sequence(plant, faults or ["normal"])
    return iter(())


def convert_to_samples(cycles: Cycles, plant: Plant) -> list[CycleSamples]:
    if not plant.sensors:
        raise InputError(
            "this program has no sensors to play cycles into",
            "Give it no data.",
            code=ErrorCode.UNSUPPORTED,
            parameter="data",
        )
    return [counts.T.tolist() for counts in build_data_vectors(cycles, plant).counts]


def simulate_cycle_samples(plant: Plant, fault: str, seed: int) -> CycleSamples:
    """Return one cycle of the simulated bioreactor with `fault`, in the counts of `plant`."""
    if not _is_bioreactor(plant):
        sensor_names = ", ".join(bioreactor.SENSOR_NAMES)
        raise InputError(
            f"the simulated rig gives {bioreactor.SAMPLE_COUNT} samples of {sensor_names}",
            f"For another plant, give a table of cycles with {format_parameter('data')}.",
            code=ErrorCode.UNSUPPORTED,
            parameter="data",
        )
    sample_numbers = tuple(range(1, bioreactor.SAMPLE_COUNT + 1))
    readings = bioreactor.simulate_single_cycle(fault, seed)
    series = (Series(name, sample_numbers, values[:, None]) for name, values in readings.items())
    return convert_to_samples(Cycles(tuple(series), 1), plant)[0]


def _is_bioreactor(plant: Plant) -> bool:
    return (
        set(plant.sensors_by_name) == set(bioreactor.SENSOR_NAMES)
        and plant.sample_count == bioreactor.SAMPLE_COUNT
    )


def _simulate_fault_sequence(plant: Plant, faults: Sequence[str]) -> Iterator[CycleSamples]:
    """Simulate the first round at once, to refuse an unknown fault before the server starts."""
    first_round = [simulate_cycle_samples(plant, fault, seed) for seed, fault in enumerate(faults)]
    later_rounds = (
        simulate_cycle_samples(plant, fault, seed)
        for seed, fault in enumerate(itertools.cycle(faults), len(faults))
    )
    return itertools.chain(first_round, later_rounds)
