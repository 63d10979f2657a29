"""One network of an LG/LS listing, as an instruction list and as a vendor-neutral ladder."""

from collections.abc import Iterator
from dataclasses import dataclass

from patterncc.backends.ladder.network import (
    ContactGroup,
    LadderBox,
    LadderCoil,
    LadderContact,
    LadderInput,
    LadderNetwork,
    LadderOutput,
)
from patterncc.backends.lg.instructions import LgInstruction

# The mnemonic of a contact is only the suffix that follows LOAD, AND or OR: one of these, or a
# comparison operator.
NORMALLY_OPEN = ""
NORMALLY_CLOSED = " NOT"

type ContactNode = ContactGroup[LgInstruction] | LgInstruction


@dataclass(frozen=True)
class LgNetwork:
    step_number: int
    contacts: tuple[ContactNode, ...]  # in series
    outputs: tuple[LgInstruction, ...]
    is_continuation: bool = False  # it starts from the previous network's result, not the rail
    comment: str = ""
    rule_numbers: tuple[int, ...] = ()
    heading: str = ""  # the title of the section that this network opens

    def iterate_instructions(self) -> Iterator[LgInstruction]:
        for index, node in enumerate(self.contacts):
            yield from _encode_contacts(node, "AND" if index or self.is_continuation else "LOAD")
        yield from self.outputs

    def to_ladder(self) -> LadderNetwork:
        return LadderNetwork(
            step_number=self.step_number,
            contacts=ContactGroup(False, tuple(map(_to_ladder_input, self.contacts))),
            outputs=tuple(map(_to_ladder_output, self.outputs)),
            is_continuation=self.is_continuation,
            comment=self.comment,
            heading=self.heading,
        )


def _encode_contacts(node: ContactNode, connective: str) -> Iterator[LgInstruction]:
    """Yield the instructions that join `node` to the result by `connective`: LOAD, AND or OR."""
    if isinstance(node, LgInstruction):
        yield node._replace(mnemonic=connective + node.mnemonic)
        return
    group_connective = "OR" if node.is_parallel else "AND"
    for index, part in enumerate(node.parts):
        starts_block = index == 0 and group_connective != connective
        yield from _encode_contacts(part, "LOAD" if starts_block else group_connective)
    if connective not in (group_connective, "LOAD"):
        yield LgInstruction(f"{connective} LOAD")


def _to_ladder_input(node: ContactNode) -> ContactGroup[LadderInput] | LadderInput:
    if isinstance(node, ContactGroup):
        return ContactGroup(node.is_parallel, tuple(map(_to_ladder_input, node.parts)))
    if node.mnemonic in (NORMALLY_OPEN, NORMALLY_CLOSED):
        return LadderContact(" ".join(node.operands), node.mnemonic == NORMALLY_CLOSED)
    return LadderBox(node.mnemonic, node.operands)


def _to_ladder_output(instruction: LgInstruction) -> LadderOutput:
    if instruction.mnemonic == "OUT":
        return LadderCoil(instruction.operands[0])
    return LadderBox(instruction.mnemonic, instruction.operands)
