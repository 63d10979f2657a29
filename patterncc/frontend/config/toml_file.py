"""Parses TOML text to a pydantic model with source locations, and formats TOML strings."""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from patterncc.frontend.config.toml_errors import (
    create_syntax_error,
    create_unknown_key_error,
    describe_validation_error,
)
from patterncc.frontend.config.toml_locations import TomlLocationIndex, join_key_path
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation

MAX_TOML_LENGTH = 1_000_000
_DEEPLY_NESTED_KEY = re.compile(r"(?:\.[\w-]+){50}")


class TomlTable(BaseModel):
    """A TOML table that accepts only the declared keys."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


@dataclass(frozen=True)
class SourceMap:
    """The locations of the values in one file, by key paths such as "sensor.0.address"."""

    locations: Mapping[str, SourceLocation]

    def get_location(self, path: str) -> SourceLocation:
        """Return the location of `path`, or else of its nearest table, or else of the file."""
        while path not in self.locations:
            path = path.rpartition(".")[0]
        return self.locations[path]

    def create_error(self, path: str, message: str, hint: str, *, code: ErrorCode) -> InputError:
        """Return an error that is located at the key path `path`."""
        return InputError(message, hint.strip(), self.get_location(path), code=code)

    def require_unique_names(self, kind: str, names: Iterable[tuple[str, str]], hint: str) -> None:
        """Raise InputError, with both locations, if a name repeats in the (path, name) pairs."""
        first_paths: dict[str, str] = {}
        for path, name in names:
            first_path = first_paths.setdefault(name, path)
            if first_path != path:
                location = self.get_location(first_path)
                raise self.create_error(
                    path,
                    f'{kind} "{name}" is given twice',
                    f"It is first given at {location}: {location.line_text.strip()[:80]}\n{hint}",
                    code=ErrorCode.CONFLICT,
                )


def parse_toml[Model: BaseModel](
    text: str, name: str, model: type[Model], max_version: int = 1
) -> tuple[Model, SourceMap]:
    """Parse the `text` of the file `name`, and validate it as `model`.

    A top-level `format` above `max_version` is reported in preference to any validation error.
    """
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    document, index = _load_document(text, name)
    source_map = SourceMap(index.value_locations)
    if isinstance(version := document.get("format"), int) and version > max_version:
        raise source_map.create_error(
            "format",
            f"the file has format {version}, and this patterncc reads up to format {max_version}",
            "Install a newer patterncc.",
            code=ErrorCode.UNSUPPORTED,
        )
    try:
        return model.model_validate(document), source_map
    except ValidationError as error:
        errors = error.errors()
    # A misspelt key is both unknown and missing. The error for the unknown key is more useful.
    for details in errors:
        if details["type"] == "extra_forbidden":
            raise create_unknown_key_error(details["loc"], model, index)
    message, hint, code = describe_validation_error(errors[0], model)
    raise source_map.create_error(join_key_path(*errors[0]["loc"]), message, hint, code=code)


def format_toml_string(text: str) -> str:
    """Return `text` as a TOML basic string, which is also a valid key."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def format_toml_key(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z0-9_-]+", text) else format_toml_string(text)


def format_toml_string_array(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(format_toml_string, texts))}]"


def _load_document(text: str, file_name: str) -> tuple[dict[str, Any], TomlLocationIndex]:
    def create_limit_error(message: str) -> InputError:
        hint = "Check that it is the right file."
        return InputError(message, hint, SourceLocation(file_name), code=ErrorCode.LIMIT_EXCEEDED)

    if len(text) > MAX_TOML_LENGTH:
        raise create_limit_error(f"the file has more than {MAX_TOML_LENGTH:,} characters")
    nesting_message = "the file's tables or lists nest too deeply"
    if _DEEPLY_NESTED_KEY.search(text):
        raise create_limit_error(nesting_message)
    try:
        return tomllib.loads(text, parse_float=Decimal), TomlLocationIndex(text, file_name)
    except tomllib.TOMLDecodeError as error:
        raise create_syntax_error(error, file_name) from None
    except RecursionError:
        raise create_limit_error(nesting_message) from None
    except ValueError, ArithmeticError:
        raise create_limit_error("a number has too many digits") from None
