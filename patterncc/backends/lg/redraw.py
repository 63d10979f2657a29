"""Draws the ladder of a listing from its text, so that `verify` can compare the two files."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from patterncc.backends.ladder.drawing import LadderDrawing, draw_networks
from patterncc.backends.ladder.network import ContactGroup
from patterncc.backends.lg.instructions import LgInstruction
from patterncc.backends.lg.rungs import ContactNode, LgNetwork

_CONTACT = re.compile(r"(LOAD|AND|OR)( NOT| LOAD|D?[<=>]+|)(?: |$)(.*)")
_CONTROL_MNEMONICS = ("FOR", "NEXT", "END", "JME", "LABEL")  # these have no contacts
_PREVIOUS_RESULT = LgInstruction("continuation")  # a placeholder for the previous network's result


class _NumberedInstruction(NamedTuple):
    step_number: int
    text: str


def draw_listing(text: str, first_steps: Collection[int]) -> list[LadderDrawing]:
    """Draw a listing that the lifter accepts. A network begins at each of `first_steps`."""
    networks = map(_parse_network, _split_networks(text, first_steps))
    return draw_networks([network.to_ladder() for network in networks])


def _split_networks(
    text: str, first_steps: Collection[int]
) -> Iterator[list[_NumberedInstruction]]:
    network: list[_NumberedInstruction] = []
    for line in text.split("\n"):
        if not (tokens := line.partition(";")[0].split()):
            continue
        instruction = _NumberedInstruction(int(tokens[0]), " ".join(tokens[1:]))
        follows_output = bool(network) and not _CONTACT.fullmatch(network[-1].text)
        if follows_output and (
            instruction.step_number in first_steps or _CONTACT.fullmatch(instruction.text)
        ):
            yield network
            network = []
        network.append(instruction)
    yield network


def _parse_network(instructions: list[_NumberedInstruction]) -> LgNetwork:
    """Rebuild the contact tree of `instructions` with a stack of blocks, as the PLC does."""
    stack: list[ContactNode] = []
    outputs = []
    first_mnemonic = instructions[0].text.split()[0]
    if not first_mnemonic.startswith("LOAD") and first_mnemonic not in _CONTROL_MNEMONICS:
        stack.append(_PREVIOUS_RESULT)

    for _, text in instructions:
        if not (contact := _CONTACT.fullmatch(text)):
            mnemonic, *operands = text.split()
            outputs.append(LgInstruction(mnemonic, tuple(operands)))
            continue
        connective, suffix, operand_text = contact.groups()
        if suffix == " LOAD":
            node = stack.pop()
        else:
            node = LgInstruction(suffix, tuple(operand_text.split()))
        if connective != "LOAD":
            node = _join_nodes(stack.pop(), node, is_parallel=connective == "OR")
        stack.append(node)

    contacts = _join_nodes(*stack, is_parallel=False).parts
    is_continuation = contacts[:1] == (_PREVIOUS_RESULT,)
    return LgNetwork(
        step_number=instructions[0].step_number,
        contacts=contacts[1:] if is_continuation else contacts,
        outputs=tuple(outputs),
        is_continuation=is_continuation,
    )


def _join_nodes(*nodes: ContactNode, is_parallel: bool) -> ContactGroup[LgInstruction]:
    """Return the group of `nodes`, in which nested groups of the same kind are flattened."""
    parts: list[ContactNode] = []
    for node in nodes:
        if isinstance(node, ContactGroup) and node.is_parallel == is_parallel:
            parts += node.parts
        else:
            parts.append(node)
    return ContactGroup(is_parallel, tuple(parts))
