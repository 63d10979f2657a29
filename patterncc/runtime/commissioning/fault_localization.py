"""Locates typos by backward slicing: from words that differ to the rungs that write them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from patterncc.runtime.commissioning.memory_comparison import MemoryDifference
from patterncc.simulator import machine_ir
from patterncc.verify.plc import Plc

# Commissioning depends on the following text in the comments of a generated listing. Stored build
# directories hold it, so these patterns must keep matching it if the compiler rewords its comments.
_SECTION_HEADING_PATTERN = re.compile(r"; ---- (.*) ----")
DETECTOR_SECTION_TITLE = "Detector"
# Is in the first comment line above each rung that raises the alarm `code`, in any letter case.
ALARM_COMMENT_TEMPLATE = "ALARM {code},"

_INSTRUCTION_PATTERN = re.compile(r"(?P<step>[0-9]+)\s+(?P<mnemonic>\S+)")
_LOOP_DEPTH_CHANGES = frozendict(FOR=1, NEXT=-1)
_MAX_DIRECT_SUSPECTS = 5
_MAX_SUSPECTS = 10
_MAX_SPECIFIC_WRITERS = 3
_MAX_PREDECESSORS = 3
_BY_STEP = attrgetter("first_step")


@dataclass(frozen=True)
class ListingBlock:
    """The rungs under one comment, or a complete loop, whose rungs all depend on each other."""

    section: str
    comment: str
    first_step: int
    last_step: int
    line_numbers: range

    def __str__(self) -> str:
        return f"steps {self.first_step:04} to {self.last_step:04}: {self.comment or self.section}"


def parse_listing_blocks(listing: str) -> Iterator[ListingBlock]:
    """Yield the blocks of `listing`. Text without step numbers has none."""
    section = ""
    comment = ""
    loop_depth = 0
    steps_by_line: dict[int, int] = {}  # of the current block
    for line_number, line in enumerate([*listing.split("\n"), ""], 1):
        if instruction := _INSTRUCTION_PATTERN.match(line):
            steps_by_line[line_number] = int(instruction["step"])
            loop_depth += _LOOP_DEPTH_CHANGES.get(instruction["mnemonic"], 0)
        if instruction or loop_depth:
            continue
        if steps_by_line:
            steps = list(steps_by_line.values())
            line_numbers = range(min(steps_by_line), line_number)
            yield ListingBlock(section, comment, steps[0], steps[-1], line_numbers)
            comment = ""
            steps_by_line = {}
        if heading := _SECTION_HEADING_PATTERN.match(line):
            section = heading[1]
        elif not line.strip():
            comment = ""
        elif not comment:
            comment = line.lstrip("; ")


def rank_suspect_blocks(plc: Plc, differences: Sequence[MemoryDifference]) -> list[ListingBlock]:
    """Return the blocks that write `differences`, then those that the first block depends on."""
    writers = _find_writers(plc)
    groups = [
        {block for cell in difference.cells for block in writers[cell]}
        for difference in differences
    ]
    groups += _find_alarm_blocks(plc, differences)
    groups = sorted(filter(None, groups), key=_rank_writer_group)
    direct_suspects = list(
        dict.fromkeys(block for group in groups for block in sorted(group, key=_BY_STEP))
    )
    first_group_size = len(groups[0]) if groups else 0
    suspects = direct_suspects[: max(_MAX_DIRECT_SUSPECTS, first_group_size)]

    lines = plc.artifacts.sources[0].text.split("\n")
    queue = suspects[:1]
    while queue and len(suspects) < _MAX_SUSPECTS:
        block = queue.pop(0)
        input_writers = {
            writer
            for operand in _get_operands(block, lines)
            for cell in _get_operand_cells(plc, operand)
            for writer in writers[cell]
        }
        predecessors = [
            writer
            for writer in input_writers
            if writer.first_step < block.first_step and writer not in suspects
        ]
        nearest = sorted(predecessors, key=_BY_STEP, reverse=True)[:_MAX_PREDECESSORS]
        queue += nearest
        suspects += nearest
    return list(dict.fromkeys([*suspects, *direct_suspects]))[:_MAX_SUSPECTS]


def _rank_writer_group(writers: set[ListingBlock]) -> tuple[bool, int]:
    """Sort by step, since errors propagate to later rungs. Put a word with many `writers` last."""
    return len(writers) > _MAX_SPECIFIC_WRITERS, max(block.first_step for block in writers)


def _find_writers(plc: Plc) -> dict[int, set[ListingBlock]]:
    """Return the blocks that write each memory cell."""
    blocks = parse_listing_blocks(plc.artifacts.sources[0].text)
    blocks_by_line = {number: block for block in blocks for number in block.line_numbers}
    writers: dict[int, set[ListingBlock]] = defaultdict(set)
    for cell, line in machine_ir.iter_written_cells(plc.program.body):
        if line.number in blocks_by_line:
            writers[cell].add(blocks_by_line[line.number])
    # Samples are stored through an index, in the blocks that also write the sample counter.
    for cells in plc.fields.get("history", ()):
        writers[cells[0]] |= writers[plc.get_field_elements("sample")[0][0]]
    return writers


def _find_alarm_blocks(
    plc: Plc, differences: Sequence[MemoryDifference]
) -> list[set[ListingBlock]]:
    """Return the blocks of each alarm whose bit in the field `seen` differs.

    They are found by their comment: the bit that they write lasts one scan, too short to read.
    """
    differing_bits = {
        difference.cells: difference.actual ^ difference.expected for difference in differences
    }
    alarm_words = plc.get_field_elements("seen")
    blocks = list(parse_listing_blocks(plc.artifacts.sources[0].text))
    groups = []
    for alarm in plc.manifest.alarms:
        if differing_bits.get(alarm_words[alarm.word], 0) & alarm.mask:
            comment_text = ALARM_COMMENT_TEMPLATE.format(code=alarm.code)
            groups.append({block for block in blocks if comment_text in block.comment.upper()})
    return groups


def _get_operands(block: ListingBlock, lines: Sequence[str]) -> set[str]:
    """Return the words of `block` that follow the step number and the mnemonic of each line."""
    instructions = (lines[number - 1].partition(";")[0] for number in block.line_numbers)
    return {operand for instruction in instructions for operand in instruction.split()[2:]}


def _get_operand_cells(plc: Plc, operand: str) -> range:
    try:
        return plc.program.locate_cells(operand)
    except KeyError:  # a constant
        return range(0)
