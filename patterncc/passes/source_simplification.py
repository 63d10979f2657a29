"""Simplifies a rule file for its author: the result keeps the thresholds in the sensors' units."""

from dataclasses import dataclass

from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.passes.quantize import quantize_rules
from patterncc.passes.simplify import Removal, restore_source_thresholds, simplify_rule_set
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, read_text
from patterncc.support.parameters import format_parameter


@dataclass(frozen=True)
class SimplifyResult:
    """The simplified `rules`, the `source_rules` that they came from, and what was removed."""

    rules: RuleSet
    source_rules: RuleSet
    removals: tuple[Removal, ...]

    def describe_sizes(self) -> str:
        """Return the rule and predicate counts before and after simplification."""
        before = _measure_size(self.source_rules)
        after = _measure_size(self.rules)
        return "; ".join(f"{name}: {before[name]} -> {after[name]}" for name in after)

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that describe the simplification."""
        return {
            **_measure_size(self.rules),
            "before": _measure_size(self.source_rules),
            "removed": [str(removal) for removal in self.removals],
        }


def simplify_source_rules(source_rules: RuleSet, plant: Plant | None) -> SimplifyResult:
    """Simplify `source_rules`, on the counts of `plant` if there is one."""
    input_rules = quantize_rules(source_rules, plant) if plant else source_rules
    optimized_rules, removals = simplify_rule_set(input_rules, plant)
    return SimplifyResult(restore_source_thresholds(optimized_rules), source_rules, tuple(removals))


def check_comments_preserved(path: PathLike, rules: RuleSet) -> None:
    """Raise InputError if saving `rules` over the file `path` would delete a comment line.

    A RuleSet does not hold the comment lines between rules, which may be a person's only notes.
    """
    new_lines = {line.strip("# \t") for line in rules.format_source().split("\n")}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.lstrip().startswith("#") and line.strip("# \t") not in new_lines:
            raise InputError(
                "this comment line would be lost",
                f"Give {format_parameter('output')} another name.",
                SourceLocation(str(path), number, line_text=line),
                code=ErrorCode.OVERWRITE_REFUSED,
                parameter="output",
            )


def _measure_size(rules: RuleSet) -> dict[str, int]:
    return {"rules": len(rules.rules) + len(rules.alarms), "tests": rules.test_count}
