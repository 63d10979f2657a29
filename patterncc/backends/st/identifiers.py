"""Derives a valid, unique ST identifier for each variable from a name that can be any text."""

import re

from patterncc.backends.text_layout import strip_accents
from patterncc.ir.scan_program import Timer, Variable

_MAX_STEM_LENGTH = 40
# With a prefix, no identifier can be a keyword or look like a device address.
_KIND_PREFIXES = frozendict(bit="x", int="i", long="di")


class IdentifierTable:
    """The identifiers of one function block or program. ST ignores letter case."""

    def __init__(self, *reserved_names: str) -> None:
        self._used_names = {name.casefold() for name in reserved_names}
        self._identifiers: dict[Variable | Timer, str] = {}

    def allocate_identifier(self, preferred_name: str) -> str:
        """Return `preferred_name`, made valid, with a numeric suffix if it is already in use."""
        stem = "_".join(_split_words(preferred_name))[:_MAX_STEM_LENGTH].rstrip("_")
        identifier = stem
        suffix = 1
        while identifier.casefold() in self._used_names:
            suffix += 1
            identifier = f"{stem}_{suffix}"
        self._used_names.add(identifier.casefold())
        return identifier

    def get_identifier(self, variable: Variable | Timer) -> str:
        """Return the identifier of `variable`, which is allocated on first use."""
        if variable not in self._identifiers:
            self._identifiers[variable] = self.allocate_identifier(_format_prefixed_name(variable))
        return self._identifiers[variable]


def _format_prefixed_name(variable: Variable | Timer) -> str:
    if isinstance(variable, Timer):
        return "ton" + _to_pascal_case(variable.name)
    array_prefix = "a" if variable.length else ""
    name = f"io {variable.description}" if variable.area == "port" else variable.name
    return array_prefix + _KIND_PREFIXES[variable.kind] + _to_pascal_case(name)


def _to_pascal_case(text: str) -> str:
    """Join the words of `text`, with an underscore where two digits would otherwise meet."""
    result = ""
    for word in _split_words(text):
        if result[-1:].isdigit() and word[0].isdigit():
            result += "_"
        result += word[0].upper() + word[1:]
    return result


def _split_words(text: str) -> list[str]:
    return re.findall(r"[A-Za-z0-9]+", text if text.isascii() else strip_accents(text))
