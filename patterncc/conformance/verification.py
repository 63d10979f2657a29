"""The verification driver: test each target of a build directory, then prove it.

A target is tested on the simulator, its rules are proven, its code and companion files are
compared with a reference build, and its sequencer is proven. The first failure ends the run.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from patterncc.conformance.companion_files import check_companion_files
from patterncc.conformance.edited_code import (
    EDIT_ASSUMPTIONS,
    NOT_PROVEN_PREFIX,
    RefutedEditError,
    check_edits,
    find_first_edit,
    require_reference,
)
from patterncc.conformance.reference_build import ReferenceBuild, compile_reference
from patterncc.conformance.result import VerificationFailure, VerificationResult
from patterncc.frontend.config.recipe_check import check_recipe
from patterncc.ir.cycles import Cycles
from patterncc.ir.interpreter import evaluate_rules
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.simulator.build_directory import find_targets, read_artifacts
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError
from patterncc.support.files import PathLike, refuse_overwrite
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.context import VerificationContext
from patterncc.verify.proof.prover import prove_rules
from patterncc.verify.sequencer.prover import prove_sequencer
from patterncc.verify.symbolic.solver import PROOF_TIMEOUT, SolverTimeoutError, SolverUnknownError
from patterncc.verify.testing.expected import CounterexampleError, format_cycle_counts
from patterncc.verify.testing.runner import TargetStatistics, check_target
from patterncc.verify.testing.suite import CycleTestSuite, build_suite
from patterncc.verify.testing.vectors import convert_counts_to_cycles
lazy from patterncc.data.tables.sensor_columns import to_frame
lazy from patterncc.support.csv_writer import format_frame_as_csv, save_csv

FAILING_CYCLE_FILE_NAME = "failing-cycle.csv"
_REWORDED_NOTE = (
    "the fingerprint and the trace list: they are those of another wording of these rules"
)
_NEVER_CHECKED = (
    "a real PLC: the code ran on patterncc's own simulator, and its scan time is unknown",
    "wiring, analog modules, and the PLC project's latch, timer and Modbus parameters",
    "Modbus commands, uploads, boost times and the overdue alarm, which patterncc's tests cover",
)


def verify_build(
    rules: RuleSet | None,
    plant: Plant,
    build_directory: PathLike,
    recipe: Recipe | None = None,
    cycles: Cycles | None = None,
    *,
    targets: Sequence[str] | None = None,
    counterexample_path: PathLike | None = None,
    input_paths: Sequence[object] = (),
    run_proofs: bool = True,
    timeout: float = PROOF_TIMEOUT,
    progress: Progress = ignore_progress,
) -> VerificationResult:
    """Verify `targets`, by default every target in `build_directory`, against the inputs.

    `cycles` are tested in addition to the generated cycles. Each proof has `timeout` seconds. A
    failing cycle is saved to `counterexample_path`, unless that is one of `input_paths`.
    """
    check_has_specification(rules is not None, recipe is not None, cycles is not None)
    targets = targets or find_targets(build_directory)
    _check_inputs(rules, plant, recipe, cycles)
    _delete_stale_counterexample(Path(build_directory) / FAILING_CYCLE_FILE_NAME, input_paths)
    progress("Building test cycles", 0, 0)
    suite = build_suite(rules, plant, cycles) if rules and plant.sensors else CycleTestSuite()
    verifier = _BuildVerifier(
        rules=rules,
        plant=plant,
        recipe=recipe,
        build_directory=build_directory,
        suite=suite,
        counterexample_path=counterexample_path,
        input_paths=input_paths,
        run_proofs=run_proofs,
        timeout=timeout,
        progress=progress,
    )
    failure = None
    for target in targets:
        if failure := verifier.verify_target(target):
            break
    return verifier.create_result(failure, len(targets))


def check_has_specification(has_rules: bool, has_recipe: bool, has_data: bool) -> None:
    """Raise InputError unless there are rules, or a recipe and no data, to verify against."""
    if not has_rules and (not has_recipe or has_data):
        raise InputError(
            "there is nothing to check the program against",
            "Give the RULES that were compiled, "
            f"or {format_parameter('recipe')} without {format_parameter('data')}.",
            code=ErrorCode.MISSING_VALUE,
            parameter="rules",
        )


@dataclass(kw_only=True)
class _BuildVerifier:
    """Verifies one target at a time, and accumulates what has been shown."""

    rules: RuleSet | None
    plant: Plant
    recipe: Recipe | None
    build_directory: PathLike
    suite: CycleTestSuite
    counterexample_path: PathLike | None
    input_paths: Sequence[object]
    run_proofs: bool
    timeout: float
    progress: Progress

    tested_targets: list[TargetStatistics] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    proven_edits: list[str] = field(default_factory=list)
    sequencer_proof_count: int = 0

    @property
    def should_prove_rules(self) -> bool:
        return self.run_proofs and bool(self.suite.all_cases)

    def verify_target(self, target: str) -> VerificationFailure | None:
        """Run every check on `target`, and return the first failure."""
        context = None
        reference = None
        try:
            self.progress(f"{target}: reading the code", 0, 0)
            artifacts = read_artifacts(self.build_directory, target)
            context = VerificationContext(
                artifacts, artifacts.lift_program(self.plant), self.plant, self.rules, self.recipe
            )
            reference = compile_reference(context, self.timeout)
            self.tested_targets.append(check_target(context, self.suite, self.progress))
            self._prove_target(context, require_reference(context, reference))
        except CheckError as error:
            if context is None:
                return VerificationFailure(target, error)
            return self._create_failure(target, error, context, reference)
        return None

    def create_result(
        self, failure: VerificationFailure | None, target_count: int
    ) -> VerificationResult:
        is_sequencer_proven = failure is None and self.sequencer_proof_count == target_count
        are_rules_proven = failure is None and (self.should_prove_rules or not self.plant.sensors)
        is_proven = are_rules_proven and (is_sequencer_proven or self.recipe is None)
        has_proof = is_proven or is_sequencer_proven or bool(self.proven_edits)
        return VerificationResult(
            targets=self.tested_targets,
            failure=failure,
            proven=is_proven,
            data_cycles=len(self.suite.data_cases),
            generated_cycles=len(self.suite.all_cases) - len(self.suite.data_cases),
            tests=self.suite.predicate_count,
            deciding=self.suite.deciding_predicate_count,
            not_checked=[*self.notes, *self._list_not_checked(is_proven, is_sequencer_proven)],
            assumptions=list(dict.fromkeys(self.assumptions)) if has_proof else [],
            sequencer_proven=is_sequencer_proven,
            proven_edits=self.proven_edits,
        )

    def _prove_target(self, context: VerificationContext, reference: ReferenceBuild) -> None:
        """Run the proofs, and the comparisons with `reference`, which are never skipped."""
        rule_assumptions = self._prove_rules(context, reference) if self.should_prove_rules else []
        edit_locations = check_edits(context, reference, self.suite, self.timeout, self.progress)
        if rule_assumptions is None:
            rule_assumptions = self._prove_reference_rules(context, reference)
        check_companion_files(context, reference)
        self.assumptions += rule_assumptions
        if self.run_proofs and self.recipe:
            with _fail_if_undecided():
                self.assumptions += prove_sequencer(
                    reference.context, reference.build.symbols, self.timeout, self.progress
                )
            self.sequencer_proof_count += 1
        if edit_locations:
            self.proven_edits += edit_locations
            self.assumptions += EDIT_ASSUMPTIONS
        if reference.is_reworded:
            self.notes.append(_REWORDED_NOTE)

    def _prove_rules(
        self, context: VerificationContext, reference: ReferenceBuild
    ) -> list[str] | None:
        """Return the assumptions of the rule proof, or None if it is undecided on edited code."""
        with _fail_if_undecided():
            try:
                return prove_rules(context, self.timeout, self.progress)
            except SolverUnknownError:
                if reference.has_same_text(context):
                    raise
                return None

    def _prove_reference_rules(
        self, context: VerificationContext, reference: ReferenceBuild
    ) -> list[str]:
        """Prove the reference program in place of an edited one that is equivalent to it.

        The Detector block is still the edited one.
        """
        edited_detector = context.lifted_program.detector
        lifted_program = reference.context.lifted_program._replace(detector=edited_detector)
        combined_context = replace(reference.context, lifted_program=lifted_program)
        with _fail_if_undecided():
            return prove_rules(combined_context, self.timeout, self.progress)

    def _list_not_checked(self, is_proven: bool, is_sequencer_proven: bool) -> list[str]:
        notes = [note for statistics in self.tested_targets for note in statistics.not_checked]
        if self.suite.all_cases and not is_proven:
            notes.append("every possible cycle: these are tests, not a proof")
            notes.append("acknowledging and resetting alarms, and N-of-M alarms")
        if not is_sequencer_proven and any(statistics.crop for statistics in self.tested_targets):
            notes.append("every moment of a power cut: the sequencer is tested, not proven")
        if self.rules and not is_proven and 0 < self.suite.predicate_count < self.rules.test_count:
            untested_count = self.rules.test_count - self.suite.predicate_count
            notes.append(f"the thresholds of {untested_count} tests of a model this big")
        return list(dict.fromkeys([*notes, *_NEVER_CHECKED]))

    def _create_failure(
        self,
        target: str,
        error: CheckError,
        context: VerificationContext,
        reference: ReferenceBuild | InputError | None,
    ) -> VerificationFailure:
        """Add the first edited line and the failing cycle to `error`, and save that cycle."""
        hint_lines = []
        location = error.place
        if location is None and isinstance(reference, ReferenceBuild):
            location = find_first_edit(context, reference)
            if location:
                hint_lines.append("This is the first line that differs from a fresh compile.")

        cycle = None
        cycle_path = None
        if isinstance(error, CounterexampleError) and context.rules:
            cycle = convert_counts_to_cycles(error.counts[None], context.plant)
            hint_lines.append(f"The cycle: {error.description}.")
            hint_lines += format_cycle_counts(error.counts, context.rules, context.plant)
            if cycle_path := self._save_counterexample(cycle):
                hint_lines.append(f"It is saved as {cycle_path}, which `predict` replays.")

        default_hint = "Give the files that it was compiled from, or compile again."
        hint = "\n".join([*hint_lines, error.remedy or default_hint])
        return VerificationFailure(
            target=target,
            error=CheckError(
                error.cause, hint, location, code=error.code, parameter=error.parameter
            ),
            cycle=cycle,
            cycle_path=cycle_path,
            run=error.events if isinstance(error, RefutedEditError) else (),
        )

    def _save_counterexample(self, cycle: Cycles) -> Path | None:
        """Save `cycle` to `counterexample_path`. Return that path if the file was written."""
        if not self.counterexample_path:
            return None
        path = Path(self.counterexample_path)
        with suppress(InputError):  # a read-only directory must not hide the failure
            save_csv(path, format_frame_as_csv(to_frame(cycle)), self.input_paths)
            return path
        return None


@contextmanager
def _fail_if_undecided() -> Iterator[None]:
    """Convert a SolverUnknownError to a CheckError."""
    try:
        yield
    except SolverUnknownError as error:
        is_timeout = isinstance(error, SolverTimeoutError)
        action = "Compile again"
        if is_timeout:
            action = f"Allow more time with {format_parameter('seconds')}"
        raise CheckError(
            f"{NOT_PROVEN_PREFIX}{error}",
            f"{action}, or accept the tests alone with {format_parameter('proof', False)}.",
            code=ErrorCode.TIMEOUT if is_timeout else ErrorCode.CHECK_FAILED,
            parameter="seconds" if is_timeout else None,
        ) from None


def _check_inputs(
    rules: RuleSet | None, plant: Plant, recipe: Recipe | None, cycles: Cycles | None
) -> None:
    if recipe:
        check_recipe(recipe, plant)
    if rules and cycles:  # the interpreter rejects data that lacks a column that the rules use
        first_cycle = cycles.select_cycles(np.arange(min(1, cycles.count)))
        evaluate_rules(rules, first_cycle, plant)


def _delete_stale_counterexample(path: Path, input_paths: Sequence[object]) -> None:
    """Delete the cycle that an earlier run saved at `path`, unless it is an input of this run."""
    with suppress(InputError, OSError):
        refuse_overwrite(path, input_paths)
        path.unlink()
