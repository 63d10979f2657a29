"""Writes CSV that opens correctly in Excel, with user text escaped against formula injection."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

lazy import pandas as pd

from patterncc.support.files import PathLike, refuse_overwrite, write_file
from patterncc.support.float_format import format_float

_FORMULA = re.compile(r"'*\s*(?![+-]+$|[+-]?[0-9.]+([eE][+-]?[0-9]+)?$)[=+\-@]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def format_cell(value: object) -> str:
    """Format `value` as a CSV cell. Text that would be a formula gets a leading apostrophe."""
    if isinstance(value, float):
        return format_float(value)
    text = "" if value is None else str(value)
    if _FORMULA.match(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def unescape_cell(text: str) -> str:
    """Strip the surrounding spaces from `text`, and the apostrophe that `format_cell` added."""
    text = unicodedata.normalize("NFC", text.strip())
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def format_csv(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    return "".join(",".join(map(format_cell, row)) + "\n" for row in (header, *rows))


def format_frame_as_csv(frame: pd.DataFrame) -> str:
    """Format `frame` without its index. For speed, each distinct value is formatted only once."""
    columns: list[Sequence[str]] = []
    for _, column in frame.items():
        codes, distinct_values = column.factorize()
        cells = [*map(format_cell, distinct_values.tolist()), ""]  # a missing value has code -1
        columns.append([cells[code] for code in codes.tolist()])
    lines = map(",".join, zip(*columns, strict=True))
    return "\n".join([",".join(map(format_cell, frame.columns)), *lines, ""])


def save_csv(path: PathLike, text: str, input_paths: Iterable[object] = ()) -> None:
    """Write the CSV `text` to `path`. Raise InputError if `path` is one of `input_paths`."""
    refuse_overwrite(path, input_paths)
    write_file(path, add_bom_if_needed(text))


def add_bom_if_needed(text: str) -> str:
    """Add a byte-order mark to non-ASCII `text`, because Excel reads CSV as ANSI without one."""
    return text if text.isascii() else "\ufeff" + text
