"""Renders the files that accompany a program: the manifest, and the tag, alarm and trace lists."""

import re
from collections.abc import Iterator, Mapping

from patterncc.abi.manifest import (
    MANIFEST_FORMAT_VERSION,
    AlarmEntry,
    FieldEntry,
    Manifest,
    format_manifest,
)
from patterncc.abi.register_map import (
    COMMAND_NAMES,
    STATUS_DESCRIPTIONS,
    STATUS_NAMES,
    Command,
    RegisterMap,
    Status,
)
from patterncc.backends.target import Target, TargetCode
from patterncc.ir.alarms import Alarm
from patterncc.ir.rules import RuleSet
from patterncc.lowering.lowered_program import LoweredProgram
from patterncc.support.csv_writer import add_bom_if_needed, format_csv

_UNLISTED_FIELDS = ("bank_0", "bank_1", "active_bank", "age_mark", "recent", "tries")
_BLANK_OR_COMMENT_LINE = re.compile(r"(?m)^\s*(#.*)?\n")

# Stored build directories hold these column names, and `verify` reads them back.
_TAG_COLUMNS = ("tag", "address", "register", "bit", "words", "type", "meaning")
_ALARM_COLUMNS = (
    "code",
    "name",
    "kind",
    "priority",
    "shadow",
    "address",
    "register",
    "bit",
    "description",
)
_TRACE_COLUMNS = ("rule", "source line", "text", "verdict codes", "alarm codes", "in the program")


def render_companion_lists(
    target: Target, program: LoweredProgram, code: TargetCode, source_rules: RuleSet | None
) -> dict[str, str]:
    """Return the text of each file by name. The trace list has a row for each of `source_rules`.

    The names start with the name of `target`, so that several targets can share a directory.
    """
    register_map = program.register_map
    registers = target.get_register_addresses(register_map)
    trace_rows = _list_trace_rows(source_rules, register_map, code) if source_rules else ()
    csv_texts = {
        "tags": format_csv(_TAG_COLUMNS, _list_tag_rows(register_map, code, registers)),
        "alarms": format_csv(_ALARM_COLUMNS, _list_alarm_rows(register_map, code, registers)),
        "trace": format_csv(_TRACE_COLUMNS, trace_rows),
    }
    files = {f"{target.name}.json": format_manifest(_build_manifest(target, program, code))}
    for list_name, text in csv_texts.items():
        files[f"{target.name}-{list_name}.csv"] = add_bom_if_needed(text)
    return files


def _get_alarm_name(alarm: Alarm, register_map: RegisterMap) -> str:
    """Return the name of `alarm`. A table program's slot takes the name of this build's rule."""
    slots = register_map.rule_slots
    if register_map.table_mode and alarm.kind == "rule" and alarm.code <= len(slots):
        return slots[alarm.code - 1]
    return alarm.name


def _build_manifest(target: Target, program: LoweredProgram, code: TargetCode) -> Manifest:
    register_map = program.register_map
    alarms = [
        AlarmEntry(
            code=alarm.code,
            kind=alarm.kind,
            name=_get_alarm_name(alarm, register_map),
            word=alarm.word_index,
            mask=alarm.mask,
            shadow=alarm.fault.is_shadow,
        )
        for alarm in register_map.alarms
    ]
    fields = {
        name: FieldEntry(
            at=code.field_addresses[name], length=field.length, long=field.is_long, area=field.area
        )
        for name, field in register_map.fields.items()
    }
    return Manifest(
        format=MANIFEST_FORMAT_VERSION,
        target=target.name,
        table=register_map.table_mode,
        code=list(code.program_file_names),
        classes=list(register_map.classes),
        alarms=alarms,
        fields=fields,
        ports=dict(code.port_addresses),
        detector=code.detector,
        originals=dict(code.originals),
        latency=code.latency,
        settings=list(program.settings),
        plant=_BLANK_OR_COMMENT_LINE.sub("", register_map.plant.source_text),
    )


def _list_tag_rows(
    register_map: RegisterMap, code: TargetCode, registers: Mapping[str, int]
) -> Iterator[list[object]]:
    for name, field in register_map.fields.items():
        if name in _UNLISTED_FIELDS:
            continue
        address = code.field_addresses[name]
        register = registers.get(name, "")
        type_name = "DINT" if field.is_long else "INT"
        yield [name, address, register, "", field.word_count, type_name, field.description]
        for bit, (flag_name, description) in enumerate(_describe_flags(name)):
            yield [f"{name}.{flag_name}", address, register, bit, "", "BOOL", description]


def _describe_flags(field_name: str) -> list[tuple[str, str]]:
    """Return the name and description of each bit of the field `field_name`, in bit order."""
    if field_name == "status":
        return [(STATUS_NAMES[flag], STATUS_DESCRIPTIONS[flag]) for flag in Status]
    if field_name == "command":
        return [(COMMAND_NAMES[flag], "write 1 to send this command") for flag in Command]
    return []


def _list_alarm_rows(
    register_map: RegisterMap, code: TargetCode, registers: Mapping[str, int]
) -> Iterator[list[object]]:
    for alarm in register_map.alarms:
        address = code.field_addresses["latched"]
        if alarm.word_index:
            address += f" + {alarm.word_index}"
        yield [
            alarm.code,
            _get_alarm_name(alarm, register_map),
            alarm.kind,
            alarm.fault.priority,
            "yes" if alarm.fault.is_shadow else "no",
            address,
            registers["latched"] + alarm.word_index,
            alarm.mask.bit_length() - 1,
            alarm.fault.description,
        ]


def _list_trace_rows(
    rules: RuleSet, register_map: RegisterMap, code: TargetCode
) -> Iterator[list[object]]:
    alarm_codes = {
        (alarm.kind, _get_alarm_name(alarm, register_map)): alarm.code
        for alarm in register_map.alarms
    }
    verdict_codes = {label: number for number, label in enumerate(register_map.classes, 1)}
    if register_map.table_mode:
        default_location = "the rule table"
    else:
        default_location = "merged or removed: see `patterncc simplify`"

    for rule in sorted((*rules.rules, *rules.alarms), key=lambda rule: rule.number):
        labels = [vote.label for vote in rule.votes]
        alarm_keys = [("rule", rule.alarm), *(("class", label) for label in labels)]
        locations = code.rule_locations.get(rule.number, [default_location])
        yield [
            f"R{rule.number}",
            rule.location.line if rule.location else "",
            rule.format_source(),
            " ".join(str(verdict_codes[label]) for label in labels),
            " ".join(str(number) for key, number in alarm_codes.items() if key in alarm_keys),
            ", ".join(dict.fromkeys(locations)),
        ]
