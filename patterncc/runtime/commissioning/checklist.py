"""Formats the commissioning sheet: the checks that need a witness, as bench mode cannot do them."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from patterncc.ir.formatting import format_number
from patterncc.ir.plant import Plant
from patterncc.runtime.commissioning.fault_localization import (
    DETECTOR_SECTION_TITLE,
    parse_listing_blocks,
)
from patterncc.runtime.softplc.controller import SoftPlc

_UNCONFIRMED_ASSUMPTIONS = (
    "the model has room for the program (the economy K120S holds 2,000 steps)",
    "the analog values are at the sensors' addresses, and what they read below 4 mA",
    "the longest scan (F050 on a K120S) is ______ ms: 50 or less",
    "60 heartbeats take 60 s, so timers keep time",
    "an upload is read back, so long frames and high D registers work",
    "how long retained words outlast a power cut: ______ (see the PLC's manual)",
)


def format_checklist(reference_plc: SoftPlc, bench_outcome: str) -> str:
    plant = reference_plc.plant
    plc = reference_plc.plc
    ports = plc.manifest.ports
    proofreading_checks = _list_proofreading_checks(reference_plc)
    sections: dict[str, Iterable[str]] = {
        "INPUTS (watch `patterncc monitor`)": _list_input_checks(plant, ports),
        "OUTPUTS (air off at first)": _list_output_checks(plant, ports),
        "ALARMS AND POWER": _list_alarm_checks(reference_plc),
        "PROOFREAD WITH A SECOND PERSON (the bench tries these only in part)": proofreading_checks,
        "NOT YET CONFIRMED ON ANY REAL PLC": _UNCONFIRMED_ASSUMPTIONS,
    }
    fingerprints = ", ".join(f"{name} {plc.read(name)}" for name in ("layout_id", "program_id"))
    lines = [
        "COMMISSIONING SHEET",
        f"Program: {plc.manifest.target}, {fingerprints}",
        f"Bench: {bench_outcome}",
    ]
    for title, checks in sections.items():
        if check_lines := [f"  [ ] {' '.join(check.split())}" for check in checks]:
            lines += ["", title, *check_lines]
    lines += ["", "Checked by ________________  Witness ________________  Date __________", ""]
    return "\n".join(lines)


def _list_input_checks(plant: Plant, ports: dict[str, str]) -> Iterator[str]:
    for sensor in plant.sensors:
        range_text = " to ".join(map(format_number, sensor.scale.range))
        label = f"{sensor.address}, {sensor.name}"
        yield f"{label}: agrees with a gauge at two points in {range_text} {sensor.unit}"
        if sensor.detects_wire_break:
            yield f"{label}: shows as faulty with its wire off"
    if "plc.start" in ports:
        yield f"{ports['plc.start']}: starts one cycle each time it comes on"
    if plant.sensors:
        yield f"a real cycle takes {format_number(plant.sample_count * plant.period)} s"
    if "plc.begin" in ports:
        yield f"{ports['plc.begin']}: begins a crop"


def _list_output_checks(plant: Plant, ports: dict[str, str]) -> Iterator[str]:
    for index, output in enumerate(plant.outputs):
        if f"output.{index}" not in ports:
            continue
        if output.scale:
            state = format_number(output.safe_state)
        else:
            state = "on" if output.safe_state else "off"
        yield f"{output.address}: drives {output.name}; with no crop it is {state} {output.unit}"
        for opposing_name in output.opposes:
            yield f"{output.name} is never on together with {opposing_name}"
    if "plc.verdict" in ports:
        yield f"{ports['plc.verdict']}: holds the verdict of a real cycle"
    for priority, lamp in enumerate(plant.alarms.lamps, 1):
        yield f"{lamp}: lights for an alarm of priority {priority}"


def _list_alarm_checks(reference_plc: SoftPlc) -> Iterator[str]:
    alarms = reference_plc.plant.alarms
    yield "a real fault, or a sensor's wire off in a cycle, latches its alarm"
    for address, behaviour in (
        (alarms.horn, "sounds the horn"),
        (alarms.acknowledge, "silences the horn, and the alarm stays"),
        (alarms.reset, "clears the alarm, only once it is acknowledged"),
        (alarms.healthy, "goes off with an alarm, and with the PLC in STOP"),
    ):
        if address:
            yield f"{address}: {behaviour}"
    yield "after a power cut, alarms are still latched, and any settings are still loaded"
    if reference_plc.plc.read("recipe_id"):
        yield "each step of one whole round lasts as long as the recipe says"
        yield "a power cut in an immersion is followed by a whole drain, and the crop age is kept"
    for fault in reference_plc.plant.faults:
        if fault.stops_recipe:
            yield f'"{fault.name}" drains and stops until it is reset'
        if boost := fault.boost:
            yield f'"{fault.name}" turns {boost.output} on for {boost.seconds} s'


def _list_proofreading_checks(reference_plc: SoftPlc) -> Iterator[str]:
    all_blocks = parse_listing_blocks(reference_plc.plc.artifacts.sources[0].text)
    for section, group in groupby(all_blocks, key=lambda block: block.section):
        blocks = list(group)
        # Test cycles cover an inline detector, but only the parts of an engine that the rules use.
        if section != DETECTOR_SECTION_TITLE or reference_plc.register_map.table_mode:
            yield f"steps {blocks[0].first_step:04} to {blocks[-1].last_step:04}: {section}"
