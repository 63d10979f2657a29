"""Generates seeded rules of every kind, for a plant with signed, scalar and nominal sensors."""

import random

from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.rules.parser import parse_rules

CLASSES = ["normal", "leak", "block", "kink"]
PLANT = """
[cycle]
samples = 5
period = {period}

[[sensor]]
name = "Pa"
unit = "bar"
range = [-2, 2]
counts = [-{span}, {span}]
address = "D4980"

[[sensor]]
name = "Pb"
unit = "bar"
range = [-1, 3]
counts = [-{span}, {span}]
valid = [-0.5, 3]
address = "D4981"

[[sensor]]
name = "T"
unit = "C"
range = [0, 2]
counts = [0, 20]
once = true
address = "D4982"

[[sensor]]
name = "Mode"
values = ["slow", "fast", "off"]
once = true
address = "D4983"

[plc]
start = "P0000"
verdict = "D3400"
classes = ["normal", "leak", "block", "kink"]

[alarms]
acknowledge = "P0001"
reset = "P0002"
{extra}
"""
ALARM_OPTIONS = ["", "overdue = 60", "shadow = true", '[[fault]]\nname = "leak"\nconfirm = [2, 3]']
WEIGHT_SETS = [[1], [1, 2, 3], [-3, 0.5, 2, 7], [300, 1000], [30001, -25000, 7]]


def generate_rules_and_plant(seed, max_rule_count=8):
    rng = random.Random(seed)
    plant_text = PLANT.format(
        period=rng.choice([0.5, 1, 2]),
        span=rng.choice([8, 2000, 32000]),
        extra=rng.choice(ALARM_OPTIONS),
    )
    plant = parse_plant(plant_text, "plant.toml")
    decision_sample = rng.choice([4, 5])
    is_ordered = rng.random() < 0.25
    lines = [f"CLASSES {', '.join(rng.sample(CLASSES, 4))}", f"DECIDE AT {decision_sample}"]
    if is_ordered:
        lines.append("ORDERED")
    default_label = rng.choice(CLASSES)
    if rng.random() < 0.5:
        lines.append(f"DEFAULT {default_label}")
    predicates = [_generate_predicate(rng, decision_sample) for _ in range(max_rule_count)]
    weights = rng.choice(WEIGHT_SETS)
    for _ in range(rng.randint(1, max_rule_count)):
        labels = rng.sample(CLASSES, 1 if is_ordered else rng.randint(1, 2))
        predicate_count = rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4])
        condition = " AND ".join(rng.sample(predicates, predicate_count))
        votes = (
            labels if is_ordered else [f"{label} WEIGHT {rng.choice(weights)}" for label in labels]
        )
        lines.append(f"IF {condition or 'TRUE'} THEN {', '.join(votes)}")
    for _ in range(rng.randint(0, 3)):
        condition = " AND ".join(_generate_predicate(rng, 5) for _ in range(rng.randint(1, 2)))
        lines.append(f"ALARM IF {condition} THEN {rng.choice(['burst', 'surge'])}")
    return parse_rules("\n".join(lines), "random.rules", plant), plant


def _generate_predicate(rng, last_sample):
    if rng.random() < 0.1:
        return f'Mode {rng.choice(["=", "<>"])} "{rng.choice(["slow", "fast"])}"'
    sensor = rng.choice(["Pa", "Pb"])
    sample = rng.randint(2, last_sample)
    features = [f"{sensor}{sample}"] * 3 + [
        f"delta{sensor}{sample}",
        f"Pa{sample} - Pb{sample - 1}",
        "T",
        f"mean({sensor}{sample - 1}..{sample})",
        f"mean({sensor}1..2) - mean(Pb3..4)",
    ]
    relation = rng.choice(["<=", "<", ">", ">=", "<=", ">", "=", "<>"])
    feature = rng.choice(features)
    threshold = rng.choice([0, 0, 0.25, 0.5, 1, 1.0003, -0.5, 2.5])
    return f"{feature} {relation} {threshold}"
