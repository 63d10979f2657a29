"""Retains a program's state on runtimes that do not keep every RETAIN variable.

The last section of a scan saves the state in scalar variables, the *image*, which such a runtime
does keep. The first scan restores the image if it is intact. Otherwise the working variables stay
zero, so the program alarms and drains as on a new PLC.

The image holds each state value, then the active settings bank, then the samples of the first
alarm, and then the complement of each state value. It is written from its end to its start, and
OpenPLC reads it from its start to its end. A copy that is zeroed, truncated or taken during a write
therefore has a value that does not match its complement. The bank also has its own checksum, which
is among the state values.
"""

from collections.abc import Iterator
from dataclasses import replace

from patterncc.abi.register_map import BANK_VERSION_OFFSET
from patterncc.backends.st.change_flags import add_change_flags, get_assigned_word
from patterncc.backends.st.located_memory import (
    LocatedAddress,
    allocate_fields,
    parse_reserved_range,
)
from patterncc.backends.st.program_units import StDeclaration, StProgramUnit
from patterncc.backends.st.runtimes import IecRuntime, RetentionMode
from patterncc.ir.alarms import NOT_JUDGED
from patterncc.ir.rules import Relation
from patterncc.ir.scan_program import (
    ALWAYS,
    FIRST_SCAN,
    NEVER,
    ArrayElement,
    Coil,
    Compare,
    Compute,
    Condition,
    Copy,
    If,
    Move,
    Rung,
    Section,
    Statement,
    Variable,
    VariableKind,
    Word,
    collect_variables,
    iterate_rungs,
    make_and,
    make_increment,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.lowered_program import LoweredProgram
from patterncc.support.diagnostics import ErrorCode, InputError

MAX_SAVED_SAMPLES = 1024  # more would make the program too long; they stay in a RETAIN array
_NON_STATE_FIELDS = ("bank_0", "bank_1", "active_bank", "first_history")
# OpenPLC rewrites its file only when the XOR of all saved memory changes, and a value cancels its
# complement. The revision counts in the high 16 bits, which no %MW word can cancel.
_REVISION_STEP = 2**16
_MAX_REVISION = 2**30


def _find_modified_words(program: LoweredProgram) -> set[Word]:
    """Return the words that `program` writes, and each array that it may write at any index."""
    words: set[Word] = set()
    rungs = (rung for section in program.sections for rung in iterate_rungs(section.body))
    for action in (action for rung in rungs for action in rung.actions):
        target = get_assigned_word(action)
        if target is None:
            continue
        is_fixed_element = isinstance(target, ArrayElement) and target.index is None
        if is_fixed_element and isinstance(action, Move | Compute):
            words.add(target)
        else:
            words.update(part for part in collect_variables(target) if isinstance(part, Variable))
    return words


class RetentionImage:
    """The image of `program` on `runtime`, and the sections that save and restore it."""

    def __init__(self, program: LoweredProgram, runtime: IecRuntime) -> None:
        self._program = program
        self._runtime = runtime
        self._scope = scope = program.scope
        self._register_map = register_map = program.register_map
        self._is_located = runtime.retention is RetentionMode.LOCATED
        self._tracks_cycles = runtime.has_periodic_save and bool(scope.plant.sensors)
        self._saves_samples = self._can_save_samples()

        declare = scope.declare_variable
        self._all_ones = declare(
            "all ones", "long", description="constant -1; a complement is this minus the value"
        )
        self._cycle_open = declare(
            "cycle open", "int", description="1 while a cycle can still raise an alarm"
        )
        self._revision = declare(
            "saved revision", "long", description="makes the runtime save each change"
        )
        self._bank = declare(
            "image bank", "int", register_map.bank_words, description="the saved settings"
        )
        self._samples = scope.get_register("first_history")
        self._samples_changed = declare("image samples changed", "int")

        state = dict(self._list_state())
        self._state = list(state.values())
        self._staging = declare("image state", "long", len(state), description="scratch")
        self._saved_values = [declare(f"saved {name}", "long") for name in state]
        self._saved_complements = [declare(f"saved not {name}", "long") for name in state]
        bank_indexes = range(BANK_VERSION_OFFSET, register_map.bank_words)
        self._saved_bank = self._declare_saved_elements("bank", self._bank, bank_indexes)
        sample_indexes = range(1, register_map.history_words if self._saves_samples else 0)
        self._saved_samples = self._declare_saved_elements("sample", self._samples, sample_indexes)
        self._image_variables = [
            *self._saved_values,
            *self._saved_bank.values(),
            *self._saved_samples.values(),
            *self._saved_complements,
        ]
        if self._is_located:
            self._image_variables.append(self._revision)
        self._start_address = LocatedAddress("%MD", self._allocate_memory())

    def wrap_program(self) -> LoweredProgram:
        """Return the program between the sections that restore and save its state."""
        flags = {self._samples: self._samples_changed} if self._saves_samples else {}
        sections = (
            Section("Restore the saved state", (If(FIRST_SCAN, tuple(self._restore_state())),)),
            *(add_change_flags(section, flags) for section in self._program.sections),
            Section("Save the state", tuple(self._save_state())),
        )
        return replace(self._program, sections=sections)

    def declare_variables(self, main: StProgramUnit) -> StProgramUnit:
        """Return `main` with the image retained instead of the working variables."""
        by_variable = {declaration.variable: declaration for declaration in main.declarations}
        image_declarations = [
            self._declare_saved(by_variable[variable], index)
            for index, variable in enumerate(self._image_variables)
        ]
        image_variables = set(self._image_variables)
        working_declarations = [
            self._declare_working(declaration)
            for declaration in main.declarations
            if declaration.variable not in image_variables
        ]
        return replace(main, declarations=(*working_declarations, *image_declarations))

    def describe_memory(self) -> str:
        """Return the budget line that gives the size of the image."""
        count = len(self._image_variables)
        if not self._is_located:
            return f"Retained variables: {count:,}"
        return f"Saved state: {count:,} double words, in {self._start_address.format_range(count)}"

    def _declare_saved(self, declaration: StDeclaration, index: int) -> StDeclaration:
        if self._is_located:
            return replace(declaration, address=self._start_address.format_address(index))
        return replace(declaration, block="VAR RETAIN")

    def _declare_working(self, declaration: StDeclaration) -> StDeclaration:
        is_unsaved_samples = declaration.variable == self._samples and not self._saves_samples
        if declaration.block != "VAR RETAIN" or (is_unsaved_samples and not self._is_located):
            return declaration
        return replace(declaration, block="VAR")

    def _can_save_samples(self) -> bool:
        register_map = self._register_map
        if not register_map.plant.sensors or register_map.history_words > MAX_SAVED_SAMPLES:
            return False
        if not self._is_located:
            return True
        return "first_history" in allocate_fields(register_map, self._runtime)

    def _list_state(self) -> Iterator[tuple[str, Word]]:
        """Yield the name and the working variable of each state value, the fingerprint first."""
        modified_words = _find_modified_words(self._program)
        yield "layout id", self._scope.get_register("layout_id")
        for name, field in self._register_map.fields.items():
            if field.area != "retained" or name in _NON_STATE_FIELDS:
                continue
            variable = self._scope.get_register(name)
            if field.length is None and variable in modified_words:
                yield name, variable
            for index in range(field.length or 0):
                if variable in modified_words or variable[index] in modified_words:
                    yield f"{name} {index}", variable[index]
        if self._register_map.bank_words:
            for index in range(BANK_VERSION_OFFSET):  # the bank's checksum
                yield f"bank {index}", self._bank[index]
        if self._tracks_cycles:
            yield self._cycle_open.name, self._cycle_open

    def _declare_saved_elements(
        self, name: str, array: Variable, indexes: range
    ) -> dict[ArrayElement, Variable]:
        """Return the saved variable for each of `indexes` in `array`. A %MD word holds a DINT."""
        kind: VariableKind = "long" if self._is_located else "int"
        return {
            array[index]: self._scope.declare_variable(f"saved {name} {index}", kind)
            for index in indexes
        }

    def _allocate_memory(self) -> int:
        """Return the number of the image's first %MD word. Raise InputError if it does not fit."""
        plant, runtime = self._scope.plant, self._runtime
        count = len(self._image_variables)
        available = range(runtime.max_saved_variables or count)
        hint = "Make `bank` under [memory] smaller, or use fewer samples."
        if self._is_located and (
            reserved := parse_reserved_range(plant, "retained", "%MD", available, runtime.title)
        ):
            available = reserved
            hint += " Or reserve more with `retained`."
        if count > len(available):
            raise InputError(
                f"the state that must survive a restart takes {count:,} variables, "
                f"and {runtime.title} has {len(available):,} for it",
                hint,
                plant.get_location("memory.retained"),
                code=ErrorCode.LIMIT_EXCEEDED,
            )
        return available.stop - count

    def _has_latched_alarm(self) -> Condition:
        latched = self._scope.get_register("latched")
        indexes = range(self._register_map.alarm_words)
        return make_or(*(Compare(latched[index], Relation.NE, 0) for index in indexes))

    def _restore_state(self) -> Iterator[Statement]:
        expected_complements = (
            Compute(self._staging[index], self._all_ones, "-", value)
            for index, value in enumerate(self._saved_values)
        )
        yield make_rung(ALWAYS, Move(self._all_ones, -1), *expected_complements)

        complement_checks = (
            Compare(complement, Relation.EQ, self._staging[index])
            for index, complement in enumerate(self._saved_complements)
        )
        fingerprint_check = Compare(
            self._saved_values[0], Relation.EQ, self._register_map.layout_id
        )
        is_valid = self._scope.declare_bit("image valid", "the saved state was intact at power-up")
        yield make_rung(
            make_and(fingerprint_check, *complement_checks),
            Coil(is_valid),
            comment="If any saved value is invalid, start with cleared memory",
        )

        copies: list[tuple[Word, Variable]] = [
            *zip(self._state[1:], self._saved_values[1:], strict=True),
            *self._saved_bank.items(),
            *self._saved_samples.items(),
        ]
        yield make_rung(is_valid, *(Move(word, saved) for word, saved in copies))
        if bank_words := self._register_map.bank_words:
            first_bank = self._scope.get_register("bank_0")
            yield make_rung(ALWAYS, Copy(first_bank[0], self._bank[0], bank_words))
        if self._tracks_cycles:
            yield from self._latch_interrupted_cycle()

    def _latch_interrupted_cycle(self) -> Iterator[Rung]:
        """Latch "not judged" if the image was saved during a cycle.

        The saved file is older than the restart, so it lacks any alarm that the cycle raised later.
        """
        scope = self._scope
        was_interrupted = Compare(self._cycle_open, Relation.NE, 0)
        alarm = next(alarm for alarm in self._register_map.alarms if alarm.fault is NOT_JUDGED)
        latched = scope.get_register("latched")[alarm.word_index]
        yield make_rung(
            make_and(was_interrupted, negate(self._has_latched_alarm())),
            Move(scope.get_register("first")[alarm.word_index], alarm.mask),
            Move(scope.get_register("first_sample"), 0),
            comment=f"Saved during a cycle, whose alarms may be lost: latch {alarm.name}",
        )
        yield make_rung(was_interrupted, Compute(latched, latched, "OR", alarm.mask))

    def _save_state(self) -> Iterator[Statement]:
        scope, staging = self._scope, self._staging
        bank_words = self._register_map.bank_words
        active_bank = scope.get_register("active_bank")
        saved_bank_index = scope.declare_variable(
            "image bank index", "int", description="the bank that was last saved"
        )
        is_bank_changed = Compare(active_bank, Relation.NE, saved_bank_index)

        if bank_words:
            for index in (0, 1):
                yield make_rung(
                    make_and(is_bank_changed, Compare(active_bank, Relation.EQ, index)),
                    Copy(self._bank[0], scope.get_register(f"bank_{index}")[0], bank_words),
                )
        if self._tracks_cycles:
            yield from self._update_cycle_open()
        yield make_rung(
            ALWAYS, *(Move(staging[index], word) for index, word in enumerate(self._state))
        )
        if self._is_located:
            yield from self._update_revision()

        complement_updates = (
            Compute(complement, self._all_ones, "-", staging[index])
            for index, complement in enumerate(self._saved_complements)
        )
        yield make_rung(
            ALWAYS,
            *complement_updates,
            comment="The complements are written first, the values last",
        )
        if self._saves_samples:
            yield make_rung(
                make_and(Compare(self._samples_changed, Relation.NE, 0), self._has_latched_alarm()),
                *(Move(saved, word) for word, saved in self._saved_samples.items()),
                Move(self._samples_changed, 0),
            )
        if bank_words:
            yield make_rung(
                is_bank_changed,
                *(Move(saved, word) for word, saved in self._saved_bank.items()),
                Move(saved_bank_index, active_bank),
            )
        yield make_rung(
            ALWAYS, *(Move(value, staging[index]) for index, value in enumerate(self._saved_values))
        )

    def _update_cycle_open(self) -> Iterator[Rung]:
        scope = self._scope
        is_evaluating = scope.evaluating if self._register_map.table_mode else NEVER
        is_open = make_and(make_or(scope.running, is_evaluating), negate(scope.bench_cycle))
        yield make_rung(ALWAYS, Move(self._cycle_open, 0))
        yield make_rung(is_open, Move(self._cycle_open, 1))

    def _update_revision(self) -> Iterator[Rung]:
        revision = self._revision
        differences = (
            Compare(value, Relation.NE, self._staging[index])
            for index, value in enumerate(self._saved_values)
        )
        yield make_rung(Compare(revision, Relation.GE, _MAX_REVISION), Move(revision, 0))
        yield make_rung(make_or(*differences), make_increment(revision, _REVISION_STEP))
