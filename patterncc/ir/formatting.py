"""Formats names and exact numbers for rule text."""

import re
from decimal import Decimal, localcontext
from fractions import Fraction

KEYWORDS = frozenset(
    ["ALARM", "AND", "AT", "CLASSES", "DECIDE", "DEFAULT", "IF", "MEAN"]
    + ["ORDERED", "SENSORS", "THEN", "TRUE", "WEIGHT"]
)
METADATA_COLUMNS = ("cycle", "start_time", "day", "batch", "run")  # columns that are no sensor

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
_REPEATING_DECIMAL_DIGITS = 12


def quote_text(text: str) -> str:
    r"""Return `text` in double quotes, inside which \\, \", \n and \r are the only escapes."""
    return f'"{text.translate(_ESCAPES)}"'


def format_name(name: str) -> str:
    """Return the sensor or class `name`, quoted unless it is an identifier and no keyword."""
    is_identifier = _IDENTIFIER.fullmatch(name) and name.upper() not in KEYWORDS
    return name if is_identifier else quote_text(name)


def format_number(number: Fraction | int) -> str:
    """Return the exact decimal of `number`, or 12 significant digits if it does not terminate."""
    denominator = number.denominator
    is_terminating = pow(10, denominator.bit_length(), denominator) == 0
    precision = len(str(number)) * 4 if is_terminating else _REPEATING_DECIMAL_DIGITS
    with localcontext(prec=precision):
        return f"{(Decimal(number.numerator) / denominator).normalize():f}"


def to_fraction(reading: float) -> Fraction:
    """Return the shortest decimal that parses to the float `reading`."""
    return Fraction(repr(float(reading)))
