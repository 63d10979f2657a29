"""Collects the content of a rule set's report: its program, and its out-of-sample scores."""

from dataclasses import dataclass, replace

from patterncc.evaluation.rule_statistics import RuleScore, is_scored_on_training_data
from patterncc.ir.rules import RuleSet
from patterncc.mining.cross_validation import compute_accuracy_curves
from patterncc.mining.evaluation_setup import prepare_evaluation_set, split_evaluation_set
from patterncc.mining.experiments import EvaluationSet, ModelEvaluation
from patterncc.mining.labelled_table import LabelledTable
from patterncc.mining.options import MiningOptions
from patterncc.mining.table_evaluation import (
    EvaluationPlan,
    evaluate_existing_rules,
    evaluate_mining,
    infer_mining_options,
)
from patterncc.report.program_review import ProgramRequest, review_program
from patterncc.report.rules_page import RulesPageContent, render_rules_page
from patterncc.support.diagnostics import InputError
from patterncc.support.files import PathLike, write_file
from patterncc.support.progress import Progress


@dataclass(frozen=True)
class ReportResult:
    """A summary of the report that was written."""

    evaluation: ModelEvaluation | None  # None without data
    program: str | None  # "proven", "tested", "failed" or "not checked"; None without a program
    notes: tuple[str, ...] = ()  # on what the report omits

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that the `report` command prints after the file name."""
        if self.evaluation is None:
            return {"program": self.program}
        return {
            "program": self.program,
            **self.evaluation.scores.to_dict(),
            "not_judged": self.evaluation.not_judged_count,
            "notes": self.evaluation.notes,
        }


@dataclass(frozen=True, kw_only=True)
class ScoringRequest:
    """The cycles to score rules on. The test table is used if there is one."""

    training_table: LabelledTable | None
    test_table: LabelledTable | None
    options: MiningOptions  # only the plant, the normal class and the seed are used
    include_curves: bool
    cycles_per_day: float | None


def write_rules_report(
    output: PathLike,
    rules: RuleSet,
    rules_name: str,
    scoring: ScoringRequest,
    program_request: ProgramRequest,
    progress: Progress,
) -> ReportResult:
    """Compile, verify and score `rules`, and write the HTML report to `output`."""
    plant = scoring.options.plant
    table = scoring.test_table or scoring.training_table
    cycles = table.cycles if table else None
    program, notes = review_program(rules, plant, program_request, cycles, progress)
    evaluation_set = evaluation = None
    if table:
        evaluation_set, evaluation = _score_rules(rules, table, scoring, progress)
    else:
        notes += ("No cycles were given, so nothing is scored or drawn.",)
    content = RulesPageContent(
        title=f"Review of {rules_name}",
        rules=rules,
        plant=plant,
        evaluation_set=evaluation_set,
        evaluation=evaluation,
        program=program,
        notes=notes,
    )
    write_file(output, render_rules_page(content))
    return ReportResult(evaluation, program.status if program else None, notes)


def _score_rules(
    rules: RuleSet, table: LabelledTable, scoring: ScoringRequest, progress: Progress
) -> tuple[EvaluationSet, ModelEvaluation]:
    """Score `rules` on `table`, or cross-validate similar mining if it is their training data."""
    options = scoring.options
    mining_options = infer_mining_options(rules, options)
    evaluation_set, evaluation = evaluate_existing_rules(table, rules, options)
    minable_count = evaluation.cycle_count
    if options.plant:
        minable_count -= evaluation.not_judged_count

    if scoring.training_table and scoring.test_table:
        _, reference = evaluate_existing_rules(scoring.training_table, rules, options)
        rule_scores = map(
            RuleScore.with_reference_statistics,
            evaluation.rule_scores,
            reference.rule_scores,
            strict=False,
        )
        evaluation = replace(evaluation, rule_scores=tuple(rule_scores))
    elif is_scored_on_training_data(rules, evaluation.rule_scores, minable_count):
        # A false alarm rate mines six times, so the curves are then computed later without one.
        include_curves = scoring.include_curves and mining_options.false_alarms is None
        plan = EvaluationPlan(include_curves=include_curves)
        _, evaluation = evaluate_mining(table, mining_options, plan, progress)
        description = (
            f"The rules' figures show that they came from {table.file_name}, so it cannot score "
            "them. The scores are those of mining at their size, with otherwise default settings. "
            f"{evaluation.method_description}"
        )
        evaluation = replace(evaluation, method_description=description)

    if scoring.include_curves and not evaluation.curves and rules.rules:
        curve_table = scoring.training_table or table
        curve_options = replace(mining_options, false_alarms=None)
        evaluation = _add_curves(evaluation, rules, curve_table, curve_options, progress)
    if scoring.cycles_per_day:
        evaluation = replace(evaluation, cycles_per_day=scoring.cycles_per_day)
    return evaluation_set, evaluation


def _add_curves(
    evaluation: ModelEvaluation,
    rules: RuleSet,
    table: LabelledTable,
    options: MiningOptions,
    progress: Progress,
) -> ModelEvaluation:
    """Return `evaluation` with accuracy curves mined from `table`, if it has several classes."""
    if len(set(table.labels) - {""}) <= 1:
        return evaluation
    try:
        evaluation_set, _ = prepare_evaluation_set(table, options)
        folds = split_evaluation_set(table, evaluation_set, options).folds
        curves = compute_accuracy_curves(
            evaluation_set, folds, options, rules.test_count, full_result=None, progress=progress
        )
    except InputError as error:  # the scores are valid without the curves
        note = f"Accuracy against size and time is not drawn: {error.cause}."
        return replace(evaluation, notes=(*evaluation.notes, note))
    return replace(evaluation, curves=curves)
