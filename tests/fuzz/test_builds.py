"""Any mixture of a plant's options, a recipe and rules that compiles is proven by `verify`."""

from hypothesis import note, reject

from patterncc import InputError, compile_program, verify_program
from patterncc.backends.registry import TARGETS
from tests.fuzz.mutation import make_fuzz_test
from tests.fuzz.random_plants import generate_plant, generate_recipe
from tests.random_rules import generate_rule_set


@make_fuzz_test(5)
def test_any_build_is_proven(tmp_path_factory, rng):
    directory = tmp_path_factory.mktemp("build")
    target = rng.choice([name for name in TARGETS if name != "k120s-economy"])
    table = rng.random() < 0.5
    has_sensors = rng.random() < 0.85
    has_recipe = rng.random() < 0.85 or not has_sensors
    rules, plant, recipe = (directory / name for name in ("a.rules", "plant.toml", "recipe.toml"))
    rules.write_text(generate_rule_set(rng.randrange(10**6)).format_rules())
    recipe.write_text(generate_recipe(rng))
    plant.write_text(generate_plant(rng, target, recipe.read_text(), has_sensors))
    note(f"{directory}: {target=}, {table=}, {has_sensors=}, {has_recipe=}")
    if not has_sensors:
        rules = None
    if not has_recipe:
        recipe = None
    try:
        compile_program(rules, plant, target, recipe, table).save(directory)
    except InputError:
        reject()
    result = verify_program(rules, plant, directory, recipe)
    assert result.proven, result.failure
