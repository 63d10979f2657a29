"""A small plant and rules with every kind of predicate, compiled into a build directory."""

import re
from importlib.resources import files

from patterncc.api.compiling import compile_program

BIOREACTOR = files("patterncc.examples") / "bioreactor"
SENSOR = """
[[sensor]]
name = "{}"
unit = "bar"
range = [0, 4]
counts = [0, 4000]
address = "{}"
"""
PLANT = f"""
[cycle]
samples = 6
period = 1
{SENSOR.format("Pa", "D4980")}{SENSOR.format("Pb", "D4981")}
[plc]
start = "P0000"
verdict = "D3400"
classes = ["normal", "leak", "block"]
"""
RULES = """
CLASSES normal, leak, block
IF Pa2 <= 1.234 AND deltaPb4 > 0.077 THEN leak WEIGHT 30
IF Pb6 >= 2.345 AND deltaPb1 < 0.5555 THEN block WEIGHT 20
IF Pa5 > 0.987 THEN normal WEIGHT 10
ALARM IF Pa3 <= 0.432 THEN burst
"""
VALVES = """
[[output]]
name = "push_valve"
address = "P0040"
safe = "off"
opposes = ["withdraw_valve"]

[[output]]
name = "withdraw_valve"
address = "P0041"
safe = "off"

[limits]
withdraw = ["5 s", "2 min"]
"""
RECIPE = """
[[loop]]
name = "immersion"
every = "12 h"
drain = "withdraw"
step = [
    { name = "push", time = "20 s", on = ["push_valve"] },
    { name = "immerse", time = "31 s" },
    { name = "withdraw", time = "17 s", on = ["withdraw_valve"] },
]

[[stage]]
name = "only"
days = 1
"""


class BuildFixture:
    def __init__(self, root, target, table=False, rules=RULES, plant=PLANT, recipe=None):
        self.directory = root / "build"
        self.rules = _write_input(root / "a.rules", rules)
        self.plant = _write_input(root / "plant.toml", plant)
        self.recipe = _write_input(root / "recipe.toml", recipe)
        compile_program(self.rules, self.plant, target, self.recipe, table).save(self.directory)

    @property
    def verify_arguments(self):
        """The arguments of `verify` without the proof, which is tested separately."""
        rules = [self.rules] if self.rules else []
        recipe = ["--recipe", self.recipe] if self.recipe else []
        return ["verify", "--no-proof", *rules, "--plant", self.plant, self.directory, *recipe]


def replace_in_code(path, pattern, replacement):
    """Edit the first line of code in `path` that matches `pattern`, and return its number."""
    lines = path.read_text().split("\n")
    for index, line in enumerate(lines):
        if not line.lstrip().startswith((";", "(*")) and re.search(pattern, line):
            lines[index] = re.sub(pattern, replacement, line, count=1)
            path.write_text("\n".join(lines))
            return index + 1
    raise AssertionError(f"{pattern} is not in {path.name}")


def _write_input(path, text):
    if not text:
        return None
    path.write_text(text)
    return path
