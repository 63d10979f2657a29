"""A plant so small that the interpreter can evaluate every possible cycle, and rules for it."""

from itertools import product

import numpy as np

from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.rules.parser import parse_rules
from patterncc.verify.testing.vectors import convert_counts_to_cycles

SENSOR = '[[sensor]]\nname = "{}"\nrange = [-1, 1]\ncounts = [0, 4]\naddress = "{}"\n'
PLANT = parse_plant(
    f"""
[cycle]
samples = 2
period = 1
{SENSOR.format("Pa", "D4980")}{SENSOR.format("Pb", "D4981")}
[plc]
start = "P0000"
""",
    "plant.toml",
)
ALL_CYCLES = convert_counts_to_cycles(
    np.array(list(product(range(5), repeat=4))).reshape(-1, 2, 2), PLANT
)
_FEATURES = ["Pa1", "Pa2", "Pb1", "Pb2", "deltaPa2", "Pa1 - Pb2", "mean(Pb1..2)"]


def _generate_predicate(rng):
    relation = rng.choice(["<=", "<", ">", ">=", "=", "<>"])
    return f"{rng.choice(_FEATURES)} {relation} {rng.choice([-0.5, -0.3, 0, 0, 0.25, 0.5])}"


def generate_rule_line(rng, is_ordered):
    condition = " AND ".join(_generate_predicate(rng) for _ in range(rng.randint(1, 2)))
    if rng.random() < 0.2:
        return f"ALARM IF {condition} THEN burst"
    weight = "" if is_ordered else f" WEIGHT {rng.choice([1, 1, 2, 2.5, -1])}"
    return f"IF {condition} THEN {rng.choice('abc')}{weight}"


def parse_rule_lines(lines, is_ordered):
    header = ["CLASSES a, b, c", "ORDERED" if is_ordered else ""]
    return parse_rules("\n".join([*header, *lines]), "r", PLANT)
