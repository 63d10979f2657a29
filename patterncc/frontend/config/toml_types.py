"""The pydantic types of the values in plant, recipe and campaign files."""

from decimal import Decimal
from fractions import Fraction
from typing import Annotated

from pydantic import BeforeValidator, PlainValidator

from patterncc.frontend.config.durations import format_duration, parse_duration
from patterncc.ir.formatting import format_number
from patterncc.ir.recipe import MAX_SECONDS
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name

MAX_DIGITS = 100  # on each side of the decimal point


def parse_toml_number(value: object) -> Fraction:
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        raise InputError(
            "expected a number",
            "Write it as 12 or 0.5, with no quotes or unit.",
            code=ErrorCode.INVALID_VALUE,
        )
    exponent = Decimal(value).as_tuple().exponent  # a string for NaN and infinity
    if isinstance(exponent, str) or max(-exponent, Decimal(value).adjusted()) > MAX_DIGITS:
        hint = f"Write a finite number with at most {MAX_DIGITS} digits either side of the point."
        raise InputError("the number is out of bounds", hint, code=ErrorCode.INVALID_VALUE)
    return Fraction(value)


def create_integer_validator(low: int, high: int) -> PlainValidator:
    """Return a validator that accepts the integers from `low` to `high`, both included."""

    def validate_integer(value: object) -> int:
        number = parse_toml_number(value)
        if number.denominator != 1 or not low <= number <= high:
            hint = f"Use a whole number from {low} to {high}."
            raise InputError(
                f"{format_number(number)} is not allowed", hint, code=ErrorCode.INVALID_VALUE
            )
        return int(number)

    return PlainValidator(validate_integer)


def create_choice_validator(*choices: str) -> BeforeValidator:
    """Return a validator that accepts the lowercase `choices` in any letter case."""

    def validate_choice(value: object) -> str:
        choice = str(value).strip().lower()
        if choice not in choices:
            raise InputError(
                f'"{value}" is not one of the choices',
                suggest_name(choice, choices),
                code=ErrorCode.INVALID_VALUE,
            )
        return choice

    return BeforeValidator(validate_choice)


def parse_toml_duration(value: object) -> Fraction:
    return parse_duration(value) if isinstance(value, str) else parse_toml_number(value)


def _parse_integer_seconds(value: object) -> int:
    seconds = parse_toml_duration(value)
    if seconds.denominator != 1:
        message = f"{format_number(seconds)} s is not a whole number of seconds"
        raise InputError(message, "Round it to a second.", code=ErrorCode.INVALID_VALUE)
    if not 0 <= seconds <= MAX_SECONDS:
        hint = f"Use a time from 0 s to {format_duration(MAX_SECONDS)}."
        raise InputError(f"{seconds} s is out of range", hint, code=ErrorCode.INVALID_VALUE)
    return int(seconds)


def _normalize_name(value: object) -> object:
    if isinstance(value, str) and not value.strip():
        raise InputError(
            "the name is blank", "Write a name between the quotes.", code=ErrorCode.INVALID_VALUE
        )
    return str(value) if type(value) is int else value  # classes are often numbered


def _wrap_single_name(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _convert_pair(value: object) -> tuple[object, ...]:
    if not isinstance(value, list) or len(value) != 2:
        hint = "Write two values as [first, second], and decimals with a point."
        raise InputError("expected a pair of values", hint, code=ErrorCode.INVALID_VALUE)
    return tuple(value)


type TomlPair[Item] = Annotated[tuple[Item, Item], BeforeValidator(_convert_pair)]
type TomlNumber = Annotated[Fraction, PlainValidator(parse_toml_number)]
type TomlSeconds = Annotated[int, PlainValidator(_parse_integer_seconds)]
type TomlName = Annotated[str, BeforeValidator(_normalize_name)]
type TomlNameList = Annotated[list[TomlName], BeforeValidator(_wrap_single_name)]
type FormatVersion = Annotated[int, create_integer_validator(1, 1)]
