"""Wraps generated text, and sanitizes users' text so that it cannot escape from a comment."""

import re
import textwrap
import unicodedata

from patterncc.ir.plant import Plant

_DRAFT_WARNING = "This code is not for a PLC: the plant file was guessed and has not been checked."
_CONTINUATION_INDENT = "  "
_UNPRINTABLE_CHARACTER = re.compile(r"[^ -~]")
# The position between the two characters of (*, /*, *), */ and //.
_INSIDE_COMMENT_DELIMITER = re.compile(r"(?<=[(/])(?=\*)|(?<=\*)(?=[)/])|(?<=/)(?=/)")
_PHRASE_SEPARATOR = re.compile(r" (?=AND )|(?<=,) ")


def get_header_warnings(plant: Plant) -> list[str]:
    """Return the warnings for the header of every file of code that is generated for `plant`."""
    return [_DRAFT_WARNING] if plant.is_draft else []


def strip_accents(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text)
    return "".join(char for char in decomposed if not unicodedata.combining(char))


def sanitize_comment(text: str) -> str:
    """Return `text` as one line of printable ASCII, with no comment or pragma delimiter."""
    if not text.isascii():
        text = strip_accents(text).encode("ascii", "backslashreplace").decode()
    text = _UNPRINTABLE_CHARACTER.sub(" ", text).replace("{", "[").replace("}", "]")
    return _INSIDE_COMMENT_DELIMITER.sub(" ", text).strip()


def wrap_comment(comment: str, width: int = 96) -> list[str]:
    """Sanitize `comment` and wrap it to `width`, between predicates or at commas if possible."""
    max_phrase_length = width - len(_CONTINUATION_INDENT)
    lines = []
    for line in filter(None, map(sanitize_comment, comment.split("\n"))):
        phrases = _PHRASE_SEPARATOR.split(line)
        if any(len(phrase) > max_phrase_length for phrase in phrases):
            phrases = textwrap.wrap(line, max_phrase_length)
        lines += wrap_phrases(phrases, width, "", _CONTINUATION_INDENT)
    return lines


def wrap_phrases(phrases: list[str], width: int, first_indent: str, indent: str) -> list[str]:
    """Join `phrases` into lines of at most `width` characters, without splitting a phrase."""
    lines = [first_indent + phrases[0]]
    for phrase in phrases[1:]:
        if len(lines[-1]) + len(phrase) < width:
            lines[-1] += f" {phrase}"
        else:
            lines.append(indent + phrase)
    return lines
