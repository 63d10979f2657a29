"""Compiles and verifies the program that a report shows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from tempfile import TemporaryDirectory

from patterncc.compiler import compile_build, resolve_target
from patterncc.conformance.result import VerificationResult
from patterncc.conformance.verification import verify_build
from patterncc.ir.cycles import Cycles
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.report.program_section import ProgramSection
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress


@dataclass(frozen=True, kw_only=True)
class ProgramRequest:
    """The program to show. Unless it is explicit, the plant's `plc.target` decides."""

    target_name: str | None
    recipe: Recipe | None
    table_mode: bool
    verification: bool | VerificationResult  # whether to verify, or the finished verification

    @property
    def is_explicit(self) -> bool:
        return bool(self.target_name or self.recipe or self.table_mode)


def review_program(
    rules: RuleSet,
    plant: Plant | None,
    request: ProgramRequest,
    cycles: Cycles | None,
    progress: Progress,
) -> tuple[ProgramSection | None, tuple[str, ...]]:
    """Return the program section, or None and any notes on why there is none."""
    if plant is None:
        if request.is_explicit:
            raise InputError(
                "a program cannot be compiled without a plant",
                f"Add {format_parameter('plant')}.",
                code=ErrorCode.MISSING_VALUE,
                parameter="plant",
            )
        return None, ()
    if not (request.is_explicit or plant.target):
        return None, ()
    try:
        return _build_program_section(rules, plant, request, cycles, progress), ()
    except InputError as error:
        if not _can_omit_program(plant, request):
            raise
        return None, (f"No program is shown: {error.cause}.",)


def _can_omit_program(plant: Plant, request: ProgramRequest) -> bool:
    """Return whether a compile error becomes a note instead of stopping the report.

    Compiling can require a CPU, or a recipe for a stop action, but scoring needs neither. So a
    plant that lacks one still gets its report, unless the program was explicitly requested.
    """
    if request.is_explicit:
        return False
    lacks_cpu = resolve_target(plant, None).spec.requires_cpu and plant.cpu is None
    lacks_recipe = any(fault.stops_recipe for fault in plant.faults)
    return lacks_cpu or lacks_recipe


def _build_program_section(
    rules: RuleSet, plant: Plant, request: ProgramRequest, cycles: Cycles | None, progress: Progress
) -> ProgramSection:
    target = resolve_target(plant, request.target_name)
    build = compile_build(rules, plant, target, request.recipe, table_mode=request.table_mode)
    section = ProgramSection(
        target=build.target,
        step_count=build.steps,
        files=build.files,
        budget_lines=build.budget,
        notes=build.notes,
    )
    verification = request.verification
    if verification is False:
        return section
    if verification is True:
        with TemporaryDirectory() as build_directory:
            build.save(build_directory)
            verification = verify_build(
                rules, plant, build_directory, request.recipe, cycles, progress=progress
            )
    if verification.failure:
        failure_text = f"{verification.failure.error.cause}. Run `verify` for the details."
        return replace(section, status="failed", check_results=[failure_text])
    return replace(
        section,
        status="proven" if verification.proven else "tested",
        check_results=list(_describe_checks(verification, build.target)),
        unchecked_items=verification.not_checked,
        assumptions=verification.assumptions,
    )


def _describe_checks(verification: VerificationResult, target_name: str) -> Iterator[str]:
    statistics = next((item for item in verification.targets if item.target == target_name), None)
    if statistics is None:
        raise InputError(
            f"the verification given did not cover the target {target_name}",
            "Verify that target's directory.",
            code=ErrorCode.CONFLICT,
            parameter="verify",
        )
    yield (
        f"The emitted code ran for {statistics.scans:,} scans on a simulated PLC, and agreed with "
        f"the rules on {statistics.cycles:,} cycles."
    )
    if verification.tests:
        yield f"{verification.tests:,} tests were tried at their threshold and a count either side."
    if statistics.situations:
        yield f"Also tried: {'; '.join(statistics.situations)}."
    if crop := statistics.crop:
        yield f"The recipe ran for {crop.days:g} simulated days, with {crop.power_cuts} power cuts."
