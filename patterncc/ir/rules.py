"""The rule IR: predicates on features, the votes that rules cast, and their source text."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fractions import Fraction
from typing import Any, NamedTuple

from patterncc.ir.features import Feature
from patterncc.ir.formatting import format_name, format_number, quote_text
from patterncc.support.diagnostics import SourceLocation
from patterncc.support.files import PathLike, write_file


class Relation(StrEnum):
    LE = "<="
    LT = "<"
    GT = ">"
    GE = ">="
    EQ = "="
    NE = "<>"

    @property
    def comparator(self) -> Callable[[Any, Any], Any]:
        """The comparison function, for numbers, arrays or solver terms."""
        return _COMPARATORS[self]

    @property
    def opposite(self) -> Relation:
        """The relation that holds exactly when this one does not."""
        return _OPPOSITES[self]


_COMPARATORS: frozendict[Relation, Callable[[Any, Any], Any]] = frozendict(
    {
        Relation.LE: operator.le,
        Relation.LT: operator.lt,
        Relation.GT: operator.gt,
        Relation.GE: operator.ge,
        Relation.EQ: operator.eq,
        Relation.NE: operator.ne,
    }
)
_OPPOSITES = frozendict(
    {
        Relation.LE: Relation.GT,
        Relation.LT: Relation.GE,
        Relation.GT: Relation.LE,
        Relation.GE: Relation.LT,
        Relation.EQ: Relation.NE,
        Relation.NE: Relation.EQ,
    }
)


@dataclass(frozen=True)
class Predicate:
    """Compares a feature with an exact threshold, or a nominal sensor with one of its values.

    The user docs and messages call this a test.
    """

    feature: Feature
    relation: Relation
    threshold: Fraction | str
    location: SourceLocation | None = field(default=None, compare=False, repr=False)
    # After quantization: the original predicate, whose threshold is in the sensor's unit.
    source: Predicate | None = field(default=None, compare=False, repr=False)

    @property
    def threshold_total(self) -> int:
        """After quantization: the integer that the feature's total in counts is compared with."""
        assert isinstance(self.threshold, Fraction)
        return int(self.threshold * self.feature.divisor)

    def format_source(self, parenthesize_samples: bool = False) -> str:
        if isinstance(self.threshold, str):
            threshold = quote_text(self.threshold)
        else:
            threshold = format_number(self.threshold)
        return f"{self.feature.format_source(parenthesize_samples)} {self.relation} {threshold}"

    def __str__(self) -> str:
        return self.format_source()


class Vote(NamedTuple):
    label: str
    weight: Fraction = Fraction(1)


@dataclass(frozen=True)
class Rule:
    """A conjunction of predicates. If it matches, the rule casts `votes` or raises `alarm`."""

    predicates: tuple[Predicate, ...]
    votes: tuple[Vote, ...] = ()
    alarm: str | None = None
    number: int = field(default=0, compare=False)  # R1, R2, ...: its position in the source
    support: float | None = field(default=None, compare=False)  # share of its class that matches
    purity: float | None = field(default=None, compare=False)  # share of matches in its class
    note: str = field(default="", compare=False)  # the comment at the end of its line
    location: SourceLocation | None = field(default=None, compare=False, repr=False)

    @property
    def sensors(self) -> tuple[str, ...]:
        """The names of the sensors that the rule reads, in order of first use."""
        features = (predicate.feature for predicate in self.predicates)
        names = (window.sensor for feature in features for window in feature.windows)
        return tuple(dict.fromkeys(names))

    @property
    def last_sample(self) -> int:
        return max((predicate.feature.last_sample for predicate in self.predicates), default=1)

    def format_source(self, parenthesize_samples: bool = False) -> str:
        predicate_texts = (
            predicate.format_source(parenthesize_samples) for predicate in self.predicates
        )
        condition = " AND ".join(predicate_texts) or "TRUE"
        if self.alarm is not None:
            return f"ALARM IF {condition} THEN {format_name(self.alarm)}"
        return f"IF {condition} THEN {', '.join(map(_format_vote, self.votes))}"

    def format_comment(self) -> str:
        """Return the support, the purity and the note, as the parser reads them back."""
        statistics = {"support": self.support, "purity": self.purity}
        parts = [f"{name} {share:.1%}" for name, share in statistics.items() if share is not None]
        if note := " ".join(self.note.split()):
            parts.append(note)
        return ", ".join(parts)

    def __str__(self) -> str:
        return self.format_source()


@dataclass(frozen=True)
class RuleSet:
    """A whole rule file. Sensor names have the letter case of the plant or the table."""

    rules: tuple[Rule, ...]  # the voting rules
    classes: tuple[str, ...]  # all classes, including the default; an earlier class wins a tie
    sensors: tuple[str, ...]  # the watched sensors, in order
    alarms: tuple[Rule, ...] = ()
    default: str | None = None
    is_ordered: bool = False  # a decision list: the first match wins, and each rule has one vote
    decide_at: int | None = None
    heading: str = field(default="", compare=False)  # comment lines above the rules

    @property
    def alarm_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rule.alarm for rule in self.alarms if rule.alarm is not None))

    @property
    def test_count(self) -> int:
        """The number of predicates in all rules."""
        return sum(len(rule.predicates) for rule in (*self.rules, *self.alarms))

    def get_decision_sample(self, sample_count: int) -> int:
        """Return the sample at which the verdict is given, in a cycle of `sample_count` samples."""
        return self.decide_at or sample_count

    def iterate_predicates(self) -> Iterator[Predicate]:
        return (predicate for rule in (*self.rules, *self.alarms) for predicate in rule.predicates)

    def map_predicates(self, transform: Callable[[Predicate], Predicate]) -> RuleSet:
        """Return a copy in which `transform` has replaced every predicate."""

        def transform_rule(rule: Rule) -> Rule:
            return replace(rule, predicates=tuple(map(transform, rule.predicates)))

        return replace(
            self,
            rules=tuple(map(transform_rule, self.rules)),
            alarms=tuple(map(transform_rule, self.alarms)),
        )

    def format_source(self) -> str:
        lines = [f"# {line}".rstrip() for line in self.heading.splitlines()]
        for keyword, names in (("SENSORS", self.sensors), ("CLASSES", self.classes)):
            if names:
                lines.append(f"{keyword} {', '.join(map(format_name, names))}")
        if self.default is not None:
            lines.append(f"DEFAULT {format_name(self.default)}")
        if self.is_ordered:
            lines.append("ORDERED")
        if self.decide_at is not None:
            lines.append(f"DECIDE AT {self.decide_at}")
        lines.append("")
        parenthesize_samples = self._has_ambiguous_sensor_names()
        for rule in (*self.rules, *self.alarms):
            line = rule.format_source(parenthesize_samples)
            comment = rule.format_comment()
            lines.append(f"{line}  # {comment}" if comment else line)
        return "\n".join(lines) + "\n"

    def save(self, path: PathLike) -> None:
        """Write the rules to the file `path`."""
        write_file(path, self.format_source(), expected_suffix=".rules")

    def _has_ambiguous_sensor_names(self) -> bool:
        """Return whether `Ps12` or `deltaPs12` could name another sensor, or one of its samples."""
        names = {name.casefold() for name in self.sensors}
        for name in names:
            stem_length = len(name.rstrip("0123456789_"))
            prefixes = (name[:length] for length in range(stem_length, len(name)))
            if name.startswith("delta") or not names.isdisjoint(prefixes):
                return True
        return False

    def __str__(self) -> str:
        return self.format_source()


def _format_vote(vote: Vote) -> str:
    label = format_name(vote.label)
    return label if vote.weight == 1 else f"{label} WEIGHT {format_number(vote.weight)}"
