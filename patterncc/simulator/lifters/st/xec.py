"""Lifts the XG5000 input for an XEC: a body of statements, and a CSV list of variables."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from patterncc.simulator import machine_ir
from patterncc.simulator.lifters.parsing import SourceFile
from patterncc.simulator.lifters.st.declarations import read_units
from patterncc.simulator.lifters.st.variable_tables import (
    find_declaration_keywords,
    format_declaration,
    lift_located_program,
    strip_comments,
)
from patterncc.simulator.machine_ir import (
    ArithmeticExpression,
    AssignStatement,
    CodeLine,
    CompareExpression,
    MemoryCell,
    WrapExpression,
)

_COLUMNS = ["Kind", "Variable", "Type", "Address", "Initial value", "Retain", "Comment"]
# Declares the system's clock flag _T1S, and a variable for its phase.
_PROGRAM_HEADER = "PROGRAM Main VAR _T1S : BOOL; _PHASE : INT; END_VAR"
_CLOCK_PERIOD_MS = 1000
_PHASE_RANGE = machine_ir.IntegerRange(0, _CLOCK_PERIOD_MS - 1)


@dataclass(frozen=True, eq=False)
class _JoinedSourceFile(SourceFile):
    """The declarations and then the body, with each line mapped back to its original file."""

    variables: SourceFile
    body: SourceFile
    declaration_line_count: int

    def get_line(self, number: int | None) -> CodeLine:
        body_line_number = (number or 1) - self.declaration_line_count
        if body_line_number > 0:
            return self.body.get_line(body_line_number)
        return self.variables.get_line(number)


def lift_xec(body: SourceFile, variables: SourceFile) -> machine_ir.MachineProgram:
    _check_body(body)
    # The program header takes the line of the CSV header, so that line numbers agree.
    declaration_lines = [_PROGRAM_HEADER, *_iter_declarations(variables)]
    text = "\n".join([*declaration_lines, body.text, "END_PROGRAM"])
    source = _JoinedSourceFile(body.name, text, variables, body, len(declaration_lines))
    program = lift_located_program(read_units([source]), "Main")
    return _add_system_clock(program, body.get_line(1))


def _check_body(body: SourceFile) -> None:
    for line_offset, keyword in find_declaration_keywords(body.text):
        raise body.get_line(line_offset + 1).create_error(f"XG5000's editor takes no {keyword}")
    code = strip_comments(body.text)
    called_names = set()
    for call in re.finditer(r"(\w+)\s*\(\s*\w+\s*:=", code):
        if call[1].upper() in called_names:
            line = body.get_line(code.count("\n", 0, call.start()) + 1)
            raise line.create_error(f'"{call[1]}" is called twice')
        called_names.add(call[1].upper())


def _iter_declarations(variables: SourceFile) -> Iterator[str]:
    for line_number, text in enumerate(variables.text.rstrip("\n").split("\n"), 1):
        line = variables.get_line(line_number)
        row = next(csv.reader([text[: csv.field_size_limit()]]), [])
        is_header = line_number == 1
        if not text.isascii() or len(row) != len(_COLUMNS) or (is_header and row != _COLUMNS):
            raise line.create_error(
                f"the list must be ASCII, with the columns {', '.join(_COLUMNS)}"
            )
        if is_header:
            continue
        section, name, type_name, address, initial_value, retain_flag, _ = row
        if section != "VAR" or retain_flag not in ("0", "1"):
            raise line.create_error("only a VAR whose Retain is 0 or 1 is modelled")
        if re.fullmatch(r"[A-Za-z][0-9]+", name):
            raise line.create_error(f'XG5000 takes "{name}" for a device')
        declaration = format_declaration(name, type_name, address, initial_value, line)
        qualifier = " RETAIN" if retain_flag == "1" else ""
        yield f"VAR{qualifier} {declaration} END_VAR"


def _add_system_clock(
    program: machine_ir.MachineProgram, line: CodeLine
) -> machine_ir.MachineProgram:
    """Make _T1S a free-running clock, so that `program` cannot rely on its phase."""
    flag = MemoryCell(program.locate_cells("_T1S")[0])
    phase = MemoryCell(program.locate_cells("_PHASE")[0])
    next_phase = WrapExpression(ArithmeticExpression("+", phase, machine_ir.ELAPSED), _PHASE_RANGE)
    body = (
        AssignStatement(flag, CompareExpression(">=", phase, _CLOCK_PERIOD_MS // 2), line),
        *program.body,
        AssignStatement(phase, next_phase, line),
    )
    variables = list(program.variables)
    for index, variable in enumerate(variables):
        if variable.first_cell == phase.number:
            variables[index] = variable._replace(value_range=_PHASE_RANGE)
    clock_periods = {phase.number: _CLOCK_PERIOD_MS}
    return replace(program, body=body, variables=tuple(variables), clock_periods=clock_periods)
