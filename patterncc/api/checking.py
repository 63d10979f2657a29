"""Checks rules for mistakes."""

from patterncc.api.inputs import load_plant, load_rules
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.support.files import PathLike
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.lint import CheckResult, lint_rules


def check_rules(
    rules: PathLike | RuleSet,
    plant: PathLike | Plant | None = None,
    *,
    seconds: float = 120,
    progress: Progress = ignore_progress,
) -> CheckResult:
    """Find rules that never match, never decide, conflict, or respond to noise or a dead sensor.

    Args:
        rules: The rules to check.
        plant: The sensors of the machine. Without it, ranges and noise are not checked.
        seconds: The solver's timeout. Rules that remain open are listed in `undecided`.
        progress: Called with the task's name, the completed amount and the total.
    """
    plant = None if plant is None else load_plant(plant)
    return lint_rules(load_rules(rules, plant), plant, seconds, progress)
