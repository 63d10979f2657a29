"""Formats floats as decimal text without loss of precision."""

import math


def format_float(number: float) -> str:
    """Return the shortest decimal that parses back to `number`, or "" if `number` is NaN."""
    return "" if math.isnan(number) else repr(float(number)).removesuffix(".0")
