"""Compares two rule sets: on every possible cycle with z3, and on recorded cycles."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from patterncc.compiler import find_table_compile_error
from patterncc.conformance.rule_changes import (
    describe_readings,
    list_exclusive_rules,
    list_rule_changes,
)
from patterncc.ir.cycles import Cycles
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.files import PathLike
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.rule_equivalence import (
    CycleOutcome,
    evaluate_outcomes,
    find_alarm_differences,
    find_verdict_difference,
)
from patterncc.verify.symbolic.solver import PROOF_TIMEOUT, Deadline, SolverUnknownError
from patterncc.verify.testing.vectors import Counts, convert_counts_to_cycles
lazy from patterncc.data.tables.sensor_columns import to_frame
lazy from patterncc.support.csv_writer import format_frame_as_csv, save_csv


@dataclass(frozen=True)
class OutcomeDifference:
    """The verdict and the alarms that each rule set gives one cycle."""

    old: CycleOutcome
    new: CycleOutcome
    row: int | None = None  # the row of a recorded cycle, from 1

    def to_dict(self) -> dict[str, object]:
        fields: dict[str, object] = {} if self.row is None else {"row": self.row}
        for key, (verdict, alarms) in (("old", self.old), ("new", self.new)):
            fields[key] = {"verdict": verdict, "alarms": alarms}
        return fields


@dataclass(frozen=True)
class RuleComparisonResult:
    """True if the rule sets are proven to give the same verdicts and alarms on every cycle."""

    equal: bool
    undecided: str = ""  # why there is neither a proof nor a cycle that differs
    changes: list[str] = field(default_factory=list)  # removed (-) and added (+) lines
    example: OutcomeDifference | None = None
    cycle: Cycles | None = None  # the cycle of `example`
    # The readings of `cycle` that the changed rules use, by sample name.
    readings: dict[str, str] = field(default_factory=dict)
    alarms: list[str] = field(default_factory=list)  # the ALARM names that can differ
    data_cycles: int = 0
    past: list[OutcomeDifference] = field(default_factory=list)  # the recorded cycles that differ
    obstacle: str = ""  # why the new rules cannot be uploaded to a table program

    def __bool__(self) -> bool:
        return self.equal

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that the `diff` command prints."""
        cycle = None
        if self.cycle:
            cycle = json.loads(to_frame(self.cycle).iloc[0].to_json(double_precision=15))
        return {
            "equal": self.equal,
            "undecided": self.undecided or None,
            "changes": self.changes,
            "example": self.example.to_dict() if self.example else None,
            "cycle": cycle,
            "alarms": self.alarms,
            "data_cycles": self.data_cycles,
            "past": [difference.to_dict() for difference in self.past],
            "upload": not self.obstacle,
            "obstacle": self.obstacle or None,
        }


class _DifferenceSearch(NamedTuple):
    examples: list[Counts]  # cycles that differ; one whose verdict differs comes first
    alarm_names: list[str]  # the alarms that can differ
    stop_reason: str  # why the search is incomplete, or ""


def check_has_sensors(plant: Plant) -> None:
    """Raise InputError if `plant` has no sensors for rules to read."""
    if not plant.sensors:
        raise InputError(
            "the plant has no sensors",
            "Add a [[sensor]] for each one that the rules use.",
            plant.get_location(""),
            code=ErrorCode.MISSING_VALUE,
        )


def compare_rule_sets(
    old: RuleSet,
    new: RuleSet,
    plant: Plant,
    cycles: Cycles | None = None,
    *,
    recipe: Recipe | None = None,
    example_path: PathLike | None = None,
    input_paths: Sequence[object] = (),
    timeout: float = PROOF_TIMEOUT,
    progress: Progress = ignore_progress,
) -> RuleComparisonResult:
    """Prove within `timeout` seconds that `old` and `new` are equal, or find a cycle that differs.

    That cycle is saved to `example_path`, which must not be one of `input_paths`.
    """
    table_error = find_table_compile_error(new, plant, recipe)
    past_differences = [] if cycles is None else _compare_on_cycles(old, new, cycles, plant)
    progress("Comparing the rules on every possible cycle", 0, 0)
    search = _search_differences(old, new, plant, Deadline(timeout))

    example = None
    example_cycle = None
    readings = {}
    if search.examples:
        counts = search.examples[0]
        example_cycle = convert_counts_to_cycles(counts[None], plant)
        if example_path:
            save_csv(example_path, format_frame_as_csv(to_frame(example_cycle)), input_paths)
        example = OutcomeDifference(
            old=evaluate_outcomes(old, example_cycle, plant)[0],
            new=evaluate_outcomes(new, example_cycle, plant)[0],
        )
        changed_rules = [*list_exclusive_rules(old, new), *list_exclusive_rules(new, old)]
        readings = describe_readings(counts, changed_rules, plant)

    old_sample, new_sample = (rules.get_decision_sample(plant.sample_count) for rules in (old, new))
    return RuleComparisonResult(
        equal=not search.examples and not search.stop_reason and old_sample == new_sample,
        undecided="" if search.examples or past_differences else search.stop_reason,
        changes=list_rule_changes(old, new, plant),
        example=example,
        cycle=example_cycle,
        readings=readings,
        alarms=search.alarm_names,
        data_cycles=cycles.count if cycles else 0,
        past=past_differences,
        obstacle="" if table_error is None else table_error.cause,
    )


def _search_differences(
    old: RuleSet, new: RuleSet, plant: Plant, deadline: Deadline
) -> _DifferenceSearch:
    examples_by_alarm: dict[str, Counts] = {}
    verdict_example = None
    stop_reason = ""
    try:
        examples_by_alarm.update(find_alarm_differences(old, new, plant, deadline))
        verdict_example = find_verdict_difference(old, new, plant, deadline)
    except SolverUnknownError as error:
        stop_reason = str(error)
    examples = list(examples_by_alarm.values())
    if verdict_example is not None:
        examples.insert(0, verdict_example)
    return _DifferenceSearch(examples, list(examples_by_alarm), stop_reason)


def _compare_on_cycles(
    old: RuleSet, new: RuleSet, cycles: Cycles, plant: Plant
) -> list[OutcomeDifference]:
    outcome_pairs = zip(
        evaluate_outcomes(old, cycles, plant), evaluate_outcomes(new, cycles, plant), strict=True
    )
    return [
        OutcomeDifference(old_outcome, new_outcome, row)
        for row, (old_outcome, new_outcome) in enumerate(outcome_pairs, 1)
        if old_outcome != new_outcome
    ]
