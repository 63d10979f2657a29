"""Divides the scan program into the function block Detector and the program Main."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from patterncc.backends.st.identifiers import IdentifierTable
from patterncc.backends.st.statements import StatementWriter
from patterncc.backends.text_layout import sanitize_comment
from patterncc.ir.scan_program import (
    BLINK,
    FIRST_SCAN,
    ArrayElement,
    BlockInterface,
    Coil,
    Move,
    Section,
    Timer,
    Variable,
    Word,
    iterate_rungs,
)
from patterncc.lowering.lowered_program import LoweredProgram
from patterncc.lowering.scope import Scope
from patterncc.support.templates import render_template

DECLARATION_BLOCKS = ("VAR_INPUT", "VAR_OUTPUT", "VAR_IN_OUT", "VAR RETAIN", "VAR")
BANK_TYPE = "SettingsBank"  # an array that is passed by reference needs a named type
_TYPE_NAMES = frozendict(bit="BOOL", int="INT", long="DINT")
_MAIN_RESERVED_NAMES = ("Detector", "Main", "fbDetector", "tonBlink", "tBlinkLate")


@dataclass(frozen=True)
class StDeclaration:
    block: str  # one of DECLARATION_BLOCKS
    name: str
    type_name: str  # for an array, the type of its elements
    length: int | None = None
    description: str = ""
    initial_value: str = ""
    variable: Variable | None = None  # the variable of the scan program that it declares
    address: str = ""

    @property
    def full_type(self) -> str:
        return f"ARRAY[0..{self.length - 1}] OF {self.type_name}" if self.length else self.type_name


@dataclass(frozen=True)
class StProgramUnit:
    """A function block or a program."""

    name: str
    declarations: tuple[StDeclaration, ...]
    body: StatementWriter
    pin_identifiers: Mapping[str, str] = frozendict()  # by the pin's name in lowering

    def group_declarations(self) -> list[tuple[str, list[StDeclaration]]]:
        """Return each block that is not empty, with its declarations."""
        groups: dict[str, list[StDeclaration]] = {block: [] for block in DECLARATION_BLOCKS}
        for declaration in self.declarations:
            groups[declaration.block].append(declaration)
        return [(block, declarations) for block, declarations in groups.items() if declarations]


def build_program_units(
    program: LoweredProgram,
    predeclared_identifiers: Mapping[Word, str] = frozendict(),
    clock_identifier: str = "",
) -> tuple[StProgramUnit | None, StProgramUnit]:
    """Return the detector, or None if no section has an interface, and the program that calls it.

    `predeclared_identifiers` names the words that the caller declares. `clock_identifier` names the
    runtime's 1 s square wave; without it, the program generates one with a timer.
    """
    scope = program.scope
    body = StatementWriter(scope, IdentifierTable(*_MAIN_RESERVED_NAMES), predeclared_identifiers)
    for name in program.register_map.fields:  # declare every field first, even if it is unused
        body.format_operand(scope.get_register(name))
    clock_variables = {"blink": body.format_operand(BLINK), "clock": clock_identifier}
    body.lines += render_template("st/blink.st.j2", clock_variables).splitlines()

    detector = None
    reference_arrays = set()
    for section in program.sections:
        body.write_line("")
        body.write_comment(f"---- {section.title} ----")
        if section.interface:
            detector = _build_detector(scope, section, section.interface)
            reference_arrays = set(section.interface.arrays.values())
            _write_detector_call(body, section.interface, detector.pin_identifiers)
        else:
            body.write_statements(section.body)
    body.write_line(f"{body.format_operand(FIRST_SCAN)} := FALSE;")

    assigned_words = _find_assigned_words(program)
    declarations = [
        _declare_variable(
            variable,
            body.identifiers,
            is_assigned=variable in assigned_words,
            is_by_reference=variable in reference_arrays,
        )
        for variable in body.used_variables
    ]
    declarations += [StDeclaration("VAR", name, "TIME") for name in body.time_identifiers]
    if not clock_identifier:
        declarations.append(StDeclaration("VAR", "tBlinkLate", "TIME"))
        declarations.append(StDeclaration("VAR", "tonBlink", "TON"))
    if detector:
        declarations.append(StDeclaration("VAR", "fbDetector", "Detector"))
    return detector, StProgramUnit("Main", tuple(declarations), body)


def _find_assigned_words(program: LoweredProgram) -> set[Word]:
    """Return the targets of coils and moves, which are the actions that drive output ports."""
    rungs = (rung for section in program.sections for rung in iterate_rungs(section.body))
    return {
        action.target
        for rung in rungs
        for action in rung.actions
        if isinstance(action, Coil | Move)
    }


def _build_detector(scope: Scope, section: Section, interface: BlockInterface) -> StProgramUnit:
    identifiers = IdentifierTable("Detector")
    pins = list(_list_pins(interface))
    pin_identifiers = {pin: identifiers.allocate_identifier(pin) for _, pin, _ in pins}
    word_identifiers = {word: pin_identifiers[pin] for _, pin, word in pins}
    body = StatementWriter(scope, identifiers, word_identifiers)
    body.write_statements(section.body)
    declarations = (
        *(_declare_pin(block, pin, word, pin_identifiers[pin]) for block, pin, word in pins),
        *(_declare_variable(variable, identifiers) for variable in body.used_variables),
    )
    return StProgramUnit("Detector", declarations, body, pin_identifiers)


def _list_pins(interface: BlockInterface) -> Iterator[tuple[str, str, Word]]:
    """Yield the declaration block, the name and the word of each pin of `interface`."""
    yield from (("VAR_INPUT", pin, word) for pin, word in interface.inputs.items())
    yield from (("VAR_OUTPUT", pin, word) for pin, word in interface.outputs.items())
    yield from (("VAR_IN_OUT", pin, array) for pin, array in interface.arrays.items())


def _declare_pin(block: str, pin: str, word: Word, identifier: str) -> StDeclaration:
    variable = word if isinstance(word, Variable) else word.array
    type_name = BANK_TYPE if block == "VAR_IN_OUT" else _TYPE_NAMES[variable.kind]
    if pin == "Verdict":
        description = "0 running or none, 1.. the class, -1 not judged"
    elif isinstance(word, ArrayElement):
        description = "in counts"
    else:
        description = variable.description
    return StDeclaration(block, identifier, type_name, description=sanitize_comment(description))


def _write_detector_call(
    body: StatementWriter, interface: BlockInterface, pin_identifiers: Mapping[str, str]
) -> None:
    argument_words: dict[str, Word] = {**interface.inputs, **interface.arrays}
    arguments = (
        f"{pin_identifiers[pin]} := {body.format_operand(word)}"
        for pin, word in argument_words.items()
    )
    body.write_line(f"fbDetector({', '.join(arguments)});")
    for pin, word in interface.outputs.items():
        body.write_line(f"{body.format_operand(word)} := fbDetector.{pin_identifiers[pin]};")
    body.write_statements(interface.history_rungs)


def _declare_variable(
    variable: Variable | Timer,
    identifiers: IdentifierTable,
    *,
    is_assigned: bool = False,
    is_by_reference: bool = False,
) -> StDeclaration:
    """Declare `variable`. A port is an output if it `is_assigned`, and otherwise an input."""
    identifier = identifiers.get_identifier(variable)
    if isinstance(variable, Timer):
        return StDeclaration("VAR", identifier, "TON")
    if variable.area == "port":
        block = "VAR_OUTPUT" if is_assigned else "VAR_INPUT"
    else:
        block = "VAR RETAIN" if variable.area == "retained" else "VAR"
    return StDeclaration(
        block=block,
        name=identifier,
        type_name=BANK_TYPE if is_by_reference else _TYPE_NAMES[variable.kind],
        length=None if is_by_reference else variable.length,
        description=sanitize_comment(variable.description),
        initial_value="TRUE" if variable == FIRST_SCAN else "",
        variable=variable,
    )
