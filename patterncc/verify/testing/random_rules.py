"""Generates seeded random rule sets, such as a later upload could give a table program."""

from fractions import Fraction
from random import Random

from patterncc.ir.features import MAX_WINDOW_LENGTH, MeanDifference, Window, WindowMean
from patterncc.ir.plant import Plant, Sensor
from patterncc.ir.rules import Predicate, Relation, Rule, RuleSet, Vote

# Each rule set draws from one of these. They include the limits of 8-bit and 16-bit weights.
_WEIGHT_SETS = ((1,), (1, 2, -1), (127, 128, 129, -200), (-127, 126, 1), (16000, -32767, 1))
_MAX_DEFAULT_RULE_COUNT = 6
_MAX_PREDICATES_PER_RULE = 2
_MAX_ALARM_COUNT = 7
_ORDERED_PROBABILITY = 0.25
_NEAR_TIE_PROBABILITY = 0.4
_UNCONDITIONAL_RULE_PROBABILITY = 0.25
_WINDOW_MEAN_PROBABILITY = 0.5


def get_coarse_counts(sensor: Sensor) -> tuple[int, int, int]:
    """Return three valid counts. With so few, readings often equal thresholds exactly."""
    low, high = sensor.valid_counts
    return low, sensor.midpoint_count, high


def generate_random_rules(plant: Plant, rng: Random, rule_count: int = 0) -> RuleSet:
    """Return `rule_count` rules. By default they are so few that each one matters."""
    decision_sample = rng.choice([plant.sample_count, rng.randint(1, plant.sample_count)])
    is_ordered = rng.random() < _ORDERED_PROBABILITY
    weights = rng.choice(_WEIGHT_SETS)

    def generate_predicates() -> tuple[Predicate, ...]:
        count = rng.randint(1, _MAX_PREDICATES_PER_RULE)
        return tuple(_generate_predicate(plant, decision_sample, rng) for _ in range(count))

    def generate_votes() -> tuple[Vote]:
        label = rng.choice(plant.classes)
        return (Vote(label, Fraction(1 if is_ordered else rng.choice(weights))),)

    rule_count = rule_count or rng.randint(1, _MAX_DEFAULT_RULE_COUNT)
    rules = [Rule(generate_predicates(), generate_votes()) for _ in range(rule_count)]
    if not is_ordered and rng.random() < _NEAR_TIE_PROBABILITY:
        # An error of 1 in a weight changes the verdict of a near tie.
        weight = rules[0].votes[0].weight + rng.choice([-1, 0, 1])
        rules.append(Rule((), (Vote(rng.choice(plant.classes), weight or Fraction(1)),)))
    elif rng.random() < _UNCONDITIONAL_RULE_PROBABILITY:
        rules.append(Rule((), generate_votes()))
    alarm_names = plant.alarms.rule_names or tuple(
        f"alarm {index}" for index in range(rng.randint(0, _MAX_ALARM_COUNT))
    )
    return RuleSet(
        rules=tuple(rules),
        classes=plant.classes,
        sensors=tuple(plant.sensors_by_name),
        alarms=tuple(Rule(generate_predicates(), alarm=name) for name in alarm_names),
        default=rng.choice([None, *plant.classes]),
        is_ordered=is_ordered,
        decide_at=decision_sample,
    )


def _generate_predicate(plant: Plant, decision_sample: int, rng: Random) -> Predicate:
    sensor = rng.choice(plant.sensors)
    if sensor.nominal_values:
        feature = WindowMean(Window(sensor.name, 1, 1, sensor.is_scalar))
        relation = rng.choice([Relation.EQ, Relation.NE])
        return Predicate(feature, relation, rng.choice(sensor.nominal_values))
    last_sample = 1 if sensor.is_scalar else decision_sample
    length = rng.randint(1, min(rng.choice([1, 3, MAX_WINDOW_LENGTH]), last_sample))

    def generate_window() -> Window:
        first = rng.randint(1, last_sample - length + 1)
        return Window(sensor.name, first, first + length - 1, sensor.is_scalar)

    left, right = generate_window(), generate_window()
    left_reading = sensor.scale.to_reading(rng.choice(get_coarse_counts(sensor)))
    right_reading = sensor.scale.to_reading(rng.choice(get_coarse_counts(sensor)))
    if left == right or rng.random() < _WINDOW_MEAN_PROBABILITY:
        return Predicate(WindowMean(left), rng.choice(list(Relation)), left_reading)
    threshold = left_reading - right_reading
    return Predicate(MeanDifference(left, right), rng.choice(list(Relation)), threshold)
