"""Mines a table, and adds a holdout score, warnings and the rule file's heading."""

from dataclasses import dataclass, replace

import numpy as np

from patterncc.data.tables.identifier_columns import describe_counter_columns
from patterncc.data.tables.reader import DataTable
from patterncc.evaluation.provenance import format_mined_heading, format_shrunk_heading
from patterncc.evaluation.unjudged_cycles import are_blanks_widespread, check_verdict_coverage
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.mining.holdout import (
    HoldoutResult,
    HoldoutScore,
    OperatingPoint,
    collect_mining_warnings,
    compute_balanced_accuracy,
    run_holdout_validation,
)
from patterncc.mining.keywords import MiningKeywords, build_mining_options, get_default_label
from patterncc.mining.labelled_table import (
    LabelledTable,
    build_labelled_table,
    describe_inferred_label_column,
    read_labels,
)
from patterncc.mining.miner import mine_model
from patterncc.mining.options import MiningOptions
from patterncc.mining.preprocessing import (
    build_training_set,
    check_normal_cycles_labelled,
    check_plant_verdict_coverage,
)
from patterncc.mining.training_set import TrainingSet
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress

# This is written to the heading, so that the warning stays with the rule file.
_SIMULATED_NOTE = "The cycles are simulated, so these rules are not for a real plant."


@dataclass(frozen=True)
class MiningResult:
    """Mined rules and their scores. Accuracies are balanced: the mean recall over the classes."""

    rules: RuleSet
    cycles: int  # the number of cycles that were mined
    unlabelled: int
    not_judged: int  # the number of cycles that were excluded for a blank or a sensor fault
    steps: int | None  # on the plant's target; None if steps were unlimited
    accuracy: float  # on the mined cycles, which is optimistic
    trial: HoldoutScore | None  # on later cycles, of rules mined without them
    notes: tuple[str, ...]
    operating_point: OperatingPoint | None = None  # on those cycles, if `false_alarms` was set

    @property
    def rule_count(self) -> int:
        return len(self.rules.rules) + len(self.rules.alarms)

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that the `mine` command prints."""
        trial_fields = point_fields = None
        if trial := self.trial:
            trial_fields = {"accuracy": trial.accuracy, "cycles": trial.cycle_count}
        if point := self.operating_point:
            point_fields = {"false_alarms": point.false_alarm_rate, "caught": point.detection_rate}
        return {
            "rules": self.rule_count,
            "cycles": self.cycles,
            "unlabelled": self.unlabelled,
            "not_judged": self.not_judged,
            "steps": self.steps,
            "accuracy": self.accuracy,
            "trial": trial_fields,
            "notes": self.notes,
            "operating_point": point_fields,
            "tests": self.rules.test_count,
            "classes": self.rules.classes,
        }


def mine_table(
    table: DataTable,
    plant: Plant | None,
    keywords: MiningKeywords,
    *,
    label: str | None,
    run_holdout: bool,
    progress: Progress,
) -> MiningResult:
    """Mine `table`, whose class column is `label` or else is inferred."""
    default_label = get_default_label(keywords) if keywords.get("method") == "one-class" else None
    hint = f"With no faults logged, use {format_parameter('method', 'one-class')}."
    label_column, labels = read_labels(table, plant, label, default_label, hint)
    labelled_table = build_labelled_table(table, plant, label_column, labels)
    options = build_mining_options(labelled_table.cycles, plant, keywords)
    notes = [] if label else list(describe_inferred_label_column(table, label_column))
    notes += check_table_labels(labelled_table, options)
    training_set = build_ordered_training_set(labelled_table, options)
    result = mine_and_score(labelled_table, training_set, options, run_holdout, progress)
    return replace(result, notes=(*notes, *result.notes))


def check_table_labels(table: LabelledTable, options: MiningOptions) -> list[str]:
    """Raise InputError if a class is unlabelled or not judged. Return notes on unjudged cycles."""
    check_normal_cycles_labelled(table.labels, options)
    file_name = table.table.file_name
    if options.plant is None:
        # Cycles with blanks are mined, but `predict` could never output a class that consists
        # of them.
        counter_names = table.counter_names
        sensors = tuple(name for name in table.cycles.sensors_by_name if name not in counter_names)
        empty_rules = options.build_empty_rules(sensors)
        if not are_blanks_widespread(empty_rules, table.cycles, table.labels):
            check_verdict_coverage(empty_rules, table.cycles, table.labels, None, file_name)
    return check_plant_verdict_coverage(table.cycles, table.labels, options, file_name)


def build_ordered_training_set(table: LabelledTable, options: MiningOptions) -> TrainingSet:
    """Return the training set of `table`, in chronological order if that is known."""
    cycles = table.cycles
    if not np.array_equal(table.labelled_rows, np.arange(cycles.count)):  # avoid a needless copy
        cycles = cycles.select_cycles(table.labelled_rows)
    return build_training_set(
        cycles, table.ordered_labels, options, table.groups, table.counter_names
    )


def mine_and_score(
    table: LabelledTable,
    training_set: TrainingSet,
    options: MiningOptions,
    run_holdout: bool,
    progress: Progress,
) -> MiningResult:
    """Mine `training_set`, which was built from `table`. `run_holdout` mines a second time."""
    model = mine_model(training_set, options, progress)
    holdout = HoldoutResult()
    if run_holdout:
        holdout = run_holdout_validation(training_set, options, progress)
    cycle_count = len(training_set.labels)
    simulation_notes = [_SIMULATED_NOTE] if table.is_simulated else []
    heading = "\n".join([_format_provenance(cycle_count, options), *model.notes, *simulation_notes])
    return MiningResult(
        rules=replace(model.rules, heading=heading),
        cycles=cycle_count,
        unlabelled=table.cycles.count - len(table.labelled_rows),
        not_judged=len(table.labelled_rows) - cycle_count,
        steps=options.count_steps(model.rules),
        accuracy=compute_balanced_accuracy(model.rules, training_set, options),
        trial=holdout.score,
        notes=(
            *model.notes,
            *describe_counter_columns(
                table.table, table.cycles, table.counter_columns, model.rules
            ),
            *collect_mining_warnings(model.rules, training_set, options),
            *holdout.notes,
            *simulation_notes,
        ),
        operating_point=holdout.operating_point,
    )


def _format_provenance(cycle_count: int, options: MiningOptions) -> str:
    if options.source_model:
        return format_shrunk_heading(options.source_model.test_count, cycle_count)
    return format_mined_heading(cycle_count, options.method, options.seed, options.false_alarms)
