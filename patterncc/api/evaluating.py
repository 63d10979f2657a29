"""Scores mining by cross-validation, or existing rules on new cycles."""

import os
from typing import Unpack

import pandas as pd

from patterncc.api.inputs import load_plant, load_rules, load_table
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.mining.evaluation_setup import DEFAULT_FOLD_COUNT
from patterncc.mining.experiments import ModelEvaluation
from patterncc.mining.keywords import (
    MiningKeywords,
    build_mining_options,
    check_mining_keywords,
    get_default_label,
)
from patterncc.mining.labelled_table import read_labelled_table
from patterncc.mining.table_evaluation import EvaluationPlan, evaluate_table
from patterncc.report.evaluation_output import format_verdict_csv, render_evaluation_page
from patterncc.report.rendering import check_html_path
from patterncc.support.csv_writer import save_csv
from patterncc.support.files import PathLike, write_file
from patterncc.support.progress import Progress, ignore_progress


def evaluate(
    data: PathLike | pd.DataFrame,
    output: PathLike | None = None,
    *,
    rules: PathLike | RuleSet | None = None,
    label: str | None = None,
    plant: PathLike | Plant | None = None,
    split: str = "auto",
    folds: int = DEFAULT_FOLD_COUNT,
    group: str | None = None,
    unseen: bool = False,
    compare: bool = False,
    cycles_per_day: float | None = None,
    verdicts: PathLike | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    progress: Progress = ignore_progress,
    **options: Unpack[MiningKeywords],
) -> ModelEvaluation:
    """Cross-validate mining on `data`, or score `rules` on it.

    Args:
        data: A table with one labelled cycle in each row.
        output: The HTML report to write. By default none is written.
        rules: Existing rules to score. The default is to mine rules for each fold.
        label: The class column. The default is to infer it.
        plant: The plant. Rules are then evaluated on the PLC's counts.
        split: How to choose the folds: "auto", "groups", "time" or "dob-scv".
        folds: The number of folds.
        group: The column whose groups are held out together. The default is to infer it.
        unseen: Also score each fault with rules that were mined without it.
        compare: Also score ten other classifiers on the same folds.
        cycles_per_day: The cycle rate. The default is to estimate it from the start times.
        verdicts: The CSV file to write each held-out cycle's verdict to.
        encoding: The text encoding of the `data` file. The default is to detect it.
        date_order: "dmy", "mdy" or "ymd", if the start times are ambiguous.
        progress: The function that receives progress reports.
        **options: The mining options, which `MiningKeywords` describes.
    """
    check_mining_keywords("evaluate", options)
    check_html_path(output)
    loaded_plant = None if plant is None else load_plant(plant)
    table = read_labelled_table(
        load_table(data, encoding),
        loaded_plant,
        label=label,
        group=group,
        date_order=date_order,
        default_label=get_default_label(options),
    )
    mining_options = build_mining_options(table.cycles, loaded_plant, options)
    loaded_rules = None if rules is None else load_rules(rules, loaded_plant, table.cycles)
    plan = EvaluationPlan(
        split_kind=split,
        fold_count=folds,
        include_unseen_faults=unseen,
        include_baselines=compare,
        include_curves=output is not None,
    )
    evaluation_set, evaluation = evaluate_table(
        table, loaded_rules, mining_options, plan, cycles_per_day, progress
    )
    if verdicts is not None:
        inputs = (data, rules, plant, options.get("keep"))
        input_paths = [value for value in inputs if isinstance(value, str | os.PathLike)]
        save_csv(verdicts, format_verdict_csv(table, evaluation_set, evaluation), input_paths)
    if output is not None:
        page = render_evaluation_page(
            table,
            evaluation_set,
            evaluation,
            rules=loaded_rules,
            options=mining_options,
            progress=progress,
        )
        write_file(output, page)
    return evaluation
