"""Ladder networks that belong to no vendor: series and parallel contacts, followed by outputs."""

from dataclasses import dataclass
from typing import NamedTuple


class LadderContact(NamedTuple):
    operand: str
    is_normally_closed: bool = False


class LadderBox(NamedTuple):
    """A comparison among the contacts, or an instruction among the outputs."""

    operation: str
    operands: tuple[str, ...]


class LadderCoil(NamedTuple):
    operand: str


@dataclass(frozen=True)
class ContactGroup[Leaf]:
    """Contacts of type `Leaf`, and nested groups, connected in series or in parallel."""

    is_parallel: bool
    parts: tuple[ContactGroup[Leaf] | Leaf, ...]


type LadderInput = LadderContact | LadderBox
type LadderOutput = LadderCoil | LadderBox


@dataclass(frozen=True)
class LadderNetwork:
    step_number: int
    contacts: ContactGroup[LadderInput]  # in series
    outputs: tuple[LadderOutput, ...]
    is_continuation: bool = False  # it starts from the previous network's result, not the rail
    comment: str = ""
    heading: str = ""  # the title of the section that this network opens
