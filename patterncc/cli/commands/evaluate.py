"""The `evaluate` command."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from patterncc.cli import options
from patterncc.cli.commands.mine import (
    BudgetOption,
    DecideByOption,
    FalseAlarmsOption,
    FilterOption,
    KeepOption,
    MethodOption,
    NormalClassOption,
    StepsOption,
    UnknownOption,
)
from patterncc.cli.console import open_progress_bar, print_message, print_result
lazy from patterncc.api.evaluating import evaluate
lazy from patterncc.evaluation.metrics import ClassificationScores
lazy from patterncc.mining.experiments import ModelEvaluation
lazy from patterncc.report.descriptions import (
    format_decimal,
    format_decimal_range,
    format_percent,
    format_percent_range,
)
lazy from patterncc.report.score_section import build_confusion_grid

CyclesPerDayOption = Annotated[
    float | None,
    Option(min=0.001, max=10**6, help="The cycle rate, if the data has no start times or days."),
]
DateOrderOption = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    Option(help="The order of day, month and year, if the start times are ambiguous."),
]
_MAX_PRINTED_RULES = 200  # the JSON output has them all

type _TableRow = Sequence[object]


def command(
    data: options.DataArgument,
    output: Annotated[Path | None, Option("--output", "-o", help="An HTML report.")] = None,
    label: options.LabelOption = None,
    plant: options.OptionalPlantOption = None,
    rules: Annotated[Path | None, Option(help="Score these rules, and show their drift.")] = None,
    unseen: Annotated[bool, Option("--unseen", help="Leave out each fault in turn.")] = False,
    compare: Annotated[bool, Option("--compare", help="Score ten other classifiers.")] = False,
    split: Annotated[str, Option(help="auto, groups, time or dob-scv.")] = "auto",
    folds: Annotated[int, Option(min=2, max=100, help="The number of folds.")] = 5,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="The column whose groups are held out together.")
    ] = None,
    normal: NormalClassOption = None,
    cycles_per_day: CyclesPerDayOption = None,
    verdicts: Annotated[Path | None, Option(help="A CSV file of every held-out verdict.")] = None,
    method: MethodOption = "compact",
    budget: BudgetOption = None,
    steps: StepsOption = None,
    decide_by: DecideByOption = None,
    false_alarms: FalseAlarmsOption = None,
    keep: KeepOption = None,
    unknown: UnknownOption = False,
    filter: FilterOption = "none",
    seed: options.SeedOption = 0,
    encoding: options.EncodingOption = None,
    date_order: DateOrderOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score mining, or your own rules, on cycles that they have not seen."""
    with open_progress_bar() as progress:
        evaluation = evaluate(
            data,
            output,
            rules=rules,
            label=label,
            plant=plant,
            split=split.lower(),
            folds=folds,
            group=group,
            unseen=unseen,
            compare=compare,
            cycles_per_day=cycles_per_day,
            verdicts=verdicts,
            encoding=encoding,
            date_order=date_order,
            progress=progress,
            method=method.lower(),
            budget=budget,
            steps=steps,
            decide_by=decide_by,
            false_alarms=false_alarms,
            normal=normal,
            keep=keep,
            unknown=unknown,
            filter=filter.lower(),
            seed=seed,
        )
    for note in evaluation.notes:
        print_message(note)
    lines = [
        *_format_summary(evaluation),
        *_format_confusion_table(evaluation.scores),
        *_format_unseen_fault_table(evaluation),
        *_format_baseline_table(evaluation),
        *_format_drift_table(evaluation),
    ]
    if output:
        lines.append(f"\nWrote {output}.")
    print_result("\n".join(lines), evaluation.to_dict(), as_json)


def _format_summary(evaluation: ModelEvaluation) -> list[str]:
    scores = evaluation.scores
    rows = []
    for name, rate in (
        ("Balanced accuracy", scores.balanced_accuracy),
        ("Faults detected", scores.caught),
        ("False alarms", scores.false_alarm_rate),
    ):
        if rate:
            rows.append((name, format_percent(rate), f"95%: {format_percent_range(rate)}"))
    if daily_count := evaluation.false_alarms_per_day:
        interval = f"95%: {format_decimal_range(daily_count, 2)}"
        rows.append(("False alarms a day", format_decimal(daily_count, 2), interval))
    for name, estimate in (("AUC", scores.auc), ("ZFP", scores.zfp)):
        if estimate:
            bounds = format_decimal_range(estimate, 4)
            rows.append((name, format_decimal(estimate, 4), f"folds: {bounds}" if bounds else ""))
    if evaluation.not_judged_count:
        remark = f"of {evaluation.cycle_count:,}; in no score"
        rows.append(("Not judged", f"{evaluation.not_judged_count:,}", remark))
    rows.append(("Tests", f"{evaluation.predicate_count:,}", ""))
    if evaluation.decision_second:
        rows.append(("Verdict at second", f"{evaluation.decision_second:g}", ""))
    noun = "simulated cycles" if evaluation.is_simulated else "cycles"
    title = f"{evaluation.cycle_count:,} {noun}. {evaluation.method_description}\n"
    return [title, *_align_rows(rows, left_columns=(0, 2))]


def _format_confusion_table(scores: ClassificationScores) -> list[str]:
    grid = build_confusion_grid(scores)
    rows = [
        (
            label,
            *(cell.cycle_count for cell in cells),
            format_percent(scores.get_recall(label).value),
        )
        for label, cells in grid.rows
    ]
    return _format_table(("true \\ verdict", *grid.columns, "found"), rows)


def _format_unseen_fault_table(evaluation: ModelEvaluation) -> list[str]:
    rows = [
        (
            label,
            format_percent(scores.caught),
            format_percent(scores.false_alarm_rate),
            format_decimal(scores.auc, 4),
            format_decimal(scores.zfp),
        )
        for label, scores in evaluation.unseen.items()
    ]
    return _format_table(("fault left out", "detected", "false alarms", "AUC", "ZFP"), rows)


def _format_baseline_table(evaluation: ModelEvaluation) -> list[str]:
    rows = [
        (
            name,
            format_percent(scores.balanced_accuracy),
            format_percent_range(scores.balanced_accuracy),
            format_decimal(scores.auc, 4),
            format_decimal(scores.zfp),
            "-" if predicate_count is None else f"{predicate_count:,}",
        )
        for name, scores, predicate_count in evaluation.baseline_scores
    ]
    return _format_table(("classifier", "accuracy", "95%", "AUC", "ZFP", "tests"), rows)


def _format_drift_table(evaluation: ModelEvaluation) -> list[str]:
    rule_scores = [score for score in evaluation.rule_scores if score.rule.predicates]
    rows = [
        (
            f"R{score.rule.number}",
            score.label,
            format_percent(score.support.value),
            format_percent(score.rule.support),
            format_percent(score.purity.value),
            format_percent(score.rule.purity),
            " ".join(format_percent(segment.value, 0).rjust(4) for segment in score.support_trend),
            score.drift,
        )
        for score in rule_scores[:_MAX_PRINTED_RULES]
    ]
    header = ("rule", "class", "support", "was", "purity", "was", "support over time", "drift")
    lines = _format_table(header, rows, left_columns=(0, 1, 7))
    if len(rule_scores) > _MAX_PRINTED_RULES:
        lines.append(f"--json lists the other {len(rule_scores) - _MAX_PRINTED_RULES:,} rules.")
    return lines


def _format_table(
    header: _TableRow, rows: Sequence[_TableRow], left_columns: Sequence[int] = (0,)
) -> list[str]:
    """Return a blank line and the table, or nothing if there are no `rows`."""
    return ["", *_align_rows([header, *rows], left_columns)] if rows else []


def _align_rows(rows: Sequence[_TableRow], left_columns: Sequence[int]) -> Iterator[str]:
    """Yield `rows` with the columns `left_columns` aligned left, and the others right."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            str(cell).ljust(width) if index in left_columns else str(cell).rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield "  ".join(cells).rstrip()
