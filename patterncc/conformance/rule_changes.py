"""Describes the textual differences between two rule sets, and the readings that they concern."""

from collections import Counter
from collections.abc import Iterator, Sequence

from patterncc.abi.register_map import plan_register_map
from patterncc.ir.features import Window
from patterncc.ir.formatting import format_name, format_number
from patterncc.ir.plant import Plant, Sensor
from patterncc.ir.rules import Rule, RuleSet
from patterncc.verify.testing.vectors import Counts


def list_rule_changes(old: RuleSet, new: RuleSet, plant: Plant) -> list[str]:
    """Return a line for each removal (-), addition (+) and other change (~) from `old` to `new`."""
    return [*_list_line_changes(old, new), *_list_code_changes(old, new, plant)]


def list_exclusive_rules(rules: RuleSet, other_rules: RuleSet) -> list[Rule]:
    """Return the multiset difference of `rules` and `other_rules`, including ALARM rules."""
    unmatched_counts = Counter((*other_rules.rules, *other_rules.alarms))
    exclusive_rules = []
    for rule in (*rules.rules, *rules.alarms):
        unmatched_counts[rule] -= 1
        if unmatched_counts[rule] < 0:
            exclusive_rules.append(rule)
    return exclusive_rules


def describe_readings(counts: Counts, rules: Sequence[Rule], plant: Plant) -> dict[str, str]:
    """Format the samples of `counts` that `rules` use, and each sensor's first faulty sample."""
    used_samples: dict[str, set[int]] = {sensor.name: set() for sensor in plant.sensors}
    for rule in rules:
        for predicate in rule.predicates:
            for window in predicate.feature.windows:
                used_samples[window.sensor].update(range(window.first, window.last + 1))
    readings = {}
    for sensor, sensor_counts in zip(plant.sensors, counts.tolist(), strict=True):
        low, high = sensor.valid_counts
        faulty_samples = [
            sample for sample, count in enumerate(sensor_counts, 1) if not low <= count <= high
        ]
        for sample in sorted({*used_samples[sensor.name], *faulty_samples[:1]}):
            name = Window(sensor.name, sample, sample, sensor.is_scalar).format_source()
            is_faulty = sample in faulty_samples
            readings[name] = _format_reading(sensor, sensor_counts[sample - 1], is_faulty)
    return readings


def _format_reading(sensor: Sensor, count: int, is_faulty: bool) -> str:
    if sensor.nominal_values:
        text = "" if is_faulty else sensor.nominal_values[count - 1]
    else:
        text = f"{format_number(sensor.scale.to_reading(count))} {sensor.unit}"
    suffix = " (a sensor fault)" if is_faulty else ""
    return f"{text.strip()}{suffix}".strip()


def _list_line_changes(old: RuleSet, new: RuleSet) -> Iterator[str]:
    old_header = _list_header_lines(old)
    new_header = _list_header_lines(new)
    yield from (f"- {line}" for line in old_header if line not in new_header)
    yield from (f"+ {line}" for line in new_header if line not in old_header)

    signed_rules = [("-", rule) for rule in list_exclusive_rules(old, new)]
    signed_rules += [("+", rule) for rule in list_exclusive_rules(new, old)]
    for sign, rule in sorted(signed_rules, key=lambda pair: pair[1].number):
        yield f"{sign} R{rule.number} {rule}"

    if new.is_ordered:
        changed_rules = {rule for _, rule in signed_rules}
        old_order = [rule for rule in old.rules if rule not in changed_rules]
        new_order = [rule for rule in new.rules if rule not in changed_rules]
        if old_order != new_order:
            yield "~ the rules are in another order"


def _list_header_lines(rules: RuleSet) -> list[str]:
    lines = []
    if rules.classes:
        lines.append(f"CLASSES {', '.join(map(format_name, rules.classes))}")
    if rules.default is not None:
        lines.append(f"DEFAULT {format_name(rules.default)}")
    if rules.is_ordered:
        lines.append("ORDERED")
    if rules.decide_at:
        lines.append(f"DECIDE AT {rules.decide_at}")
    return lines


def _list_code_changes(old: RuleSet, new: RuleSet, plant: Plant) -> Iterator[str]:
    """Yield the codes that change. The proof compares names, but a SCADA system reads codes."""
    old_codes = _get_codes(old, plant)
    new_codes = _get_codes(new, plant)
    for description, old_code in old_codes.items():
        new_code = new_codes.get(description, old_code)
        if new_code != old_code:
            yield f"~ a new compile changes the {description} from {old_code} to {new_code}"


def _get_codes(rules: RuleSet, plant: Plant) -> dict[str, int]:
    """Return each verdict code and alarm code, by its description."""
    register_map = plan_register_map(plant, rules, None, False, 0)
    codes = {f'verdict code of "{name}"': code for code, name in enumerate(register_map.classes, 1)}
    for alarm in register_map.alarms:
        codes[f'code of the {alarm.kind} alarm "{alarm.name}"'] = alarm.code
    return codes
