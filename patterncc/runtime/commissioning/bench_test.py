"""Runs the commissioning test: fingerprints, test cycles, probes, and the rungs to recheck."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from patterncc.abi.register_map import Status
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.runtime.commissioning.cycle_selection import select_bench_cycles
from patterncc.runtime.commissioning.differential_tester import BenchTester
from patterncc.runtime.commissioning.fault_localization import ListingBlock, rank_suspect_blocks
from patterncc.runtime.commissioning.memory_comparison import (
    MAX_READ_WORDS,
    MemoryDifference,
    ProgramMismatchError,
    get_field_differences,
)
from patterncc.runtime.commissioning.probes import is_new_plc, start_probe_session
from patterncc.runtime.deployment.bank_transfer import (
    ChecksumError,
    get_default_timeout,
    read_active_settings,
)
from patterncc.runtime.modbus.client import RegisterAccess, open_modbus_client
from patterncc.runtime.modbus.plc_client import FINGERPRINT_FIELDS, CommandTimeoutError, PlcClient
from patterncc.runtime.softplc.controller import SoftPlc
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.testing.vectors import CycleVectors

_MAX_LISTED_DIFFERENCES = 8


@dataclass(frozen=True)
class CommissioningResult:
    has_passed: bool
    passed_cycle_count: int
    outcome: str
    differences: tuple[str, ...] = ()
    suspect_blocks: tuple[ListingBlock, ...] = ()  # the most likely first
    hint: str = ""  # what to try first, since the cause may not be a typo
    was_probed: bool = False  # the settings, sequencer and alarm commands were tested too

    def to_dict(self) -> dict[str, object]:
        return {
            "passed": self.has_passed,
            "cycles": self.passed_cycle_count,
            "outcome": self.outcome,
            "differences": self.differences,
            "recheck": [str(block) for block in self.suspect_blocks],
            "remedy": self.hint,
            "probed": self.was_probed,
        }


def commission_plc(
    reference_plc: SoftPlc,
    rules: RuleSet | None,
    port: str | None,
    link_plant: Plant,
    timeout: float | None,
    progress: Progress,
) -> CommissioningResult:
    """Run the bench test on the PLC at `port`, with the [modbus] settings of `link_plant`."""
    _check_inputs(reference_plc, rules)
    with open_modbus_client(port, link_plant) as modbus_client:
        return run_bench_test(modbus_client, reference_plc, rules, timeout, progress)


def run_bench_test(
    register_access: RegisterAccess,
    reference_plc: SoftPlc,
    rules: RuleSet | None,
    timeout: float | None = None,
    progress: Progress = ignore_progress,
    max_read_words: int = MAX_READ_WORDS,
) -> CommissioningResult:
    """Compare the program behind `register_access` with the correct one in `reference_plc`.

    `timeout` is the time in seconds to wait for bench mode; by default one cycle.
    """
    plc_client = PlcClient(
        register_access,
        reference_plc.register_map,
        reference_plc.field_addresses,
        program_id=reference_plc.plc.read("program_id"),
        recipe_id=reference_plc.plc.read("recipe_id"),
    )
    tester = BenchTester(plc_client, reference_plc, max_read_words)
    if timeout is None:
        timeout = get_default_timeout(reference_plc.plant)
    try:
        _check_fingerprints(plc_client, reference_plc)
        cycles = _select_cycles(plc_client, reference_plc, rules)
        was_probed = _run_cycles_and_probes(tester, cycles, timeout, progress)
    except ProgramMismatchError as error:
        return _create_failure(tester, error, error.differences)
    except CommandTimeoutError as error:
        return _create_failure(tester, error, get_field_differences(reference_plc, "command"))
    except ChecksumError as error:
        return _create_failure(tester, error, get_field_differences(reference_plc, "live"))
    outcome = f"the PLC matches the listing on {tester.passed_cycle_count} test cycles"
    if was_probed:
        outcome += " and on the probes"
    elif _is_typed_program(reference_plc):
        outcome += "; it is in service, so it was not probed"
    return CommissioningResult(
        has_passed=True,
        passed_cycle_count=tester.passed_cycle_count,
        outcome=outcome,
        was_probed=was_probed,
    )


def _create_failure(
    tester: BenchTester, error: CheckError, differences: Sequence[MemoryDifference]
) -> CommissioningResult:
    lines = [
        f"{difference.address} is {difference.actual}, not {difference.expected}"
        for difference in differences
        if difference.address
    ]
    return CommissioningResult(
        has_passed=False,
        passed_cycle_count=tester.passed_cycle_count,
        outcome=error.cause,
        differences=tuple(lines[:_MAX_LISTED_DIFFERENCES]),
        suspect_blocks=tuple(rank_suspect_blocks(tester.reference_plc.plc, differences)),
        hint=error.remedy,
    )


def _is_typed_program(reference_plc: SoftPlc) -> bool:
    """Return whether the program is a listing. An imported program has no typos to probe for."""
    return reference_plc.plc.artifacts.sources[0].name.endswith(".lst")


def _run_cycles_and_probes(
    tester: BenchTester, cycles: CycleVectors, timeout: float, progress: Progress
) -> bool:
    """Play `cycles`, run the probes if the PLC is new, and return whether they were run."""
    reference_plc = tester.reference_plc
    with tester.enter_bench_mode(timeout, valid_cycle=cycles.counts[-1].T.tolist()):
        # From here on, `reference_plc` has the memory of the PLC.
        should_probe = _is_typed_program(reference_plc) and is_new_plc(reference_plc)
        with start_probe_session(tester) if should_probe else nullcontext() as probe_session:
            for counts, description in zip(cycles.counts, cycles.descriptions, strict=True):
                progress("Playing test cycles", tester.passed_cycle_count, len(cycles))
                tester.run_cycle(counts.T.tolist(), description)
            if probe_session:
                progress("Probing the rest of the program", 0, 0)
                probe_session.run_probes()
    if should_probe:
        tester.compare_after_bench_mode()
    return should_probe


def _check_inputs(reference_plc: SoftPlc, rules: RuleSet | None) -> None:
    if reference_plc.plant.is_draft:
        raise InputError(
            "this program was compiled for a guessed plant",
            "Check the plant file, remove `guessed = true`, and compile again.",
            code=ErrorCode.UNSAFE,
        )
    if not reference_plc.plant.sensors:
        raise InputError(
            "a program with no sensors has no bench mode",
            "`patterncc commission DIR --sheet-only FILE` writes the sheet of witnessed checks.",
            code=ErrorCode.UNSUPPORTED,
        )
    if reference_plc.register_map.compute_program_id(rules) != reference_plc.plc.read("program_id"):
        raise InputError(
            "the directory was compiled from other rules" if rules else "the rules are needed",
            f"Give {format_parameter('rules')} with the file that this program was compiled from.",
            code=ErrorCode.PROGRAM_MISMATCH if rules else ErrorCode.MISSING_VALUE,
            parameter="rules",
        )


def _check_fingerprints(plc_client: PlcClient, reference_plc: SoftPlc) -> None:
    values = plc_client.read_values(*FINGERPRINT_FIELDS)
    differences = []
    for name in FINGERPRINT_FIELDS:
        expected = reference_plc.plc.read(name)
        if values[name] != [expected]:
            word = reference_plc.address_map[reference_plc.field_addresses[name]]
            differences.append(MemoryDifference(word.name, word.cells, values[name][0], expected))
    if differences:
        raise ProgramMismatchError(
            "the PLC does not show this program's fingerprint, so nothing was written to it",
            differences,
        )


def _select_cycles(
    plc_client: PlcClient, reference_plc: SoftPlc, inline_rules: RuleSet | None
) -> CycleVectors:
    """Return test cycles for `inline_rules`, or for the rules in the table of the PLC."""
    register_map = plc_client.register_map
    rules = inline_rules
    if register_map.table_mode:
        active_settings = read_active_settings(plc_client)
        if active_settings is None:
            raise ProgramMismatchError(
                "the PLC has no rules for its engine to run",
                get_field_differences(reference_plc, Status.LOADED),
                "Upload them first.",
            )
        rules = active_settings.to_rule_set(register_map)
    empty_rules = RuleSet((), register_map.classes, tuple(register_map.plant.sensors_by_name))
    return select_bench_cycles(rules or empty_rules, register_map.plant, register_map.table_mode)
