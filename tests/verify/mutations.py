"""Small programs of each kind, seeded one-token edits of them, and a replay of a refutation."""

import random
import re
from pathlib import Path

from patterncc import compile_program, load_plant
from patterncc.simulator import machine_ir
from patterncc.verify.equivalence.events import (
    IDLE_SCAN_MS,
    IdleEvent,
    PowerCutEvent,
    PowerUpEvent,
    ScanEvent,
    SetInputEvent,
    WriteFieldEvent,
)
from patterncc.verify.plc import Plc

SENSOR = (
    '[[sensor]]\nname = "{}"\nunit = "bar"\nrange = [0, 4]\ncounts = [0, 4000]\naddress = "{}"\n'
)
PLANT = f"""
[cycle]
samples = 5
period = 1
{SENSOR.format("Pa", "D4980")}{SENSOR.format("Pb", "D4981")}
[plc]
start = "P0000"
verdict = "D3400"
begin = "P0003"
classes = ["normal", "leak", "block"]
[alarms]
acknowledge = "P0001"
reset = "P0002"
horn = "P0042"
healthy = "P0043"
[memory]
bank = 127
"""
VALVES = """
[[output]]
name = "push_valve"
address = "P0040"
opposes = ["withdraw_valve"]
[[output]]
name = "withdraw_valve"
address = "P0041"
opposes = ["vent"]
[[output]]
name = "vent"
address = "P0044"
[[output]]
name = "blower"
address = "P0045"
[limits]
push = ["6 s", "5 min"]
immerse = ["2 s", "15 min"]
withdraw = ["3 s", "40 s"]
[[fault]]
name = "leak"
stop = true
[[fault]]
name = "block"
boost = { output = "blower", time = "4 s", retries = 2 }
"""
RULES = """
CLASSES normal, leak, block
IF Pa2 <= 1.234 AND deltaPb4 > 0.077 THEN leak WEIGHT 30
IF Pa2 <= 1.234 AND Pb1 > 0.4 AND Pb1 <= 2.9 THEN leak WEIGHT 11, normal WEIGHT -4
IF Pb5 >= 2.345 AND deltaPb1 < 0.555 THEN block WEIGHT 20
IF mean(Pa2..4) > 1.5 AND Pb3 <> 1 THEN block WEIGHT 10
IF Pa5 > 0.987 THEN normal WEIGHT 10
IF Pa1 > 3.1 AND deltaPa3 <= 0 THEN normal WEIGHT 21
ALARM IF Pa3 <= 0.432 THEN burst
ALARM IF deltaPb2 > 1 AND Pa1 > 2 THEN surge
"""
RECIPE_RULES = """
DEFAULT normal
IF Pa2 <= 0.5 THEN leak
IF Pb3 > 2.5 AND Pa2 > 0.5 THEN block
"""
RECIPE = """
[[loop]]
name = "immersion"
every = "3 h"
drain = "withdraw"
step = [
    { name = "push", time = "8 s", on = ["push_valve"] },
    { name = "immerse", time = "5 s" },
    { name = "withdraw", time = "6 s", on = ["withdraw_valve"] },
]
[[stage]]
name = "first"
days = 1
[[stage]]
name = "second"
days = 1
times.immerse = "9 s"
"""
PROGRAM_KINDS = ("inline", "table", "recipe", "table with recipe")
TARGETS = ("k120s", "st")

INTERCHANGEABLE_OPERATORS = [
    ("<=", "<", ">", ">=", "=", "<>"),
    ("AND", "OR"),
    ("ANDD", "ORD"),
    ("+", "-"),
    ("ADD", "SUB"),
    ("DADD", "DSUB"),
    ("INC", "DEC"),
    ("DINC", "DDEC"),
    ("WAND", "WOR", "WXOR"),
    ("XOR", "OR"),
    ("TRUE", "FALSE"),
    ("NOT", ""),
]
TOKEN = re.compile(r":=|=>|<=|>=|<>|[<>=+-]|16#\w+|T#\w+|\w+")
MAX_UNSKIPPED_MS = 100_000


def locate_signals(plant):
    """Return the text `plant` with IEC addresses for its sensors, start input and verdict."""
    addresses = {"D4980": "%IW0", "D4981": "%IW1", "P0000": "%IX0.0", "D3400": "%QW0"}
    return re.sub("|".join(addresses), lambda match: addresses[match[0]], plant)


class EditedBuild:
    """A build in `root / "reference"`, and a copy in `root / "edited"` with one edit at a time."""

    def __init__(self, root, kind, target):
        root = Path(root)
        has_recipe = "recipe" in kind
        self.target = target
        self.reference_directory = root / "reference"
        self.edited_directory = root / "edited"
        self.rules = root / "a.rules"
        self.plant = root / "plant.toml"
        self.recipe = root / "recipe.toml" if has_recipe else None
        self.rules.write_text(RECIPE_RULES if has_recipe else RULES)
        self.plant.write_text(PLANT + VALVES if has_recipe else PLANT)
        if self.recipe:
            self.recipe.write_text(RECIPE)
        build = compile_program(self.rules, self.plant, target, self.recipe, "table" in kind)
        build.save(self.reference_directory)
        build.save(self.edited_directory)
        self.code_files = {
            name: text for name, text in build.files.items() if name.endswith((".st", ".lst"))
        }

    def apply_edit(self, seed):
        """Write the code with one seeded edit, and return a description of that edit."""
        rng = random.Random(seed)
        (edited_name,) = rng.choices(
            list(self.code_files), [len(text) for text in self.code_files.values()]
        )
        edited_text, description = mutate_code(
            self.code_files[edited_name], self.target != "st", rng
        )
        for name, text in self.code_files.items():
            (self.edited_directory / name).write_text(
                edited_text if name == edited_name else text, "utf-8"
            )
        return f"{edited_name}, {description}"

    def load_plcs(self):
        plant = load_plant(self.plant)
        return [
            Plc.load(directory, plant, self.target)
            for directory in (self.reference_directory, self.edited_directory)
        ]


def mutate_code(text, is_listing, rng):
    """Return `text` with one changed token or one deleted line, and a description of the edit."""
    comment_pattern = r";.*" if is_listing else r"\(\*.*?\*\)"
    code = re.sub(comment_pattern, lambda comment: " " * len(comment[0]), text)
    lines = text.split("\n")
    code_lines = code.split("\n")
    body_start = 0
    if not is_listing:
        body_start = 1 + max(index for index, line in enumerate(code_lines) if line == "END_VAR")
    # The last line of code ends the program, and is never edited.
    body_indices = _list_code_indices(code_lines, body_start)[:-1]
    kind = rng.choice(["constant", "operator", "address", "dropped line"])
    if kind == "dropped line":
        index = rng.choice(body_indices)
        description = f"dropped line {index + 1}: {lines[index].strip()}"
        lines[index] = ""
        if is_listing:
            _renumber_steps(lines, code_lines, index)
        return "\n".join(lines), description

    first_token = 1 if is_listing else 0  # a line of a listing begins with its step number
    tokens = [
        (index, token)
        for index in body_indices
        for token in list(TOKEN.finditer(code_lines[index]))[first_token:]
    ]
    name_groups = _group_names(sorted({token[0] for _, token in tokens}), code, is_listing)
    while True:
        index, token = rng.choice(tokens)
        replacements = _list_replacements(kind, token[0], name_groups, is_listing)
        if choices := [choice for choice in replacements if choice != token[0]]:
            line = lines[index]
            replacement = rng.choice(choices)
            lines[index] = line[: token.start()] + replacement + line[token.end() :]
            description = f"{kind}, line {index + 1}: {token[0]} -> {replacement} in {line.strip()}"
            return "\n".join(lines), description


def _list_code_indices(code_lines, start):
    return [index for index in range(start, len(code_lines)) if code_lines[index].strip()]


def _renumber_steps(lines, code_lines, deleted_index):
    """Close the gap in the step numbers of `lines` at `deleted_index`, as the PLC's editor does."""
    steps = {
        index: int(code_lines[index].split()[0])
        for index in _list_code_indices(code_lines, deleted_index)
    }
    deleted_step = steps.pop(deleted_index)
    gap = next(iter(steps.values())) - deleted_step
    for index, step in steps.items():
        lines[index] = re.sub(r"\d+", f"{step - gap:04}", lines[index], count=1)


def _group_names(names, code, is_listing):
    """Group the addresses by area and length, and the variables by their declared type."""
    if is_listing:
        keys = {
            name: (name[0], len(name)) for name in names if re.fullmatch(r"[DMPT]\d[0-9A-F]+", name)
        }
    else:
        types = dict(re.findall(r"(?m)^ +(\w+) : (BOOL|INT|DINT|TIME|ARRAY)\b", code))
        keys = {name: types[name] for name in names if name in types}
    return [[name for name in keys if keys[name] == key] for key in dict.fromkeys(keys.values())]


def _list_replacements(kind, token, name_groups, is_listing):
    if kind != "constant":
        groups = INTERCHANGEABLE_OPERATORS if kind == "operator" else name_groups
        return next((group for group in groups if token in group), ())
    if number := re.fullmatch(r"(16#|h)([0-9A-F]+)", token):
        return [f"{number[1]}{int(number[2], 16) ^ 1 << bit:04X}" for bit in range(16)]
    if number := re.fullmatch(r"(T#|)(\d+)(m?s|)", token):
        width = len(token) if is_listing else 1
        values = (int(number[2]) + step for step in (-1, 1))
        return [f"{number[1]}{value:0{width}}{number[3]}" for value in values if value >= 0]
    return ()


def has_difference_after(plcs, events):
    """Apply `events` to the reference and the edited PLC, and return whether they then differ."""
    for event in events:
        for plc in plcs:
            apply_event(plc, event)
    reference, edited = plcs
    assert not reference.traps
    if edited.traps or read_signals(reference) != read_signals(edited):
        return True
    if reference.program.step_count is None:
        return False
    return read_free_memory(reference, edited) != read_free_memory(reference, reference)


def read_signals(plc):
    """Return the cells of every port and field."""
    spans = [(cells, cells) for cells in plc.ports.values()]
    spans += [(elements[0], elements[-1]) for elements in plc.fields.values()]
    return [plc.memory[first.start : last.stop] for first, last in spans]


def read_free_memory(reference, plc):
    """Return the D, M and P cells of `plc` that the listing on `reference` never mentions."""
    body = reference.program.body
    used_cells = {
        cell
        for cell, _ in (*machine_ir.iter_written_cells(body), *machine_ir.iter_read_cells(body))
    }
    areas = (area for area in reference.program.variables if area.name in ("D", "M", "P"))
    return [
        plc.memory[cell]
        for area in areas
        for cell in range(area.first_cell, area.first_cell + area.size)
        if cell not in used_cells
    ]


def apply_event(plc, event):
    match event:
        case PowerUpEvent(phase):
            plc.reset_memory(phase)
        case PowerCutEvent(phase, lost_variable):
            plc.simulate_power_cut(phase)
            if lost_variable:
                plc.write_cells(plc.program.locate_cells(lost_variable), 0)
        case ScanEvent(ms):
            plc.scan(ms)
        case IdleEvent(ms):
            plc.run(ms, IDLE_SCAN_MS, skip_idle=ms > MAX_UNSKIPPED_MS)
        case WriteFieldEvent(field, values):
            plc.write_array(field, values)
        case SetInputEvent(name, value) if name in plc.ports:
            plc.set_input(name, value)
        case SetInputEvent(address, value):
            plc.write_cells(plc.program.locate_cells(address), value)
