"""Reads a listing's lines as instructions, and checks their operands and step numbers."""

import re
from collections.abc import Iterator
from typing import NamedTuple, cast

from lark import Token

from patterncc.simulator.lifters.lg.devices import DeviceMemory, DeviceReference
from patterncc.simulator.lifters.lg.dialects import ListingDialect, MnemonicSpec
from patterncc.simulator.lifters.parsing import ParseNode, SourceFile
from patterncc.simulator.machine_ir import CodeLine

type ListingOperand = DeviceReference | int

# The letters are those of `MnemonicSpec.operand_kinds`.
_KIND_DESCRIPTIONS = frozendict(
    b="a contact",
    o="a P, M, K or L coil",
    r="a coil or a timer",
    t="a timer",
    k="a constant from 1 to 65535",
    l="a jump number",
    s="a word or a constant",
    a="a word",
    n="a constant or a D word",
    d="a word that can be written",
)
# The kinds that accept no pointer, and only the devices of these areas.
_ALLOWED_AREAS = frozendict(o="PMKL", r="PMKLT", t="T", n="D", k="", l="")
_CONSTANT_KINDS = "sSnkl"
_CONTACT_KINDS = "bor"
_32_BIT_KINDS = "SD"
_DESTINATION_KINDS = "dD"


class ListingInstruction(NamedTuple):
    step_number: int
    operation: str
    operand_kinds: str  # as in `MnemonicSpec`
    operands: tuple[ListingOperand, ...]
    step_count: int
    line: CodeLine

    def get_device(self, operand_index: int) -> DeviceReference:
        return cast(DeviceReference, self.operands[operand_index])

    @property
    def constant(self) -> int:
        """The last operand: a count or a label."""
        return cast(int, self.operands[-1])


def read_instructions(
    source: SourceFile, devices: DeviceMemory, first_step: int
) -> Iterator[ListingInstruction]:
    """Yield the instructions of `source`, whose step numbers must start at `first_step`."""
    expected_step = first_step
    for node in source.parse_text("listing").children:
        step_token, *words = cast(list[Token], cast(ParseNode, node).children)
        line = source.get_line(step_token.line)
        if int(step_token) != expected_step:
            raise line.create_error(
                f"the step number is {step_token}, but the lines above end at {expected_step:04}"
            )
        upper_words = [word.upper() for word in words]
        mnemonic, operand_texts = _split_mnemonic(upper_words, devices.dialect, line)
        operands = tuple(
            _parse_operand(kind, text, devices, line)
            for kind, text in zip(mnemonic.operand_kinds, operand_texts, strict=True)
        )
        step_count = _count_steps(mnemonic, operands)
        yield ListingInstruction(
            step_number=expected_step,
            operation=mnemonic.operation,
            operand_kinds=mnemonic.operand_kinds,
            operands=operands,
            step_count=step_count,
            line=line,
        )
        expected_step += step_count


def _count_steps(mnemonic: MnemonicSpec, operands: tuple[ListingOperand, ...]) -> int:
    if mnemonic.step_count:
        return mnemonic.step_count
    long_constant_count = sum(
        kind == "S" and isinstance(operand, int)
        for kind, operand in zip(mnemonic.operand_kinds, operands, strict=True)
    )
    return 1 + 2 * len(operands) + 2 * long_constant_count


def _split_mnemonic(
    words: list[str], dialect: ListingDialect, line: CodeLine
) -> tuple[MnemonicSpec, list[str]]:
    """Split `words` into a mnemonic of one or two words, and the text of each operand."""
    name_length = 2 if len(words) > 1 and " ".join(words[:2]) in dialect.mnemonics else 1
    name = " ".join(words[:name_length])
    if name not in dialect.mnemonics:
        raise line.create_error(f"{name} is not among the {dialect.name} instructions modelled")
    mnemonic = dialect.mnemonics[name]
    operand_texts = words[name_length:]
    expected_count = len(mnemonic.operand_kinds)
    if len(operand_texts) != expected_count:
        raise line.create_error(f"{name} takes {expected_count} operands, not {len(operand_texts)}")
    return mnemonic, operand_texts


def _parse_operand(kind: str, text: str, devices: DeviceMemory, line: CodeLine) -> ListingOperand:
    operand = _try_parse_operand(kind, text, devices)
    if operand is None:
        description = _KIND_DESCRIPTIONS[kind.lower()]
        raise line.create_error(f"{text} is not {description} of the {devices.dialect.name}")
    return operand


def _try_parse_operand(kind: str, text: str, devices: DeviceMemory) -> ListingOperand | None:
    """Return the operand that `text` names, or None if it is not a valid operand of `kind`."""
    if kind == "l":
        if not text.startswith(devices.dialect.label_prefix):
            return None
        text = text.removeprefix(devices.dialect.label_prefix)
    if re.fullmatch(r"[0-9]+|H[0-9A-F]+", text):
        value = int(text[1:], 16) if text[0] == "H" else int(text)
        minimum = 1 if kind == "k" else 0
        limit = {"S": 2**32, "l": devices.dialect.label_count}.get(kind, 2**16)
        return value if kind in _CONSTANT_KINDS and minimum <= value < limit else None
    try:
        device = devices.parse_operand(text, is_contact=kind in _CONTACT_KINDS)
        if kind in _32_BIT_KINDS and not device.is_pointer:
            devices.get_cells(device.add_offset(1))  # checks the bounds of the high word
    except KeyError:
        return None
    if kind in _ALLOWED_AREAS and (device.area not in _ALLOWED_AREAS[kind] or device.is_pointer):
        return None
    if kind in _DESTINATION_KINDS and device.area == "F":
        return None
    return device
