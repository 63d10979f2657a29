"""The back end for XG5000's Structured Text: a program body to paste, and its variable list."""

import csv
import io
from dataclasses import replace

from patterncc.abi import targets
from patterncc.backends.st import runtimes
from patterncc.backends.st.costs import StructuredTextCostModel
from patterncc.backends.st.modbus_window import LocatedProgram
from patterncc.backends.st.portable import (
    create_iec_target,
    create_target_code,
    find_rule_locations,
    format_header_lines,
)
from patterncc.backends.st.program_units import StProgramUnit
from patterncc.backends.target import TargetCode
from patterncc.lowering.lowered_program import LoweredProgram

_BODY_FILE_NAME = "xec-body.st"
_VARIABLES_FILE_NAME = "xec-variables.csv"


def _render_variable_list(unit: StProgramUnit) -> str:
    """Return the CSV text that XG5000 requires: ASCII with CRLF, and no byte-order mark."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(["Kind", "Variable", "Type", "Address", "Initial value", "Retain", "Comment"])
    for declaration in unit.declarations:
        writer.writerow(
            [
                "VAR",
                declaration.name,
                declaration.full_type,
                declaration.address,
                declaration.initial_value,
                int(declaration.block == "VAR RETAIN"),
                declaration.description.lstrip("=+-@ "),  # a spreadsheet would read a formula
            ]
        )
    return buffer.getvalue()


def _emit_program(program: LoweredProgram) -> TargetCode:
    # The editor holds only statements, so the detector is inlined. The editor also warns if a timer
    # is called twice, so the clock is the PLC's own.
    sections = tuple(replace(section, interface=None) for section in program.sections)
    located_program = LocatedProgram(
        replace(program, sections=sections), runtimes.XEC, clock_identifier="_T1S"
    )
    main = located_program.main
    header_lines = [f"(* {line} *)" for line in format_header_lines(program)]
    body_text = "\n".join([*header_lines, "", *main.body.lines]) + "\n"
    files = {_BODY_FILE_NAME: body_text, _VARIABLES_FILE_NAME: _render_variable_list(main)}
    rule_locations = find_rule_locations(main, _BODY_FILE_NAME, body_text)
    code = create_target_code(program, None, main, files, rule_locations)
    return located_program.annotate_code(code)


XEC_TARGET = create_iec_target(
    targets.XEC,
    _emit_program,
    lambda plant: runtimes.XEC,
    StructuredTextCostModel(operation_ns=1000, watchdog_ms=500),
)
