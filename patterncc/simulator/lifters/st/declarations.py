"""Reads the types, function blocks and programs of Structured Text, and allocates variables."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from lark import Token

from patterncc.simulator import machine_ir
from patterncc.simulator.lifters.parsing import ParseNode, SourceFile
from patterncc.simulator.lifters.st.expressions import ExpressionScope
from patterncc.simulator.lifters.st.symbols import (
    TYPE_RANGES,
    InstanceSymbol,
    VariableSymbol,
    check_name,
)
from patterncc.simulator.machine_ir import CodeLine

MAX_CELLS = 2**20
# The type and the section of each member of a TON.
_TON_MEMBERS = frozendict(
    IN=("BOOL", "VAR_INPUT"),
    PT=("TIME", "VAR_INPUT"),
    Q=("BOOL", "VAR_OUTPUT"),
    ET=("TIME", "VAR_OUTPUT"),
    RUNNING=("BOOL", "VAR"),
)
# The types that a direct address can hold, by its size prefix. Any other address holds a BOOL.
_ADDRESS_TYPES = frozendict(W=("INT", "WORD"), D=("DINT",))


class ParsedUnit(NamedTuple):
    """A function block, a program or a named array type."""

    node: ParseNode
    source: SourceFile


def get_children(node: ParseNode) -> list[ParseNode]:
    return cast(list[ParseNode], node.children)


def read_units(sources: Iterable[SourceFile]) -> dict[str, ParsedUnit]:
    """Parse `sources`, and return their units by upper-case name."""
    units: dict[str, ParsedUnit] = {}
    for source in sources:
        for top_node in get_children(source.parse_text("st")):
            if isinstance(top_node, Token) or top_node.data == "resource":
                continue
            for node in get_children(top_node) if top_node.data == "types" else [top_node]:
                name = cast(Token, node.children[0])
                line = source.get_line(name.line)
                if check_name(name, line) in units:
                    raise line.create_error(f'"{name}" is declared twice')
                units[name.upper()] = ParsedUnit(node, source)
    return units


class DeclarationLifter:
    def __init__(self, units: dict[str, ParsedUnit]) -> None:
        self.units = units
        self.allocator = machine_ir.CellAllocator()
        self.located_symbols: dict[str, VariableSymbol] = {}  # by direct address
        self.input_cells: dict[int, CodeLine] = {}  # set by the entry's caller or an input terminal
        self._unit_stack: list[str] = []  # the units that are being instantiated

    def instantiate_unit(self, unit_name: str, name_prefix: str = "") -> InstanceSymbol:
        """Allocate the variables of one instance of `unit_name`.

        A VAR_IN_OUT variable is allocated too, so that a function block can run by itself.
        """
        instance = InstanceSymbol(unit_name)
        unit = self.units[unit_name]
        scope = ExpressionScope(unit.source, instance.members, self.allocator.initial_values)
        self._unit_stack.append(unit_name)
        for section_node in get_children(get_children(unit.node)[1]):
            keyword, qualifier = cast(list[Token], section_node.children[:2])
            qualifier_name = qualifier.type if qualifier else None
            section = "CONSTANT" if qualifier_name == "CONSTANT" else keyword.type
            for declaration in get_children(section_node)[2:]:
                for name in cast(list[Token], get_children(declaration)[0].children):
                    line = scope.get_line(name)
                    if check_name(name, line) in instance.members or name.upper() in self.units:
                        raise line.create_error(f'"{name}" is declared twice')
                    first_cell = self.allocator.cell_count
                    instance.members[name.upper()] = self._declare_variable(
                        name_prefix + name, declaration, section, scope, line
                    )
                    if qualifier_name == "RETAIN":
                        cells = range(first_cell, self.allocator.cell_count)
                        self.allocator.retained_cells.update(cells)
        self._unit_stack.pop()
        return instance

    def _declare_variable(
        self,
        qualified_name: str,
        declaration: ParseNode,
        section: str,
        scope: ExpressionScope,
        line: CodeLine,
    ) -> VariableSymbol | InstanceSymbol:
        _, address, type_node, initializer = declaration.children
        type_name, length = self._resolve_type(type_node, line)
        if type_name not in TYPE_RANGES:
            if section != "VAR" or length or address or initializer:
                raise line.create_error("a function block is declared only by itself, under VAR")
            return self._instantiate_block(type_name, qualified_name, line)
        cell_count = length or 1
        if self.allocator.cell_count + cell_count > MAX_CELLS:
            raise line.create_error(f"the variables take more than {MAX_CELLS} values")
        cell = self.allocator.allocate_variable(qualified_name, TYPE_RANGES[type_name], cell_count)
        symbol = VariableSymbol(
            type_name, length, cell.number, section, is_constant=section == "CONSTANT"
        )
        if initializer is not None:
            values = _iter_initial_values(initializer, symbol, scope, line)
            self.allocator.initial_values.update(enumerate(values, cell.number))
        if isinstance(address, Token):
            self._bind_address(address.upper(), symbol, line)
        is_terminal_input = str(address).upper().startswith("%I")
        is_entry_input = section == "VAR_INPUT" and len(self._unit_stack) == 1
        if is_terminal_input or is_entry_input:
            self.input_cells.update(dict.fromkeys(symbol.cells, line))
        return symbol

    def _bind_address(self, address: str, symbol: VariableSymbol, line: CodeLine) -> None:
        size_prefix = address[2]
        if symbol.type not in _ADDRESS_TYPES.get(size_prefix, ("BOOL",)):
            raise line.create_error(f"{address} cannot hold {symbol.type}")
        if self.located_symbols.setdefault(address, symbol) is not symbol:
            raise line.create_error(f"{address} is given to two variables")

    def _resolve_type(self, type_node: ParseNode | Token, line: CodeLine) -> tuple[str, int | None]:
        """Return the element type and the length of an array, or the type name and None."""
        if isinstance(type_node, Token):
            unit = self.units.get(type_node.upper())
            if unit is None or unit.node.data != "named_type":
                return type_node.upper(), None
            type_node = get_children(unit.node)[1]
        lower_bound, upper_bound, element_type = cast(list[Token], type_node.children)
        if int(lower_bound):
            raise line.create_error("an array must start at 0")
        return element_type.upper(), int(upper_bound) + 1

    def _instantiate_block(
        self, type_name: str, qualified_name: str, line: CodeLine
    ) -> InstanceSymbol:
        if type_name == "TON":
            return self._instantiate_timer(qualified_name)
        is_block = type_name in self.units and self.units[type_name].node.data == "block"
        if not is_block or type_name in self._unit_stack:
            raise line.create_error(f"{type_name} is not a type that can be used here")
        return self.instantiate_unit(type_name, f"{qualified_name}.")

    def _instantiate_timer(self, qualified_name: str) -> InstanceSymbol:
        allocate = self.allocator.allocate_variable
        timer = InstanceSymbol("TON")
        for name, (type_name, section) in _TON_MEMBERS.items():
            cell = allocate(f"{qualified_name}.{name}", TYPE_RANGES[type_name])
            timer.members[name] = VariableSymbol(type_name, None, cell.number, section)
        start_time = allocate(f"{qualified_name}.BEGAN", machine_ir.MILLISECONDS)
        timer.members["BEGAN"] = VariableSymbol("TIME", None, start_time.number)
        return timer


def _iter_initial_values(
    initializer: ParseNode | Token, symbol: VariableSymbol, scope: ExpressionScope, line: CodeLine
) -> Iterator[int]:
    is_list = not isinstance(initializer, Token) and initializer.data == "values"
    if is_list != bool(symbol.length):
        raise line.create_error("the initial value does not match the type")
    remaining_count = symbol.length or 1
    for item in cast(ParseNode, initializer).children if is_list else [initializer]:
        repeat_count = 1
        value_node = item
        if not isinstance(item, Token) and item.data == "repeated":
            repeat_count = int(cast(Token, item.children[0]))
            value_node = item.children[1]
        remaining_count -= repeat_count
        if remaining_count < 0:
            raise line.create_error("there are more initial values than elements")
        yield from [scope.evaluate_constant(value_node, symbol.type, line)] * repeat_count
