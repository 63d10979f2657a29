"""Parses rule text to a validated RuleSet."""

import re
from fractions import Fraction

from patterncc.frontend.rules.name_resolution import SensorResolver
from patterncc.frontend.rules.predicates import PredicateResolver
from patterncc.frontend.rules.statements import ParsedRule, ParsedRuleFile, parse_rule_file
from patterncc.ir.plant import Plant
from patterncc.ir.rules import Rule, RuleSet, Vote
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation, suggest_name
from patterncc.support.files import PathLike, read_text
lazy from patterncc.ir.cycles import Cycles

# The start of the comment that `Rule.format_comment` writes. Stored rule files hold these words.
_STATISTIC = r"(?:{} ([0-9]{{1,3}}(?:\.[0-9]+)?)%(?:, |$))?"
_RULE_STATISTICS = re.compile(_STATISTIC.format("support") + _STATISTIC.format("purity"))
_MAX_PERCENTAGE_LENGTH = 20  # further digits do not change a float


def read_rules(path: PathLike, plant: Plant | None = None, cycles: Cycles | None = None) -> RuleSet:
    return parse_rules(read_text(path), str(path), plant, cycles)


def parse_rules(
    text: str,
    name: str = "<rules>",
    plant: Plant | None = None,
    cycles: Cycles | None = None,
    db: str | None = None,
) -> RuleSet:
    """Parse the `text` of the file `name`, and check it against `plant` and `cycles`.

    `db` selects one rule set from a pattern table that has several.
    """
    rule_file = parse_rule_file(text, name, db)
    if not rule_file.rules and not rule_file.directives:
        raise InputError(
            "the file holds no rules",
            'Write one, such as: IF Ps10 <= 0.13 THEN "leak"',
            SourceLocation(name),
            code=ErrorCode.MISSING_VALUE,
        )
    sensor_resolver = _create_sensor_resolver(rule_file, plant, cycles)
    decide_at = _resolve_decision_sample(rule_file, plant)
    predicate_resolver = PredicateResolver(sensor_resolver, decide_at)
    is_ordered = "ORDERED" in rule_file.directives
    rules = [
        _resolve_rule(parsed_rule, number, predicate_resolver, is_ordered)
        for number, parsed_rule in enumerate(rule_file.rules, 1)
    ]
    classes, default = _resolve_classes(rule_file, plant)
    return RuleSet(
        rules=tuple(rule for rule in rules if rule.alarm is None),
        classes=classes,
        sensors=sensor_resolver.get_monitored_sensors(),
        alarms=tuple(rule for rule in rules if rule.alarm is not None),
        default=default,
        is_ordered=is_ordered,
        decide_at=decide_at,
        heading="\n".join(rule_file.heading_lines),
    )


def _collect_listed_names(rule_file: ParsedRuleFile, keyword: str) -> dict[str, SourceLocation]:
    """Return the location of each name in the directive `keyword`. Refuse a repeated name."""
    locations: dict[str, SourceLocation] = {}
    for name, location in rule_file.get_directive_arguments(keyword):
        if name in locations:
            message = f'{keyword} lists "{name}" twice'
            raise InputError(message, "Remove one of them.", location, code=ErrorCode.CONFLICT)
        locations[name] = location
    return locations


def _create_sensor_resolver(
    rule_file: ParsedRuleFile, plant: Plant | None, cycles: Cycles | None
) -> SensorResolver:
    listed_sensors = _collect_listed_names(rule_file, "SENSORS")
    resolver = SensorResolver(list(listed_sensors), plant, cycles)
    if listed_sensors and cycles and not plant:
        selected_sensors = []
        for name, location in listed_sensors.items():
            sensors = resolver.expand_sensor_entry(name)
            if not sensors:
                raise resolver.create_unknown_sensor_error(name).with_location(location)
            selected_sensors += sensors
        resolver.select_sensors(selected_sensors)
    return resolver


def _resolve_decision_sample(rule_file: ParsedRuleFile, plant: Plant | None) -> int | None:
    arguments = rule_file.get_directive_arguments("DECIDE")
    if not arguments:
        return None
    text, location = arguments[0]
    sample = int(text)
    if sample < 1:
        raise InputError(
            "there is no sample 0", "Samples count from 1.", location, code=ErrorCode.INVALID_VALUE
        )
    if plant and sample > plant.sample_count:
        raise InputError(
            f"sample {sample} is past the end of the cycle",
            f"Decide at a sample from 1 to {plant.sample_count}, or lengthen the cycle.",
            location,
            code=ErrorCode.INVALID_VALUE,
        )
    return sample


def _resolve_rule(
    parsed_rule: ParsedRule, number: int, resolver: PredicateResolver, is_ordered: bool
) -> Rule:
    line = parsed_rule.line
    statement = parsed_rule.statement
    predicates = tuple(
        resolver.resolve_predicate(line, comparison, is_voting_rule=statement.alarm is None)
        for comparison in statement.comparisons
    )
    if is_ordered and len(statement.votes) > 1:
        second_label = statement.votes[1].label
        raise InputError(
            "a rule of an ORDERED file names one class",
            "Remove the other classes, or remove ORDERED so that the rules vote.",
            line.get_location(second_label.start, second_label.end),
            code=ErrorCode.CONFLICT,
        )
    support, purity, note = _parse_rule_comment(parsed_rule.comment)
    return Rule(
        predicates=predicates,
        votes=tuple(Vote(label.text, weight) for label, weight in statement.votes),
        alarm=statement.alarm,
        number=number,
        support=parsed_rule.support if support is None else support,
        purity=purity,
        note=note,
        location=line.get_location(),
    )


def _parse_rule_comment(comment: str) -> tuple[float | None, float | None, str]:
    """Return the support, the purity and the note in `comment`."""
    match = _RULE_STATISTICS.match(comment)
    if not match or not match[0]:
        return None, None, comment
    return _parse_percentage(match[1]), _parse_percentage(match[2]), comment[match.end() :]


def _parse_percentage(text: str | None) -> float | None:
    return float(Fraction(text[:_MAX_PERCENTAGE_LENGTH]) / 100) if text else None


def _resolve_classes(
    rule_file: ParsedRuleFile, plant: Plant | None
) -> tuple[tuple[str, ...], str | None]:
    """Return all classes in the order that breaks ties, and the default class."""
    listed_classes = _collect_listed_names(rule_file, "CLASSES")
    used_classes = _collect_voted_classes(rule_file)
    default = None
    for label, location in rule_file.get_directive_arguments("DEFAULT"):
        if label.casefold() == "none" and label not in listed_classes and label not in used_classes:
            continue  # it names the verdict "none", not a class
        default = label
        if label not in used_classes or location.line < used_classes[label].line:
            used_classes[label] = location
    for label, location in used_classes.items():
        if listed_classes and label not in listed_classes:
            raise InputError(
                f'unknown class "{label}"',
                f"{suggest_name(label, listed_classes)} Or add it to CLASSES.",
                location,
                code=ErrorCode.UNKNOWN_NAME,
            )
    classes = listed_classes or dict(sorted(used_classes.items(), key=lambda item: item[1].line))
    for label, location in classes.items():
        if plant and plant.classes and label not in plant.classes:
            raise InputError(
                f'the plant gives no code to the class "{label}"',
                f"{suggest_name(label, plant.classes)} {plant.new_class_hint}",
                location,
                code=ErrorCode.UNKNOWN_NAME,
            )
    return tuple(classes), default


def _collect_voted_classes(rule_file: ParsedRuleFile) -> dict[str, SourceLocation]:
    """Return the location of the first vote for each class."""
    locations: dict[str, SourceLocation] = {}
    for rule in rule_file.rules:
        for label, _ in rule.statement.votes:
            if label.text not in locations:
                locations[label.text] = rule.line.get_location(label.start, label.end)
    return locations
