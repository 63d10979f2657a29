"""Selects one cycle of a table, explains its verdict, and renders that as an HTML page."""

from pathlib import Path

import numpy as np

from patterncc.data.tables.groups import is_simulated_table
from patterncc.data.tables.label_column import resolve_label_column
from patterncc.data.tables.reader import DataTable
from patterncc.data.tables.sensor_columns import find_metadata_columns
from patterncc.evaluation.predictions import check_rule_sensors
from patterncc.ir.cycles import Cycles
from patterncc.ir.formatting import format_number
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.report.explanation import CycleExplanation, explain_cycle
from patterncc.report.rendering import render_report_template
from patterncc.report.rule_charts import RuleChartBuilder
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, write_file

_MAX_CHARTED_RULES = 15


def explain_table_cycle(
    rules: RuleSet,
    table: DataTable,
    cycles: Cycles,
    plant: Plant | None,
    *,
    selector: int | str | None,
    output: PathLike | None,
) -> CycleExplanation:
    """Explain one of the `cycles` of `table`, and write its page if `output` is set.

    `selector` is a cycle number or a prefix of a start time; None selects the last cycle.
    """
    check_rule_sensors(rules, table, cycles, plant)
    cycle_numbers = _read_cycle_numbers(table)
    row = _find_cycle_row(table, cycle_numbers, selector)
    cycle = cycles.select_cycles(np.array([row]))
    explanation = explain_cycle(rules, cycle, plant, cycle_numbers[row])
    if output is not None:
        write_file(output, _render_page(explanation, table, cycles, plant, row))
    return explanation


def _read_cycle_numbers(table: DataTable) -> list[str]:
    if column := find_metadata_columns(table).get("cycle"):
        return list(table.get_texts(column))
    return [str(row + 1) for row in range(len(table.frame))]


def _find_cycle_row(table: DataTable, cycle_numbers: list[str], selector: int | str | None) -> int:
    if selector is None:
        return len(cycle_numbers) - 1
    text = str(selector).strip()
    rows = [row for row, number in enumerate(cycle_numbers) if number == text]
    time_column = find_metadata_columns(table).get("start_time")
    if not rows and time_column and not text.isdigit():
        start_times = table.get_texts(time_column).tolist()
        rows = [row for row, time in enumerate(start_times) if time.startswith(text)]
    if len(rows) > 1:
        raise InputError(
            f'{len(rows)} cycles match "{text}"',
            "Give the cycle's number, or its complete start time.",
            SourceLocation(table.file_name),
            code=ErrorCode.AMBIGUOUS_INPUT,
            parameter="cycle",
        )
    if not rows:
        raise InputError(
            f'there is no cycle "{text}"',
            f"The first is {cycle_numbers[0]}, and the last is {cycle_numbers[-1]}.",
            SourceLocation(table.file_name),
            code=ErrorCode.UNKNOWN_NAME,
            parameter="cycle",
        )
    return rows[0]


def _render_page(
    explanation: CycleExplanation,
    table: DataTable,
    cycles: Cycles,
    plant: Plant | None,
    row: int,
) -> str:
    """Draw the cycle in `row` over the normal cycles, or over all others if none is normal."""
    charted = (*explanation.alarms, *explanation.matched_rules[:_MAX_CHARTED_RULES])
    charted_rules = [rule_explanation.rule for rule_explanation in charted]
    sensors = frozenset(sensor for rule in charted_rules for sensor in rule.sensors)
    label_column = resolve_label_column(table, plant)
    labels = table.get_texts(label_column).tolist() if label_column else [""] * cycles.count
    is_fault = (plant or Plant()).is_fault
    is_selected = np.arange(cycles.count) == row
    is_normal = np.array([bool(label) and not is_fault(label) for label in labels]) & ~is_selected
    is_background = is_normal if is_normal.any() else ~is_selected
    chart_builder = RuleChartBuilder(cycles, plant, sensors)
    return render_report_template(
        "explanation",
        explanation=explanation,
        source_description=_describe_source(table, row, labels[row]),
        is_simulated=is_simulated_table(table),
        background_label="normal cycles" if is_normal.any() else "the other cycles",
        charts=chart_builder.build_sensor_charts(is_selected, is_background, charted_rules),
        vote_rows=[
            (label, format_number(total), total) for label, total in explanation.votes.items()
        ],
    )


def _describe_source(table: DataTable, row: int, label: str) -> str:
    phrases = [f"From {Path(table.file_name).name}"]
    time_column = find_metadata_columns(table).get("start_time")
    if time_column and (start_time := table.get_texts(time_column)[row]):
        phrases.append(f"started at {start_time}")
    if label:
        phrases.append(f'labelled "{label}"')
    return f"{', '.join(phrases)}."
