"""Simulates a twin-vessel bioreactor during the 70 s in which air pushes the medium across.

    regulator - line (Ps) - filter - medium vessel (Pfv) - siphon - plant vessel (Pfll) - filter

The air and liquid balances are integrated with the explicit Euler method. The layout and the six
leak locations are those of Loyola-González et al. (Sensors, 2019). The constants are chosen to
reach the pressures in that paper's patterns, and are not fitted to any rig. Pressures are in gauge
bar, volumes in litres, and conductances in litres per second per bar.
"""

from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import Cycles, FloatArray, IntArray, Series
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name
from patterncc.support.parameters import format_parameter

SENSOR_NAMES = ("Ps", "Pfv", "Pfll")
SAMPLE_COUNT = 70
CLASS_DESCRIPTIONS = frozendict(
    {
        "normal": "no fault",
        "fault 1": "leaks at the siphon fittings of both vessels",
        "fault 2": "leaks at the filter fittings of both vessels",
        "fault 3": "leak at the siphon fitting of the plant vessel",
        "fault 4": "leak at the siphon fitting of the medium vessel",
        "fault 5": "leak at the filter fitting of the plant vessel",
        "fault 6": "leak at the filter fitting of the medium vessel",
        "blockage": "plant waste blocks the siphon tube",
    }
)
CLASS_LABELS = tuple(CLASS_DESCRIPTIONS)

_STEPS_PER_SECOND = 5
_LINE_TIME_CONSTANT = 1.5  # seconds
_NOISE_DEVIATION = 0.0015
_ZERO_ERROR_DEVIATION = _NOISE_DEVIATION * 0.7  # constant within a run
_READING_DECIMALS = 3
_LEAK_REFERENCE_PRESSURE = 0.1  # at which a leak has its nominal conductance
_LAMINAR_PRESSURE = 0.01  # below this, the flow through a leak is laminar
_MAX_BLOCKAGE_START_SECONDS = 35
_MEDIUM_VESSEL_VOLUME = 2
_PLANT_VESSEL_VOLUME = 2.5
_SIPHON_DRY_VOLUME = 0.04  # with less medium than this, the siphon begins to draw air
_INITIAL_HEAD = 0.012
_HEAD_PER_LITRE = 0.02  # one level falls as the other rises
_AIR_CONDUCTANCE_RATIO = 3  # of air to liquid in the siphon
_MAX_SIPHON_LOSS_FRACTION = 0.7


class BioreactorDataset(NamedTuple):
    cycles: Cycles
    labels: list[str]
    run_numbers: list[int]  # for each cycle, from 1


class _BioreactorParameters(NamedTuple):
    """The parameters of the bioreactor without faults, with a value for each cycle."""

    regulator_pressure: FloatArray
    supply_conductance: FloatArray
    inlet_filter_conductance: FloatArray
    siphon_conductance: FloatArray
    vent_filter_conductance: FloatArray
    medium_volume: FloatArray


# These have a row for each field of _BioreactorParameters. The deviations are relative.
_NOMINAL_PARAMETERS = np.array([0.195, 0.5, 0.4, 0.7, 0.5, 1.0])[:, None]
_RUN_DEVIATIONS = np.array([0.025, 0.04, 0.05, 0.05, 0.05, 0.04])[:, None]
_CYCLE_DEVIATIONS = _RUN_DEVIATIONS / 2


class _FaultParameters(NamedTuple):
    """The conductance of each leak and the blockage of the siphon, with a value for each cycle."""

    medium_filter_leak: FloatArray
    medium_siphon_leak: FloatArray
    plant_filter_leak: FloatArray
    plant_siphon_leak: FloatArray
    blocked_fraction: FloatArray
    blockage_start_seconds: FloatArray


def simulate_cycles(
    cycle_count: int = 1200, run_count: int = 10, seed: int = 0
) -> BioreactorDataset:
    """Simulate cycles of every class, half of them normal. The parameters drift between runs."""
    if not 1 <= run_count <= cycle_count:
        raise InputError(
            f"{cycle_count} cycles cannot fill {run_count} runs",
            f"Set {format_parameter('runs')} from 1 to the number of cycles, "
            f"or increase {format_parameter('cycles')}.",
            code=ErrorCode.INVALID_VALUE,
            parameter="runs",
        )
    rng = np.random.default_rng(seed)
    run_indices = np.arange(cycle_count) * run_count // cycle_count
    class_pattern = np.ravel([(0, fault) for fault in range(1, len(CLASS_LABELS))])
    order_within_runs = np.argsort(run_indices + rng.random(cycle_count))
    class_indices = np.resize(class_pattern, cycle_count)[order_within_runs]
    readings = _simulate_readings(class_indices, run_indices, rng)
    samples = tuple(range(1, SAMPLE_COUNT + 1))
    series = tuple(
        Series(name, samples, rows) for name, rows in zip(SENSOR_NAMES, readings, strict=True)
    )
    return BioreactorDataset(
        cycles=Cycles(series, cycle_count),
        labels=[CLASS_LABELS[index] for index in class_indices],
        run_numbers=(run_indices + 1).tolist(),
    )


def simulate_single_cycle(label: str = "normal", seed: int = 0) -> dict[str, FloatArray]:
    """Return the readings of each sensor, in bar, for one cycle of the class `label`."""
    if label not in CLASS_LABELS:
        raise InputError(
            f'the simulated rig has no class "{label}"',
            suggest_name(label, CLASS_LABELS),
            code=ErrorCode.UNKNOWN_NAME,
        )
    class_indices = np.array([CLASS_LABELS.index(label)])
    run_indices = np.zeros(1, dtype=np.int64)
    readings = _simulate_readings(class_indices, run_indices, np.random.default_rng(seed))
    return dict(zip(SENSOR_NAMES, readings[:, :, 0], strict=True))


def _simulate_readings(
    class_indices: IntArray, run_indices: IntArray, rng: np.random.Generator
) -> FloatArray:
    """Return the pressures with zero error and noise, indexed by sensor, sample and cycle."""
    run_count = run_indices.max() + 1
    parameter_count = len(_NOMINAL_PARAMETERS)
    run_drift = _RUN_DEVIATIONS * rng.normal(size=(parameter_count, run_count))
    cycle_drift = _CYCLE_DEVIATIONS * rng.normal(size=(parameter_count, len(class_indices)))
    factors = np.exp(run_drift[:, run_indices] + cycle_drift)
    parameters = _BioreactorParameters(*(_NOMINAL_PARAMETERS * factors))
    pressures = _integrate_pressures(parameters, _sample_faults(class_indices, rng))
    zero_errors = rng.normal(0, _ZERO_ERROR_DEVIATION, (len(SENSOR_NAMES), 1, run_count))
    noise = rng.normal(0, _NOISE_DEVIATION, pressures.shape)
    readings = np.round(pressures + zero_errors[:, :, run_indices] + noise, _READING_DECIMALS)
    return np.asarray(readings + 0.0)  # The addition converts -0.0 to 0.0.


def _sample_faults(class_indices: IntArray, rng: np.random.Generator) -> _FaultParameters:
    cycle_count = len(class_indices)

    def sample_severity(low: float, high: float, *labels: str) -> FloatArray:
        """Return a log-uniform value for the cycles of `labels`, and 0 for all others."""
        is_affected = np.isin(class_indices, [CLASS_LABELS.index(label) for label in labels])
        return np.where(is_affected, np.exp(rng.uniform(np.log(low), np.log(high), cycle_count)), 0)

    return _FaultParameters(
        medium_filter_leak=sample_severity(0.13, 0.6, "fault 2", "fault 6"),
        medium_siphon_leak=sample_severity(0.07, 0.3, "fault 1", "fault 4"),
        plant_filter_leak=sample_severity(0.18, 0.9, "fault 2", "fault 5"),
        plant_siphon_leak=sample_severity(0.08, 0.3, "fault 1", "fault 3"),
        blocked_fraction=sample_severity(0.35, 0.97, "blockage"),
        blockage_start_seconds=rng.uniform(0, _MAX_BLOCKAGE_START_SECONDS, cycle_count),
    )


def _compute_leak_flow(conductance: FloatArray, pressure: FloatArray) -> FloatArray:
    """Return orifice flow, which grows with the square root of `pressure` once it is turbulent."""
    turbulence_factor = np.sqrt(_LEAK_REFERENCE_PRESSURE / (np.abs(pressure) + _LAMINAR_PRESSURE))
    return conductance * pressure * turbulence_factor


def _integrate_pressures(parameters: _BioreactorParameters, faults: _FaultParameters) -> FloatArray:
    """Integrate all cycles at once, and return the pressures by sensor, sample and cycle."""
    cycle_count = len(parameters.medium_volume)
    line, medium, plant = np.zeros((3, cycle_count))  # the pressures Ps, Pfv and Pfll
    moved_volume = np.zeros(cycle_count)
    pressures = np.empty((len(SENSOR_NAMES), SAMPLE_COUNT, cycle_count))
    for step in range(SAMPLE_COUNT * _STEPS_PER_SECOND):
        is_blocked = step / _STEPS_PER_SECOND >= faults.blockage_start_seconds
        open_fraction = np.where(is_blocked, 1 - faults.blocked_fraction, 1)
        siphon_conductance = parameters.siphon_conductance * open_fraction
        wet_fraction = np.clip((parameters.medium_volume - moved_volume) / _SIPHON_DRY_VOLUME, 0, 1)
        head = _INITIAL_HEAD + _HEAD_PER_LITRE * moved_volume
        liquid_flow = wet_fraction * siphon_conductance * np.maximum(medium - plant - head, 0)
        air_conductance = (1 - wet_fraction) * _AIR_CONDUCTANCE_RATIO * siphon_conductance
        air_flow = air_conductance * np.maximum(medium - plant - head / 2, 0)

        # The plant vessel's siphon fitting is on the tube, so it can leak only the tube's flow.
        siphon_loss = np.minimum(
            _compute_leak_flow(faults.plant_siphon_leak, (medium + plant) / 2),
            (liquid_flow + air_flow) * _MAX_SIPHON_LOSS_FRACTION,
        )
        inlet_flow = parameters.inlet_filter_conductance * (line - medium)
        supply_flow = inlet_flow + _compute_leak_flow(faults.medium_filter_leak, line)
        medium_loss = _compute_leak_flow(faults.medium_siphon_leak, medium)
        medium_net_flow = inlet_flow - liquid_flow - air_flow - medium_loss
        plant_loss = _compute_leak_flow(faults.plant_filter_leak, plant)
        vent_flow = parameters.vent_filter_conductance * plant + plant_loss
        plant_net_flow = liquid_flow + air_flow - siphon_loss - vent_flow

        steady_line = parameters.regulator_pressure - supply_flow / parameters.supply_conductance
        medium_air_volume = _MEDIUM_VESSEL_VOLUME - parameters.medium_volume + moved_volume
        plant_air_volume = _PLANT_VESSEL_VOLUME - moved_volume
        line = line + (steady_line - line) / (_LINE_TIME_CONSTANT * _STEPS_PER_SECOND)
        medium = medium + medium_net_flow * (1 + medium) / (medium_air_volume * _STEPS_PER_SECOND)
        plant = plant + plant_net_flow * (1 + plant) / (plant_air_volume * _STEPS_PER_SECOND)
        moved_volume = moved_volume + liquid_flow / _STEPS_PER_SECOND
        pressures[:, step // _STEPS_PER_SECOND] = line, medium, plant
    return pressures
