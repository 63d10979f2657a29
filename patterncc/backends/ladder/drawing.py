"""Lays out ladder networks on a grid of cells, and renders the grid as text or as SVG."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, assert_never

from patterncc.backends.ladder.network import (
    ContactGroup,
    LadderBox,
    LadderCoil,
    LadderContact,
    LadderInput,
    LadderNetwork,
    LadderOutput,
)
from patterncc.backends.text_layout import wrap_comment
from patterncc.support.templates import render_template

# A "link" is one of a pair of arrows that join the end of a row to the start of a later row.
type LadderCellKind = Literal["wire", "open", "closed", "box", "coil", "link"]
type _InputNode = ContactGroup[LadderInput] | LadderInput

MAX_CONTACT_COLUMNS = 5  # a longer rung wraps to a new row
_COMMENT_WIDTH = 120
_TEXT_CELL_WIDTH = 22
_TEXT_SYMBOLS = frozendict(
    wire="", open="| {} |", closed="|/{} |", box="[{}]", coil="( {} )", link=">>"
)


class LadderCell(NamedTuple):
    kind: LadderCellKind
    label: str = ""


class VerticalWire(NamedTuple):
    """A wire on the left edge of `column`."""

    column: int
    first_row: int
    last_row: int


@dataclass
class LadderDrawing:
    """The grid of one network. The keys of `cells` are (row, column)."""

    step_number: int
    heading: str
    comments: list[str]
    cells: dict[tuple[int, int], LadderCell] = field(default_factory=dict)
    vertical_wires: list[VerticalWire] = field(default_factory=list)

    @property
    def row_count(self) -> int:
        return 1 + max(row for row, _ in self.cells)

    @property
    def column_count(self) -> int:
        return 1 + max(column for _, column in self.cells)

    def draw_wire(self, row: int, start_column: int, end_column: int) -> None:
        """Draw a horizontal wire from `start_column` up to, but not including, `end_column`."""
        for column in range(start_column, end_column):
            self.cells[row, column] = LadderCell("wire")


def draw_networks(networks: Sequence[LadderNetwork]) -> list[LadderDrawing]:
    is_continued = [*(network.is_continuation for network in networks[1:]), False]
    return list(map(_draw_network, networks, is_continued, strict=False))


def render_ladder_text(drawings: Iterable[LadderDrawing], header_lines: list[str]) -> str:
    rows_by_drawing = [(drawing, _format_rows(drawing)) for drawing in drawings]
    return render_template(
        "ladder/ladder.txt.j2", {"header_lines": header_lines, "drawings": rows_by_drawing}
    )


def render_ladder_svg(drawings: Iterable[LadderDrawing], header_lines: list[str]) -> str:
    variables = {
        "header_lines": header_lines,
        "drawings": list(drawings),
        "contact_columns": MAX_CONTACT_COLUMNS,
    }
    return render_template("ladder/ladder.svg.j2", variables)


def _draw_network(network: LadderNetwork, is_continued: bool) -> LadderDrawing:
    """Draw `network`. If `is_continued`, a link under its outputs leads to the next network."""
    comments = wrap_comment(network.comment, _COMMENT_WIDTH)
    drawing = LadderDrawing(network.step_number, network.heading, comments)
    row = column = 0
    row_height = part_height = 1
    if network.is_continuation:
        drawing.cells[0, 0] = LadderCell("link")
        column = 1

    for part in network.contacts.parts:
        part_height, part_width = _measure_node(part)
        if column > 1 and column + part_width > MAX_CONTACT_COLUMNS:
            drawing.draw_wire(row, column, MAX_CONTACT_COLUMNS)
            drawing.cells[row, max(column, MAX_CONTACT_COLUMNS)] = LadderCell("link")
            row += row_height
            drawing.cells[row, 0] = LadderCell("link")
            column = row_height = 1
        _draw_node(drawing, part, row, column)
        column += part_width
        row_height = max(row_height, part_height)

    output_cells = list(map(_create_cell, network.outputs))
    if is_continued:
        output_cells.append(LadderCell("link"))
    # A spare column separates the outputs' vertical wire from that of a final parallel group.
    needs_spare_column = part_height > 1 and len(output_cells) > 1
    output_column = max(MAX_CONTACT_COLUMNS, column + 1 if needs_spare_column else column)
    drawing.draw_wire(row, column, output_column)
    for output_row, cell in enumerate(output_cells, row):
        drawing.cells[output_row, output_column] = cell
    drawing.vertical_wires.append(VerticalWire(output_column, row, row + len(output_cells) - 1))
    return drawing


def _measure_node(node: _InputNode) -> tuple[int, int]:
    """Return the height and the width of `node`, in cells."""
    if not isinstance(node, ContactGroup):
        return 1, 1
    heights, widths = zip(*map(_measure_node, node.parts), strict=True)
    return (sum(heights), max(widths)) if node.is_parallel else (max(heights), sum(widths))


def _draw_node(drawing: LadderDrawing, node: _InputNode, row: int, column: int) -> None:
    """Draw `node` with its top left cell at `row` and `column`."""
    if not isinstance(node, ContactGroup):
        drawing.cells[row, column] = _create_cell(node)
    elif node.is_parallel:
        _draw_parallel_group(drawing, node, row, column)
    else:
        for part in node.parts:
            _draw_node(drawing, part, row, column)
            column += _measure_node(part)[1]


def _draw_parallel_group(
    drawing: LadderDrawing, group: ContactGroup[LadderInput], first_row: int, column: int
) -> None:
    end_column = column + _measure_node(group)[1]
    row = last_row = first_row
    for part in group.parts:
        height, width = _measure_node(part)
        _draw_node(drawing, part, row, column)
        drawing.draw_wire(row, column + width, end_column)
        last_row = row
        row += height
    drawing.vertical_wires.append(VerticalWire(column, first_row, last_row))
    drawing.vertical_wires.append(VerticalWire(end_column, first_row, last_row))


def _create_cell(element: LadderInput | LadderOutput) -> LadderCell:
    match element:
        case LadderContact(operand, is_normally_closed):
            return LadderCell("closed" if is_normally_closed else "open", operand)
        case LadderBox(operation, operands):
            return LadderCell("box", " ".join([operation, *operands]))
        case LadderCoil(operand):
            return LadderCell("coil", operand)
        case _:
            assert_never(element)


def _format_rows(drawing: LadderDrawing) -> list[str]:
    columns = range(drawing.column_count)
    return [
        "".join(
            _format_left_edge(drawing, row, column) + _format_cell(drawing, row, column)
            for column in columns
        ).rstrip()
        for row in range(drawing.row_count)
    ]


def _format_left_edge(drawing: LadderDrawing, row: int, column: int) -> str:
    """Return the character between a cell and its left neighbour, or the rail in column 0."""
    if column == 0:
        return "|"
    has_cell = (row, column) in drawing.cells
    has_vertical_wire = any(
        wire_column == column and first_row <= row <= last_row and first_row < last_row
        for wire_column, first_row, last_row in drawing.vertical_wires
    )
    if has_vertical_wire:
        return "+" if has_cell or (row, column - 1) in drawing.cells else "|"
    return "-" if has_cell else " "


def _format_cell(drawing: LadderDrawing, row: int, column: int) -> str:
    cell = drawing.cells.get((row, column))
    if cell is None:
        return " " * _TEXT_CELL_WIDTH
    symbol = _TEXT_SYMBOLS[cell.kind].format(cell.label)
    if cell.kind == "link" and column == 0:
        return f"  {symbol}".ljust(_TEXT_CELL_WIDTH, "-")
    is_output = column >= MAX_CONTACT_COLUMNS and (row, column + 1) not in drawing.cells
    if is_output and symbol:
        return f"-{symbol}"
    return symbol.center(_TEXT_CELL_WIDTH, "-")
