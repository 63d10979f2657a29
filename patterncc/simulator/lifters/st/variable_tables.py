"""Validates ST declarations that a tool keeps in a table, and maps their located words."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import cast

from lark import Token

from patterncc.simulator import machine_ir
from patterncc.simulator.lifters.st.declarations import ParsedUnit, get_children
from patterncc.simulator.lifters.st.statements import lift_st
from patterncc.simulator.machine_ir import CodeLine

type _WordAddress = tuple[str, int]  # an area such as "%MW", and a word number

_NO_ADDRESS: _WordAddress = ("", 0)
_NAME_PATTERN = r"[A-Za-z_]\w*"
_PART_PATTERNS = frozendict(
    {
        "name": _NAME_PATTERN,
        "type": rf"(ARRAY\[\d+\.\.\d+\] OF )?{_NAME_PATTERN}",
        "address": r"(%[A-Z]+[\d.]+)?",
        "initial value": r"[\w#-]*",
    }
)
_DECLARATION_KEYWORD = re.compile(
    r"\b(VAR|VAR_\w+|(END_)?(PROGRAM|FUNCTION_BLOCK))\b", re.IGNORECASE
)


def validate_declaration_part(part: str, text: str, line: CodeLine) -> str:
    """Return `text` if it is a valid `part`, so that a table entry cannot inject other code."""
    if not re.fullmatch(_PART_PATTERNS[part], text, re.ASCII):
        raise line.create_error(f'"{text}" is not a valid {part}')
    return text


def format_declaration(
    name: str, type_name: str, address: str, initial_value: str, line: CodeLine
) -> str:
    """Return the ST declaration of a table entry. `address` and `initial_value` may be empty."""
    validate_declaration_part("name", name, line)
    validate_declaration_part("type", type_name, line)
    validate_declaration_part("address", address, line)
    validate_declaration_part("initial value", initial_value, line)
    address_clause = f" AT {address}" if address else ""
    initializer = f" := {initial_value}" if initial_value else ""
    return f"{name}{address_clause} : {type_name}{initializer};"


def strip_comments(code: str) -> str:
    """Replace each comment in `code` with whitespace, preserving line numbers."""
    return re.sub(r"(?s)\(\*.*?\*\)", lambda comment: "\n" * comment[0].count("\n") + " ", code)


def find_declaration_keywords(body: str) -> Iterator[tuple[int, str]]:
    """Yield the line offset and the text of each keyword that is invalid among statements."""
    code = strip_comments(body)
    for match in _DECLARATION_KEYWORD.finditer(code):
        yield code.count("\n", 0, match.start()), match[0]


def lift_located_program(units: dict[str, ParsedUnit], entry: str) -> machine_ir.MachineProgram:
    """Lift as `lift_st` does, give each located word an address, and merge consecutive words.

    Variables of one type at consecutive addresses become one `MachineVariable`, as an array is.
    """
    program = lift_st(units, entry)
    cells_by_address = _map_located_words(units[entry.upper()], program)
    addresses_by_cell = {cell: address for address, cell in cells_by_address.items()}
    variables: list[machine_ir.MachineVariable] = []
    for variable in program.variables:
        area, number = addresses_by_cell.get(variable.first_cell, _NO_ADDRESS)
        is_consecutive = addresses_by_cell.get(variable.first_cell - 1) == (area, number - 1)
        if is_consecutive and variables[-1].value_range == variable.value_range:
            variables[-1] = variables[-1]._replace(size=variables[-1].size + variable.size)
        else:
            variables.append(variable)

    def locate_cells(name: str) -> range:
        cell = cells_by_address.get(_parse_word_address(name))
        return program.locate_cells(name) if cell is None else range(cell, cell + 1)

    return replace(program, variables=tuple(variables), locate_cells=locate_cells)


def _parse_word_address(text: str) -> _WordAddress:
    match = re.fullmatch(r"(%[A-Z]W(?:[0-9]+\.)*)([0-9]{1,9})", text.upper())
    return (match[1], int(match[2])) if match else _NO_ADDRESS


def _map_located_words(
    unit: ParsedUnit, program: machine_ir.MachineProgram
) -> Mapping[_WordAddress, int]:
    """Return the cell of each located word of `unit`, including each element of an array."""
    cells_by_address: dict[_WordAddress, int] = {}
    for section in get_children(get_children(unit.node)[1]):
        for declaration in get_children(section)[2:]:
            address = cast(Token | None, declaration.children[1])
            area, first_number = _parse_word_address(address or "")
            if address is None or not area:
                continue
            for number, cell in enumerate(program.locate_cells(address), first_number):
                if cells_by_address.setdefault((area, number), cell) != cell:
                    message = f"{area}{number} is given to two variables"
                    raise unit.source.get_line(address.line).create_error(message)
    return cells_by_address
