"""Builds the confusion matrix, the ROC chart, and the charts of accuracy against size and time."""

from typing import NamedTuple

import numpy as np

from patterncc.evaluation.metrics import ClassificationScores
from patterncc.ir.plant import Plant
from patterncc.mining.experiments import CurvePoint, ModelEvaluation
from patterncc.report.charts import Chart, build_axis, build_percent_axis
from patterncc.report.descriptions import format_percent

_CHART_WIDTH = 476
_COLOUR_COUNT = 10  # the classes c0 to c9 in style.css
_ROC_X_LIMITS = (0.05, 0.1, 0.25, 0.5)
_ROC_MIN_VISIBLE_RECALL = 0.95  # the x axis extends until every curve has reached this


class ConfusionCell(NamedTuple):
    cycle_count: int
    row_fraction: float
    is_correct: bool


class ConfusionGrid(NamedTuple):
    columns: list[str]
    rows: list[tuple[str, list[ConfusionCell]]]


def build_confusion_grid(scores: ClassificationScores) -> ConfusionGrid:
    """Return the confusion matrix of `scores` without the rows and columns that hold no cycle."""
    matrix = scores.confusion_matrix
    names = [*scores.classes, "not judged", "none"]
    rows = np.flatnonzero(matrix.any(axis=1))
    columns = np.union1d(rows, np.flatnonzero(matrix.any(axis=0)))
    fractions = matrix / matrix.sum(axis=1, keepdims=True).clip(1)

    def build_cells(row: int) -> list[ConfusionCell]:
        return [
            ConfusionCell(int(matrix[row, column]), fractions[row, column], row == column)
            for column in columns
        ]

    return ConfusionGrid(
        columns=[names[column] for column in columns],
        rows=[(names[row], build_cells(row)) for row in rows.tolist()],
    )


def build_roc_chart(scores: ClassificationScores) -> Chart | None:
    """Plot the ROC curves of `scores`, zoomed to the corner in which they differ."""
    if not scores.roc_curves:
        return None
    curves = scores.roc_curves.values()
    required_x = max(
        false_rates[np.argmax(recalls >= _ROC_MIN_VISIBLE_RECALL)]
        for false_rates, recalls in curves
    )
    max_x = next((limit for limit in _ROC_X_LIMITS if required_x <= limit), 1.0)
    early_recalls = (np.interp(max_x / 10, *curve) for curve in curves)
    min_y = min(0.9, *early_recalls) // 0.1 / 10
    x_title = "share of other cycles taken for the class"
    chart = Chart(
        "ROC",
        x_axis=build_percent_axis([0, max_x], x_title, padding=0),
        y_axis=build_percent_axis([min_y, 1], "share of the class found"),
        width=_CHART_WIDTH,
        height=290,
    )
    for index, (label, (false_rates, recalls)) in enumerate(scores.roc_curves.items()):
        xs = np.append(false_rates[false_rates < max_x], max_x)
        ys = np.interp(xs, false_rates, recalls)
        entry_x = np.interp(chart.y_axis.low, ys, xs)  # where the curve enters the chart
        is_visible = ys > chart.y_axis.low
        chart.draw_line(
            [entry_x, *xs[is_visible]],
            [chart.y_axis.low, *ys[is_visible]],
            style=f"c{index % _COLOUR_COUNT}",
            tooltip=label,
        )
    return chart


def find_perfect_classes(scores: ClassificationScores) -> list[str]:
    """Return the classes that are separated perfectly. Their ROC curves coincide."""
    return [label for label, (_, recalls) in scores.roc_curves.items() if recalls.min() == 1]


def build_accuracy_charts(
    evaluation: ModelEvaluation, plant: Plant | None
) -> list[tuple[str, Chart]]:
    """Return a heading and a chart for each curve that has several points. They share a y axis."""
    if (curves := evaluation.curves) is None:
        return []
    time_curve = [
        CurvePoint(sample * evaluation.period, accuracy)
        for sample, accuracy in curves.decision_sample_curve
    ]
    time_title = "second of the verdict" if plant else "sample of the verdict"
    y_values = [value for point in (*curves.size_curve, *time_curve) for value in point.accuracy]
    candidates = (
        ("Accuracy against size", "tests in the rules", curves.size_curve),
        ("Accuracy against decision time", time_title, time_curve),
    )
    return [
        (heading, _build_accuracy_chart(x_title, points, y_values))
        for heading, x_title, points in candidates
        if len(points) > 1
    ]


def _build_accuracy_chart(x_title: str, points: list[CurvePoint], y_values: list[float]) -> Chart:
    xs = [point.x_value for point in points]
    accuracies, lows, highs = np.array([point.accuracy for point in points]).T
    x_axis = build_axis([0, max(xs) * 1.06], x_title, max_intervals=8, padding=0)
    y_axis = build_percent_axis([*y_values, 1], "balanced accuracy", padding=0.08)
    valid_ticks = tuple((value, text) for value, text in y_axis.ticks if 0 <= value <= 1.0001)
    chart = Chart(x_title, x_axis, y_axis._replace(ticks=valid_ticks), _CHART_WIDTH, height=220)
    chart.draw_band(xs, lows, highs, "own")
    chart.draw_line(xs, accuracies, "own")
    for x, accuracy in zip(xs, accuracies, strict=True):
        chart.draw_point(x, accuracy, "own")
        chart.draw_label(x, accuracy, format_percent(accuracy), offset=13)
    return chart
