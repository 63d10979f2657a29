"""Converts the errors of tomllib and pydantic to InputErrors with a location and a hint."""

import re
from collections.abc import Iterable, Iterator, Mapping
from tomllib import TOMLDecodeError
from typing import Any, get_args

from pydantic import BaseModel

from patterncc.frontend.config.toml_locations import TomlLocationIndex, join_key_path
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation, suggest_name

_MAX_INSPECTED_LINE_LENGTH = 500

# Common mistakes, as (regex, hint). The first regex that matches the invalid line gives the hint.
_SYNTAX_HINTS = (
    (r"[“”„‘’«»]", 'Use straight quotes ("), not the curly ones of a word processor.'),
    (r"[^\S \t]|\u200b", "The line holds a special space, as from pasted text. Type it again."),
    (r"=\s*-?\d+,\d", "Write decimals with a point, as in 0.5, and no thousands separator."),
    (r"=\s*(?i:true|false|yes|no)\s*(#|$)", "Write true or false, in small letters."),
    (r"=\s*(#|$)", "Give the key a value, or delete the line."),
    (r"\\", "Write a backslash twice, or put the text in 'single quotes'."),
    (r"^\s*(;|//)", "Begin a comment with #."),
    (r"\[[^\]\"]*;", "Put commas between the items, and write decimals with a point."),
    (r"^[^\"]*(\"[^\"]*\"[^\"]*)*\"[^\"]*$", "Close the quotes."),
    (r"=[^\"'#]*[A-Za-z%°]", 'Put text and durations in quotes, as in "D4980" or "90 s".'),
    (r"^\s*\[", "Write a heading as [name] or [[name]], and close any list above it with ]."),
    (r"^[^=]*$", "Write each line as key = value, and begin a comment with #."),
    (r"", "Check the quotes, commas and brackets on this line and the one above it."),
)

# The expected type and a hint, by pydantic's error type.
_TYPE_DESCRIPTIONS = frozendict(
    {
        "string_type": ("text", "Put it in quotes."),
        "bool_type": ("true or false", "Write it in small letters, with no quotes."),
        "list_type": ("a list", "Put the items in square brackets, with commas between them."),
        "dict_type": ("a table", "Write it as { name = value }."),
        "model_type": (
            "a table",
            "Write it as { key = value }, or under a heading such as [name].",
        ),
    }
)


def create_syntax_error(error: TOMLDecodeError, file_name: str) -> InputError:
    """Convert `error`. One at the end of the file is located after the last non-blank character."""
    if error.pos < len(error.doc):
        line, column = error.lineno, error.colno
    else:
        content_lines = error.doc.rstrip().split("\n")
        line, column = len(content_lines), len(content_lines[-1]) + 1
    line_text = error.doc.split("\n")[line - 1]
    location = SourceLocation(file_name, line, column, line_text=line_text)
    if error.msg.startswith(("Cannot", "Duplicate")):  # tomllib has no error codes
        return InputError(
            "this key or table is given twice",
            "Give each key and [table] once. A table that repeats has double brackets: [[name]].",
            location,
            code=ErrorCode.SYNTAX,
        )
    line_start = line_text[:_MAX_INSPECTED_LINE_LENGTH]
    hint = next(hint for regex, hint in _SYNTAX_HINTS if re.search(regex, line_start))
    message = f"this line is not valid TOML: {error.msg[:1].lower()}{error.msg[1:]}"
    return InputError(message, hint, location, code=ErrorCode.SYNTAX)


def create_unknown_key_error(
    path_parts: tuple[str | int, ...], model: type[BaseModel], index: TomlLocationIndex
) -> InputError:
    """Return the error for the key at `path_parts`, with the table of `model` that has that key."""
    key = str(path_parts[-1])
    heading = _format_heading(path_parts[:-1])
    keys_by_heading = {
        table_heading: [field.alias or name for name, field in table.model_fields.items()]
        for table_heading, table in _iter_tables(model)
    }
    hint = suggest_name(key, keys_by_heading.get(heading, ())) or "Delete it."
    owner = next((name for name, keys in keys_by_heading.items() if key in keys), None)
    if owner is not None:
        position = f"under the heading for {owner}" if owner else "above the first heading"
        hint = f"It belongs {position}. {hint}"
    message = f'unknown key "{key}" in {heading}' if heading else f'unknown key "{key}"'
    location = index.key_locations.get(join_key_path(*path_parts), index.key_locations[""])
    return InputError(message, hint, location, code=ErrorCode.UNKNOWN_NAME)


def describe_validation_error(
    details: Mapping[str, Any], model: type[BaseModel]
) -> tuple[str, str, ErrorCode]:
    """Return the message, the hint and the code for `details`, one of pydantic's errors."""
    error_type = details["type"]
    context = details.get("ctx", {})
    key = _format_heading(details["loc"])
    is_table = key in dict(_iter_tables(model))
    if isinstance(validator_error := context.get("error"), InputError):
        return f"{key}: {validator_error.cause}", validator_error.remedy, validator_error.code
    if error_type == "missing":
        if is_table:
            hint = f"Add the heading for {key} and its keys"
        else:
            hint = f"Add {details['loc'][-1]} = ..."
        return f"{key} is missing", hint, ErrorCode.MISSING_VALUE
    if error_type == "too_long":
        message = f"{key} has {context['actual_length']:,} entries"
        return message, f"Give at most {context['max_length']:,}.", ErrorCode.LIMIT_EXCEEDED
    if error_type == "list_type" and is_table:
        expected_type = "a list of tables"
        hint = f"Begin each with double brackets: [[{key}]]."
    elif error_type == "model_type" and isinstance(details["input"], list):
        expected_type = "one table"
        hint = f"Begin it with single brackets: [{key}]."
    elif error_type in _TYPE_DESCRIPTIONS:
        expected_type, hint = _TYPE_DESCRIPTIONS[error_type]
    else:
        return f"{key} cannot have this value", f"{details['msg']}.", ErrorCode.INVALID_VALUE
    return f"{key} must be {expected_type}", hint, ErrorCode.INVALID_VALUE


def _iter_tables(annotation: object, heading: str = "") -> Iterator[tuple[str, type[BaseModel]]]:
    """Yield each model within `annotation`, with its heading, such as "loop.step"."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield heading, annotation
        for name, field in annotation.model_fields.items():
            yield from _iter_tables(field.annotation, join_key_path(heading, field.alias or name))
    else:
        for argument in get_args(annotation):
            yield from _iter_tables(argument, heading)


def _format_heading(path_parts: Iterable[str | int]) -> str:
    """Join `path_parts` without their array indices."""
    return join_key_path(*(part for part in path_parts if isinstance(part, str)))
