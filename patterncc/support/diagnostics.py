"""Errors with a code, a source location, a cause and a remedy."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self
lazy from difflib import get_close_matches

_EXCERPT_WIDTH = 100
_MAX_LISTED_NAMES = 12


class ErrorCode(StrEnum):
    """The category of an error. The values are stable, unlike the wording of messages."""

    FILE_ACCESS = "file-access"
    FILE_FORMAT = "file-format"
    SYNTAX = "syntax"
    UNKNOWN_NAME = "unknown-name"
    MISSING_VALUE = "missing-value"
    INVALID_VALUE = "invalid-value"
    AMBIGUOUS_INPUT = "ambiguous-input"
    CONFLICT = "conflict"
    INSUFFICIENT_DATA = "insufficient-data"
    LIMIT_EXCEEDED = "limit-exceeded"
    UNSUPPORTED = "unsupported"
    UNSAFE = "unsafe"
    OVERWRITE_REFUSED = "overwrite-refused"
    MISSING_DEPENDENCY = "missing-dependency"
    CONNECTION_FAILED = "connection-failed"
    TIMEOUT = "timeout"
    PROGRAM_MISMATCH = "program-mismatch"
    PLC_STATE = "plc-state"
    UNCONFIRMED = "unconfirmed"
    CHECK_FAILED = "check-failed"


@dataclass(frozen=True)
class SourceLocation:
    """A position in a file. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0
    length: int = 1
    line_text: str = ""

    def __str__(self) -> str:
        numbers = (str(number) for number in (self.line, self.column) if number)
        return ":".join([self.file, *numbers])

    def format_excerpt(self) -> list[str]:
        """Return the source line, cropped around `column`, and a line of carets under the span."""
        if not self.line_text:
            return []
        start = self.column - 40 if self.column > _EXCERPT_WIDTH - 20 else 0
        cropped = self.line_text[start : start + _EXCERPT_WIDTH]
        lines = ["".join(char if char.isprintable() else " " for char in cropped).rstrip()]
        if self.column:
            indent = self.column - 1 - start
            caret_count = max(1, min(self.length, _EXCERPT_WIDTH - indent))
            lines.append(" " * indent + "^" * caret_count)
        return lines


class PatternccError(Exception):
    """A failure that the user can understand and correct.

    `cause` says what is wrong, `remedy` how to correct it, and `place` where it is in a file.
    `parameter` names the API parameter to set or change, if there is one.
    """

    def __init__(
        self,
        cause: str,
        remedy: str = "",
        place: SourceLocation | None = None,
        *,
        code: ErrorCode,
        parameter: str | None = None,
    ) -> None:
        super().__init__(cause, remedy, place)
        self.cause = cause
        self.remedy = remedy
        self.place = place
        self.code = code
        self.parameter = parameter

    def with_location(self, location: SourceLocation | None) -> Self:
        """Return a copy of this error whose `place` is `location`."""
        error = _copy_error(type(self), vars(self))
        error.place = location
        return error

    def __reduce__(self) -> tuple[object, ...]:
        """Keep the keyword arguments when a worker process pickles the error."""
        return _copy_error, (type(self), vars(self))

    def __str__(self) -> str:
        location_lines = [str(self.place), *self.place.format_excerpt()] if self.place else []
        return "\n  ".join([self.cause, *location_lines, *self.remedy.splitlines()])


def _copy_error[Error: PatternccError](error_type: type[Error], fields: dict[str, object]) -> Error:
    error = error_type.__new__(error_type, fields["cause"])
    vars(error).update(fields)
    return error


class InputError(PatternccError, ValueError):
    """Invalid input; commands exit with 2. It is a ValueError because scikit-learn expects one."""


class CheckError(PatternccError):
    """A check or a link failed, or could not be confirmed; commands exit with 1."""


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a hint with the closest match to `name`, or else with the first `valid_names`."""
    names_by_key = {valid_name.casefold(): valid_name for valid_name in valid_names}
    if matches := get_close_matches(name.casefold(), names_by_key, n=1):
        return f'Did you mean "{names_by_key[matches[0]]}"?'
    names = list(names_by_key.values())
    if not names:
        return ""
    ending = ", ..." if len(names) > _MAX_LISTED_NAMES else "."
    return f"Known names: {', '.join(names[:_MAX_LISTED_NAMES])}{ending}"
