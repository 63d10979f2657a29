"""Builds rules and cycles that cover the whole table engine, whichever rules are installed."""

from collections.abc import Iterator
from fractions import Fraction
from random import Random

from patterncc.abi.register_map import RegisterMap
from patterncc.abi.table_encoding import MAX_ROW_VALUE
from patterncc.ir.alarms import RULE_SLOT_COUNT
from patterncc.ir.features import MAX_WINDOW_LENGTH, Feature, MeanDifference, Window, WindowMean
from patterncc.ir.plant import INT_MIN, Sensor
from patterncc.ir.rules import Predicate, Relation, Rule, RuleSet, Vote
from patterncc.runtime.deployment.bank_decoding import decode_total
from patterncc.runtime.softplc.controller import CycleSamples

_DECISION_SAMPLE = 4  # early, so that a cycle need not be played to its end


class EngineCoverageSuite:
    """Uses one sensor: its first sample selects the class, and the next ones select the alarms."""

    def __init__(self, register_map: RegisterMap) -> None:
        self.register_map = register_map
        self.sensor = max(register_map.plant.sensors, key=_rank_sensor)
        self.min_counts, self.max_counts = self.sensor.valid_counts
        self.sample_count = 1 if self.sensor.is_scalar else register_map.plant.sample_count
        classes = register_map.classes
        large_weight = Fraction(2 * MAX_ROW_VALUE)
        tied_votes = tuple(Vote(label) for label in classes[-2:])
        negative_votes = (Vote(classes[0], Fraction(-3)),)
        self.vote_sets: list[tuple[Vote, ...]] = [(Vote(label, large_weight),) for label in classes]
        self.vote_sets += [tied_votes, negative_votes]

    @property
    def is_feasible(self) -> bool:
        """Whether the sensor has a different valid count for each set of votes."""
        count_range = self.max_counts - self.min_counts
        return not self.sensor.nominal_values and count_range > len(self.vote_sets)

    def build_rules(self) -> RuleSet:
        """Return test rules whose first ALARM always matches, so no real cycle looks healthy."""
        register_map = self.register_map
        low = self.min_counts
        length = min(MAX_WINDOW_LENGTH, self.sample_count)
        compare = self._create_predicate
        voting_rules = (
            Rule((compare(1, 1, Relation.EQ, low + offset),), votes)
            for offset, votes in enumerate(self.vote_sets, 1)
        )
        alarm_conditions = [
            (),
            (compare(1, length, Relation.GT, self.max_counts - Fraction(1, length)),),
            (compare(2, 3, Relation.LE, low + 1),),
            (compare(3, 4, Relation.GT, 0, subtract_from=1),),
            (compare(2, 2, Relation.NE, low + 1),),
            (compare(3, 3, Relation.EQ, low + 1), compare(4, 4, Relation.GT, low)),
            (compare(4, 4, Relation.LE, -1, subtract_from=2),),
        ]
        slots = zip(alarm_conditions, register_map.alarms[:RULE_SLOT_COUNT], strict=True)
        alarm_rules = (Rule(predicates, alarm=slot.name) for predicates, slot in slots)
        return RuleSet(
            rules=tuple(voting_rules),
            classes=register_map.classes,
            sensors=tuple(register_map.plant.sensors_by_name),
            alarms=tuple(rule for rule in alarm_rules if rule.last_sample <= self.sample_count),
            default=register_map.classes[-1],
            decide_at=min(_DECISION_SAMPLE, register_map.plant.sample_count),
        )

    def generate_cycles(self) -> Iterator[CycleSamples]:
        """Yield cycles that end at the decision sample, and then one complete cycle."""
        random = Random(0)
        cycle_length = self.register_map.plant.sample_count
        later_sample_count = min(_DECISION_SAMPLE, cycle_length) - 1
        faulty_count = max(INT_MIN, self.min_counts - 1)
        valid_counts = range(self.min_counts, self.min_counts + len(self.vote_sets) + 1)
        for first_count in [faulty_count, *valid_counts]:
            later_counts = [
                self.min_counts + random.randrange(3) for _ in range(later_sample_count)
            ]
            yield [self._create_readings(count) for count in (first_count, *later_counts)]
        yield [self._create_readings(self.max_counts)] * cycle_length

    def _create_predicate(
        self,
        first: int,
        last: int,
        relation: Relation,
        threshold_counts: Fraction | int,
        subtract_from: int = 0,
    ) -> Predicate:
        """Compare the mean of the samples `first` to `last` with `threshold_counts`.

        Unless `subtract_from` is 0, subtract the mean of an equally long window that starts there.
        """
        window = Window(self.sensor.name, first, last, self.sensor.is_scalar)
        feature: Feature = WindowMean(window)
        if subtract_from:
            right = window._replace(first=subtract_from, last=subtract_from + last - first)
            feature = MeanDifference(window, right)
        total = threshold_counts * feature.divisor
        return Predicate(feature, relation, decode_total(feature, total, self.register_map.plant))

    def _create_readings(self, count: int) -> list[int]:
        return [
            count if sensor is self.sensor else sensor.valid_counts[0]
            for sensor in self.register_map.plant.sensors
        ]


def _rank_sensor(sensor: Sensor) -> tuple[bool, bool, int]:
    """Prefer a numeric sensor, then one with many samples, then the widest range of counts."""
    low, high = sensor.valid_counts
    return not sensor.nominal_values, not sensor.is_scalar, high - low
