"""Converts a text file, a gzip file or an Excel workbook to UTF-8 text for the table parser."""

import csv
import gzip
import io
import zlib
from typing import Any, NamedTuple

lazy import python_calamine

from patterncc.data.numbers import format_unambiguous_float
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, decode_text, read_bytes

MAX_INPUT_BYTES = 2**30
_GZIP_SIGNATURE = b"\x1f\x8b"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx, xls
_SUFFICIENT_DATA_FRACTION = 0.5


class InputFile(NamedTuple):
    file_name: str
    content: bytes  # UTF-8, which pandas parses directly
    is_workbook: bool


def read_input_file(path: PathLike, encoding: str | None = None) -> InputFile:
    content = _read_decompressed_bytes(path)
    file_name = str(path)
    is_workbook = content.startswith(_WORKBOOK_SIGNATURES)
    if is_workbook:
        text = _convert_workbook_to_csv(content, file_name)
    else:
        text = decode_text(content, file_name, encoding)
    del content  # Otherwise three copies of a large log are in memory at once.
    return InputFile(file_name, text.encode(), is_workbook)


def _read_decompressed_bytes(path: PathLike) -> bytes:
    """Return the content of `path`, decompressed if it is a gzip file."""
    content = read_bytes(path, MAX_INPUT_BYTES)
    if not content.startswith(_GZIP_SIGNATURE):
        return content
    try:
        with gzip.open(io.BytesIO(content)) as file:
            content = file.read(MAX_INPUT_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            "the compressed file is damaged or incomplete",
            "Copy or compress it again.",
            SourceLocation(str(path)),
            code=ErrorCode.FILE_FORMAT,
        ) from error
    if len(content) > MAX_INPUT_BYTES:
        raise InputError(
            f"the decompressed file is larger than {MAX_INPUT_BYTES // 2**20} MB",
            "Split it.",
            SourceLocation(str(path)),
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    return content


def _convert_workbook_to_csv(content: bytes, file_name: str) -> str:
    """Return the workbook's data sheet as CSV, with comma separators and decimal points."""
    rows_by_sheet = _read_candidate_sheets(content, file_name)
    data_rows = max(rows_by_sheet.values(), key=_score_sheet, default=[])
    sheets_with_same_header = [
        name for name, rows in rows_by_sheet.items() if any(rows[0]) and rows[0] == data_rows[0]
    ]
    if len(sheets_with_same_header) > 1:
        raise InputError(
            f'the table continues in the sheet "{sheets_with_same_header[1]}"',
            "Put all its rows on one sheet, or save one sheet as CSV.",
            SourceLocation(file_name),
            code=ErrorCode.AMBIGUOUS_INPUT,
        )
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [format_unambiguous_float(cell) if isinstance(cell, float) else cell for cell in row]
        for row in data_rows
    )
    return buffer.getvalue()


def _read_candidate_sheets(content: bytes, file_name: str) -> dict[str, list[list[Any]]]:
    """Return the rows of each visible sheet that is large enough to hold a table, by sheet name."""
    try:
        workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
            for metadata in workbook.sheets_metadata
            if metadata.visible == python_calamine.SheetVisibleEnum.Visible
        ]
        sheets = [sheet for sheet in sheets if sheet.height > 1]
        sheets = [sheet for sheet in sheets if sheet.width > 1] or sheets
        return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except python_calamine.CalamineError as error:
        raise InputError(
            f"cannot read the workbook: {error}",
            "Open it in Excel and save it as .xlsx or CSV, without a password.",
            SourceLocation(file_name),
            code=ErrorCode.FILE_FORMAT,
        ) from error


def _score_sheet(rows: list[list[Any]]) -> float:
    """Return the fraction of `rows` that hold a number or a date, which is low in a sheet of notes.

    The fraction is capped, so that all data sheets tie and the first one is selected.
    """
    data_row_count = sum(any(not isinstance(cell, str) for cell in row) for row in rows)
    return min(data_row_count / len(rows), _SUFFICIENT_DATA_FRACTION)
