"""Creates a first plant file: identifies the source, drafts a plant and validates the draft."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

lazy import pandas as pd

from patterncc.frontend.config.plant_draft import (
    PlantDraft,
    infer_plant_from_cycles,
    infer_plant_from_rules,
    render_plant_draft,
)
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.config.plant_schema import MAX_NAMES, MAX_SAMPLES, MAX_SENSORS
from patterncc.frontend.loading import coerce_rules, coerce_table
from patterncc.frontend.rules.pattern_tables import is_pattern_row, is_rule_statement
from patterncc.ir.cycles import Cycles
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import MAX_TEXT_BYTES, PathLike, read_text, refuse_overwrite
from patterncc.support.parameters import format_parameter
lazy from patterncc.data.tables.identifier_columns import find_counter_columns
lazy from patterncc.data.tables.label_column import LABEL_COLUMN_NAMES, infer_label_column
lazy from patterncc.data.tables.reader import DataTable
lazy from patterncc.data.tables.sensor_columns import find_metadata_columns, to_cycles
lazy from patterncc.data.timestamps import detect_timestamp_parts

_BINARY_SUFFIXES = (".gz", ".zip", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MAX_INSPECTED_LINES = 200
_MAX_INSPECTED_LINE_LENGTH = 5000
_MIN_UNAMBIGUOUS_SERIES_LENGTH = 10  # fewer columns may be a log's tags, such as PT1, PT2 and PT3
_RAW_LOG_HINT = (
    "Cut raw logs into cycles first, then run init on the result:\n"
    "patterncc cycles LOGS --start TAG --samples N -o cycles.csv"
)


@dataclass(frozen=True)
class InitResult:
    """A drafted plant file, as text and as the plant that the text parses to."""

    text: str
    plant: Plant
    label_column: str | None  # the column that gave the classes
    rounded_sensors: tuple[str, ...]  # their readings or thresholds are finer than one count

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that describe the draft."""
        return {
            "guessed": self.plant.is_draft,
            "samples": self.plant.sample_count,
            "sensors": list(self.plant.sensors_by_name),
            "classes": self.plant.classes,
            "label": self.label_column,
            "rounded": self.rounded_sensors,
        }


def check_init_arguments(
    source_path: Path | None,
    output: PathLike | None,
    *,
    label: str | None,
    unlabelled: bool,
    force: bool,
) -> None:
    """Raise InputError if the options conflict, or if `output` must not be replaced."""
    if label and unlabelled:
        raise InputError(
            f"{format_parameter('label')} and {format_parameter('unlabelled', True)} "
            "contradict each other",
            "Give only one.",
            code=ErrorCode.CONFLICT,
            parameter="label",
        )
    if output is None:
        return
    output_path = Path(output)
    refuse_overwrite(output_path, [source_path])
    if output_path.is_file() and output_path.stat().st_size and not force:
        raise InputError(
            "the file already exists",
            "It may hold an engineer's edits. Choose another name, or add "
            f"{format_parameter('force', True)}.",
            SourceLocation(str(output_path)),
            code=ErrorCode.OVERWRITE_REFUSED,
            parameter="force",
        )


def load_draft_source(
    source: PathLike | pd.DataFrame | RuleSet, encoding: str | None
) -> RuleSet | DataTable:
    """Load `source` as rules or as a table, according to its content."""
    if isinstance(source, RuleSet):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir():
            raise InputError(
                "this is a directory, and not a table of cycles or a rule file",
                _RAW_LOG_HINT,
                SourceLocation(str(path)),
                code=ErrorCode.FILE_FORMAT,
                parameter="source",
            )
        if _is_rule_file(path, encoding):
            return coerce_rules(path)
    return coerce_table(source, encoding)


def create_plant_draft(
    source: RuleSet | DataTable,
    *,
    source_path: Path | None,
    file_name: str,
    label: str | None,
    unlabelled: bool,
) -> InitResult:
    """Draft the plant file `file_name` from `source`. Errors point to `source_path`."""
    if isinstance(source, RuleSet):
        label_column = None
        draft = infer_plant_from_rules(source)
    else:
        draft, label_column = _infer_plant_from_table(source, label, unlabelled)
    location = SourceLocation(str(source_path or f"the {draft.origin}"))
    _check_draft_size(draft, location)
    text = render_plant_draft(draft)
    try:
        plant = parse_plant(text, file_name)
    except InputError as error:
        raise InputError(
            f"no plant file can hold the {draft.origin}: {error.cause}",
            error.remedy,
            location,
            code=error.code,
            parameter=error.parameter,
        ) from None
    rounded_sensors = tuple(sensor.name for sensor in draft.sensors if sensor.is_rounded)
    return InitResult(text, plant, label_column, rounded_sensors)


def _is_rule_file(path: Path, encoding: str | None) -> bool:
    """Inspect the text, since a table of patterns and one of cycles can have the same suffix."""
    suffix = path.suffix.lower()
    if suffix == ".rules":
        return True
    if suffix in _BINARY_SUFFIXES or not path.is_file() or path.stat().st_size > MAX_TEXT_BYTES:
        return False
    lines = read_text(path, encoding).split("\n", _MAX_INSPECTED_LINES)[:_MAX_INSPECTED_LINES]
    if any(line.lower().startswith("@relation") for line in lines):  # an ARFF table
        return False
    line_starts = (line[:_MAX_INSPECTED_LINE_LENGTH] for line in lines)
    return any(is_rule_statement(text) or is_pattern_row(text) for text in line_starts)


def _infer_plant_from_table(
    table: DataTable, label: str | None, unlabelled: bool
) -> tuple[PlantDraft, str | None]:
    """Return the draft for `table`, and the column that gave its classes."""
    label_column = None
    if label:
        label_column = table.find_column(label)
    elif not unlabelled:
        label_column = infer_label_column(table)
    cycles = to_cycles(table, excluded_columns=[label_column] if label_column else [])
    if not (label or unlabelled) and _is_raw_log(table, cycles):
        raise InputError(
            "this looks like a raw log, with a row for each timestamp and not for each cycle",
            f"{_RAW_LOG_HINT}\nIf each row is a cycle, give {format_parameter('label', 'COLUMN')} "
            f"or {format_parameter('unlabelled', True)}.",
            SourceLocation(table.file_name),
            code=ErrorCode.FILE_FORMAT,
        )
    labels = list(map(str, table.get_texts(label_column))) if label_column else [""] * cycles.count
    counter_names = {counter.name for counter in find_counter_columns(table, cycles, labels, None)}
    sensor_series = tuple(series for series in cycles.series if series.name not in counter_names)
    if sensor_series:
        cycles = replace(cycles, series=sensor_series)
    classes = sorted(set(labels) - {""})
    return infer_plant_from_cycles(cycles, classes), label_column


def _is_raw_log(table: DataTable, cycles: Cycles) -> bool:
    """Return whether `table` has times of day, and nothing that is typical of a table of cycles."""
    if (
        find_metadata_columns(table).keys() & {"cycle", "start_time"}
        or any(name.casefold() in LABEL_COLUMN_NAMES for name in table.column_names)
        or any(len(series.samples) >= _MIN_UNAMBIGUOUS_SERIES_LENGTH for series in cycles.series)
    ):
        return False
    first_row = table.frame.head(1).to_numpy().flat
    return any("time" in detect_timestamp_parts(str(cell)) for cell in first_row)


def _check_draft_size(draft: PlantDraft, location: SourceLocation) -> None:
    if not draft.sensors:
        raise InputError(
            f"there is no sensor in the {draft.origin}",
            "Give a table with a column for each reading, or rules that test a sensor.",
            location,
            code=ErrorCode.INSUFFICIENT_DATA,
        )

    def check_limit(count: int, limit: int, description: str, hint: str) -> None:
        if count > limit:
            message = f"there are {count:,} {description}, and a plant has at most {limit:,}"
            raise InputError(message, hint, location, code=ErrorCode.LIMIT_EXCEEDED)

    check_limit(len(draft.sensors), MAX_SENSORS, "sensors", "Name a series' columns Ps1, Ps2, ...")
    check_limit(draft.sample_count, MAX_SAMPLES, "samples in a cycle", "Sample less often.")
    label_hint = f"Name the class column with {format_parameter('label')}."
    check_limit(len(draft.classes), MAX_NAMES, "classes", label_hint)
    largest = max(draft.sensors, key=lambda sensor: len(sensor.values))
    check_limit(
        len(largest.values), MAX_NAMES, f'values of "{largest.name}"', "Delete that column."
    )
