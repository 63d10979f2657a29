"""Explains a PLC's verdict or alarm in one line for each rule, from the samples that it stored."""

from collections.abc import Iterator
from fractions import Fraction

from patterncc.abi.register_map import RegisterMap
from patterncc.ir.alarms import SENSOR_FAULT, Alarm
from patterncc.ir.features import Feature, describe_sample_time
from patterncc.ir.formatting import format_number
from patterncc.ir.interpreter import evaluate_rules
from patterncc.ir.plant import Plant, Sensor
from patterncc.ir.rules import Rule, RuleSet
from patterncc.report.descriptions import describe_predicate
from patterncc.runtime.deployment.bank_decoding import decode_total
from patterncc.runtime.monitoring.cycle_reader import to_single_cycle
from patterncc.verify.testing.vectors import Counts

_MAX_LISTED_RULES = 3


def explain_alarm(
    alarm: Alarm,
    rules: RuleSet | None,
    counts: Counts,
    sample_count: int,
    register_map: RegisterMap,
) -> list[str]:
    """Return the reasons for `alarm`; none if the first `sample_count` samples do not raise it."""
    plant = register_map.plant
    if alarm.fault is SENSOR_FAULT:
        return list(describe_faulty_samples(counts, sample_count, plant))
    if rules is None or alarm.kind == "system":
        return []
    if alarm.kind == "class":
        return explain_verdict(alarm.name, rules, counts, sample_count, register_map)
    evaluation = evaluate_rules(rules, to_single_cycle(counts, register_map), plant)
    return [
        _describe_rule(rule, counts, plant)
        for rule, is_raised in zip(rules.alarms, evaluation.raised[:, 0], strict=True)
        if is_raised and rule.alarm == alarm.name and rule.last_sample <= sample_count
    ]


def explain_verdict(
    label: str, rules: RuleSet, counts: Counts, sample_count: int, register_map: RegisterMap
) -> list[str]:
    """Return the rules with the most weight for `label`; none if `counts` give another verdict."""
    plant = register_map.plant
    evaluation = evaluate_rules(rules, to_single_cycle(counts, register_map), plant)
    class_index = int(evaluation.verdicts[0])
    if (
        class_index < 0
        or rules.classes[class_index] != label
        or sample_count < rules.get_decision_sample(plant.sample_count)
    ):
        return []

    def get_weight(rule: Rule) -> Fraction | int:
        return sum(vote.weight for vote in rule.votes if vote.label == label)

    matches = zip(rules.rules, evaluation.matched[:, 0], strict=True)
    matched_rules = [rule for rule, is_matched in matches if is_matched]
    supporting_rules = [rule for rule in matched_rules if get_weight(rule) > 0 and rule.predicates]
    if not supporting_rules:
        return ["no other class got more votes" if matched_rules else "no rule matched"]
    supporting_rules.sort(key=get_weight, reverse=True)
    lines = [_describe_rule(rule, counts, plant) for rule in supporting_rules[:_MAX_LISTED_RULES]]
    if len(supporting_rules) > _MAX_LISTED_RULES:
        lines.append(f"and {len(supporting_rules) - _MAX_LISTED_RULES} more, with less weight")
    return lines


def describe_faulty_samples(counts: Counts, sample_count: int, plant: Plant) -> Iterator[str]:
    """Yield a line for each sensor's first faulty sample among the first `sample_count`."""
    for sensor, row in zip(plant.sensors, counts.tolist(), strict=True):
        low, high = sensor.valid_counts
        for sample, count in enumerate(row[:sample_count], 1):
            if not low <= count <= high:
                sample_time = describe_sample_time(sample, plant)
                yield f"{sensor.name} at {sample_time} is {count} counts, outside {low} to {high}"
                break


def format_reading(sensor: Sensor, count: int) -> str:
    if not sensor.valid_counts[0] <= count <= sensor.valid_counts[1]:
        return f"faulty ({count} counts)"
    if sensor.nominal_values:
        return sensor.nominal_values[count - 1]
    return _format_quantity(sensor.scale.to_reading(count), sensor, sensor.unit)


def _describe_rule(rule: Rule, counts: Counts, plant: Plant) -> str:
    conditions = []
    for predicate in rule.predicates:
        value_text = _format_feature_value(predicate.feature, counts, plant)
        conditions.append(f"{describe_predicate(predicate, plant)} (read {value_text})")
    prefix = f"R{rule.number}: " if rule.number else ""
    return prefix + (" and ".join(conditions) or "always")


def _format_feature_value(feature: Feature, counts: Counts, plant: Plant) -> str:
    rows = dict(zip(plant.sensors_by_name, counts.tolist(), strict=True))
    total = feature.evaluate_total(
        lambda window: rows[window.sensor][window.first - 1 : window.last]
    )
    value = decode_total(feature, int(total), plant)
    if isinstance(value, str):
        return value
    return _format_quantity(value, plant.sensors_by_name[feature.sensor], feature.get_unit(plant))


def _format_quantity(value: Fraction, sensor: Sensor, unit: str) -> str:
    """Round `value` to a precision slightly finer than one count of `sensor`."""
    decimal_count = len(str(int(1 / sensor.scale.count_size))) + 1
    return f"{format_number(round(value, decimal_count))} {unit}".rstrip()
