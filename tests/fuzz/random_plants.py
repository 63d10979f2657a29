"""Seeded random plants and recipes that mix every option. Some are refused by `compile`."""

import re

from tests.random_rules import PLANT

OUTPUT_NAMES = ["in", "out", "vent", "air", "pump", "fan", "in 2", "out 2"]
VESSEL_LOOPS = [
    [("push", ["in"]), ("immerse", []), ("withdraw", ["out"])],
    [("push", ["in"]), ("withdraw", ["out"])],
    [("fill", ["in", "pump"]), ("soak", ["air"]), ("empty", ["out", "pump"])],
    [("push", ["pump"]), ("immerse", ["vent"]), ("withdraw", ["pump", "out"]), ("rest", [])],
    [("wait", []), ("push", ["in"]), ("withdraw", ["out"]), ("aerate", ["air"])],
    [("push", ["in"]), ("immerse", ["vent"]), ("withdraw", ["out"]), ("bank 1", ["vent"])],
    [("withdraw", ["out"])],
    [("push", ["in"])],
]
OTHER_LOOPS = [[("blow", ["fan"])], [("fill 2", ["in 2"]), ("empty 2", ["out 2"])]]
OPPOSING_OUTPUT_CANDIDATES = {
    "in": ["out"],
    "out": ["vent", "air"],
    "air": ["in", "fan"],
    "in 2": ["out 2"],
}


def sample_lines(rng, *lines):
    return "".join(f"{line}\n" for line in lines if rng.random() < 0.5)


def generate_plant(rng, target, recipe_text, has_sensors=True):
    text = PLANT.replace("period = 1", f"period = {rng.choice([0.2, 0.5, 1, 7.3])}")
    if not has_sensors:
        text = "[plc]\n"
    if target == "xgb":
        text += 'cpu = "XBC-H"\n'
    text += sample_lines(rng, 'begin = "P0003"', 'start_steps = ["push", "blow"]')
    if has_sensors:
        text += sample_lines(rng, 'spare_classes = ["spare 1", "spare 2"]')
    safe_on = rng.choice([[], [], ["out"], ["vent"], ["vent", "fan"]])
    for index, name in enumerate(rng.sample(OUTPUT_NAMES, len(OUTPUT_NAMES))):
        opposed = [
            other for other in OPPOSING_OUTPUT_CANDIDATES.get(name, []) if rng.random() < 0.6
        ]
        text += f'[[output]]\nname = "{name}"\naddress = "P005{index}"\nopposes = {opposed}\n'
        if name in safe_on:
            text += 'safe = "on"\n'
    text += '[[output]]\nname = "heat"\naddress = "D4984"\nrange = [-5, 40]\ncounts = [-900, 0]\n'
    text += "[limits]\n"
    for name in re.findall(r'name = "(?!stage|loop)(.*)"', recipe_text):
        is_drain = re.match("withdraw|empty", name)
        text += f'"{name}" = [1, 100]\n' if is_drain else sample_lines(rng, f'"{name}" = [0, 100]')
    text += "[alarms]\nrules = ['high', 'low']\n"
    text += sample_lines(rng, 'horn = "P0042"', 'healthy = "P0043"', 'lamps = ["P0044", "P0045"]')
    text += sample_lines(rng, 'acknowledge = "P0001"', 'reset = "P0002"', "overdue = 40000")
    faults = rng.sample(["leak", "block", "low"], rng.randint(0, 2)) if has_sensors else []
    for name in faults:
        text += f'[[fault]]\nname = "{name}"\npriority = {rng.randint(1, 3)}\n'
        boost = f'boost = {{ output = "{rng.choice(OUTPUT_NAMES)}", time = 3, retries = 2 }}'
        options = ["shadow = true", "stop = true", boost]
        if name != "low":  # "low" is an ALARM rule, and `confirm` is for classes
            options.append("confirm = [2, 3]")
        text += sample_lines(rng, *rng.sample(options, 3))
    text += "[memory]\nbank = 400\n"
    if target in ("k120s", "xgb"):
        text += sample_lines(
            rng, 'words = "D0001..D2999"', 'bits = "M0025..M099F"', "first_step = 77"
        )
    elif rng.random() < 0.5:
        text = re.sub(r'"D\d\d(\d\d)"', r'"%MW\1"', text)
        text = re.sub(r'"P000(\d)"', r'"%IX0.\1"', text)
        text = re.sub(r'"P00(\d)(\d)"', r'"%QX\1.\2"', text)
    return text


def generate_recipe(rng):
    loops = [rng.choice(VESSEL_LOOPS), *rng.sample(OTHER_LOOPS, rng.randint(0, 1))]
    has_setpoint = rng.random() < 0.5
    text = ""
    for number, steps in enumerate(loops):
        text += f'[[loop]]\nname = "loop {number}"\nevery = {rng.randint(30_000, 90_000)}\n'
        drain = next((name for name, _ in steps if re.match("withdraw|empty", name)), None)
        text += f'drain = "{drain}"\n' if drain and rng.random() < 0.9 else "drain = false\n"
        for name, outputs in steps:
            seconds = rng.choice([1, 2, rng.randint(3, 99), int(name == drain)])
            text += f'[[loop.step]]\nname = "{name}"\ntime = {seconds}\non = {outputs}\n'
            if name in ("aerate", "bank 1"):
                text += "fills = false\n"
    first_step = loops[0][0][0]
    for number in range(rng.randint(1, 2)):
        text += f'[[stage]]\nname = "stage {number}"\ndays = 1\n'
        text += sample_lines(rng, f'times."{first_step}" = 50')
        if has_setpoint:
            text += f"setpoints.heat = {rng.randint(-5, 40)}\n"
    return text
