"""Times the proof on the example, on mined models and on a large imported one."""

import tempfile
import time
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path

from benchmarks.compiler import write_random_rules
from patterncc.api.comparing import compare_rules
from patterncc.api.compiling import compile_program
from patterncc.api.importing import import_model
from patterncc.api.inputs import load_plant, load_recipe, load_rules
from patterncc.api.mining import mine
from patterncc.api.simplifying import simplify_rules
from patterncc.api.starting import init_plant
from patterncc.simulator.build_directory import read_artifacts
from patterncc.support.diagnostics import InputError
from patterncc.verify.context import VerificationContext
from patterncc.verify.proof.prover import prove_rules
from tests.outside_data import get_outside_data_path

BUILDS = [(target, table) for table in (False, True) for target in ("st", "k120s")]
MINED_MODELS = [("valve", 100), ("pump", 100), ("accumulator", 100), ("pump", 200)]


def generate_models():
    """Yield the name, the rules, the plant and the recipe (or None) of each model."""
    example = files("patterncc.examples") / "bioreactor"
    plant = load_plant(example / "plant.toml")
    rules = load_rules(example / "table5.rules", plant)
    yield "bioreactor", rules, plant, None
    yield "bioreactor with its recipe", rules, plant, load_recipe(example / "immersion.toml")
    with tempfile.TemporaryDirectory() as directory:
        rules = load_rules(write_random_rules(Path(directory) / "random.rules", 50), plant)
    yield "bioreactor, random rules", rules, plant, None
    for part, budget in MINED_MODELS:
        data = get_outside_data_path(f"data/cycles/hydraulic_{part}.csv.gz")
        plant = init_plant(data).plant
        rules = mine(data, plant=plant, budget=budget, trial=False, seed=0).rules
        yield f"hydraulic {part}, budget {budget}", load_rules(rules, plant), plant, None
    rules = import_model(get_outside_data_path("patterns/pbc4cip-python/accumulator.txt")).rules
    plant = init_plant(rules).plant
    yield f"PBC4cip, {len(rules.rules)} patterns", load_rules(rules, plant), plant, None


def measure_cpu_time(function):
    """Call `function`, and return its result and its CPU time as text."""
    start = time.process_time()
    return function(), f"{time.process_time() - start:.1f} s"


def measure_proof_time(rules, plant, recipe, target, table):
    with tempfile.TemporaryDirectory() as directory:
        try:
            compile_program(rules, plant, target, recipe, table).save(directory)
        except InputError:
            return "does not fit"
        artifacts = read_artifacts(directory, target)
    context = VerificationContext(artifacts, artifacts.lift_program(plant), plant, rules, recipe)
    # `prove_rules` raises unless the proof succeeds.
    _, cpu_time = measure_cpu_time(lambda: prove_rules(context, timeout=600))
    return cpu_time


def raise_first_threshold(rules, plant):
    """Return `rules` with one count added to the first threshold of the first rule."""
    first_rule = next(rule for rule in rules.rules if rule.predicates)
    predicate, *other_predicates = first_rule.predicates
    count_size = plant.sensors_by_name[predicate.feature.sensor].scale.count_size
    new_predicate = replace(predicate, threshold=predicate.threshold + count_size)
    new_rule = replace(first_rule, predicates=(new_predicate, *other_predicates))
    return replace(
        rules, rules=tuple(new_rule if rule is first_rule else rule for rule in rules.rules)
    )


def describe_comparison(result):
    if result.equal:
        return "equal"
    return "a cycle" if result.cycle else "UNDECIDED"


def measure_diff_times(rules, plant):
    """Time `diff` against the simplified `rules`, and against a change of one count."""
    for new_rules in (simplify_rules(rules, plant).rules, raise_first_threshold(rules, plant)):
        result, cpu_time = measure_cpu_time(partial(compare_rules, rules, new_rules, plant))
        yield f"{describe_comparison(result)}, {cpu_time}"


def main():
    build_names = (f"{target}, {'table' if table else 'inline'}" for target, table in BUILDS)
    headings = ["Rules", "Tests", "Means", *build_names, "diff: simplified", "diff: one count"]
    print(f"| {' | '.join(headings)} |")
    print(f"|---|{'--:|' * (4 + len(BUILDS))}")
    for name, rules, plant, recipe in generate_models():
        mean_count = sum(predicate.feature.divisor > 1 for predicate in rules.iterate_predicates())
        proof_times = (measure_proof_time(rules, plant, recipe, *build) for build in BUILDS)
        cells = (
            name,
            rules.test_count,
            mean_count,
            *proof_times,
            *measure_diff_times(rules, plant),
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
