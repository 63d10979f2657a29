"""Resolves the column names of an imported model to sensors and samples."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from patterncc.frontend.importers.model import ImportedModel, ImportedPredicate
from patterncc.frontend.importers.threshold_recovery import RoundedPattern, RoundedPredicate
from patterncc.frontend.rules.name_resolution import (
    SensorResolver,
    iter_name_splits,
    split_sample_suffix,
)
from patterncc.frontend.rules.predicates import PredicateResolver
from patterncc.frontend.rules.syntax import ComparisonNode, SampleReferenceNode
from patterncc.ir.cycles import Cycles
from patterncc.support.diagnostics import ErrorCode, InputError
lazy from patterncc.data.tables.reader import DataTable
lazy from patterncc.data.tables.sensor_columns import to_cycles

# scikit-learn numbers the features if it is not given their names.
_NUMBERED_FEATURE = re.compile(r"feature_([0-9]{1,9})")


@dataclass(frozen=True, eq=False)
class ImportTable:
    """The table that is given with a model."""

    cycles: Cycles
    column_names: Sequence[str]  # without the label column
    labels: Sequence[str] = ()  # each row's class, if the table has a label column


def split_import_table(
    table: DataTable, model: ImportedModel | None, label: str | None
) -> ImportTable:
    """Split `table` into readings and classes.

    The classes are in the column `label`, or else in the last column if there is a `model` and it
    does not test that column.
    """
    if label:
        label_column = table.find_column(label)
    elif model is None or _is_last_column_tested(model, table.column_names):
        return ImportTable(to_cycles(table), table.column_names)
    else:
        label_column = table.column_names[-1]
    return ImportTable(
        cycles=to_cycles(table, excluded_columns=[label_column]),
        column_names=[name for name in table.column_names if name != label_column],
        labels=table.get_texts(label_column).tolist(),
    )


def resolve_model_columns(
    model: ImportedModel, table: ImportTable | None
) -> tuple[list[RoundedPattern], tuple[str, ...]]:
    """Return the resolved predicates of each pattern in `model`, and the sensors that they use."""
    # The leaves of a tree share the predicates on their paths, so each is resolved only once.
    predicates_by_id = {
        id(predicate): predicate for pattern in model.patterns for predicate in pattern.predicates
    }
    numbered_columns: Sequence[str] = ()
    if table:
        sensor_resolver = SensorResolver(cycles=table.cycles)
        tested_names = {predicate.column_name for predicate in predicates_by_id.values()}
        if not tested_names <= set(table.column_names):
            numbered_columns = table.column_names
    else:
        scalar_names = _find_scalar_columns(predicates_by_id.values())
        sensor_resolver = SensorResolver(unindexed_names=scalar_names)
    predicate_resolver = PredicateResolver(sensor_resolver, decide_at=None)

    def resolve_predicate(imported: ImportedPredicate) -> RoundedPredicate:
        name = imported.column_name
        start, end = imported.span
        name_end = min(start + len(name), end)
        match = _NUMBERED_FEATURE.fullmatch(name)
        if match and int(match[1]) < len(numbered_columns):
            name = numbered_columns[int(match[1])]
        reference = SampleReferenceNode(name, first=None, last=None, start=start, end=name_end)
        comparison = ComparisonNode(reference, imported.relation, imported.threshold, end)
        predicate = predicate_resolver.resolve_predicate(
            imported.line, comparison, is_voting_rule=True
        )
        return RoundedPredicate(predicate, imported.rounding_tolerance)

    resolved_by_id = {key: resolve_predicate(value) for key, value in predicates_by_id.items()}
    patterns = [
        [resolved_by_id[id(predicate)] for predicate in pattern.predicates]
        for pattern in model.patterns
    ]
    return patterns, sensor_resolver.get_monitored_sensors()


def _is_last_column_tested(model: ImportedModel, column_names: Sequence[str]) -> bool:
    names = {column_names[-1].casefold(), f"feature_{len(column_names) - 1}"}
    return any(
        predicate.column_name.casefold() in names
        for pattern in model.patterns
        for predicate in pattern.predicates
    )


def _find_scalar_columns(predicates: Iterable[ImportedPredicate]) -> set[str]:
    """Return the columns that are not samples of a series, even if they end in a number."""
    first_uses: dict[tuple[str, int | None], ImportedPredicate] = {}  # by stem and sample
    for predicate in predicates:
        name = predicate.column_name
        first_use = first_uses.setdefault(split_sample_suffix(name.casefold()), predicate)
        if first_use.column_name != name:
            raise InputError(
                f'"{first_use.column_name}" and "{name}" name the same reading',
                "Rename one of them, and train again.",
                predicate.line.get_location(),
                code=ErrorCode.AMBIGUOUS_INPUT,
            )
    # A stem is not a series if it also occurs without a number, or with the number 0.
    scalar_stems = {"feature"}
    for stem, sample in first_uses:
        if sample is None:
            scalar_stems.add(stem)
        scalar_stems.update(prefix for prefix, number in iter_name_splits(stem) if number == 0)
    return {
        predicate.column_name
        for (stem, _), predicate in first_uses.items()
        if stem in scalar_stems or isinstance(predicate.threshold, str)
    }
