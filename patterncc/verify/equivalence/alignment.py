"""Aligns the loops and the lines of two programs. A wrong alignment can only make a proof fail."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import Block, CodeLine, LoopStatement, MachineProgram
from patterncc.verify.equivalence.traversal import list_values

type LoopPair = tuple[LoopStatement, LoopStatement]


def pair_lines(reference: MachineProgram, edited: MachineProgram) -> dict[CodeLine, CodeLine]:
    """Map each edited line that has a statement to the reference line that it most likely was."""
    reference_lines, edited_lines = (
        list(dict.fromkeys(line for line, _ in list_values(program.body)))
        for program in (reference, edited)
    )
    reference_texts = [strip_line(line, reference) for line in reference_lines]
    edited_texts = [strip_line(line, edited) for line in edited_lines]
    matcher = SequenceMatcher(None, reference_texts, edited_texts, autojunk=False)
    pairs: dict[CodeLine, CodeLine] = {}
    for _, start, stop, edited_start, edited_stop in matcher.get_opcodes():
        pairs.update(
            zip(edited_lines[edited_start:edited_stop], reference_lines[start:stop], strict=False)
        )
    return pairs


def strip_line(line: CodeLine, program: MachineProgram) -> str:
    """Return the text of `line` without its spacing or step number."""
    words = line.text.split()
    is_listing = program.step_count is not None
    return " ".join(words[1:] if is_listing else words)


def pair_loops(reference: MachineProgram, edited: MachineProgram) -> list[LoopPair]:
    """Return the loops that can end early, in order. Programs of another structure have none."""
    reference_loops, edited_loops = (
        list(_list_loops(program.body, program, 0)) for program in (reference, edited)
    )
    if len(reference_loops) != len(edited_loops):
        reference_loops, edited_loops = (
            [(depth, loop) for depth, loop in loops if _has_break(loop.body)]
            for loops in (reference_loops, edited_loops)
        )
    if [depth for depth, _ in reference_loops] != [depth for depth, _ in edited_loops]:
        return []
    pairs = zip(reference_loops, edited_loops, strict=True)
    return [(loop, other) for (_, loop), (_, other) in pairs if _has_break(loop.body)]


def _list_loops(
    block: Block, program: MachineProgram, depth: int
) -> Iterator[tuple[int, LoopStatement]]:
    for statement in block:
        if isinstance(statement, machine_ir.IfStatement):
            for branch in statement.branches:
                yield from _list_loops(branch.body, program, depth)
        elif isinstance(statement, LoopStatement) and not _is_block_move(statement, program):
            yield depth, statement
            yield from _list_loops(statement.body, program, depth + 1)


def _is_block_move(loop: LoopStatement, program: MachineProgram) -> bool:
    """Return whether `loop` comes from one instruction of a listing."""
    lines = {line for _, line in machine_ir.iter_written_cells(loop.body)}
    return program.step_count is not None and lines == {loop.line}


def _has_break(block: Block) -> bool:
    for statement in block:
        if isinstance(statement, machine_ir.BreakStatement):
            return True
        if isinstance(statement, machine_ir.IfStatement) and any(
            _has_break(branch.body) for branch in statement.branches
        ):
            return True
    return False
