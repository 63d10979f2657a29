"""Builds the table of each cycle's verdict, with its matched rules or its sensor fault."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from patterncc.data.tables.cell_values import TextArray
from patterncc.data.tables.reader import DataTable
from patterncc.data.tables.sensor_columns import find_metadata_columns, to_cycles
from patterncc.ir.counts import find_faulty_cycles
from patterncc.ir.cycles import BoolArray, Cycles, Series
from patterncc.ir.features import Window
from patterncc.ir.interpreter import NOT_JUDGED, EvaluationResult, evaluate_rules
from patterncc.ir.plant import Plant, Sensor
from patterncc.ir.rules import RuleSet
from patterncc.support.float_format import format_float
from patterncc.support.table_loss import REASON_COLUMN, VERDICT_COLUMN


def read_available_cycles(table: DataTable, plant: Plant | None) -> Cycles:
    """Convert `table` to cycles before the rules are loaded.

    Without a `plant`, a sensor with an invalid cell becomes blank, as the rules may not use it.
    """
    return to_cycles(table, plant, required_sensors=None if plant else ())


def check_rule_sensors(
    rules: RuleSet, table: DataTable, cycles: Cycles, plant: Plant | None
) -> None:
    """Raise InputError if `read_available_cycles` found an invalid cell in a sensor of `rules`."""
    if not plant and any(_is_blank(cycles.sensors_by_name[name]) for name in rules.sensors):
        to_cycles(table, required_sensors=rules.sensors)


def predict_verdicts(
    rules: RuleSet, table: DataTable, cycles: Cycles, plant: Plant | None
) -> pd.DataFrame:
    """Evaluate `rules` on `cycles`, which `read_available_cycles` made from `table`."""
    check_rule_sensors(rules, table, cycles, plant)
    result = evaluate_rules(rules, cycles, plant)
    columns: dict[str, object] = {"cycle": np.arange(1, cycles.count + 1)}
    columns |= {key: table.get_texts(name) for key, name in find_metadata_columns(table).items()}
    columns |= _build_verdict_columns(result)
    columns[REASON_COLUMN] = describe_sensor_faults(result, cycles, plant)
    return pd.DataFrame(columns)


def count_verdicts(frame: pd.DataFrame) -> dict[str, int]:
    """Count the cycles of each verdict in `frame`, with the most frequent verdict first."""
    counts = frame[VERDICT_COLUMN].value_counts()
    return dict(zip(counts.index, counts.tolist(), strict=True))


def summarize_verdicts(frame: pd.DataFrame) -> dict[str, object]:
    """Return the JSON summary of a `frame` from `predict_verdicts`."""
    verdicts = frame[VERDICT_COLUMN].tolist()
    return {"cycles": len(frame), "counts": count_verdicts(frame), "verdicts": verdicts}


def _is_blank(series: Series) -> bool:
    return bool(np.isnan(series.readings[0]).all())


def _build_verdict_columns(result: EvaluationResult) -> dict[str, object]:
    """Omit the rules and votes of a cycle that is not judged, which would look like a diagnosis."""
    rules = result.rules
    has_verdict = result.verdicts != NOT_JUDGED
    rule_names = [f"R{rule.number or position}" for position, rule in enumerate(rules.rules, 1)]
    alarm_names = [str(rule.alarm) for rule in rules.alarms]
    columns: dict[str, object] = {
        VERDICT_COLUMN: result.verdict_names,
        "rules": _join_flagged_names(result.matched & has_verdict, rule_names, " ".join),
        "alarms": _join_flagged_names(
            result.raised, alarm_names, lambda names: "; ".join(dict.fromkeys(names))
        ),
    }
    for label, totals in zip(rules.classes, result.totals, strict=True):
        votes = (totals / result.vote_unit.denominator).astype(np.float64)
        columns[f"votes: {label}"] = np.where(has_verdict, votes, np.nan)
    return columns


def _join_flagged_names(
    flags: BoolArray, names: list[str], join_names: Callable[[Sequence[str]], str]
) -> TextArray:
    """Join the `names` whose row of `flags` is set, for each cycle.

    For speed, each distinct combination is joined only once.
    """
    if not names:
        return np.full(flags.shape[1], "", dtype=object)
    packed = np.ascontiguousarray(np.packbits(flags, axis=0).T)
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    name_array = np.array(names, dtype=object)
    combinations = np.ascontiguousarray(flags[:, first_indices].T)
    texts = [join_names(name_array[mask].tolist()) for mask in combinations]
    return np.array(texts, dtype=object)[inverse]


def describe_sensor_faults(
    result: EvaluationResult, cycles: Cycles, plant: Plant | None
) -> TextArray:
    """Describe why each cycle is not judged: the first bad sample of the first faulty sensor."""
    reasons = np.full(cycles.count, "", dtype=object)
    pending = np.flatnonzero(result.verdicts == NOT_JUDGED)
    last_sample = result.rules.decide_at or np.inf
    for name in plant.sensors_by_name if plant else result.rules.sensors:
        series = cycles.sensors_by_name[name]
        sensor = plant.sensors_by_name[name] if plant else None
        for sample, readings in zip(series.samples, series.readings, strict=True):
            if sample > last_sample or not len(pending):
                break
            pending_series = replace(series, readings=readings[None, pending])
            is_faulty = find_faulty_cycles(pending_series, 1, sensor)
            sample_name = Window(name, sample, sample, series.is_scalar).format_source()
            reasons[pending[is_faulty]] = [
                f"{sample_name} {_describe_bad_reading(reading, series, sensor)}"
                for reading in readings[pending[is_faulty]].tolist()
            ]
            pending = pending[~is_faulty]
    return reasons


def _describe_bad_reading(reading: float, series: Series, sensor: Sensor | None) -> str:
    if sensor is None or np.isnan(reading):
        return "is blank"
    if series.nominal_values:
        return f'is "{series.nominal_values[int(reading) - 1]}", which the plant does not list'
    return f"reads {format_float(reading)} {sensor.unit}".rstrip() + ", a sensor fault"
