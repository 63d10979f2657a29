"""Converts comparison nodes to validated predicates. Only this module builds features from text."""

from fractions import Fraction
from typing import assert_never

from patterncc.frontend.rules.name_resolution import SensorResolver
from patterncc.frontend.rules.syntax import (
    ComparisonNode,
    DifferenceNode,
    FeatureNode,
    SampleReferenceNode,
    SourceLine,
    is_number,
    parse_number,
)
from patterncc.ir.features import Feature, MeanDifference, WindowMean
from patterncc.ir.formatting import format_name, format_number, quote_text
from patterncc.ir.rules import Predicate, Relation
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name


class PredicateResolver:
    """Resolves the comparisons of one file, and records which sensors are nominal."""

    def __init__(self, sensor_resolver: SensorResolver, decide_at: int | None) -> None:
        self._sensor_resolver = sensor_resolver
        self._decide_at = decide_at
        self._reference_cache: dict[tuple[str, int | None, int | None], Feature] = {}
        self._nominal_values: dict[str, tuple[str, ...]] = {}
        if source := sensor_resolver.plant or sensor_resolver.cycles:
            for name, sensor in source.sensors_by_name.items():
                self._nominal_values[name] = sensor.nominal_values
        # Without a plant or a table, the first comparison of a sensor gives its type.
        self._is_nominal_by_name = {
            name: bool(values) for name, values in self._nominal_values.items()
        }

    def resolve_predicate(
        self, line: SourceLine, comparison: ComparisonNode, is_voting_rule: bool
    ) -> Predicate:
        """Return the predicate of `comparison`. DECIDE AT applies only if `is_voting_rule`."""
        location = line.get_location(comparison.feature.start, comparison.end)
        try:
            feature = self._resolve_feature(line, comparison.feature)
            if is_voting_rule and self._decide_at and feature.last_sample > self._decide_at:
                raise InputError(
                    f"sample {feature.last_sample} comes after DECIDE AT {self._decide_at}",
                    "Use an earlier sample, or decide later.",
                    code=ErrorCode.CONFLICT,
                )
            threshold = self._resolve_threshold(feature, comparison)
        except InputError as error:
            raise error.with_location(error.place or location) from None
        return Predicate(feature, comparison.relation, threshold, location)

    def _resolve_feature(self, line: SourceLine, node: FeatureNode) -> Feature:
        match node:
            case SampleReferenceNode():
                return self._resolve_reference(line, node)
            case DifferenceNode():
                return self._resolve_difference(line, node)
            case _:
                assert_never(node)

    def _resolve_reference(self, line: SourceLine, node: SampleReferenceNode) -> Feature:
        key = node.name, node.first, node.last
        try:
            if node.last is not None and not node.is_mean:
                raise InputError(
                    "a window needs mean( )", "Write it as mean(Ps10..14).", code=ErrorCode.SYNTAX
                )
            if key not in self._reference_cache:
                window, preceding = self._sensor_resolver.resolve_windows(*key)
                feature = MeanDifference(window, preceding) if preceding else WindowMean(window)
                self._reference_cache[key] = feature
        except InputError as error:
            raise error.with_location(line.get_location(node.start, node.end)) from None
        return self._reference_cache[key]

    def _resolve_difference(self, line: SourceLine, node: DifferenceNode) -> MeanDifference:
        left = self._resolve_reference(line, node.left)
        right = self._resolve_reference(line, node.right)
        if not (isinstance(left, WindowMean) and isinstance(right, WindowMean)):
            raise InputError(
                "a delta cannot be part of a difference",
                "Subtract samples or means, as in Ps10 - Ps5.",
                code=ErrorCode.UNSUPPORTED,
            )
        if left.window.length != right.window.length:
            raise InputError(
                f"these windows hold {left.window.length} and {right.window.length} samples",
                "Give both the same length.",
                code=ErrorCode.CONFLICT,
            )
        self._sensor_resolver.check_compatible_scales(left.sensor, right.sensor)
        return MeanDifference(left.window, right.window)

    def _resolve_threshold(self, feature: Feature, comparison: ComparisonNode) -> Fraction | str:
        threshold = comparison.threshold
        if isinstance(threshold, str):
            return self._resolve_quoted_value(feature, comparison.relation, threshold)
        for window in feature.windows:
            if self._is_nominal_by_name.setdefault(window.sensor, False):
                values = self._nominal_values.get(window.sensor, (format_number(threshold),))
                example = f"{window.format_source()} = {quote_text(values[0])}"
                raise InputError(
                    f"{window.sensor} holds words, not numbers",
                    f"Compare it with a value in quotes: {example}.",
                    code=ErrorCode.INVALID_VALUE,
                )
        return threshold

    def _resolve_quoted_value(
        self, feature: Feature, relation: Relation, value: str
    ) -> Fraction | str:
        sensor = feature.sensor
        if relation not in (Relation.EQ, Relation.NE) or not feature.is_single_sample:
            raise InputError(
                "a value in quotes can only be compared with one sample, by = or <>",
                "If it is a number, remove the quotes.",
                code=ErrorCode.INVALID_VALUE,
            )
        if not self._is_nominal_by_name.setdefault(sensor, True):
            if is_number(value):  # a CSV file cannot state that its 1, 2 and 3 are labels
                return parse_number(value)
            if not self._is_blank_column(sensor):
                raise InputError(
                    f"{sensor} holds numbers, not words",
                    f"Compare {format_name(sensor)} with a number.",
                    code=ErrorCode.INVALID_VALUE,
                )
        if self._sensor_resolver.plant and value not in self._nominal_values[sensor]:
            raise InputError(
                f"{quote_text(value)} is not one of the plant's values for {sensor}",
                suggest_name(value, self._nominal_values[sensor]),
                code=ErrorCode.UNKNOWN_NAME,
            )
        return value

    def _is_blank_column(self, sensor: str) -> bool:
        """Return whether the table has no reading of `sensor`, which is then read as numeric."""
        if self._sensor_resolver.plant or not self._sensor_resolver.cycles:
            return False
        readings = self._sensor_resolver.cycles.sensors_by_name[sensor].readings
        return bool((readings != readings).all())  # tests for NaN without importing NumPy
