"""A mutated input gives an actionable error, or else compiles to code that the simulator runs."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from patterncc import (
    InputError,
    ask,
    compile_program,
    import_model,
    init_plant,
    load_plant,
    load_rules,
    new_campaign,
    simplify_rules,
    summary,
    tell,
)
from patterncc.backends.registry import TARGETS
from patterncc.verify.plc import Plc
from tests.frontend.test_import import EXPORT_TEXT_TREE, PRINTED_MODELS
from tests.fuzz.mutation import allow_actionable_errors, make_fuzz_test, mutate_text

ROOT = Path(__file__).parents[2]
RULES = """SENSORS Ps, Pfv, mode
CLASSES normal, leak, "blocked hose"
DEFAULT normal
DECIDE AT 5
IF Ps3 <= 0.10 AND mode = "push" THEN leak WEIGHT 2, normal WEIGHT -0.5
IF mean(Pfv1..4) - mean(Ps2..5) > 0.2 AND deltaPs(4) <> 0.01 THEN "blocked hose" WEIGHT 300
leak\t[Pfv5 ≤ 0.02] ∧ [Ps_2 > 0.00]\t85%
ALARM IF Pfv2 <= 0.01 AND deltaPfv1 > 0 THEN "no air"
"""
PLANT = """[cycle]
samples = 6
period = 1
[[sensor]]
name = "Ps"
unit = "bar"
range = [-0.1, 0.3]
counts = [0, 4000]
valid = [-0.05, 0.25]
address = "D4980"
[[sensor]]
name = "Pfv"
unit = "bar"
range = [-0.1, 0.3]
counts = [0, 4000]
address = "D4981"
[[sensor]]
name = "mode"
values = ["push", "rest"]
once = true
address = "D0900"
[plc]
cpu = "XBC-H"
start = "P0000"
begin = "P0003"
verdict = "D3400"
classes = ["normal", "leak", "blocked hose"]
start_steps = ["push"]
[[output]]
name = "push_valve"
address = "P0040"
opposes = ["withdraw_valve"]
[[output]]
name = "withdraw_valve"
address = "P0041"
safe = "on"
[[output]]
name = "heat"
address = "D4984"
range = [10, 40]
counts = [0, 4000]
safe = 15
[limits]
withdraw = [2, 300]
[alarms]
rules = ["no air"]
not_judged = 3
overdue = 14400
acknowledge = "P0001"
reset = "P0002"
horn = "P0042"
lamps = ["P0045", "P0046"]
[[fault]]
name = "leak"
priority = 1
confirm = [2, 3]
boost = { output = "push_valve", time = 20, retries = 2 }
[[fault]]
name = "no air"
stop = true
[memory]
words = "D1000..D2999"
retained = "D3500..D4499"
bits = "M1000..M189F"
timers = "T100..T239"
labels = "0..9"
steps = 8000
first_step = 400
bank = 120
[modbus]
base = 1024
"""
RECIPE = """[[loop]]
name = "immersion"
every = 21600
drain = "withdraw"
[[loop.step]]
name = "push"
time = "1 min"
on = ["push_valve"]
[[loop.step]]
name = "immerse"
time = 120
[[loop.step]]
name = "withdraw"
time = 60
on = ["withdraw_valve"]
[[stage]]
name = "first"
days = 1
setpoints = { heat = 24.5 }
[[stage]]
name = "second"
days = 2
times = { immersion = "8 h", immerse = 0 }
setpoints = { heat = 20 }
"""
INPUTS = {"a.rules": RULES, "plant.toml": PLANT, "recipe.toml": RECIPE}
TRAINING = pd.DataFrame(
    {"a": [1, 2] * 17, "flow": [9] * 9 + [11] * 25, "mode": ["<1 and up"] * 30 + ["off"] * 4}
    | {"y": ["bad"] * 9 + ["good"] * 25}
)


WEKA_PATTERNS = (
    "flow <= 10.00[1.00 0.00]\nflow > 10.00 AND mode != off[0.00 0.84]\nNum patterns: 2]"
)
MODELS = [*PRINTED_MODELS.values(), EXPORT_TEXT_TREE, WEKA_PATTERNS]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_texts(texts_by_name):
    for name, text in texts_by_name.items():
        Path(name).write_text(text, encoding="utf-8")


def simulate_build(build, plant):
    """Load `build` in the simulator, which checks its syntax and memory, and load its settings."""
    build.save("out")
    plc = Plc.load("out", load_plant(plant), build.target)
    plc.scan()
    plc.load_settings()
    plc.raise_first_trap()


def check_rules_reload(rules):
    rules.save("saved.rules")
    assert load_rules("saved.rules").test_count == rules.test_count


@pytest.mark.parametrize("target", TARGETS)
def test_the_unmutated_inputs_compile(target):
    write_texts(INPUTS)
    build = compile_program("a.rules", "plant.toml", target, "recipe.toml", table=True)
    assert (build.rules, build.tests) == (4, 8)


def test_the_unmutated_rules_and_models_reload():
    write_texts(INPUTS)
    check_rules_reload(simplify_rules("a.rules").rules)
    for model in MODELS:
        write_texts({"model.txt": model})
        check_rules_reload(import_model("model.txt", TRAINING).rules)


@pytest.mark.parametrize("name", INPUTS)
@make_fuzz_test(25)
def test_a_mutated_input_is_refused_or_compiles_to_valid_code(name, rng):
    write_texts(INPUTS | {name: mutate_text(rng, INPUTS[name])})
    recipe = rng.choice(["recipe.toml", "recipe.toml" if name == "recipe.toml" else None])
    target = rng.choice(list(TARGETS))
    table = rng.random() < 0.5
    with allow_actionable_errors(InputError):
        build = compile_program("a.rules", "plant.toml", target, recipe, table)
        simulate_build(build, "plant.toml")


@make_fuzz_test(25)
def test_mutated_rules_are_refused_or_can_be_simplified_and_given_a_plant(rng):
    write_texts({"a.rules": mutate_text(rng, RULES)})
    simplified_rules = None
    with allow_actionable_errors(InputError):
        simplified_rules = simplify_rules("a.rules").rules
        plant = init_plant("a.rules").plant
        simulate_build(compile_program("a.rules", plant, "k120s"), plant)
    if simplified_rules:
        check_rules_reload(simplified_rules)


@make_fuzz_test(80)
def test_a_mutated_model_is_refused_or_imports_with_or_without_its_data(rng):
    write_texts({"model.txt": mutate_text(rng, rng.choice(MODELS))})
    rules = None
    with allow_actionable_errors(InputError):
        rules = import_model("model.txt", rng.choice([None, TRAINING])).rules
    if rules:
        check_rules_reload(rules)


def test_a_mutated_campaign_is_refused_or_can_be_summarized_and_continued(tmp_path):
    shutil.copytree(ROOT / "examples" / "bioreactor", tmp_path, dirs_exist_ok=True)
    new_campaign("campaign.toml", "c.toml")
    sheet_path = ask("c.toml").sheet
    sheet = pd.read_csv(sheet_path)
    sheet.assign(**{"shoots (per explant)": [3, 5, 4, 8, 6]}).to_csv(sheet_path, index=False)
    tell("c.toml", sheet_path)
    valid_text = Path("c.toml").read_text(encoding="utf-8")

    def check_campaign(text):
        write_texts({"c.toml": text})
        for old_sheet in Path().glob("*.csv"):
            old_sheet.unlink()
        summary("c.toml")
        assert ask("c.toml").sheet.is_file()

    @make_fuzz_test(15)
    def check_mutated_campaign(rng):
        with allow_actionable_errors(InputError):
            check_campaign(mutate_text(rng, valid_text))

    check_campaign(valid_text)
    check_mutated_campaign()
