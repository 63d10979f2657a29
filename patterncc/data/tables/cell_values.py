"""Converts the cells of one column to numbers or to text, parsing each distinct cell once."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from patterncc.data import numbers
from patterncc.ir.cycles import FloatArray, IntArray
from patterncc.support.csv_writer import unescape_cell
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.float_format import format_float

type TextArray = NDArray[np.object_]

_DIGITS_BY_BOOLEAN = frozendict(false="0", true="1")
_NUMBER_WITH_UNIT = re.compile(r"[+-]?\d+[.,]\d+ ?[^\d\s.,<=>-]{1,6}")
_HEADING_UNIT = re.compile(r"[(\[]([^\d\s.,()\[\]][^()\[\]]*)[)\]]$")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.{0,30}|\d{1,2}:\d\d:\d\d.{0,12}")


@dataclass(frozen=True, eq=False)
class FactorizedColumn:
    """A column as its distinct texts and a code for each row."""

    name: str
    distinct_texts: list[str]  # the last is always "", which the code -1 selects
    codes: IntArray  # indices into `distinct_texts`

    @classmethod
    def from_series(cls, name: str, column: pd.Series) -> FactorizedColumn:
        codes, distinct_values = column.factorize()
        format_value = numbers.format_unambiguous_float if column.dtype == object else format_float
        texts = [
            format_value(value) if isinstance(value, float) else unescape_cell(str(value))
            for value in distinct_values.tolist()
        ]
        texts = ["" if text in numbers.BLANK_TEXTS else text for text in texts]
        return cls(name, [*texts, ""], codes)

    def to_texts(self) -> TextArray:
        return np.array(self.distinct_texts, dtype=object)[self.codes]

    @cached_property
    def number_candidates(self) -> list[numbers.NumberCandidates]:
        """The possible values of each of `distinct_texts`."""
        texts = self.distinct_texts
        non_blank_texts = (text for text in texts if not numbers.is_blank(text))
        if all(text.casefold() in _DIGITS_BY_BOOLEAN for text in non_blank_texts):
            texts = [_DIGITS_BY_BOOLEAN.get(text.casefold(), text) for text in texts]
        else:
            unit = "".join(_HEADING_UNIT.findall(self.name))  # users may repeat it in a cell
            texts = [text.removesuffix(unit) for text in texts]
        return [numbers.parse_number_candidates(text) for text in texts]

    @cached_property
    def non_numeric_codes(self) -> list[int]:
        """The codes of the texts that are neither numbers nor blank."""
        return [
            code
            for code, candidates in enumerate(self.number_candidates)
            if not candidates and not numbers.is_blank(self.distinct_texts[code])
        ]

    @property
    def is_date_column(self) -> bool:
        texts = self.distinct_texts
        return any(texts) and all(_DATE.fullmatch(text) for text in texts if text)

    @property
    def is_numeric_column(self) -> bool:
        """Whether any non-numeric cells are typos among numbers, rather than nominal values."""
        is_number = np.array([bool(candidates) for candidates in self.number_candidates])
        text_codes = self.non_numeric_codes
        if not text_codes:  # In a column without numbers, "None" is a nominal value.
            return bool(is_number.any()) or "none" not in map(str.casefold, self.distinct_texts)
        text_row_count = np.isin(self.codes, text_codes).sum()
        if is_number[self.codes].sum() >= text_row_count or is_number.sum() > len(text_codes):
            return True
        return all(_NUMBER_WITH_UNIT.fullmatch(self.distinct_texts[code]) for code in text_codes)

    def to_numbers(
        self, file_separators: set[str], get_row_location: Callable[[int], SourceLocation]
    ) -> FloatArray:
        """Parse every cell. Raise InputError at the first one that is non-numeric or ambiguous.

        A cell such as 1,234 is resolved with the decimal separator that other cells of the column
        require, or else with `file_separators`.
        """
        if self.non_numeric_codes:
            code = self.non_numeric_codes[0]
            raise InputError(
                f'"{self.distinct_texts[code]}" in the column "{self.name}" is not a number',
                "Correct it, or leave the cell empty if there was no reading.",
                get_row_location(self._find_first_row(code)),
                code=ErrorCode.INVALID_VALUE,
            )
        separators = numbers.detect_decimal_separators(self.number_candidates) or file_separators
        # One typo such as 0,5 among decimal points must not convert 1.234 to 1234.
        other_separators = file_separators - separators
        if any(other in text for other in other_separators for text in self.distinct_texts):
            separators |= file_separators
        values = [
            numbers.resolve_number(candidates, separators) if candidates else np.nan
            for candidates in self.number_candidates
        ]
        if None in values:
            code = values.index(None)
            raise self._make_ambiguity_error(code, get_row_location(self._find_first_row(code)))
        return np.array(values, dtype=np.float64)[self.codes]

    def _find_first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))

    def _make_ambiguity_error(self, code: int, location: SourceLocation) -> InputError:
        text = self.distinct_texts[code]
        low, high = map(format_float, sorted(self.number_candidates[code].values(), key=abs))
        return InputError(
            f'"{text}" in the column "{self.name}" could mean {low} or {high}',
            "Nothing in the file shows whether that is a decimal mark or a thousands mark.\n"
            f"Save it as .xlsx, or write {text}0 for the first or {high} for the second.",
            location,
            code=ErrorCode.AMBIGUOUS_INPUT,
        )
