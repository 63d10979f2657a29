"""Parses and formats durations such as "90 s", "1 h 30 min" and "42 days"."""

import re
from fractions import Fraction

from patterncc.ir.recipe import SECONDS_PER_DAY
from patterncc.support.diagnostics import ErrorCode, InputError

_SECONDS_BY_UNIT = frozendict(
    {
        "ms": Fraction(1, 1000),
        **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), Fraction(1)),
        **dict.fromkeys(("min", "m", "mins", "minute", "minutes"), Fraction(60)),
        **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), Fraction(3600)),
        **dict.fromkeys(("d", "day", "days"), Fraction(SECONDS_PER_DAY)),
        **dict.fromkeys(("week", "weeks"), Fraction(7 * SECONDS_PER_DAY)),
    }
)
# A comma before three digits could be a thousands separator, so it is not accepted.
_NUMBER = r"\d{1,12}(?:\.\d{1,12}|,\d{1,2})?"
_NUMBER_WITH_UNIT = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")


def parse_duration(text: str) -> Fraction:
    """Return the duration `text` in exact seconds. A number without a unit is in seconds."""
    normalized = text.strip().lower().removeprefix("t#")
    if re.fullmatch(_NUMBER, normalized):
        normalized += "s"
    parts = _NUMBER_WITH_UNIT.findall(normalized)
    unmatched_text = _NUMBER_WITH_UNIT.sub("", normalized)
    if not parts or unmatched_text or any(unit not in _SECONDS_BY_UNIT for _, unit in parts):
        raise InputError(
            f'"{text[:40]}" is not a duration',
            'Write it as "90 s", "1.5 min", "1 h 30 min" or "42 days".',
            code=ErrorCode.INVALID_VALUE,
        )
    seconds = Fraction(0)
    for number, unit in parts:
        seconds += Fraction(number.replace(",", ".")) * _SECONDS_BY_UNIT[unit]
    return seconds


def format_duration(seconds: int) -> str:
    """Return `seconds` in days, hours, minutes and seconds, as `parse_duration` accepts them."""
    parts = []
    for unit in ("days", "h", "min", "s"):
        amount, seconds = divmod(seconds, int(_SECONDS_BY_UNIT[unit]))
        if amount:
            parts.append("1 day" if (amount, unit) == (1, "days") else f"{amount} {unit}")
    return " ".join(parts) or "0 s"
