"""Finds the input files of a project directory by name, and refuses a set that would drop one."""

from dataclasses import dataclass
from pathlib import Path

from patterncc.frontend.loading import coerce_rules
from patterncc.ir.plant import Plant
from patterncc.ir.rules import Rule
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation

_TABLE_SUFFIXES = (".csv", ".csv.gz", ".xlsx", ".xls", ".arff")
_INPUT_SUFFIXES = (*_TABLE_SUFFIXES, ".tsv", ".toml")


@dataclass(frozen=True)
class ProjectInputs:
    log_directory: Path | None
    diary_path: Path | None
    cycles_path: Path | None
    recipe_path: Path | None
    keep_rules_path: Path | None
    rules_path: Path | None
    unused_paths: tuple[Path, ...]  # tables and TOML files whose names have no role


def find_project_inputs(directory: Path, plant: Plant) -> ProjectInputs:
    """Return the inputs in `directory`.

    Raise InputError if two files have the same role, or if keep.rules would be ignored.
    """
    unclaimed_paths = sorted(directory.iterdir())

    def claim_path(role: str, *names: str) -> Path | None:
        paths = [path for path in unclaimed_paths if path.name.casefold() in names]
        if len(paths) > 1:
            file_names = ", ".join(path.name for path in paths)
            raise InputError(
                f"the directory has more than one {role}: {file_names}",
                "Move all but one to another directory.",
                SourceLocation(str(directory)),
                code=ErrorCode.AMBIGUOUS_INPUT,
            )
        if not paths:
            return None
        unclaimed_paths.remove(paths[0])
        return paths[0]

    claim_path("plant file", "plant.toml")
    keep_rules_path = claim_path("keep.rules", "keep.rules")
    names = (path.name.casefold() for path in unclaimed_paths)
    rules_path = claim_path("rule file", *(name for name in names if name.endswith(".rules")))
    if keep_rules_path and rules_path:
        _check_keep_rules_included(keep_rules_path, rules_path, plant)
    return ProjectInputs(
        log_directory=claim_path("logs directory", "logs"),
        diary_path=claim_path("diary", *_list_table_names("diary")),
        cycles_path=claim_path("table of cycles", *_list_table_names("cycles")),
        recipe_path=claim_path("recipe", "recipe.toml"),
        keep_rules_path=keep_rules_path,
        rules_path=rules_path,
        unused_paths=tuple(filter(_is_possible_input, unclaimed_paths)),
    )


def _list_table_names(stem: str) -> list[str]:
    return [f"{stem}{suffix}" for suffix in _TABLE_SUFFIXES]


def _is_possible_input(path: Path) -> bool:
    name = path.name.casefold()
    return name.endswith(_INPUT_SUFFIXES) and not name.startswith((".", "~$"))


def _check_keep_rules_included(keep_path: Path, rules_path: Path, plant: Plant) -> None:
    """Require `rules_path` to have every rule of `keep_path`, as a mined rule file does."""
    keep_rules = coerce_rules(keep_path, plant)
    source_rules = coerce_rules(rules_path, plant)
    signatures = set(map(_get_signature, (*source_rules.rules, *source_rules.alarms)))
    for rule in (*keep_rules.rules, *keep_rules.alarms):
        if _get_signature(rule) not in signatures:
            raise InputError(
                f"this rule of {keep_path.name} would not be in the program: {rules_path.name} "
                "is compiled as it is, and lacks it",
                f"Copy the rule into {rules_path.name}. To mine around {keep_path.name} instead, "
                f"move {rules_path.name} out of the directory.",
                rule.location or SourceLocation(str(keep_path)),
                code=ErrorCode.CONFLICT,
            )


def _get_signature(rule: Rule) -> tuple[object, ...]:
    """Identify `rule` apart from the size of its weights, which mining may rescale."""
    votes = frozenset((vote.label, vote.weight > 0) for vote in rule.votes)
    return frozenset(rule.predicates), rule.alarm, votes
