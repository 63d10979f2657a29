"""Encodes operands and actions as LG/LS instructions, each with its size in steps.

Formatting an operand allocates its address on first use, so the order of calls decides the memory
map.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, assert_never

from patterncc.backends.lg.allocation import AddressAllocator
from patterncc.backends.lg.devices import BITS_PER_WORD, LgAddress
from patterncc.ir.scan_program import (
    BLINK,
    FIRST_SCAN,
    Action,
    ArrayElement,
    Break,
    Coil,
    Compute,
    Copy,
    CountPeriods,
    Divide,
    DoubleWord,
    Move,
    Operand,
    Pack,
    Pulse,
    Timer,
    TimerOn,
    Unpack,
    Variable,
    Word,
    is_long,
)
from patterncc.lowering.scope import Scope

_OPERATOR_MNEMONICS = frozendict(
    {"+": "ADD", "-": "SUB", "*": "MULS", "AND": "WAND", "OR": "WOR", "XOR": "WXOR"}
)


class LgInstruction(NamedTuple):
    mnemonic: str
    operands: tuple[str, ...] = ()
    step_count: int = 1


def is_indexed(operand: Operand) -> bool:
    """Return whether the address of `operand` is computed at run time."""
    return isinstance(operand, ArrayElement) and operand.index is not None


class InstructionEncoder:
    """Selects the instructions for each action on one PLC model."""

    def __init__(self, scope: Scope, allocator: AddressAllocator) -> None:
        self._allocator = allocator
        self._model = allocator.model
        self._system_flags = {
            FIRST_SCAN: self._model.first_scan_flag,
            BLINK: self._model.clock_flag,
        }
        self._pointer = scope.declare_variable(
            "pointer", "int", description="scratch: the D address for indirect access"
        )

    def format_bit(self, bit: Variable | Timer) -> str:
        if isinstance(bit, Timer):
            return self._model.format_address(self._allocator.addresses[bit])
        if bit in self._system_flags:
            return self._system_flags[bit]
        return self._model.format_address(self._allocator.get_address(bit))

    def get_word_address(self, word: Word) -> LgAddress:
        """Return the address of `word`. For an indexed element, that is the address at index 0."""
        if isinstance(word, Variable):
            return self._allocator.get_address(word)
        device, number = self._allocator.get_address(word.array)
        element_words = 2 if word.array.kind == "long" else 1
        stride = BITS_PER_WORD if device == "M" else element_words
        return LgAddress(device, number + stride * word.offset)

    def format_operand(
        self, operand: Operand | str, *, is_double_word: bool = False, is_mask: bool = False
    ) -> str:
        """Format a constant or a word. An `operand` that is a string is already formatted."""
        if isinstance(operand, str):
            return operand
        if not isinstance(operand, int):
            return self._model.format_word_address(self.get_word_address(operand))
        # A negative constant is hexadecimal, since the editor may not accept a minus sign.
        if is_mask or operand < 0:
            digit_count = 8 if is_double_word else 4
            return f"h{operand % 16**digit_count:0{digit_count}X}"
        return f"{operand:05}"

    def encode_data_instruction(
        self, mnemonic: str, *operands: Operand | str, is_double_word: bool = False
    ) -> LgInstruction:
        """Encode an instruction on words.

        It takes one step, two more for each operand, and two more for each 32-bit constant.
        """
        is_bitwise = mnemonic.startswith("W")
        operand_texts = tuple(
            self.format_operand(operand, is_double_word=is_double_word, is_mask=is_bitwise)
            for operand in operands
        )
        step_count = 1 + 2 * len(operands)
        if is_double_word:
            step_count += 2 * sum(isinstance(operand, int) for operand in operands)
        return self.create_instruction(mnemonic, operand_texts, step_count)

    def create_instruction(
        self, mnemonic: str, operands: tuple[str, ...], step_count: int
    ) -> LgInstruction:
        """Return the model's equivalent of the MASTER-K instruction `mnemonic`."""
        model_mnemonic = self._model.mnemonic_overrides.get(mnemonic, mnemonic)
        return LgInstruction(model_mnemonic, operands, step_count)

    def encode_actions(
        self, actions: Sequence[Action], merge_constants: bool
    ) -> list[LgInstruction]:
        """Encode `actions`, with one instruction for moves between consecutive words.

        With `merge_constants`, two constants become one 32-bit constant, which is shorter but
        harder to read. Two zeros are always merged.
        """
        instructions: list[LgInstruction] = []
        index = 0
        while index < len(actions):
            moves = self._collect_consecutive_moves(actions, index)
            if merged := self._merge_moves(moves, merge_constants):
                instruction, move_count = merged
                instructions.append(instruction)
                index += move_count
            else:
                instructions += self._encode_action(actions[index])
                index += 1
        return instructions

    def _encode_action(self, action: Action) -> Iterator[LgInstruction]:
        match action:
            case Coil(target):
                yield LgInstruction("OUT", (self.format_bit(target),))
            case Pulse(target):
                yield self.create_instruction("D", (self.format_bit(target),), step_count=2)
            case TimerOn(timer):
                yield self._encode_timer(timer)
            case CountPeriods(target, timer, period_ms):
                yield self._encode_timer(timer)
                period_ticks = period_ms // self._allocator.timer_tick_ms[timer]
                elapsed_ticks = self.format_bit(timer)
                yield self.encode_data_instruction("DIVS", elapsed_ticks, period_ticks, target)
            case Move(target, value):
                yield from self._encode_move(target, value)
            case Compute():
                yield self._encode_compute(action)
            case Divide(target, dividend, divisor):
                yield self.encode_data_instruction("DIVS", dividend, divisor, target)
            case Copy(target, source, count):
                yield from self._load_pointer(source)
                yield self._encode_block_move(self._get_indirect_operand(source), target, count)
            case Pack() | Unpack():
                pass  # the bits are allocated inside the word
            case Break():
                yield LgInstruction("BREAK", step_count=3)
            case _:
                assert_never(action)

    def _encode_timer(self, timer: Timer) -> LgInstruction:
        preset = self.format_operand(timer.milliseconds // self._allocator.timer_tick_ms[timer])
        return LgInstruction("TON", (self.format_bit(timer), preset), step_count=3)

    def _encode_block_move(self, source: Operand | str, target: Word, count: int) -> LgInstruction:
        if count == 2:
            return self.encode_data_instruction("DMOV", source, target)
        return self.encode_data_instruction("GMOV", source, target, count)

    def _encode_move(self, target: Word, value: Operand) -> Iterator[LgInstruction]:
        if is_long(target) and not isinstance(value, int) and not is_long(value):
            yield self.encode_data_instruction("MULS", value, 1, target)  # sign extension
        elif is_long(target):
            yield from self._load_pointer(target)
            yield self.encode_data_instruction(
                "DMOV", value, self._get_indirect_operand(target), is_double_word=True
            )
        elif not self._model.has_indexed_moves or isinstance(value, int):  # FILW takes no constant
            yield from self._load_pointer(value)
            yield from self._load_pointer(target)
            yield self.encode_data_instruction(
                "MOV", self._get_indirect_operand(value), self._get_indirect_operand(target)
            )
        elif isinstance(target, ArrayElement) and target.index:
            yield self.encode_data_instruction("FILW", target, value, target.index)
        elif isinstance(value, ArrayElement) and value.index:
            yield self.encode_data_instruction("FILR", value, target, value.index)
        else:
            yield self.encode_data_instruction("MOV", value, target)

    def _load_pointer(self, operand: Operand) -> Iterator[LgInstruction]:
        """Yield the instructions that put the address of an indexed `operand` in the pointer."""
        if isinstance(operand, ArrayElement) and operand.index:
            index, pointer = operand.index, self._pointer
            base_number = self.get_word_address(operand).number
            yield self.encode_data_instruction("ADD", index, base_number, pointer)
            if is_long(operand):  # each element takes two words
                yield self.encode_data_instruction("ADD", index, pointer, pointer)

    def _get_indirect_operand(self, operand: Operand) -> Operand | str:
        """Return a reference through the pointer if `operand` is indexed, or else `operand`."""
        return f"#{self.format_operand(self._pointer)}" if is_indexed(operand) else operand

    def _encode_compute(self, action: Compute) -> LgInstruction:
        target, left, operator, right = action.target, action.left, action.operator, action.right
        is_double_word = is_long(target) and operator != "*"
        prefix = "D" if is_double_word else ""
        if operator == "+" and target == left:
            if right == 1:
                return self.encode_data_instruction(f"{prefix}INC", target)
            if right == -1 and not is_double_word:
                return self.encode_data_instruction("DEC", target)
        if operator == "+" and isinstance(right, int) and right < 0:
            operator = "-"
            right = -right
        mnemonic = prefix + _OPERATOR_MNEMONICS[operator]
        return self.encode_data_instruction(
            mnemonic, left, right, target, is_double_word=is_double_word
        )

    def _collect_consecutive_moves(self, actions: Sequence[Action], start: int) -> list[Move]:
        """Return the moves from `actions[start]` on whose targets and values are consecutive."""
        moves: list[Move] = []
        for action in actions[start:]:
            if not isinstance(action, Move):
                break
            if moves and not self._is_move_at_distance(moves[0], action, len(moves)):
                break
            moves.append(action)
        return moves

    def _merge_moves(
        self, moves: Sequence[Move], merge_constants: bool
    ) -> tuple[LgInstruction, int] | None:
        """Return one instruction for the first few `moves`, and how many of them it replaces."""
        if len(moves) < 2:
            return None
        first, second = moves[:2]
        if not isinstance(first.value, int):
            return self._encode_block_move(first.value, first.target, len(moves)), len(moves)
        if isinstance(second.value, int) and (merge_constants or first.value == second.value == 0):
            constant = second.value * 2**BITS_PER_WORD + first.value % 2**BITS_PER_WORD
            instruction = self.encode_data_instruction(
                "DMOV", constant, first.target, is_double_word=True
            )
            return instruction, 2
        return None

    def _is_move_at_distance(self, first: Move, later: Move, distance: int) -> bool:
        """Return whether the words of `later` are `distance` words after those of `first`."""
        are_constants = isinstance(first.value, int) and isinstance(later.value, int)
        if not are_constants and self._get_word_distance(first.value, later.value) != distance:
            return False
        return self._get_word_distance(first.target, later.target) == distance

    def _get_word_distance(self, first: Operand, second: Operand) -> int | None:
        """Return the distance from `first` to `second`, if both are 16-bit D words, not indexed."""
        numbers = []
        for operand in (first, second):
            if isinstance(operand, int | DoubleWord) or is_long(operand) or is_indexed(operand):
                return None
            device, number = self.get_word_address(operand)
            if device != "D":
                return None
            numbers.append(number)
        return numbers[1] - numbers[0]
