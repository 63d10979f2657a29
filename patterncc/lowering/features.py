"""Lowers each kind of feature to the arithmetic that computes its total in counts."""

from collections.abc import Iterable
from typing import assert_never

from patterncc.ir.features import Feature, MeanDifference, Window, WindowMean
from patterncc.ir.plant import INT_MAX, INT_MIN
from patterncc.ir.scan_program import (
    Action,
    Compute,
    Move,
    Rung,
    Variable,
    Word,
    make_increment,
    make_rung,
)
from patterncc.lowering.scope import Scope


def lower_feature(scope: Scope, feature: Feature, name: str) -> tuple[list[Action], Word]:
    """Return the actions that compute the total of `feature`, and the word that then holds it.

    `name` names the result variable, if one is needed. The actions run after the feature's last
    sample, and cannot overflow unless one of its sensors is faulty.
    """
    long_result = scope.declare_variable(name, "long")
    match feature:
        case WindowMean(window):
            if window.length == 1:
                return [], scope.get_sample_element(window.sensor, window.first)
            return _lower_window_sum(scope, window, long_result)
        case MeanDifference(left, right):
            if samples := get_sample_pair(scope, feature):
                return _lower_sample_difference(scope, feature, samples, name)
            left_actions, left_sum = _lower_window_sum(scope, left, long_result)
            right_actions, right_sum = _lower_window_sum(scope, right, scope.scratch_long)
            subtract = Compute(long_result, left_sum, "-", right_sum)
            return [*left_actions, *right_actions, subtract], long_result
        case _:
            assert_never(feature)


def get_sample_pair(scope: Scope, feature: Feature) -> tuple[Word, Word] | None:
    """Return the two words of `feature` if it is the difference of two single samples."""
    if not isinstance(feature, MeanDifference) or feature.left.length > 1:
        return None
    return (
        scope.get_sample_element(feature.left.sensor, feature.left.first),
        scope.get_sample_element(feature.right.sensor, feature.right.first),
    )


def lower_accumulators(
    scope: Scope, features: Iterable[Feature]
) -> tuple[list[Action], list[Rung]]:
    """Return the actions for a cycle's start, and the rungs for each sample, that `features` need.

    They maintain the variables that the actions of `lower_feature` read.
    """
    summed_sensors: set[str] = set()
    for feature in dict.fromkeys(features):
        match feature:
            case WindowMean() | MeanDifference():
                summed_sensors |= {window.sensor for window in feature.windows if window.length > 1}
            case _:
                assert_never(feature)
    return _lower_prefix_sums(scope, summed_sensors)


def _lower_prefix_sums(scope: Scope, summed_sensors: set[str]) -> tuple[list[Action], list[Rung]]:
    """Keep prefix sums of `summed_sensors`, so that the sum of any window takes one subtraction."""
    on_start: list[Action] = []
    rungs = []
    for index, sensor in enumerate(scope.plant.sensors):
        if sensor.name not in summed_sensors:
            continue
        sums = _get_prefix_sums(scope, sensor.name)
        on_start.append(Move(sums[0], 0))
        rungs.append(
            make_rung(
                scope.sample_taken,
                Move(scope.scratch_long, scope.get_register("readings")[index]),
                make_increment(sums[0], scope.scratch_long),
                Move(sums[scope.get_register("sample")], sums[0]),
                comment=f"The sum of {sensor.name} so far, for its means",
            )
        )
    return on_start, rungs


def _get_prefix_sums(scope: Scope, sensor_name: str) -> Variable:
    """Element k is the sum of samples 1 to k, and element 0 is the running sum."""
    return scope.declare_variable(f"sums of {sensor_name}", "long", scope.plant.sample_count + 1)


def _lower_window_sum(scope: Scope, window: Window, result: Variable) -> tuple[list[Action], Word]:
    sums = _get_prefix_sums(scope, window.sensor)
    if window.first == 1:
        return [], sums[window.last]
    return [Compute(result, sums[window.last], "-", sums[window.first - 1])], result


def _lower_sample_difference(
    scope: Scope, feature: MeanDifference, samples: tuple[Word, Word], name: str
) -> tuple[list[Action], Word]:
    """Subtract in 16 bits if every valid result fits, or else in 32 bits."""
    left, right = samples
    min_total, max_total = feature.get_total_bounds(scope.plant)
    if min_total >= INT_MIN and max_total <= INT_MAX:
        result = scope.declare_variable(name, "int")
        return [Compute(result, left, "-", right)], result
    result = scope.declare_variable(name, "long")
    actions: list[Action] = [
        Move(result, left),
        Move(scope.scratch_long, right),
        Compute(result, result, "-", scope.scratch_long),
    ]
    return actions, result
