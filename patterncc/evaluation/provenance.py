"""Writes and parses the heading that says how a rule file was mined.

Stored rule files hold the text of these constants, so it must not be reworded.
"""

import re
from collections.abc import Iterable

_MINED_PREFIX = "Mined from"
_SHRUNK_INFIX = "tests, on"
_CYCLE_COUNT_TEMPLATE = "{} cycles"
_METHOD_TEMPLATE = "by the {} method"
_FALSE_ALARM_RATE_TEMPLATE = "false alarm rate was set to {}"

_CYCLE_COUNT_PATTERN = re.compile(
    f"(?:{_MINED_PREFIX}|{_SHRUNK_INFIX}) " + _CYCLE_COUNT_TEMPLATE.format(r"(\d{1,9})")
)
_FALSE_ALARM_RATE_PATTERN = re.compile(
    _FALSE_ALARM_RATE_TEMPLATE.format(r"(0(?:\.\d+)?|\d(?:\.\d+)?e-\d+)")
)


def format_mined_heading(
    cycle_count: int, method: str, seed: int, false_alarm_rate: float | None
) -> str:
    cycle_phrase = _CYCLE_COUNT_TEMPLATE.format(cycle_count)
    heading = f"{_MINED_PREFIX} {cycle_phrase} {_METHOD_TEMPLATE.format(method)}, seed {seed}."
    if false_alarm_rate is None:
        return heading
    rate_phrase = _FALSE_ALARM_RATE_TEMPLATE.format(f"{false_alarm_rate:g}")
    return f"{heading}\nThe {rate_phrase}."


def format_shrunk_heading(source_predicate_count: int, cycle_count: int) -> str:
    cycle_phrase = _CYCLE_COUNT_TEMPLATE.format(cycle_count)
    return f"Shrunk from {source_predicate_count} {_SHRUNK_INFIX} {cycle_phrase}."


def parse_cycle_count(heading: str) -> int | None:
    """Return the number of training cycles, if `heading` states it."""
    match = _CYCLE_COUNT_PATTERN.search(heading)
    return int(match[1]) if match else None


def parse_method[Method: str](heading: str, methods: Iterable[Method]) -> Method | None:
    """Return the first of `methods` that `heading` states, if any."""
    return next((method for method in methods if _METHOD_TEMPLATE.format(method) in heading), None)


def parse_false_alarm_rate(heading: str) -> float | None:
    """Return the requested false alarm rate, if `heading` states it."""
    match = _FALSE_ALARM_RATE_PATTERN.search(heading)
    return float(match[1]) if match else None
