"""Checks that the code in a build directory behaves as the reference build does."""

import re
from itertools import zip_longest
from pathlib import Path

from patterncc.conformance.reference_build import ReferenceBuild
from patterncc.conformance.sample_banks import create_bank_format
from patterncc.ir.plant import Plant
from patterncc.simulator.lifters.parsing import SourceFile
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError, SourceLocation
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress
from patterncc.verify.context import VerificationContext
from patterncc.verify.equivalence.decision import find_difference, shrink_counterexample
from patterncc.verify.equivalence.environment import RunEnvironment
from patterncc.verify.equivalence.events import RunEvent, describe_run
from patterncc.verify.equivalence.interface import get_port_labels
from patterncc.verify.equivalence.lockstep import Counterexample
from patterncc.verify.symbolic.solver import Deadline, SolverTimeoutError, SolverUnknownError
from patterncc.verify.testing.suite import CycleTestSuite

NOT_PROVEN_PREFIX = "the tests passed, but it is not proven: "
EDIT_ASSUMPTIONS = (
    "for the edits: a scan takes under half a second, and a power cut falls between two scans",
    "for the edits: settings that pass the checksum are well formed and within their limits",
    "for the edits: a client writes only the documented command bits",
    "for the edits: a fresh compile never overflows or indexes outside a variable",
)
# These only choose the line to report. Any difference in the text is proven or refuted.
_ST_COMMENT_PATTERN = r"(?s:\(\*.*?\*\))|//.*"
_COMMENT_PATTERNS = frozendict(
    {
        ".lst": r";.*",
        ".xml": r"(?s:\(\*.*?\*\)|<documentation>.*?</documentation>)",
        ".csv": r'(?m)("[^"\n]*"|[^,\n]*)$',  # the last column of a variable list
    }
)
_RECOMPILE_HINT = "Compile again, and keep your own logic outside the generated code."


class RefutedEditError(CheckError):
    """The code differs from the reference build after the last of `events`."""

    events: tuple[RunEvent, ...] = ()


def require_reference(
    context: VerificationContext, reference: ReferenceBuild | InputError
) -> ReferenceBuild:
    """Return `reference`, or raise CheckError if the inputs do not give the build's program."""
    manifest_location = SourceLocation(str(context.artifacts.manifest_path))
    if context.is_recipe_missing:
        raise CheckError(
            f"{NOT_PROVEN_PREFIX}the program also runs a recipe",
            f"Give it with {format_parameter('recipe')}.",
            manifest_location,
            code=ErrorCode.MISSING_VALUE,
            parameter="recipe",
        )
    if isinstance(reference, InputError):
        raise CheckError(
            f"{NOT_PROVEN_PREFIX}these inputs do not compile, "
            f"so the code cannot be compared: {reference.cause}",
            reference.remedy,
            reference.place or manifest_location,
            code=reference.code,
            parameter=reference.parameter,
        )
    may_have_inline_rules = context.plant.sensors and not context.artifacts.manifest.table
    if context.rules is None and may_have_inline_rules:
        program_id = context.read_fingerprint("program_id")
        if program_id != reference.context.read_fingerprint("program_id"):
            raise CheckError(
                f"{NOT_PROVEN_PREFIX}the program was compiled with rules, or for another plant",
                "Give the RULES that it was compiled from.",
                manifest_location,
                code=ErrorCode.PROGRAM_MISMATCH,
                parameter="rules",
            )
    return reference


def create_environment(reference: ReferenceBuild, suite: CycleTestSuite) -> RunEnvironment:
    """Return the data from which the equivalence check generates runs."""
    cycles = [case.counts.tolist() for case in suite.all_cases]
    return RunEnvironment(
        reference.context.plant,
        reference.context.recipe,
        cycles,
        create_bank_format(reference.context),
        reference.build.symbols,
    )


def check_edits(
    context: VerificationContext,
    reference: ReferenceBuild,
    suite: CycleTestSuite,
    timeout: float,
    progress: Progress,
) -> list[str]:
    """Return the location of an edit that is proven to change nothing, if the code has one.

    Raise CheckError if the edit is refuted, or is still undecided after `timeout` seconds.
    """
    if reference.has_same_text(context):
        return []
    environment = create_environment(reference, suite)
    try:
        counterexample = find_difference(
            reference.context, context, environment, Deadline(timeout), progress
        )
        if counterexample is not None:
            shrunk = shrink_counterexample(reference.context, context, environment, counterexample)
            raise _create_refutation_error(shrunk, context.plant)
    except SolverUnknownError as error:
        raise _create_undecided_error(error) from None
    location = find_first_edit(context, reference)
    return [] if location is None else [f"{Path(location.file).name}:{location.line}"]


def find_first_edit(
    context: VerificationContext, reference: ReferenceBuild
) -> SourceLocation | None:
    """Return the first line that differs from `reference` in more than comments and layout."""
    sources = context.artifacts.sources
    reference_sources = reference.context.artifacts.sources
    for source, reference_source in zip(sources, reference_sources, strict=False):
        code_lines = _list_code_lines(source)
        reference_texts = _list_code_lines(reference_source).values()
        for line_number, reference_text in zip_longest(code_lines, reference_texts):
            if line_number is None:
                return source.get_line(max(code_lines, default=1)).location
            if code_lines[line_number] != reference_text:
                return source.get_line(line_number).location
    if len(sources) != len(reference_sources):
        return SourceLocation(str(context.artifacts.manifest_path))
    return None


def _list_code_lines(source: SourceFile) -> dict[int, list[str]]:
    """Return the words of each line that holds code, by line number."""
    pattern = _COMMENT_PATTERNS.get(Path(source.name).suffix, _ST_COMMENT_PATTERN)
    code = re.sub(pattern, lambda comment: "\n" * comment[0].count("\n"), source.text)
    lines = enumerate(code.split("\n"), 1)
    return {line_number: line.split() for line_number, line in lines if line.strip()}


def _create_refutation_error(counterexample: Counterexample, plant: Plant) -> RefutedEditError:
    run_lines = describe_run(counterexample.events, get_port_labels(plant))
    hint_lines = [
        "The run, on which both programs were simulated:",
        *(f"  {line}" for line in run_lines),
        _RECOMPILE_HINT,
    ]
    trap_line = counterexample.trap_line
    error = RefutedEditError(
        counterexample.message,
        "\n".join(hint_lines),
        trap_line.location if trap_line else None,
        code=ErrorCode.CHECK_FAILED,
    )
    error.events = counterexample.events
    return error


def _create_undecided_error(error: SolverUnknownError) -> CheckError:
    message = f"it is not proven that the code behaves as a fresh compile does: {error}"
    if isinstance(error, SolverTimeoutError):
        hint = f"Allow more time with {format_parameter('seconds')}. {_RECOMPILE_HINT}"
        return CheckError(message, hint, code=ErrorCode.TIMEOUT, parameter="seconds")
    return CheckError(message, _RECOMPILE_HINT, code=ErrorCode.CHECK_FAILED)
