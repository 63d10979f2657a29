"""Computes with the interpreter the expected outputs of a program after each sample of a cycle."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from patterncc.ir.alarms import SENSOR_FAULT
from patterncc.ir.interpreter import NO_MATCH, NOT_JUDGED, evaluate_rules
from patterncc.ir.plant import NOT_JUDGED_CODE, Plant
from patterncc.ir.rules import RuleSet
from patterncc.support.diagnostics import CheckError, ErrorCode
from patterncc.verify.testing.vectors import (
    Counts,
    CycleVectors,
    convert_counts_to_cycles,
    get_valid_bounds,
)

type AlarmKey = tuple[str, str]  # an alarm's kind and name

_CHUNK_SIZE = 4096  # cycles in one call of the interpreter
_MAX_LISTED_SAMPLES = 12
_MAX_LISTED_FAULTS = 3


class ObservedOutputs(NamedTuple):
    verdict: int = 0
    alarms: frozenset[AlarmKey] = frozenset()


class CycleTestCase(NamedTuple):
    """A cycle, with the sample at which its verdict and each of its alarms must appear."""

    counts: Counts
    description: str
    verdict: int  # the verdict code
    verdict_sample: int
    alarm_samples: dict[AlarmKey, int]

    def get_expected_outputs(
        self, sample: int, observable_alarms: frozenset[AlarmKey]
    ) -> ObservedOutputs:
        """Return the outputs after `sample`, restricted to `observable_alarms`."""
        raised_alarms = frozenset(
            alarm for alarm, alarm_sample in self.alarm_samples.items() if alarm_sample <= sample
        )
        verdict = self.verdict if sample >= self.verdict_sample else 0
        return ObservedOutputs(verdict, raised_alarms & observable_alarms)


class CounterexampleError(CheckError):
    """A program differs from the rules on the cycle `counts`."""

    def __init__(self, message: str, counts: Counts, description: str) -> None:
        super().__init__(message, code=ErrorCode.CHECK_FAILED)
        self.counts = counts
        self.description = description


def get_verdict_classes(rules: RuleSet, plant: Plant) -> tuple[str, ...]:
    """Return the classes in the order of their verdict codes, which count from 1."""
    return plant.classes or rules.classes


def build_test_cases(vectors: CycleVectors, rules: RuleSet, plant: Plant) -> list[CycleTestCase]:
    cases: list[CycleTestCase] = []
    for start in range(0, len(vectors), _CHUNK_SIZE):
        chunk = vectors.select_rows(range(start, min(start + _CHUNK_SIZE, len(vectors))))
        cases += _iter_test_cases(chunk, rules, plant)
    return cases


def _iter_test_cases(
    vectors: CycleVectors, rules: RuleSet, plant: Plant
) -> Iterator[CycleTestCase]:
    evaluation = evaluate_rules(rules, convert_counts_to_cycles(vectors.counts, plant), plant)
    verdict_classes = get_verdict_classes(rules, plant)
    decision_sample = rules.get_decision_sample(plant.sample_count)
    codes_by_verdict = {
        class_index: verdict_classes.index(label) + 1
        for class_index, label in enumerate(rules.classes)
        if label in verdict_classes
    }
    codes_by_verdict |= {NO_MATCH: 0, NOT_JUDGED: NOT_JUDGED_CODE}
    first_faulty_samples = _find_first_faulty_samples(vectors.counts, plant)
    for row, verdict in enumerate(evaluation.verdicts.tolist()):
        alarm_samples: dict[AlarmKey, int] = {}
        for rule_index in np.flatnonzero(evaluation.raised[:, row]):
            rule = rules.alarms[rule_index]
            key = ("rule", rule.alarm or "")
            alarm_samples[key] = min(alarm_samples.get(key, plant.sample_count), rule.last_sample)
        if first_faulty_samples[row]:
            alarm_samples["system", SENSOR_FAULT.name] = first_faulty_samples[row]
        if verdict >= 0 and plant.is_fault(rules.classes[verdict]):
            alarm_samples["class", rules.classes[verdict]] = decision_sample
        yield CycleTestCase(
            counts=vectors.counts[row],
            description=vectors.descriptions[row],
            verdict=codes_by_verdict[verdict],
            verdict_sample=decision_sample,
            alarm_samples=alarm_samples,
        )


def _find_first_faulty_samples(counts: Counts, plant: Plant) -> list[int]:
    """Return the first sample with a sensor fault in each cycle, or 0 if it has none."""
    low, high = get_valid_bounds(plant)
    is_faulty = (counts < low) | (counts > high)
    is_faulty[:, [sensor.is_scalar for sensor in plant.sensors], 1:] = False
    has_fault = np.asarray(is_faulty.any(axis=1))  # by cycle and sample
    return list(np.where(has_fault.any(axis=1), has_fault.argmax(axis=1) + 1, 0).tolist())


def describe_outputs(outputs: ObservedOutputs, classes: Sequence[str]) -> str:
    names_by_code = {0: "none", NOT_JUDGED_CODE: "not judged"}
    names_by_code |= {code: f'"{label}"' for code, label in enumerate(classes, 1)}
    verdict_name = names_by_code.get(outputs.verdict, "no class")
    alarm_names = ", ".join(f'"{name}"' for _, name in sorted(outputs.alarms))
    alarm_text = f"alarm {alarm_names}" if alarm_names else "no alarm"
    return f"verdict {outputs.verdict} ({verdict_name}) and {alarm_text}"


def format_cycle_counts(counts: Counts, rules: RuleSet, plant: Plant) -> list[str]:
    """Return a line for each sensor, with its `counts` that are faulty or that `rules` read."""
    windows = {
        window for predicate in rules.iterate_predicates() for window in predicate.feature.windows
    }
    lines = []
    for sensor, row in zip(plant.sensors, counts.tolist(), strict=True):
        low, high = sensor.valid_counts
        sampled_counts = row[:1] if sensor.is_scalar else row
        faulty_samples = [
            sample for sample, count in enumerate(sampled_counts, 1) if not low <= count <= high
        ]
        samples = set(faulty_samples[:_MAX_LISTED_FAULTS])
        for window in windows:
            if window.sensor == sensor.name:
                samples.update(range(window.first, window.last + 1))
        if samples:
            listed_samples = sorted(samples)[:_MAX_LISTED_SAMPLES]
            pairs = " ".join(f"{sample}:{row[sample - 1]}" for sample in listed_samples)
            ellipsis = " ..." if len(samples) > _MAX_LISTED_SAMPLES else ""
            lines.append(f"{sensor.name} (sample:count) {pairs}{ellipsis}")
    return lines
