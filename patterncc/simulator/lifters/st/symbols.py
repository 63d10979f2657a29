"""Defines Structured Text's types, its reserved words, and the symbols of declared names."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import CodeLine

TYPE_RANGES = frozendict(
    {
        "BOOL": machine_ir.BOOL,
        "INT": machine_ir.INT,
        "DINT": machine_ir.DINT,
        "WORD": machine_ir.WORD,
        "TIME": machine_ir.DINT,  # milliseconds
    }
)

# The standard's keywords, types, functions and blocks, and words that some compiler rejects.
_RESERVED_NAME = re.compile(
    r"""ABS|A?COS|ACTION|ADD|ANY(_\w+)?|A?SIN|A?TAN|BOOL|BY|BYTE|CASE|CONCAT|CONTINUE|CT(D|U|UD)
    |DATE|DATE_AND_TIME|DELETE|DIV|DT|[DL]?WORD|ENO?|END_(ACTION|CASE|FUNCTION|REPEAT|STEP|STRUCT
    |TRANSITION|WHILE)|EQ|EXPT?|[FR]_(EDGE|TRIG)|FIND|FROM|FUNCTION|G[ET]|INITIAL_STEP|INSERT
    |U?[SDL]?INT|L[ET]|LEFT|LEN|LIMIT|LN|LOG|L?REAL|MAX|MID|MIN|MOVE|MUL|MUX|NE|NON_RETAIN|NULL
    |READ_(ONLY|WRITE)|REF(_TO)?|REPEAT|REPLACE|RETURN|RIGHT|RO[LR]|RS|RTC|SEL|SH[LR]|SQRT|SR|STEP
    |W?STRING|STRUCT|SUB|TIME|TIME_OF_DAY|TOD|TO[FN]|TP|TRANSITION|TRUNC|UNTIL|WHILE
    |VAR_(ACCESS|CONFIG|EXTERNAL|GLOBAL|TEMP)|(BOOL|D?INT|WORD|TIME)_TO_(BOOL|D?INT|WORD|TIME)
    |\w*__\w*|\w*_""",
    re.VERBOSE,
)


def check_name(name: str, line: CodeLine) -> str:
    """Return the symbol table key of `name`. Raise CheckError if `name` is reserved."""
    if _RESERVED_NAME.fullmatch(name.upper()):
        raise line.create_error(f'"{name}" is reserved in Structured Text')
    return name.upper()


class VariableSymbol(NamedTuple):
    """A variable of an elementary type, or an array of them."""

    type: str
    length: int | None  # None for a scalar
    first_cell: int
    section: str = "VAR"
    is_constant: bool = False

    @property
    def cells(self) -> range:
        return range(self.first_cell, self.first_cell + (self.length or 1))


@dataclass(frozen=True)
class InstanceSymbol:
    """An instance of a function block or a program, with its members by upper-case name."""

    type: str
    members: dict[str, VariableSymbol | InstanceSymbol] = field(default_factory=dict)
