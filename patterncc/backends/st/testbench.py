"""Renders a self-checking ST program that feeds test cycles to FUNCTION_BLOCK Detector."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from patterncc.abi.register_map import RegisterMap
from patterncc.backends.st.portable import format_header_lines
from patterncc.backends.st.program_units import BANK_TYPE, StProgramUnit, build_program_units
from patterncc.backends.text_layout import sanitize_comment, wrap_phrases
from patterncc.lowering.lowered_program import LoweredProgram
from patterncc.support.templates import render_template

_MIN_LOOP_LENGTH = 4  # shorter runs of one value are assigned element by element
_LINE_WIDTH = 100
_INDENT = "    "


class TestbenchVector(NamedTuple):
    """A test cycle, stored as its differences from the previous cycle, and its expected results."""

    # Counts by position, which is sensor index * sample count + sample number. Samples start at 1.
    changed_readings: Mapping[int, int]
    verdict: int
    alarm_samples: Mapping[str, int]  # the sample at which each ALARM name is raised
    description: str


def render_testbench(
    program: LoweredProgram,
    alarm_names: Sequence[str],
    decision_sample: int,
    vectors: Sequence[TestbenchVector],
) -> str:
    """Return the test bench of `vectors`. `alarm_names` are the names of the ALARM rules."""
    register_map = program.register_map
    plant = register_map.plant
    detector, _ = build_program_units(program)
    assert detector is not None

    arrays = {
        "aiEnds": list(accumulate(len(vector.changed_readings) for vector in vectors)),
        "aiWhere": [position for vector in vectors for position in vector.changed_readings],
        "aiWhat": [count for vector in vectors for count in vector.changed_readings.values()],
        "aiVerdicts": [vector.verdict for vector in vectors],
    }
    for number, name in enumerate(alarm_names, 1):
        arrays[f"aiAlarm{number}At"] = [vector.alarm_samples.get(name, 0) for vector in vectors]
    assignments = []
    for name, values in arrays.items():
        assignments += _format_assignments(name, values)
    if register_map.table_mode:
        assignments += _format_assignments("aiSettings", program.settings)

    variables = {
        "header_lines": format_header_lines(program),
        "descriptions": [sanitize_comment(vector.description) for vector in vectors],
        "array_lengths": {name: len(values) for name, values in arrays.items()},
        "bank_type": BANK_TYPE if register_map.table_mode else None,
        "assignments": assignments,
        "inputs": [detector.pin_identifiers[f"In_{sensor.name}"] for sensor in plant.sensors],
        "alarms": [
            (sanitize_comment(name), _format_alarm_condition(name, detector, register_map))
            for name in alarm_names
        ],
        "sample_count": plant.sample_count,
        "decision_sample": decision_sample,
    }
    return render_template("st/testbench.st.j2", variables)


def _format_alarm_condition(name: str, detector: StProgramUnit, register_map: RegisterMap) -> str:
    """Return an ST expression that is true when `detector` raises the alarm `name`."""
    if register_map.table_mode:
        mask = 1 << register_map.rule_slots.index(name)
        return f"(INT_TO_WORD(fbDetector.Raised) AND 16#{mask:04X}) <> 16#0000"
    pin = detector.pin_identifiers.get(f"Alarm_{name}")  # a rule that cannot match has no pin
    return f"fbDetector.{pin}" if pin else "FALSE"


def _format_assignments(name: str, values: Iterable[int]) -> list[str]:
    """Return lines that fill the zeroed array `name`. Some compilers drop array initializers."""
    statements = []
    start = 0
    for value, run in groupby(values):
        end = start + len(list(run))
        if value and end - start >= _MIN_LOOP_LENGTH:
            loop_body = f"{name}[iRound] := {value};"
            statements.append(f"FOR iRound := {start} TO {end - 1} DO {loop_body} END_FOR;")
        elif value:
            statements += [f"{name}[{index}] := {value};" for index in range(start, end)]
        start = end
    return wrap_phrases(statements, _LINE_WIDTH, _INDENT, _INDENT) if statements else []
