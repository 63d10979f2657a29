"""The PLCopen XML back ends: `plcopen` for OpenPLC and Beremiz, and `codesys`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from html import unescape
from typing import NamedTuple

from patterncc.abi import targets
from patterncc.backends.st import runtimes
from patterncc.backends.st.addresses import uses_plugin_addresses
from patterncc.backends.st.costs import StructuredTextCostModel
from patterncc.backends.st.located_memory import get_base_register
from patterncc.backends.st.modbus_window import LocatedProgram
from patterncc.backends.st.portable import (
    create_iec_target,
    create_target_code,
    find_rule_locations,
    format_header_lines,
)
from patterncc.backends.st.program_units import BANK_TYPE, StDeclaration, StProgramUnit
from patterncc.backends.st.runtimes import IecRuntime
from patterncc.backends.st.window_variables import REGISTER_ARRAY
from patterncc.backends.target import Target, TargetCode
from patterncc.ir.plant import Plant
from patterncc.lowering.lowered_program import LoweredProgram
from patterncc.support.templates import render_template

_ELEMENT_NAMES_BY_BLOCK = frozendict(
    {
        "VAR_INPUT": "inputVars",
        "VAR_OUTPUT": "outputVars",
        "VAR_IN_OUT": "inOutVars",
        "VAR RETAIN": "localVars",
        "VAR": "localVars",
    }
)
_MAX_EDITOR_ENTITIES = 1000  # OpenPLC Editor rejects a file with more entities, such as &lt;
_MAX_CODESYS_REGISTERS = 4096  # in its Modbus server


@dataclass(frozen=True)
class _PlcopenProfile:
    spec: targets.TargetSpec
    select_runtime: Callable[[Plant], IecRuntime]
    namespace_version: str
    is_full_project: bool  # it has a task, and its text is in the only form that Beremiz opens


class _VariableList(NamedTuple):
    element_name: str
    is_retained: bool
    declarations: list[StDeclaration]


def _group_variables(unit: StProgramUnit, runtime: IecRuntime) -> list[_VariableList]:
    """Return the XML variable lists of `unit`.

    OpenPLC Editor imports nothing from an element that occurs twice. On other runtimes, located
    variables get a separate list.
    """
    variable_lists = []
    for block, declarations in unit.group_declarations():
        located = [declaration for declaration in declarations if declaration.address]
        unlocated = [declaration for declaration in declarations if not declaration.address]
        groups = [located + unlocated] if runtime is runtimes.OPENPLC else [located, unlocated]
        variable_lists += [
            _VariableList(_ELEMENT_NAMES_BY_BLOCK[block], block == "VAR RETAIN", group)
            for group in groups
            if group
        ]
    return variable_lists


def _list_setup_steps(located_program: LocatedProgram) -> Iterator[str]:
    """Yield what the engineer must set in the runtime for `located_program`."""
    runtime, window = located_program.runtime, located_program.window
    ranges = window.list_ranges()
    first_address, _ = ranges[0]
    last_start, last_length = ranges[-1]
    end_number = last_start.number + last_length
    if runtime is runtimes.OPENPLC:
        yield (
            "in OpenPLC v3, enable persistent storage with a polling rate of 1 s. Without it, "
            "each restart loses the state and raises an alarm."
        )
        yield "give xml2st a copy named plc.xml: it overwrites an input of any other name."
    elif runtime is runtimes.BEREMIZ:
        channels = first_address.area.removeprefix("%QW")
        register_count = end_number - first_address.number
        yield (
            f"in Beremiz, add a Modbus server whose memory area {channels}x "
            f"has {register_count:,} holding registers from address {first_address.number}."
        )
    elif not window.is_located:
        base_register = get_base_register(located_program.register_map.plant, runtime)
        yield (
            f"in the Modbus server device, set {end_number:,} holding registers from address "
            f"{base_register}, tick Writable, and map them to Main.{REGISTER_ARRAY}."
        )
        if end_number > _MAX_CODESYS_REGISTERS:
            yield (
                f"the Modbus server of CODESYS has at most {_MAX_CODESYS_REGISTERS:,} holding "
                "registers: use fewer samples, a smaller `bank`, or another server."
            )


def _emit_program(program: LoweredProgram, profile: _PlcopenProfile) -> TargetCode:
    register_map = program.register_map
    runtime = profile.select_runtime(register_map.plant)
    located_program = LocatedProgram(program, runtime)
    detector, main = located_program.detector, located_program.main
    units = [("functionBlock", detector), ("program", main)]
    variables = {
        "profile": profile,
        "header_lines": [f"(* {line} *)" for line in format_header_lines(program)],
        "bank_type": BANK_TYPE if detector and register_map.table_mode else None,
        "bank_words": register_map.bank_words,
        "units": [(kind, unit, _group_variables(unit, runtime)) for kind, unit in units if unit],
    }
    file_name = f"{profile.spec.name}.xml"
    text = render_template("plcopen/project.xml.j2", {**variables, "uses_cdata": False})
    rule_locations = find_rule_locations(detector, file_name, unescape(text))
    if runtime is runtimes.OPENPLC and text.count("&") > _MAX_EDITOR_ENTITIES:
        text = render_template("plcopen/project.xml.j2", {**variables, "uses_cdata": True})

    code = create_target_code(program, detector, main, {file_name: text}, rule_locations)
    code = located_program.annotate_code(code)
    return replace(code, notes=(*code.notes, *_list_setup_steps(located_program)))


def _create_target(profile: _PlcopenProfile, cost_model: StructuredTextCostModel) -> Target:
    emit_program = partial(_emit_program, profile=profile)
    return create_iec_target(profile.spec, emit_program, profile.select_runtime, cost_model)


def _select_open_runtime(plant: Plant) -> IecRuntime:
    return runtimes.BEREMIZ if uses_plugin_addresses(plant) else runtimes.OPENPLC


PLCOPEN_TARGET = _create_target(
    _PlcopenProfile(
        targets.PLCOPEN, _select_open_runtime, namespace_version="0201", is_full_project=True
    ),
    StructuredTextCostModel(operation_ns=200, has_retention_image=True),
)
CODESYS_TARGET = _create_target(
    _PlcopenProfile(
        targets.CODESYS,
        lambda plant: runtimes.CODESYS,
        namespace_version="0200",
        is_full_project=False,
    ),
    StructuredTextCostModel(operation_ns=200),
)
