"""Formats the CSV sheet of planned trials, and reads the rows of a sheet that holds results."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from patterncc.data.tables.cell_values import FactorizedColumn
from patterncc.data.tables.reader import DataTable
from patterncc.recipes.campaigns.model import SHEET_COLUMNS, Campaign, CampaignTarget, Trial
from patterncc.recipes.observations import MAX_TRIALS
from patterncc.recipes.search_space import MAX_MAGNITUDE, TunableSetting
from patterncc.support.csv_writer import format_cell, format_csv
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation, suggest_name
from patterncc.support.names import normalize_setting_name
from patterncc.support.parameters import format_parameter

FAILURE_KEYWORDS = ("failed", "fail", "lost", "contaminated")

type _Quantity = TunableSetting | CampaignTarget


@dataclass(frozen=True)
class TrialSheetRow:
    trial_number: float | None
    round_text: str
    settings: Mapping[str, float]
    results: Mapping[str, float]
    has_failed: bool
    note: str
    location: SourceLocation


def format_trial_sheet(campaign: Campaign, trials: Sequence[Trial], decimal_comma: bool) -> str:
    """Return `trials` as CSV. With `decimal_comma`, the cells are separated by semicolons."""
    quantities: list[_Quantity] = [*campaign.space.settings, *campaign.targets]
    header = ["trial", "round", "role", *map(_format_heading, quantities), "note"]
    rows = [
        [
            trial.number,
            trial.round_number,
            "control" if trial.settings == campaign.control_settings else "new",
            *(trial.settings[name] for name in campaign.space.setting_names),
            *(trial.results.get(target.name) for target in campaign.targets),
            trial.note,
        ]
        for trial in trials
    ]
    if not decimal_comma:
        return format_csv(header, rows)
    lines: list[Sequence[object]] = [header, *rows]
    return "".join(";".join(map(_format_decimal_comma_cell, line)) + "\n" for line in lines)


def read_trial_rows(campaign: Campaign, table: DataTable) -> list[TrialSheetRow]:
    """Return the rows of `table` that have a trial number, a result or a failure."""
    return [
        row
        for row in _read_all_rows(campaign, table)
        if row.trial_number is not None or row.results or row.has_failed
    ]


def find_extra_columns(campaign: Campaign, table: DataTable) -> list[str]:
    """Return the non-empty columns of `table` that `campaign` does not record."""
    recorded_names = [
        *SHEET_COLUMNS,
        "notes",
        *_find_quantity_columns(table, campaign.space.settings).values(),
        *_find_quantity_columns(table, campaign.targets).values(),
    ]
    recorded_keys = set(map(normalize_setting_name, recorded_names))
    return [
        name
        for name in table.column_names
        if normalize_setting_name(name) not in recorded_keys and table.frame[name].notna().any()
    ]


def _format_decimal_comma_cell(value: object) -> str:
    text = format_cell(value)
    return text.replace(".", ",") if isinstance(value, float) else text


def _format_heading(quantity: _Quantity) -> str:
    return f"{quantity.name} ({quantity.unit})" if quantity.unit else quantity.name


def _find_column(table: DataTable, *aliases: str) -> str | None:
    keys = set(map(normalize_setting_name, aliases))
    matches = [name for name in table.column_names if normalize_setting_name(name) in keys]
    if len(matches) > 1:
        raise InputError(
            f'the columns "{matches[0]}" and "{matches[1]}" both hold {aliases[0]}',
            "Keep one of them.",
            SourceLocation(table.file_name),
            code=ErrorCode.AMBIGUOUS_INPUT,
        )
    return matches[0] if matches else None


def _find_quantity_columns(table: DataTable, quantities: Sequence[_Quantity]) -> dict[str, str]:
    """Map the names of `quantities` to their columns. Raise InputError for one in another unit."""
    columns = {}
    for quantity in quantities:
        if column := _find_column(table, quantity.name, _format_heading(quantity)):
            columns[quantity.name] = column
    for quantity in quantities:
        if quantity.name in columns:
            continue
        for column in table.column_names:
            name_without_unit = column.partition("(")[0].partition("[")[0]
            if normalize_setting_name(name_without_unit) == normalize_setting_name(quantity.name):
                raise InputError(
                    f'the column "{column}" is not in the unit of the campaign',
                    f'Convert its values if necessary, and name it "{_format_heading(quantity)}".',
                    SourceLocation(table.file_name),
                    code=ErrorCode.CONFLICT,
                )
    return columns


def _find_target_columns(table: DataTable, targets: Sequence[CampaignTarget]) -> dict[str, str]:
    """Map the names of `targets` to their columns. Raise InputError if none has a column."""
    if columns := _find_quantity_columns(table, targets):
        return columns
    expected_heading = _format_heading(targets[0])
    if table.column_names[0].startswith("trial,round,"):
        hint = (
            "Excel put each line in one cell. "
            f"Run `ask` with {format_parameter('decimal_comma', True)} to get a new sheet."
        )
    else:
        suggestion = suggest_name(expected_heading, table.column_names)
        hint = f'{suggestion} Name the column of results "{expected_heading}".'.strip()
    raise InputError(
        f'the sheet has no column "{expected_heading}"',
        hint,
        SourceLocation(table.file_name),
        code=ErrorCode.MISSING_VALUE,
    )


def _read_all_rows(campaign: Campaign, table: DataTable) -> Iterator[TrialSheetRow]:
    row_count = len(table.frame)
    if row_count > MAX_TRIALS:
        raise InputError(
            f"the sheet has more than {MAX_TRIALS:,} rows",
            "Keep the best and most recent trials.",
            SourceLocation(table.file_name),
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    target_columns = _find_target_columns(table, campaign.targets)
    number_column = _find_column(table, "trial")
    numbers = table.parse_numbers(number_column) if number_column else np.full(row_count, np.nan)
    round_texts = _read_texts(table, "round")
    notes = _read_texts(table, "note", "notes")
    setting_columns = _find_quantity_columns(table, campaign.space.settings)
    setting_values = {name: table.parse_numbers(column) for name, column in setting_columns.items()}
    result_values = {name: _read_results(table, column) for name, column in target_columns.items()}

    for index, number in enumerate(numbers.tolist()):
        settings = {name: values[index] for name, values in setting_values.items()}
        results = {name: values[index] for name, values in result_values.items()}
        has_failed = any(value is None for value in results.values())
        row = TrialSheetRow(
            trial_number=None if math.isnan(number) else number,
            round_text=round_texts[index],
            settings=_drop_blanks(settings),
            results={} if has_failed else _drop_blanks(results),
            has_failed=has_failed,
            note=notes[index],
            location=table.get_location(index, number_column or table.column_names[0]),
        )
        _check_row(row)
        yield row


def _check_row(row: TrialSheetRow) -> None:
    values = (*row.settings.values(), *row.results.values())
    if any(abs(value) >= MAX_MAGNITUDE for value in values):
        raise InputError(
            "this row holds a number that is too large",
            "Correct it.",
            row.location,
            code=ErrorCode.INVALID_VALUE,
        )
    # A decimal comma in a comma-separated file splits a result into an integer and a note.
    for result in row.results.values():
        text = f"{result:.15g},{row.note}"
        if row.note.isdigit() and "." not in text and text in row.location.line_text:
            raise InputError(
                f'"{text}" could be one number, or a result and a note',
                "Write a decimal point, or add a word to the note.",
                row.location,
                code=ErrorCode.AMBIGUOUS_INPUT,
            )


def _read_texts(table: DataTable, *aliases: str) -> list[str]:
    """Return the cells of the column that has one of `aliases`, or blanks if there is none."""
    column = _find_column(table, *aliases)
    return list(map(str, table.get_texts(column))) if column else [""] * len(table.frame)


def _read_results(table: DataTable, column: str) -> list[float | None]:
    """Return the values of `column`, with NaN for a blank and None for a failed trial."""
    texts = table.get_texts(column)
    failed_mask = np.array([text.casefold() in FAILURE_KEYWORDS for text in texts])
    try:
        if not failed_mask.any():
            return list(table.parse_numbers(column))
        cells = FactorizedColumn.from_series(
            column, table.read_raw_column(column).mask(failed_mask)
        )
        values = cells.to_numbers(
            table.decimal_separators, lambda row: table.get_location(row, column)
        )
    except InputError as error:
        raise InputError(
            error.cause,
            f'{error.remedy}\nFor a trial that gave no result, write "failed".',
            error.place,
            code=error.code,
            parameter=error.parameter,
        ) from None
    return [
        None if has_failed else value for has_failed, value in zip(failed_mask, values, strict=True)
    ]


def _drop_blanks(cells: Mapping[str, float | None]) -> dict[str, float]:
    return {
        name: float(value)
        for name, value in cells.items()
        if value is not None and not math.isnan(value)
    }
