"""Extracts the facts that a file of a build states: its addresses, rungs, codes and registers.

Comments, headings, descriptions and estimates are not facts, so another release may reword them.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple
from xml.parsers import expat

from patterncc.simulator.lifters.st.variable_tables import strip_comments


class FileFact(NamedTuple):
    line_number: int
    value: object


_LADDER_ROW = re.compile(r"\d+ \||     \|(-|  >>| {8,}\S)")
_LADDER_COMMENT = re.compile(r"\s*$|==== .* ====$|     \|( .*)?$")
_SVG_COMMENT = re.compile(r'<text class="(note|heading)"[^<]*</text>$')
_SVG_FRAME = re.compile(r'<svg [^<]*$|<style>[^<]*</style>$|<rect width="100%"[^<]*$|</svg>$')
_SVG_RAIL = re.compile(r'<path d="M\d+ \d+V\d+"[^<]*$')
_SVG_IGNORED = (_SVG_COMMENT, _SVG_FRAME, _SVG_RAIL)
_SVG_STEP = re.compile(r'<text class="step" x="-?\d+" y="(\d+)"')
_SVG_ORDINATE = re.compile(r'( y="|"M\d+ )(\d+)')
_ADDRESSES = r"[A-Z]\d[0-9A-F]*(?:\.\.[A-Z]\d[0-9A-F]*)?"
_MEMORY_POOL = re.compile(r"\[.\] (work words|retained words|work bits|timers|labels) +(.*)")
_MEMORY_SIGNAL = re.compile(rf"\[.\] ({_ADDRESSES})  +(.*)")
_MEMORY_ENTRY = re.compile(rf"({_ADDRESSES}) +(.{{1,24}})(.*)")
_MEMORY_PROPERTY = re.compile(r"\(retained\)|\d+ ms ticks")
_VERDICT_CODE = re.compile(r"(-?\d+)  (.*)")
_ST_INTERFACE = re.compile(r"\b(VAR_INPUT|VAR_OUTPUT|VAR_IN_OUT)\b(.*?)\bEND_VAR\b", re.I | re.S)
# The parts of a PLCopen project that the lifter turns into declarations and statements.
_XML_LIFTED = re.compile(
    r".*/localVars(/variable)?|.*/(variable|dataType)/(type|baseType|initialValue)(/.*)?"
)
_XML_LIFTED_ATTRIBUTES = ("name", "address", "retain", "lower", "upper", "value")
_XML_COMMENT = re.compile(r".*/documentation(/.*)?")


def extract_ladder_facts(text: str) -> Iterator[FileFact]:
    """Yield each row of each rung of `ladder.txt`, and any other line after its heading."""
    is_in_heading = True
    for line_number, line in enumerate(text.split("\n"), 1):
        is_row = _LADDER_ROW.match(line) is not None
        is_in_heading = is_in_heading and not is_row
        if is_row or not (is_in_heading or _LADDER_COMMENT.match(line)):
            yield FileFact(line_number, line.rstrip())


def extract_drawing_facts(text: str) -> Iterator[FileFact]:
    """Yield each shape of `ladder.svg`. Ordinates are made relative to the rung's first row."""
    origin = 0
    for line_number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or any(pattern.match(line) for pattern in _SVG_IGNORED):
            continue
        if step := _SVG_STEP.match(line):
            origin = int(step[1])
        line = re.sub(r"(translate\(\d+) \d+", r"\1", line)
        yield FileFact(line_number, _shift_ordinates(line, origin))


def _shift_ordinates(line: str, origin: int) -> str:
    return _SVG_ORDINATE.sub(lambda match: f"{match[1]}{int(match[2]) - origin}", line)


def extract_memory_facts(text: str) -> Iterator[FileFact]:
    """Yield the reserved ranges, signals, verdict codes and variables of `memory.txt`."""
    for line_number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if match := _MEMORY_POOL.fullmatch(line) or _MEMORY_SIGNAL.fullmatch(line):
            yield FileFact(line_number, match.groups())
        elif match := _MEMORY_ENTRY.fullmatch(line):
            properties = _MEMORY_PROPERTY.findall(line)
            yield FileFact(line_number, (match[1], match[2].strip(), properties))
        elif match := _VERDICT_CODE.fullmatch(line):
            yield FileFact(line_number, (match[1], match[2] if int(match[1]) > 0 else ""))


def extract_table_facts(text: str, ignored_columns: Collection[str]) -> Iterator[FileFact]:
    """Yield each row of a CSV file, including its header, without `ignored_columns`."""
    reader = csv.reader(io.StringIO(text))
    ignored_indices: set[int] | None = None
    try:
        for row in filter(any, reader):
            if ignored_indices is None:
                ignored_indices = {
                    index for index, name in enumerate(row) if name in ignored_columns
                }
            cells = [cell for index, cell in enumerate(row) if index not in ignored_indices]
            yield FileFact(reader.line_num, cells)
    except csv.Error as error:
        yield FileFact(reader.line_num, str(error))


def extract_interface_facts(text: str) -> Iterator[FileFact]:
    """Yield each input and output that Structured Text declares, with its direction."""
    code = strip_comments(text)
    for section in _ST_INTERFACE.finditer(code):
        for name in re.finditer(r"(\w+)\s*(?:,|:(?!=)|\bAT\b)", section[2]):
            line_number = 1 + code.count("\n", 0, section.start(2) + name.start())
            yield FileFact(line_number, (section[1].upper(), name[1].upper()))


def extract_project_facts(text: str) -> list[FileFact]:
    """Return the elements of a well-formed PLCopen project that the lifter does not interpret."""
    parser = expat.ParserCreate()
    facts: list[FileFact] = []
    path: list[str] = []

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        path.append(tag)
        location = "/".join(path)
        if _XML_COMMENT.fullmatch(location):
            return
        if _XML_LIFTED.fullmatch(location):
            attributes = {
                key: value for key, value in attributes.items() if key not in _XML_LIFTED_ATTRIBUTES
            }
            if not attributes:
                return
        facts.append(FileFact(parser.CurrentLineNumber, (location, attributes)))

    def add_text(content: str) -> None:
        location = "/".join(path)
        if content.strip() and "/body/ST/" not in location and not _XML_COMMENT.fullmatch(location):
            facts.append(FileFact(parser.CurrentLineNumber, (location, content.strip())))

    parser.StartElementHandler = start_element
    parser.CharacterDataHandler = add_text
    parser.EndElementHandler = lambda tag: path.pop()
    parser.Parse(text, True)
    return facts
