"""Seeded random rule files on a small plant, and a reference evaluator that uses only fractions."""

import math
import operator
import random
from dataclasses import dataclass
from fractions import Fraction

import pandas as pd

SAMPLE_COUNT = 6
CLASSES = ["leak", "block", "normal"]
# Name, reading at count 0, and highest count. One count is 0.01, and A's are off the grid of B's.
SENSORS = [("A", Fraction("-0.055"), 12), ("B", Fraction("-0.03"), 9)]
COUNT_SIZE = Fraction("0.01")
OPERATORS = {
    "<=": operator.le,
    "<": operator.lt,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}

PLANT = (
    f"[cycle]\nsamples = {SAMPLE_COUNT}\nperiod = 1\n"
    + "".join(
        f'[[sensor]]\nname = "{name}"\nunit = "bar"\naddress = "D498{index}"\n'
        f"range = [{float(zero_reading)}, {float(zero_reading + max_count * COUNT_SIZE)}]\n"
        f"counts = [0, {max_count}]\n"
        for index, (name, zero_reading, max_count) in enumerate(SENSORS)
    )
    + '[plc]\nstart = "P0000"\nverdict = "D3400"\nclasses = ["leak", "block", "normal"]\n'
)


@dataclass
class RandomPredicate:
    feature: str
    added_samples: list
    subtracted_samples: list
    op: str
    threshold: str

    def is_satisfied(self, cycle):
        added = sum(cycle[sample] for sample in self.added_samples)
        subtracted = sum(cycle[sample] for sample in self.subtracted_samples)
        value = (added - subtracted) / len(self.added_samples)
        return OPERATORS[self.op](value, Fraction(self.threshold))

    def __str__(self):
        return f"{self.feature} {self.op} {self.threshold}"


@dataclass
class RandomRuleSet:
    classes: list
    default: str | None
    is_ordered: bool
    decision_sample: int
    rules: list  # of (checks, [(class, weight)])
    alarms: list  # of (checks, name)

    def format_rules(self):
        lines = [
            "SENSORS A, B",
            f"CLASSES {', '.join(self.classes)}",
            f"DECIDE AT {self.decision_sample}",
        ]
        if self.default:
            lines.append(f"DEFAULT {self.default}")
        if self.is_ordered:
            lines.append("ORDERED")
        for predicates, votes in self.rules:
            outcome = ", ".join(
                label if self.is_ordered else f"{label} WEIGHT {weight}" for label, weight in votes
            )
            lines.append(f"IF {' AND '.join(map(str, predicates)) or 'TRUE'} THEN {outcome}")
        for predicates, name in self.alarms:
            lines.append(f"ALARM IF {' AND '.join(map(str, predicates))} THEN {name}")
        return "\n".join(lines) + "\n"

    def compute_verdict(self, cycle, faulty_samples=()):
        if any(number <= self.decision_sample for _, number in faulty_samples):
            return "not judged"
        matching = [
            votes
            for predicates, votes in self.rules
            if all(predicate.is_satisfied(cycle) for predicate in predicates)
        ]
        if not matching:
            return self.default or "none"
        if self.is_ordered:
            return matching[0][0][0]
        all_votes = [vote for votes in matching for vote in votes]
        return max(
            self.classes,
            key=lambda name: sum(Fraction(weight) for label, weight in all_votes if label == name),
        )

    def compute_raised_alarms(self, cycle, faulty_samples=()):
        names = set()
        for predicates, name in self.alarms:
            used_samples = [
                sample
                for predicate in predicates
                for sample in predicate.added_samples + predicate.subtracted_samples
            ]
            last, sensors = (
                max(sample for _, sample in used_samples),
                {sensor for sensor, _ in used_samples},
            )
            has_fault = any(
                sensor in sensors and number <= last for sensor, number in faulty_samples
            )
            if not has_fault and all(predicate.is_satisfied(cycle) for predicate in predicates):
                names.add(name)
        return names


def generate_predicate(rng, last):
    def generate_window(length):
        sensor, first = rng.choice("AB"), rng.randint(1, last - length + 1)
        samples = [(sensor, first + index) for index in range(length)]
        return (
            f"mean({sensor}{first}..{first + length - 1})" if length > 1 else f"{sensor}{first}",
            samples,
        )

    kind, (sensor, number) = rng.randrange(8), (rng.choice("AB"), rng.randint(2, last))
    if kind == 0:
        parts = (f"delta{sensor}{number}", [(sensor, number)], [(sensor, number - 1)])
    elif kind == 1 and last == SAMPLE_COUNT:
        parts = ("deltaB1", [("B", 1)], [("A", SAMPLE_COUNT)])
    elif kind in (2, 3):
        length = rng.randint(1, 3)
        (left, added), (right, subtracted) = generate_window(length), generate_window(length)
        parts = (
            (f"{left} - {right}", added, subtracted) if added != subtracted else (left, added, [])
        )
    else:
        parts = (*generate_window(rng.choice([1, 1, 1, 2, 3])), [])
    threshold = rng.choice(
        [0, rng.randint(-8, 8) * 5, rng.randint(-40, 40), rng.randint(-150, 150)]
    )
    return RandomPredicate(
        *parts, rng.choice(["<=", "<", ">", ">="] * 3 + ["=", "<>"]), f"{threshold / 1000:.3f}"
    )


def generate_rule_set(seed):
    rng = random.Random(seed)
    is_ordered, decision_sample = rng.random() < 0.35, rng.choice([SAMPLE_COUNT, SAMPLE_COUNT, 4])
    pool = [generate_predicate(rng, decision_sample) for _ in range(rng.randint(3, 10))]
    pool += [
        RandomPredicate(
            predicate.feature,
            predicate.added_samples,
            predicate.subtracted_samples,
            rng.choice(list(OPERATORS)),
            predicate.threshold,
        )
        for predicate in pool[:3]
    ]
    weights = rng.choice([["1"], ["1", "2", "-1", "0"], ["0.5", "1.25", "-2", "30"], ["-1", "-3"]])
    rules = [
        (
            rng.sample(pool, rng.choice([0] + [1, 2, 2, 3] * 5)),
            [
                (rng.choice(CLASSES), rng.choice(weights))
                for _ in range(1 if is_ordered else rng.randint(1, 2))
            ],
        )
        for _ in range(rng.randint(1, 9))
    ]
    alarms = [
        (
            [generate_predicate(rng, SAMPLE_COUNT) for _ in range(rng.randint(1, 2))],
            rng.choice(["low", "high"]),
        )
        for _ in range(rng.randint(0, 3))
    ]
    default = rng.choice([None, *CLASSES])
    return RandomRuleSet(
        rng.sample(CLASSES, 3), default, is_ordered, decision_sample, rules, alarms
    )


def generate_cycles(seed, count):
    """Return readings by (sensor, sample), on and between counts. 1% are out of range."""
    rng = random.Random(seed)

    def generate_reading(zero_reading, max_count):
        if rng.random() < 0.01:
            return zero_reading + COUNT_SIZE * rng.choice([0, max_count, -32768, 32767])
        return zero_reading + COUNT_SIZE * (
            rng.randint(1, max_count - 1) + Fraction(rng.choice([0, 0, -5, 4]), 10)
        )

    sample_specs = [
        (name, sample, zero_reading, max_count)
        for name, zero_reading, max_count in SENSORS
        for sample in range(1, SAMPLE_COUNT + 1)
    ]
    return [
        {
            (name, sample): generate_reading(zero_reading, max_count)
            for name, sample, zero_reading, max_count in sample_specs
        }
        for _ in range(count)
    ]


def quantize_cycle(cycle):
    """Return each sample's count, its reading at that count, and the faulty samples."""
    zero_readings = {name: zero_reading for name, zero_reading, _ in SENSORS}
    max_counts = {name: max_count for name, _, max_count in SENSORS}
    counts, rounded_readings, faulty_samples = {}, {}, []
    for key, reading in cycle.items():
        sensor, _ = key
        counts[key] = math.floor((reading - zero_readings[sensor]) / COUNT_SIZE + Fraction(1, 2))
        rounded_readings[key] = zero_readings[sensor] + counts[key] * COUNT_SIZE
        if not 0 < counts[key] < max_counts[sensor]:
            faulty_samples.append(key)
    return counts, rounded_readings, faulty_samples


def to_data_frame(cycles):
    return pd.DataFrame(
        [
            {f"{sensor}{sample}": float(reading) for (sensor, sample), reading in cycle.items()}
            for cycle in cycles
        ]
    )
