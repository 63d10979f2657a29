"""Finds the location of each key and value in TOML text, which tomllib does not report."""

import re
import tomllib
from bisect import bisect_right

from patterncc.support.diagnostics import SourceLocation

_TOKEN = re.compile(
    r"""\#[^\n]*
    | "{3} (?:\\.|[^\\])*? "{3,5} | '{3} .*? '{3,5} | " (?:\\.|[^"\\])* " | '[^']*'
    | [][{}=,\n] | [^][{}=,\#"'\s]+""",
    re.VERBOSE | re.DOTALL,
)


def join_key_path(*parts: str | int) -> str:
    """Join `parts` to a path such as "sensor.0.address". The empty path refers to the file."""
    return ".".join(str(part) for part in parts if part != "")


class TomlLocationIndex:
    """`key_locations` and `value_locations` by key path, from a recursive descent of valid TOML."""

    def __init__(self, text: str, file_name: str) -> None:
        self.key_locations = {"": SourceLocation(file_name)}
        self.value_locations = {"": SourceLocation(file_name)}
        self._file_name = file_name
        self._text = text + "\n"
        self._lines = text.split("\n")
        self._line_offsets = [0, *(newline.end() for newline in re.finditer("\n", text))]
        self._tokens = [token for token in _TOKEN.finditer(self._text) if token[0][0] != "#"]
        self._token_index = 0
        self._array_indices: dict[str, int] = {}  # the last index of each [[array of tables]]
        table = ""
        while self._token_index < len(self._tokens):
            if self._token == "\n":
                self._token_index += 1
            elif self._token == "[":
                table = self._parse_header()
            else:
                self._parse_assignment(table)

    @property
    def _token(self) -> str:
        return self._tokens[self._token_index][0]

    def _get_location_from(self, first_token: int) -> SourceLocation:
        """Return the location of the tokens consumed since `first_token`, on its line only."""
        start = self._tokens[first_token].start()
        end = self._tokens[self._token_index - 1].end()
        line = bisect_right(self._line_offsets, start)
        line_text = self._lines[line - 1]
        offset = start - self._line_offsets[line - 1]
        length = min(end - start, len(line_text) - offset)
        return SourceLocation(self._file_name, line, offset + 1, length, line_text)

    def _parse_key(self) -> list[str]:
        """Consume a dotted key, and return its parts."""
        start = self._tokens[self._token_index].start()
        while self._token not in ("=", "]"):
            self._token_index += 1
        key_text = self._text[start : self._tokens[self._token_index - 1].end()]
        parts = []
        nested = tomllib.loads(key_text + " = {}")  # tomllib resolves quotes and escapes
        while nested:
            ((part, nested),) = nested.items()
            parts.append(part)
        return parts

    def _parse_header(self) -> str:
        """Consume a [table] or [[array]] heading, and return its key path."""
        first_token = self._token_index
        bracket_count = 2 if self._tokens[first_token + 1][0] == "[" else 1
        self._token_index += bracket_count
        parts = self._parse_key()
        self._token_index += bracket_count
        path = ""
        for depth, part in enumerate(parts, 1):
            path = join_key_path(path, part)
            self._record_location(path, self._get_location_from(first_token))
            if bracket_count == 2 and depth == len(parts):
                self._array_indices[path] = self._array_indices.get(path, -1) + 1
            if path in self._array_indices:
                path = join_key_path(path, self._array_indices[path])
                self._record_location(path, self._get_location_from(first_token))
        return path

    def _parse_assignment(self, path: str) -> None:
        first_token = self._token_index
        for part in self._parse_key():
            path = join_key_path(path, part)
            self._record_location(path, self._get_location_from(first_token))
        self._token_index += 1
        self._parse_value(path)

    def _parse_value(self, path: str) -> None:
        first_token = self._token_index
        opening = self._token
        self._token_index += 1
        if opening in ("[", "{"):
            item_count = 0
            while self._token not in ("]", "}"):
                if self._token in (",", "\n"):
                    self._token_index += 1
                elif opening == "{":
                    self._parse_assignment(path)
                else:
                    self._parse_value(join_key_path(path, item_count))
                    item_count += 1
            self._token_index += 1
        elif self._token not in ("\n", ",", "]", "}"):
            self._token_index += 1  # the time of day after a date
        self.value_locations[path] = self._get_location_from(first_token)

    def _record_location(self, path: str, location: SourceLocation) -> None:
        self.key_locations.setdefault(path, location)
        self.value_locations.setdefault(path, location)
