"""Tests the code that test cycles cannot reach, on a PLC that is not in service yet.

Each probe writes a state that is harmless if the link fails at that point: no crop can run in it,
and the retained banks are written only by the program's own commit.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count

from patterncc.abi.register_map import BANK_HEADER_WORDS, MAX_AGE, VALID_MARKER, Command, Status
from patterncc.ir.alarms import AGE_LOST, MEMORY_LOST, NO_SETTINGS
from patterncc.ir.plant import INT_MIN
from patterncc.ir.recipe import MAX_DAYS, MAX_SECONDS, SECONDS_PER_DAY
from patterncc.runtime.commissioning.bit_flips import (
    RegisterWrites,
    find_transient_bit_flips,
    iterate_single_bit_flips,
    simulate_writes,
)
from patterncc.runtime.commissioning.differential_tester import BenchTester
from patterncc.runtime.commissioning.engine_coverage import EngineCoverageSuite
from patterncc.runtime.commissioning.memory_comparison import LARGE_FIELDS, ProgramMismatchError
from patterncc.runtime.deployment.settings import SettingsBank, replace_rules
from patterncc.runtime.modbus.plc_client import split_longs
from patterncc.runtime.softplc.controller import SoftPlc
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError
from patterncc.support.progress import CancelledError

_MAX_ATTEMPTS = 3  # a clock pulse can fall into the one scan for which a bit is flipped
_PROBE_AGE = 1_234_567  # arbitrary
_OVERDUE_SECONDS = 10**6
_UNUSED_ALARM_BIT = INT_MIN  # the sign bit of an alarm word belongs to no alarm
_FIRST_START_FAULTS = (NO_SETTINGS, AGE_LOST, MEMORY_LOST)


def is_new_plc(reference_plc: SoftPlc) -> bool:
    """Return whether the state of `reference_plc` shows that it is not in service.

    That means no crop, only system alarms, and either no cycle yet or an alarm of a first start.
    """
    plc = reference_plc.plc
    register_map = reference_plc.register_map
    codes = plc.alarm_codes()
    latched_alarms = [alarm for alarm in register_map.alarms if alarm.code in codes]
    is_first_start = any(alarm.fault in _FIRST_START_FAULTS for alarm in latched_alarms)
    has_only_system_alarms = sum(alarm.kind == "system" for alarm in latched_alarms) == len(codes)
    has_crop = register_map.preset_words > 0 and plc.read("age_mark") == VALID_MARKER
    return not has_crop and has_only_system_alarms and (is_first_start or not plc.read("cycles"))


@contextmanager
def start_probe_session(bench_tester: BenchTester) -> Iterator[ProbeSession]:
    """Record the PLC's state, and restore it however the `with` block ends."""
    session = ProbeSession(bench_tester)
    try:
        yield session
    finally:
        try:
            session.restore_state()
        except (CheckError, KeyboardInterrupt, CancelledError) as error:
            reason = error.cause if isinstance(error, CheckError) else "interrupted"
            raise CheckError(
                f"{reason}, so the PLC may still hold test values",
                "Switch it to STOP and back to RUN before it is used. Then try again.",
                code=ErrorCode.UNCONFIRMED,
            ) from error


class ProbeSession:
    def __init__(self, bench_tester: BenchTester) -> None:
        self.bench_tester = bench_tester
        self.reference_plc = bench_tester.reference_plc
        self.register_map = self.reference_plc.register_map
        self._addresses = self.reference_plc.field_addresses
        self._initial_state = {
            name: self._read_reference_field(name)
            for name, field in self.register_map.fields.items()
            if field.area == "retained" and name not in (*LARGE_FIELDS, "active_bank")
        }
        is_loaded = Status.LOADED in self.reference_plc.plc.status
        self._initial_bank = self._read_reference_field("live") if is_loaded else []
        # Restores what else the probes change: the first alarm's samples, and flipped work bits.
        self._undo_writes = {
            self._addresses["first_history"]: self._read_reference_field("first_history")
        }
        self._are_test_rules_active = False

    def run_probes(self) -> None:
        if self.register_map.table_mode and self._initial_bank:
            self._probe_engine()
        if self.register_map.bank_words:
            self._probe_commits()
        self._probe_coils()
        if self.bench_tester.plc_client.recipe_id:
            self._probe_crop_age()
            self._probe_steps()
        self._probe_alarm_commands()

    def restore_state(self) -> None:
        self._apply_writes(self._build_state_writes() | self._undo_writes)
        if self._are_test_rules_active:  # by a commit, as a table must not change during a cycle
            self._apply_writes({self._addresses["inbox"]: self._initial_bank})
            self.bench_tester.plc_client.send_command(Command.COMMIT)

    def _probe_engine(self) -> None:
        """Run test rules from the working copy of the settings, which a restart reloads."""
        suite = EngineCoverageSuite(self.register_map)
        table_words: list[int] = []
        with suppress(InputError):  # the bank is too small for the test rules
            if suite.is_feasible:
                settings = replace_rules(SettingsBank(), suite.build_rules(), self.register_map)
                table_words = list(settings.table_words)
        if not table_words:
            return
        # A nonzero word past the table's end detects a copy of the bank that is too short.
        table_words[-1] = table_words[-1] or 1
        self._are_test_rules_active = True
        self._apply_writes({self._addresses["live"] + BANK_HEADER_WORDS: table_words})
        for samples in suite.generate_cycles():
            self.bench_tester.run_cycle(samples, "test rules that use the whole engine")

    def _probe_commits(self) -> None:
        """Commit invalid banks, and then the initial bank twice.

        A bank with a wrong checksum is never accepted, but the sum that the program computes shows
        which limits the bank violates.
        """
        staging_address = self._addresses["inbox"]
        bank = self._initial_bank or self.reference_plc.plc.manifest.settings
        self._apply_writes({staging_address: bank})
        for checksum_error in (1, -1):
            self._check_commit({staging_address: [bank[0] + checksum_error]}, "a wrong checksum")
        self.bench_tester.write_words(staging_address + 1, [bank[1] ^ 0x4000])
        for presets in self._generate_boundary_presets():
            presets_address = staging_address + len(bank) - len(presets)
            self._check_commit({presets_address: presets}, "times at and beside their limits")
        if self._initial_bank:
            for writes in ({staging_address: bank}, {}):
                self._check_commit(writes, "the present settings again")
                idle_bank = f"bank_{1 - self.reference_plc.plc.read('active_bank')}"
                excluded_fields = (idle_bank, "inbox", "first_history")
                self.bench_tester.scan_and_compare("after a commit", excluded_fields)
        self._are_test_rules_active = False

    def _check_commit(self, writes: RegisterWrites, description: str) -> None:
        self._apply_writes(writes)
        self._check_command(Command.COMMIT, f"a commit of {description}")

    def _generate_boundary_presets(self) -> Iterator[list[int]]:
        """Give each preset each boundary value in turn, while its neighbours have other values."""
        plant = self.register_map.plant
        long_count = self.register_map.preset_words // 2
        limit_groups = [(0, 1, MAX_SECONDS, MAX_DAYS * SECONDS_PER_DAY), *plant.limits.values()]
        limit_groups += [output.scale.counts for output in plant.outputs if output.scale]
        limits = [limit for group in limit_groups for limit in group]
        values = sorted({limit + offset for limit in limits for offset in (-1, 0, 1)})
        yield [1] * 2 * max(1, long_count)
        for rotation in range(len(values) if long_count else 0):
            indexes = ((rotation + 5 * position) % len(values) for position in range(long_count))
            yield split_longs([values[index] for index in indexes])

    def _probe_coils(self) -> None:
        """Check that a coil that no test cycle turns on at least turns itself off."""
        find_flips = partial(find_transient_bit_flips, self.bench_tester.memory_comparator)
        self._retry_bit_flips("a check of the coils", {}, find_flips)

    def _probe_crop_age(self) -> None:
        """Resume at two ages that the program refuses, and at two that no crop reaches."""
        for age in (-1, MAX_AGE, MAX_AGE - 1, MAX_AGE // 2):
            next_rounds = [7] * len(self._read_reference_field("next_rounds"))  # any nonzero value
            self._apply_writes(self._build_state_writes(next_rounds=next_rounds))
            self.bench_tester.write_words(self._addresses["new_age"], split_longs([age]))
            self._check_command(Command.RESUME, "a crop age past the end of any crop")

    def _probe_steps(self) -> None:
        """Run the sequencer, which bench mode disables, for single scans by flipping its enable."""
        for loop_index in range(self.register_map.max_loop_count):
            for step in count(1):
                states = [
                    self._build_step_state(loop_index, step, seconds_left)
                    for seconds_left in (-_OVERDUE_SECONDS, 0, 1)
                ]
                self._apply_writes(self._build_state_writes())
                if not (enable_flip := self._find_enable_flip(loop_index, states[0])):
                    break
                description = f"the end of step {step} of loop {loop_index + 1}"
                for state in states:
                    if self._is_harmless(state) and self._is_harmless(state | enable_flip):
                        self._retry_bit_flips(description, state, enable_flip.copy)
                    self._apply_writes(self._build_state_writes())

    def _is_harmless(self, writes: RegisterWrites) -> bool:
        return bool(simulate_writes(self.reference_plc, writes))

    def _build_step_state(self, loop_index: int, step: int, seconds_left: int) -> RegisterWrites:
        steps = [0] * self.register_map.max_loop_count
        step_ends = [0] * self.register_map.max_loop_count
        steps[loop_index] = step
        step_ends[loop_index] = _PROBE_AGE + seconds_left
        return self._build_state_writes(
            steps=steps, age=split_longs([_PROBE_AGE]), step_ends=split_longs(step_ends)
        )

    def _find_enable_flip(self, loop_index: int, state: RegisterWrites) -> RegisterWrites | None:
        """Return the bit flip that lets the overdue step in `state` end."""
        step_cell = self.reference_plc.plc.get_field_elements("steps")[loop_index][0]
        disabled_memory = simulate_writes(self.reference_plc, state)
        for flip in iterate_single_bit_flips(self.bench_tester.memory_comparator):
            memory = simulate_writes(self.reference_plc, state | flip)
            if disabled_memory and memory and memory[step_cell] != disabled_memory[step_cell]:
                return flip
        return None

    def _probe_alarm_commands(self) -> None:
        """Acknowledge and reset a test alarm. It is unacknowledged only if that starts no horn."""
        plc = self.reference_plc.plc
        word_count = self.register_map.alarm_words
        self._apply_writes(self._build_state_writes())
        self._check_command(Command(0), "the alarms as they were")
        cannot_start_horn = "alarms.horn" not in plc.ports or plc.read_port("alarms.horn")
        for word_index in range(word_count):
            latched = [0] * word_count
            latched[word_index] = _UNUSED_ALARM_BIT
            acknowledged = [0] * word_count if cannot_start_horn else latched
            self._apply_writes(self._build_state_writes(latched=latched, acknowledged=acknowledged))
            for command in (Command.RESET, Command.ACKNOWLEDGE, Command.RESET):
                self._check_command(command, f"the command to {str(command.name).lower()} an alarm")
        excluded_fields = set(LARGE_FIELDS) - {"first_history"}
        self.bench_tester.scan_and_compare("with no alarm latched", excluded_fields)

    def _retry_bit_flips(
        self, description: str, state: RegisterWrites, find_flips: Callable[[], RegisterWrites]
    ) -> None:
        for _ in range(_MAX_ATTEMPTS - 1):
            with suppress(ProgramMismatchError):
                return self._check_bit_flips(description, state, find_flips)
        return self._check_bit_flips(description, state, find_flips)

    def _check_bit_flips(
        self, description: str, state: RegisterWrites, find_flips: Callable[[], RegisterWrites]
    ) -> None:
        """Write `state`, then the flips that `find_flips` returns in it, and compare after each."""
        self._apply_writes(self._build_state_writes())
        self._apply_writes(state)
        self._check_command(Command(0), description)
        for address, words in find_flips().items():
            self._undo_writes.setdefault(address, [self.reference_plc.get_register(address)])
            self.bench_tester.write_words(address, words)
        self._check_command(Command(0), description)

    def _check_command(self, command: Command, description: str) -> None:
        self.bench_tester.send_command(command, description)
        self.bench_tester.scan_and_compare(f"after {description}", (*LARGE_FIELDS, "history"))

    def _build_state_writes(self, **changed_fields: list[int]) -> RegisterWrites:
        """Return writes that set the initial state with `changed_fields`.

        Their order lets the PLC scan between frames: a step is set after its times and cleared
        before them, and the first alarm's data is written after the alarm is latched.
        """
        state = self._initial_state | changed_fields
        ranks = {"latched": -1, "acknowledged": -1, "steps": 1 if any(state["steps"]) else -2}
        writes: RegisterWrites = {}
        end_address = None
        for name in sorted(state, key=lambda name: ranks.get(name, 0)):
            address = self._addresses[name]
            if address != end_address:  # otherwise the field extends the previous write
                words = writes[address] = []
            words += state[name]
            end_address = address + len(state[name])
        return writes

    def _apply_writes(self, writes: RegisterWrites) -> None:
        for address, words in writes.items():
            self.bench_tester.write_words(address, words)

    def _read_reference_field(self, name: str) -> list[int]:
        return self.bench_tester.reference_client.read_registers(name)
