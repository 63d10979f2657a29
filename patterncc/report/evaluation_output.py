"""Renders the output files of an evaluation: the CSV file of verdicts, and the HTML report."""

import numpy as np
import pandas as pd

from patterncc.data.tables.sensor_columns import find_metadata_columns
from patterncc.evaluation.metrics import SPECIAL_VERDICT_NAMES
from patterncc.ir.rules import RuleSet
from patterncc.mining.cross_validation import mine_training_rows
from patterncc.mining.experiments import EvaluationSet, ModelEvaluation
from patterncc.mining.labelled_table import LabelledTable
from patterncc.mining.options import MiningOptions
from patterncc.report.rules_page import RulesPageContent, render_rules_page
from patterncc.support.csv_writer import format_frame_as_csv
from patterncc.support.progress import Progress
from patterncc.support.table_loss import EVALUATION_COLUMNS


def format_verdict_csv(
    table: LabelledTable, evaluation_set: EvaluationSet, evaluation: ModelEvaluation
) -> str:
    """Return a CSV row for each test cycle of `evaluation`, in the row order of `table`."""
    cycle_indices = np.concatenate([fold.cycle_indices for fold in evaluation.fold_verdicts])
    predicted_labels = np.concatenate([fold.predicted_labels for fold in evaluation.fold_verdicts])
    # `evaluation_set` omits the leading cycles that existing rules were mined from.
    evaluated_rows = table.labelled_rows[-evaluation_set.cycles.count :]
    rows = evaluated_rows[cycle_indices]
    labels = evaluation_set.ground_truth.labels[cycle_indices]
    verdict_names = np.array([*evaluation_set.ground_truth.classes, *SPECIAL_VERDICT_NAMES])
    metadata_columns = {
        key: table.table.get_texts(column)[rows]
        for key, column in find_metadata_columns(table.table).items()
    }
    is_correct = np.where(predicted_labels == labels, "yes", "no")
    result_columns = (verdict_names[labels], verdict_names[predicted_labels], is_correct)
    frame = pd.DataFrame(
        {
            "cycle": rows + 1,
            **metadata_columns,
            **dict(zip(EVALUATION_COLUMNS, result_columns, strict=True)),
        }
    )
    return format_frame_as_csv(frame.iloc[np.argsort(rows)])


def render_evaluation_page(
    table: LabelledTable,
    evaluation_set: EvaluationSet,
    evaluation: ModelEvaluation,
    *,
    rules: RuleSet | None,
    options: MiningOptions,
    progress: Progress,
) -> str:
    """Return the HTML report. If `rules` is None, it shows rules mined from all cycles."""
    if rules is None:
        progress("Mining from all cycles, to show the rules", 0, 0)
        rules = mine_training_rows(evaluation_set, np.arange(evaluation_set.cycles.count), options)
    content = RulesPageContent(
        title=f"Evaluation of {table.file_name}",
        rules=rules,
        plant=options.plant,
        evaluation_set=evaluation_set,
        evaluation=evaluation,
    )
    return render_rules_page(content)
