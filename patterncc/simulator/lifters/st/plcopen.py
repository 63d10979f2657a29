"""Converts a PLCopen XML project to Structured Text, preserving line numbers."""

import re
from collections import defaultdict
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from patterncc.simulator.lifters.parsing import SourceFile
from patterncc.simulator.lifters.st.variable_tables import (
    find_declaration_keywords,
    format_declaration,
    validate_declaration_part,
)
from patterncc.simulator.machine_ir import CodeLine

_XHTML_PREFIX = "{http://www.w3.org/1999/xhtml}"
_UNIT_KEYWORDS = frozendict(program="PROGRAM", functionBlock="FUNCTION_BLOCK")
_SECTION_KEYWORDS = frozendict(
    inputVars="VAR_INPUT", outputVars="VAR_OUTPUT", inOutVars="VAR_IN_OUT", localVars="VAR"
)
_MAX_TASK_INTERVAL_MS = 50  # a table engine needs scans this short
_PLUGIN_ADDRESS = re.compile(r"%[A-Z]+\d+(\.\d+){3,}")  # only Beremiz serves such an address
_OPENPLC_RETAINED_ADDRESS = re.compile(r"%M[WD]0*(\d{1,4})")
_OPENPLC_RETAINED_WORD_COUNT = 1024


class PlcopenDialect(NamedTuple):
    """What one family of editors requires, beyond the schema."""

    namespace: str
    body_tag: str  # the XHTML element that holds statements
    has_task: bool
    has_located_arrays: bool
    has_full_retain: bool  # for every variable; if not, `_is_retained` models the runtime


BEREMIZ = PlcopenDialect(
    namespace="http://www.plcopen.org/xml/tc6_0201",
    body_tag="p",
    has_task=True,
    has_located_arrays=False,
    has_full_retain=False,
)
CODESYS = PlcopenDialect(
    namespace="http://www.plcopen.org/xml/tc6_0200",
    body_tag="xhtml",
    has_task=False,
    has_located_arrays=True,
    has_full_retain=True,
)


def read_project(source: SourceFile, dialect: PlcopenDialect) -> SourceFile:
    """Return the project `source` as Structured Text. Names are resolved when that is lifted."""
    return _PlcopenReader(source, dialect).to_structured_text()


class _PlcopenReader:
    def __init__(self, source: SourceFile, dialect: PlcopenDialect) -> None:
        self.source = source
        self.dialect = dialect
        self._line_numbers: dict[Element, int] = {}  # of each start tag
        self._fragments_by_line: dict[int, list[str]] = defaultdict(list)
        self._last_line_number = 1  # of the output so far
        self.root = self._parse_xml()
        addresses = (variable.get("address", "") for variable in self.root.iter("variable"))
        has_plugin_address = any(map(_PLUGIN_ADDRESS.fullmatch, addresses))
        self._is_openplc = not dialect.has_full_retain and not has_plugin_address

    def to_structured_text(self) -> SourceFile:
        if self.root.tag != "project":
            message = f"this is not a project of {self.dialect.namespace}"
            raise self._get_line(self.root).create_error(message)
        for data_type in self.root.iterfind("types/dataTypes/dataType"):
            base_type = self._format_type(self._find_single(data_type, "baseType/*"))
            declaration = format_declaration(
                data_type.get("name", ""),
                base_type,
                address="",
                initial_value="",
                line=self._get_line(data_type),
            )
            self._emit_text(data_type, f"TYPE {declaration} END_TYPE")
        for unit in self.root.iterfind("types/pous/pou"):
            self._emit_unit(unit)
        if self.dialect.has_task:
            self._check_task()
        line_numbers = range(1, self._last_line_number + 1)
        lines = (" ".join(self._fragments_by_line[number]) for number in line_numbers)
        return SourceFile(self.source.name, "\n".join(lines))

    def _parse_xml(self) -> Element:
        """Parse the source with line numbers. Tags in the dialect's namespace get no prefix."""
        builder = TreeBuilder()
        parser = expat.ParserCreate(namespace_separator="}")

        def start_element(tag: str, attributes: dict[str, str]) -> None:
            is_in_dialect = tag.startswith(self.dialect.namespace + "}")
            name = tag.partition("}")[2] if is_in_dialect else "{" + tag
            self._line_numbers[builder.start(name, attributes)] = parser.CurrentLineNumber

        def reject_doctype(*_: object) -> None:
            line = self.source.get_line(parser.CurrentLineNumber)
            raise line.create_error("a project must not have a DOCTYPE")

        parser.StartElementHandler = start_element
        parser.EndElementHandler = builder.end
        parser.CharacterDataHandler = builder.data
        parser.StartDoctypeDeclHandler = reject_doctype
        try:
            parser.Parse(self.source.text, True)
        except expat.ExpatError as error:
            message = f"this is not XML: {expat.ErrorString(error.code)}"
            raise self.source.get_line(error.lineno).create_error(message) from None
        return builder.close()

    def _get_line(self, element: Element, line_offset: int = 0) -> CodeLine:
        return self.source.get_line(self._line_numbers[element] + line_offset)

    def _emit_text(self, element: Element, text: str) -> None:
        """Append `text` from the line of `element`, or from the last output line if it is later."""
        first_line_number = max(self._last_line_number, self._line_numbers[element])
        for line_number, fragment in enumerate(text.split("\n"), first_line_number):
            self._fragments_by_line[line_number].append(fragment)
            self._last_line_number = line_number

    def _find_single(self, parent: Element, path: str) -> Element:
        matches = parent.findall(path)
        if len(matches) != 1:
            message = f"this needs one {path}, and has {len(matches)}"
            raise self._get_line(parent).create_error(message)
        return matches[0]

    def _format_type(self, element: Element) -> str:
        if element.tag == "derived":
            return element.get("name", "")
        if element.tag != "array":
            return element.tag
        dimension = self._find_single(element, "dimension")
        base_type = self._find_single(element, "baseType/*")
        element_type = base_type.tag if base_type.tag == "array" else self._format_type(base_type)
        return f"ARRAY[{dimension.get('lower')}..{dimension.get('upper')}] OF {element_type}"

    def _emit_unit(self, unit: Element) -> None:
        keyword = _UNIT_KEYWORDS.get(unit.get("pouType", ""))
        line = self._get_line(unit)
        if keyword is None:
            raise line.create_error("only programs and function blocks are modelled")
        name = validate_declaration_part("name", unit.get("name", ""), line)
        self._emit_text(unit, f"{keyword} {name}")
        for section in self._find_single(unit, "interface"):
            self._emit_section(section)
        st_element = self._find_single(unit, "body/ST")
        body = self._find_single(st_element, _XHTML_PREFIX + self.dialect.body_tag)
        statements = body.text or ""
        for line_offset, word in find_declaration_keywords(statements):
            message = f"{word} is not allowed among statements"
            raise self._get_line(body, line_offset).create_error(message)
        if len(body) > 0:
            raise self._get_line(body).create_error("markup is not allowed among statements")
        self._emit_text(body, f"{statements} END_{keyword}")

    def _emit_section(self, section: Element) -> None:
        """Emit a variable list, as several sections if the runtime retains only part of it."""
        if section.tag not in _SECTION_KEYWORDS or section.attrib.keys() - {"retain"}:
            raise self._get_line(section).create_error("this kind of variable list is not modelled")
        has_retain = section.get("retain") in ("true", "1")
        open_qualifier = None
        for variable in section.iterfind("variable"):
            line = self._get_line(variable)
            address = variable.get("address", "")
            type_element = self._find_single(variable, "type/*")
            type_name = self._format_type(type_element)
            if address and type_name.startswith("ARRAY") and not self.dialect.has_located_arrays:
                raise line.create_error("OpenPLC cannot give an array an address")
            declaration = format_declaration(
                variable.get("name", ""),
                type_name,
                address,
                self._get_initial_value(variable),
                line,
            )
            qualifier = " RETAIN" if self._is_retained(type_element, address, has_retain) else ""
            if qualifier != open_qualifier:
                closing = "" if open_qualifier is None else "END_VAR "
                self._emit_text(variable, f"{closing}{_SECTION_KEYWORDS[section.tag]}{qualifier}")
                open_qualifier = qualifier
            self._emit_text(variable, declaration)
        if open_qualifier is not None:
            self._emit_text(section, "END_VAR")

    def _get_initial_value(self, variable: Element) -> str:
        if variable.find("initialValue") is None:
            return ""
        return self._find_single(variable, "initialValue/simpleValue").get("value", "")

    def _is_retained(self, type_element: Element, address: str, has_retain: bool) -> bool:
        """Return whether the runtime keeps a variable over a restart.

        OpenPLC ignores RETAIN and saves its %MW and %MD words. Beremiz keeps what matiec flags,
        which excludes arrays.
        """
        if self._is_openplc:
            match = _OPENPLC_RETAINED_ADDRESS.fullmatch(address)
            return match is not None and int(match[1]) < _OPENPLC_RETAINED_WORD_COUNT
        is_scalar = type_element.tag not in ("array", "derived")
        return has_retain and (self.dialect.has_full_retain or is_scalar)

    def _check_task(self) -> None:
        task = self._find_single(self.root, "instances/configurations/configuration/resource/task")
        instance = self._find_single(task, "pouInstance")
        programs = self.root.iterfind("types/pous/pou[@pouType='program']")
        program_names = [program.get("name", "").upper() for program in programs]
        if instance.get("typeName", "").upper() != "MAIN" or "MAIN" not in program_names:
            raise self._get_line(instance).create_error("the task does not run the program Main")
        interval = re.fullmatch(r"T#([0-9]{1,9})ms", task.get("interval", ""))
        if not interval or not 0 < int(interval[1]) <= _MAX_TASK_INTERVAL_MS:
            message = f"the task must run every {_MAX_TASK_INTERVAL_MS} ms or less"
            raise self._get_line(task).create_error(message)
