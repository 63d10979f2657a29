"""Times the sequencer's proof on the examples, and on recipes up to the stated size limits."""

import tempfile
import time
from pathlib import Path

from patterncc import compile_program, load_plant, load_recipe, load_rules
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.config.recipe_file import parse_recipe
from patterncc.simulator.build_directory import read_artifacts
from patterncc.verify.context import VerificationContext
from patterncc.verify.sequencer.prover import prove_sequencer

EXAMPLES = Path(__file__).parents[1] / "examples"
SIZES = ((8, 4, 4), (1, 32, 2), (32, 3, 2), (1, 3, 100))  # loops, steps in each, stages


def generate_vessels(loop_count, step_count, stage_count):
    """Return a plant and a recipe in which each loop fills and drains a separate vessel."""
    plant = ""
    recipe = ""
    for loop in range(loop_count):
        plant += f'[[output]]\nname = "in {loop}"\naddress = "%QX{loop}.0"\n'
        plant += f'[[output]]\nname = "out {loop}"\naddress = "%QX{loop}.1"\n'
        plant += f'opposes = ["in {loop}"]\n'
        recipe += f'[[loop]]\nname = "loop {loop}"\nevery = "3 h"\ndrain = "drain {loop}"\n'
        for step in range(step_count - 1):
            outputs = [] if step % 2 else [f"in {loop}"]
            recipe += f'[[loop.step]]\nname = "step {loop} {step}"\ntime = 60\non = {outputs}\n'
        recipe += f'[[loop.step]]\nname = "drain {loop}"\ntime = 60\non = ["out {loop}"]\n'
    recipe += "".join(
        f'[[stage]]\nname = "stage {index}"\ndays = 1\n' for index in range(stage_count)
    )
    return parse_plant(plant), parse_recipe(recipe)


def list_programs():
    """Yield the name, rules, plant, recipe, target and table mode of each program."""
    plant = load_plant(EXAMPLES / "bioreactor/plant.toml")
    rules = load_rules(EXAMPLES / "bioreactor/table5.rules", plant)
    recipe = load_recipe(EXAMPLES / "bioreactor/immersion.toml")
    yield "bioreactor, inline", rules, plant, recipe, "k120s", False
    yield "bioreactor, table", rules, plant, recipe, "k120s", True
    plant = load_plant(EXAMPLES / "farm/plant.toml")
    yield "farm", None, plant, load_recipe(EXAMPLES / "farm/recipe.toml"), "k120s", False
    for size in SIZES:
        name = "loops x steps x stages = {} x {} x {}".format(*size)
        yield name, None, *generate_vessels(*size), "codesys", False


def measure_proof_time(rules, plant, recipe, target, table):
    """Return the CPU seconds of the proof, which raises unless it succeeds."""
    build = compile_program(rules, plant, target, recipe, table)
    with tempfile.TemporaryDirectory() as directory:
        build.save(directory)
        artifacts = read_artifacts(directory, target)
    context = VerificationContext(artifacts, artifacts.lift_program(plant), plant, rules, recipe)
    start = time.process_time()
    prove_sequencer(context, build.symbols)
    return time.process_time() - start


def main():
    print("| Program | Target | Time |\n|---|---|--:|")
    for name, rules, plant, recipe, target, table in list_programs():
        seconds = measure_proof_time(rules, plant, recipe, target, table)
        print(f"| {name} | {target} | {seconds:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
