"""Compiles the inputs of a build again, as the reference that `verify` compares the build with."""

import csv
import io
from contextlib import suppress
from dataclasses import dataclass, replace

from patterncc.backends.registry import find_target
from patterncc.build import Build
from patterncc.compiler import compile_build
from patterncc.frontend.rules.parser import parse_rules
from patterncc.ir.rules import RuleSet
from patterncc.support.diagnostics import InputError
from patterncc.support.files import read_text
from patterncc.verify.context import VerificationContext
from patterncc.verify.rule_equivalence import find_alarm_differences, find_verdict_difference
from patterncc.verify.symbolic.solver import PROOF_TIMEOUT, Deadline, SolverUnknownError


@dataclass(frozen=True)
class ReferenceBuild:
    """What the compiler generates from the inputs for one target, and its lifted program."""

    build: Build
    context: VerificationContext
    # Whether it was compiled from the verified build's wording of equivalent rules.
    is_reworded: bool = False

    def has_same_text(self, context: VerificationContext) -> bool:
        """Return whether the code of `context` is identical to that of this build."""
        texts = [source.text for source in context.artifacts.sources]
        return texts == [source.text for source in self.context.artifacts.sources]


def compile_reference(
    context: VerificationContext, timeout: float = PROOF_TIMEOUT
) -> ReferenceBuild | InputError:
    """Compile the inputs of `context` for its target, or return the compiler's error."""
    artifacts = context.artifacts
    original_rules = _recover_original_wording(context, timeout)
    try:
        build = compile_build(
            original_rules or context.rules,
            replace(context.plant, table_mode=False),  # the manifest decides the mode
            find_target(artifacts.manifest_path.stem),
            context.recipe,
            table_mode=artifacts.manifest.table,
        )
    except InputError as error:
        return error
    reference_artifacts = artifacts.with_files(build.files)
    reference_context = replace(context, artifacts=reference_artifacts)
    reference = ReferenceBuild(build, reference_context, is_reworded=original_rules is not None)
    if reference.has_same_text(context) and artifacts.manifest == reference_artifacts.manifest:
        return reference
    lifted_program = reference_artifacts.lift_program(context.plant)
    return replace(reference, context=replace(reference_context, lifted_program=lifted_program))


def _recover_original_wording(context: VerificationContext, timeout: float) -> RuleSet | None:
    """Return the rules of the build's trace list, if they are a rewording of `context.rules`.

    The wording decides the fingerprint and the trace list. z3 must show within `timeout` seconds
    that both wordings give the same verdicts and alarms.
    """
    rules = context.rules
    plant = context.plant
    manifest_path = context.artifacts.manifest_path
    if rules is None or not plant.sensors:
        return None
    trace_path = manifest_path.with_name(f"{manifest_path.stem}-trace.csv")
    with suppress(InputError, SolverUnknownError, csv.Error):
        rows = csv.DictReader(io.StringIO(read_text(trace_path)))
        lines = [row.get("text") or "" for row in rows]
        sorted_rules = sorted((*rules.rules, *rules.alarms), key=lambda rule: rule.number)
        if lines == [rule.format_source() for rule in sorted_rules]:
            return None
        header = replace(rules, rules=(), alarms=()).format_source()
        original_rules = parse_rules(header + "\n".join(lines), str(trace_path), plant)
        deadline = Deadline(timeout)
        if find_verdict_difference(original_rules, rules, plant, deadline) is None and not any(
            find_alarm_differences(original_rules, rules, plant, deadline)
        ):
            return original_rules
    return None
