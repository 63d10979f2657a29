"""Records a cycle's samples, detects sensor faults, and runs the inline rules or the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from patterncc.ir.formatting import format_number
from patterncc.ir.plant import INT_MAX, INT_MIN, NOT_JUDGED_CODE, Sensor
from patterncc.ir.rules import Relation
from patterncc.ir.scan_program import (
    ALWAYS,
    NEVER,
    Action,
    ArrayElement,
    BlockInterface,
    Coil,
    Compare,
    Condition,
    Move,
    Rung,
    Section,
    Statement,
    Variable,
    Word,
    make_and,
    make_increment,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.scope import Scope


@dataclass(frozen=True, kw_only=True)
class RuleLogic:
    """The part of a detector that evaluates rules. `body` writes `decided` and the verdict."""

    body: Sequence[Statement]
    on_start: Sequence[Action]
    # Receives "any sensor is faulty". Unless this is `scope.faulty`, `body` writes that bit.
    fault_input: Variable
    unavailable: Condition = NEVER  # no verdict can be given
    # Additional parameters of the detector's function block.
    inputs: Mapping[str, Word] = frozendict()
    outputs: Mapping[str, Word] = frozendict()
    arrays: Mapping[str, Variable] = frozendict()


def lower_detector(scope: Scope, rule_logic: RuleLogic, can_be_interrupted: bool) -> Section:
    """Lower sampling around `rule_logic`. An interrupted cycle without a verdict is not judged."""
    plant = scope.plant
    readings = scope.get_register("readings")
    sample = scope.get_register("sample")
    verdict = scope.get_register("verdict")
    has_samples_left = Compare(sample, Relation.LT, plant.sample_count)
    keeps_running = make_and(scope.running, has_samples_left, negate(scope.abort))
    is_interrupted: Condition = NEVER
    if can_be_interrupted:
        is_interrupted = make_and(scope.abort, Compare(verdict, Relation.EQ, 0))
    history_rungs = _lower_history(scope)
    body = (
        make_rung(
            scope.start,
            Move(verdict, 0),
            Move(sample, 0),
            *rule_logic.on_start,
            comment="Begin a cycle",
        ),
        make_rung(make_or(keeps_running, scope.start), Coil(scope.running)),
        make_rung(
            make_and(scope.running, scope.tick, negate(scope.start)),
            Coil(scope.sample_taken),
            make_increment(sample),
            comment="Take a sample",
        ),
        *history_rungs,
        *(
            _lower_range_check(scope, sensor, readings[index])
            for index, sensor in enumerate(plant.sensors)
        ),
        make_rung(make_or(*map(scope.get_fault_bit, plant.sensors)), Coil(rule_logic.fault_input)),
        *rule_logic.body,
        make_rung(
            make_or(make_and(scope.decided, scope.faulty), is_interrupted, rule_logic.unavailable),
            Move(verdict, NOT_JUDGED_CODE),
            comment="Not judged",
        ),
    )
    return Section("Detector", body, _build_interface(scope, rule_logic, history_rungs))


def _build_interface(
    scope: Scope, rule_logic: RuleLogic, history_rungs: tuple[Rung, ...]
) -> BlockInterface:
    sensors = scope.plant.sensors
    readings = scope.get_register("readings")
    inputs: dict[str, Word] = {
        "Start": scope.start,
        "Tick": scope.tick,
        **{f"In_{sensor.name}": readings[index] for index, sensor in enumerate(sensors)},
        "Abort": scope.abort,
        **rule_logic.inputs,
    }
    outputs: dict[str, Word] = {
        "Verdict": scope.get_register("verdict"),
        "Decided": scope.decided,
        "Running": scope.running,
        "Sample": scope.get_register("sample"),
        "Taken": scope.sample_taken,
        "SensorFault": scope.faulty,
        **{f"Fault_{sensor.name}": scope.get_fault_bit(sensor) for sensor in sensors},
        **rule_logic.outputs,
    }
    return BlockInterface(inputs, outputs, rule_logic.arrays, history_rungs)


def _lower_history(scope: Scope) -> tuple[Rung, ...]:
    """Store samples by number, so that each has a fixed address."""
    history = scope.get_register("history")
    readings = scope.get_register("readings")
    sample = scope.get_register("sample")
    series_moves = []
    scalar_moves = []
    for index, sensor in enumerate(scope.plant.sensors):
        offset = scope.register_map.history_offsets[sensor.name]
        if sensor.is_scalar or scope.plant.sample_count == 1:
            scalar_moves.append(Move(history[offset + 1], readings[index]))
        else:
            series_moves.append(Move(ArrayElement(history, offset, sample), readings[index]))
    rungs = (
        make_rung(scope.sample_taken, *series_moves),
        make_rung(make_and(scope.sample_taken, _get_first_sample_condition(scope)), *scalar_moves),
    )
    return tuple(rung for rung in rungs if rung.actions)


def _get_first_sample_condition(scope: Scope) -> Condition:
    if scope.plant.sample_count == 1:
        return ALWAYS
    return Compare(scope.get_register("sample"), Relation.EQ, 1)


def _lower_range_check(scope: Scope, sensor: Sensor, reading: ArrayElement) -> Rung:
    """Set the fault bit of `sensor`, until the next start, when a sample of it is invalid."""
    low, high = sensor.valid_counts
    is_out_of_range = make_or(
        Compare(reading, Relation.LT, low) if low > INT_MIN else NEVER,
        Compare(reading, Relation.GT, high) if high < INT_MAX else NEVER,
    )
    is_sampled = _get_first_sample_condition(scope) if sensor.is_scalar else ALWAYS
    is_invalid_sample = make_and(is_out_of_range, scope.sample_taken, is_sampled)
    fault_bit = scope.get_fault_bit(sensor)
    low_text, high_text = (format_number(sensor.scale.to_reading(count)) for count in (low, high))
    return make_rung(
        make_and(make_or(is_invalid_sample, fault_bit), negate(scope.start)),
        Coil(fault_bit),
        comment=f"{sensor.name} is valid from {low_text} to {high_text} {sensor.unit}",
    )
