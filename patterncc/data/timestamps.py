"""Parses arrays of timestamps in any common format, with vectorized digit extraction.

The shape of a timestamp is its text in lower case, with 0 for every digit. Timestamps of one shape
have their fields at the same offsets, so a regular expression runs only once for each shape.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from patterncc.ir.cycles import BoolArray, IntArray
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.parameters import format_parameter

# Times are integer microseconds since 1970.
SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR
MISSING_TIME = np.iinfo(np.int64).min
SERIAL_EPOCH = -25569 * DAY  # spreadsheets count days from 1899-12-30
TIMESTAMP_DTYPE = "S40"  # of a column of unparsed timestamps

type _CharacterMatrix = NDArray[np.uint8]  # one row of bytes for each timestamp

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<month_name>{'|'.join(_MONTHS)})[a-z]*\.?"
_SPACE = r"(?: |\xc2\xa0|\xe2\x80\xaf)*"  # the last two are non-breaking spaces in UTF-8
# Windows in Korea, China and Japan writes its word for AM or PM before the time.
_MERIDIEM_BY_WORD = frozendict(
    {
        word.encode().decode("latin-1"): meridiem
        for meridiem, words in (("a", "오전 上午 午前"), ("p", "오후 下午 午後"))
        for word in words.split()
    }
)
_TIME_OF_DAY = (
    rf"(?:(?P<meridiem_word>{'|'.join(_MERIDIEM_BY_WORD)}) ?)?"
    r"(?P<hour>00?)[:.](?P<minute>00)(?:[:.](?P<second>00)(?:[.,:](?P<fraction>0{1,6})0*)?)?"
    rf"{_SPACE}(?:(?P<meridiem>[ap])\.?{_SPACE}m\.?)? ?"
    r"(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<sign>[+-])(?P<offset_hour>00):?(?P<offset_minute>00)?)?"
)
_COMPACT_DATE = r"(?P<year>0000)(?P<month>00)(?P<day>00)"
_DATES = (
    r"(?P<year>0000)[-/.](?P<month>00?)[-/.](?P<day>00?)",
    r"(?P<left>00?)(?P<separator>[-/.])(?P<right>00?)[-/.](?P<year>0000|00)",
    rf"(?P<day>00?)[-. ]*{_MONTH_NAME}[-, ]*(?P<year>0000|00)",
    rf"{_MONTH_NAME} (?P<day>00?),? (?P<year>0000)",
    _COMPACT_DATE,
)
_SHAPE_PATTERNS = (
    *(
        re.compile(rf" *(?:[a-z]+day, |l?dt#)?{date}(?:[-t /_,]+{_TIME_OF_DAY})? *")
        for date in _DATES
    ),
    re.compile(rf"{_COMPACT_DATE}[t_ ]?(?P<hour>00)(?P<minute>00)(?P<second>00)(?P<zone>z)?"),
    re.compile(rf" *(?=[^0]*00?:){_TIME_OF_DAY} *"),
)
_SHAPE_TRANSLATION = re.sub(rb"\d", b"0", bytes(range(256)).lower())


@dataclass
class DateOrderDetector:
    """Infers the order of day and month from the dates that have been parsed so far."""

    configured_order: str | None
    detected_order: str | None = None  # from a field that is greater than 12
    ambiguous_date: str = ""  # the first date that was parsed as day first without evidence

    def detect_order(
        self, left: IntArray, right: IntArray, shape_match: re.Match[str], example: str
    ) -> str:
        """Return the order of dates whose first two fields are `left` and `right`."""
        if self.configured_order:
            return self.configured_order
        if shape_match["separator"] == ".":  # no locale uses periods with the month first
            return "dmy"
        if self.detected_order:
            return self.detected_order
        has_short_year = len(shape_match["year"]) == 2  # 26/04/03 may also begin with the year
        if right.max() > 12 and left.max() <= 12:
            self.detected_order = "mdy"
        elif left.max() > 12 and not has_short_year:
            self.detected_order = "dmy"
        elif has_short_year or (left != right).any():
            self.ambiguous_date = self.ambiguous_date or example
        return self.detected_order or "dmy"


def read_with_date_order[Result](
    date_order: str | None, file_name: str, read: Callable[[DateOrderDetector], Result]
) -> Result:
    """Call `read` with `date_order`, or else with the order that the dates themselves prove.

    `read` is called a second time if a later date disproves the order that was assumed for an
    earlier one. Raise InputError if the order remains ambiguous.
    """
    detector = DateOrderDetector(date_order)
    result = read(detector)
    if not detector.ambiguous_date or detector.detected_order == "dmy":
        return result
    if detector.detected_order:
        del result  # It may be large.
        return read(DateOrderDetector(None, detector.detected_order))
    raise InputError(
        f'the date in "{detector.ambiguous_date}" is ambiguous: '
        "no date shows which part is the day",
        f"Give {format_parameter('date_order', 'dmy')}, mdy or ymd, "
        "or set date_order under [log] in the plant file.",
        SourceLocation(file_name),
        code=ErrorCode.AMBIGUOUS_INPUT,
        parameter="date_order",
    )


@dataclass(frozen=True, eq=False)
class ParsedTimestamps:
    """A time without a date counts from midnight, and an invalid timestamp is MISSING_TIME."""

    times: IntArray  # wall-clock times
    utc_offsets: IntArray  # the wall clock minus UTC; MISSING_TIME if the timestamp has no offset
    is_date_only: BoolArray


def detect_timestamp_parts(text: str) -> set[str]:
    """Return which of "date" and "time" `text` holds. The set is empty for a non-timestamp."""
    shape_match = _match_shape(text.encode().translate(_SHAPE_TRANSLATION))
    groups = shape_match.groupdict() if shape_match else {}
    return {part for part, group in (("date", "year"), ("time", "hour")) if groups.get(group)}


def parse_timestamps(texts: NDArray[np.bytes_], detector: DateOrderDetector) -> ParsedTimestamps:
    """Parse `texts`, with one pass for each shape. Consecutive duplicates are parsed only once."""
    characters = np.ascontiguousarray(texts, dtype=TIMESTAMP_DTYPE)[:, None].view(np.uint8)
    is_changed = _find_changed_rows(characters)
    characters = characters[is_changed]
    times, utc_offsets = np.full((2, len(characters)), MISSING_TIME)
    is_date_only = np.zeros(len(characters), dtype=np.bool_)
    for shape_match, rows in _group_rows_by_shape(characters):
        fields = _TimestampFields(characters[rows], shape_match)
        times[rows] = _compute_times(fields, detector)
        is_date_only[rows] = not fields.get_group_text("hour")
        if fields.get_group_text("zone"):
            utc_offsets[rows] = _compute_utc_offsets(fields)
    inverse = np.cumsum(is_changed) - 1
    return ParsedTimestamps(times[inverse], utc_offsets[inverse], is_date_only[inverse])


def _find_changed_rows(characters: _CharacterMatrix) -> BoolArray:
    """Return a mask of the first row and of each row that differs from the previous one."""
    is_changed = np.zeros(len(characters), dtype=np.bool_)
    is_changed[:1] = True
    for word in characters.view(np.uint64).T:
        is_changed[1:] |= word[1:] != word[:-1]
    return is_changed


def _match_shape(shape: bytes) -> re.Match[str] | None:
    text = shape.decode("latin-1")
    return next(filter(None, (pattern.fullmatch(text) for pattern in _SHAPE_PATTERNS)), None)


def _group_rows_by_shape(characters: _CharacterMatrix) -> Iterator[tuple[re.Match[str], IntArray]]:
    """Yield the pattern match and the row indices of each shape that is a timestamp."""
    translated = characters.tobytes().translate(_SHAPE_TRANSLATION)
    shapes = np.frombuffer(translated, dtype=np.uint8).reshape(characters.shape)
    is_changed = _find_changed_rows(shapes)
    changed_shapes = shapes[is_changed].view(TIMESTAMP_DTYPE).ravel()
    distinct_shapes, shape_codes = np.unique(changed_shapes, return_inverse=True)
    shape_codes = shape_codes[np.cumsum(is_changed) - 1]
    for shape_code, shape in enumerate(distinct_shapes.tolist()):
        if shape_match := _match_shape(shape):
            yield shape_match, np.flatnonzero(shape_codes == shape_code)


@dataclass(frozen=True, eq=False)
class _TimestampFields:
    """The timestamps of one shape, with the match that gives the offsets of their fields."""

    characters: _CharacterMatrix
    shape_match: re.Match[str]

    def get_group_text(self, group: str) -> str:
        return self.shape_match.groupdict().get(group) or ""

    def parse_integers(self, group: str) -> IntArray:
        """Return the field `group` of each timestamp, or zeros if the shape lacks that field."""
        values = np.zeros(len(self.characters), dtype=np.int64)
        if self.get_group_text(group):
            for offset in range(*self.shape_match.span(group)):
                values = values * 10 + (self.characters[:, offset] - ord("0"))
        return values


def _compute_utc_offsets(fields: _TimestampFields) -> IntArray:
    minutes = fields.parse_integers("offset_hour") * 60 + fields.parse_integers("offset_minute")
    return minutes * 60 * (-SECOND if fields.get_group_text("sign") == "-" else SECOND)


def _compute_times(fields: _TimestampFields, detector: DateOrderDetector) -> IntArray:
    hour, minute, second = map(fields.parse_integers, ("hour", "minute", "second"))
    is_valid = (hour * 60 + minute <= 24 * 60) & (minute < 60) & (second < 60)
    meridiem_word = fields.get_group_text("meridiem_word")
    if meridiem := fields.get_group_text("meridiem") or _MERIDIEM_BY_WORD.get(meridiem_word):
        hour = np.where(hour > 12, hour, hour % 12 + (12 if meridiem == "p" else 0))
    fraction_digit_count = len(fields.get_group_text("fraction"))
    microseconds = fields.parse_integers("fraction") * 10 ** (6 - fraction_digit_count)
    times = ((hour * 60 + minute) * 60 + second) * SECOND + microseconds
    if fields.get_group_text("year"):
        year, month, day = _parse_dates(fields, detector)
        year = np.where(year < 100, year + 2000, year)
        is_valid &= (year >= 1970) & (year < 2200) & (month >= 1) & (month <= 12) & (day >= 1)
        months = np.arange("1970-01", "2200-02", dtype="M8[M]")
        month_start_days = months.astype("M8[D]").astype(np.int64)
        month_index = np.where(is_valid, (year - 1970) * 12 + month - 1, 0)
        is_valid &= day <= month_start_days[month_index + 1] - month_start_days[month_index]
        times += (month_start_days[month_index] + day - 1) * DAY
    return np.where(is_valid, times, MISSING_TIME)


def _parse_dates(
    fields: _TimestampFields, detector: DateOrderDetector
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the years, months and days."""
    year, month, day = map(fields.parse_integers, ("year", "month", "day"))
    if month_name := fields.get_group_text("month_name"):
        return year, month + _MONTHS.index(month_name) + 1, day
    if not fields.get_group_text("left"):
        return year, month, day
    left, right = map(fields.parse_integers, ("left", "right"))
    example = fields.characters[0].tobytes().rstrip(b"\0").decode(errors="replace")
    match detector.detect_order(left, right, fields.shape_match, example):
        case "dmy":
            return year, right, left
        case "mdy":
            return year, left, right
        case _:  # "ymd", in which the group `year` holds the day
            return left, right, year


def format_timestamp(time: int) -> str:
    """Format `time` as 2026-04-03 10:00:00, with milliseconds if they are not zero."""
    iso_text = str(np.datetime64(int(time), "us").astype("M8[ms]"))
    return iso_text.replace("T", " ").removesuffix(".000")
