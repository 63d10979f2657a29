"""Measures compile time, program size and the interpreter's speed."""

import compileall
import random
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import patterncc
from benchmarks.processes import format_cli_call, measure_process
from patterncc import compile_program, import_model, init_plant, load_plant, load_rules, simulate
from patterncc.data.tables.sensor_columns import to_cycles
from patterncc.ir.interpreter import evaluate_rules
from tests.outside_data import OUTSIDE_DATA_DIRECTORY

CASE_DIRECTORY = Path(__file__).parents[1] / "golden" / "table5"
LABELS = ["normal", *(f'"fault {number}"' for number in range(1, 7))]
UNOPTIMIZED_PBC4CIP_STEPS = 16_844
LIBRARY_IMPORTS = "import typer, lark, jinja2, tomllib, bs4; from pydantic import BaseModel, Field"


def measure_compile(rules, target, directory, repeat_count):
    """Return the CPU seconds and the peak megabytes of the `compile` command."""
    arguments = [
        "compile",
        rules,
        "--plant",
        CASE_DIRECTORY / "plant.toml",
        "--target",
        target,
        "-o",
        directory,
    ]
    return measure_process(format_cli_call(*arguments), repeat_count=repeat_count)[:2]


def write_random_rules(path, count):
    """Write `count` rules of four predicates to `path`. One predicate in four is a delta."""
    rng = random.Random(count)

    def make_predicate():
        sample = f"{rng.choice(['Ps', 'Pfv', 'Pfll'])}{rng.randint(2, 70)}"
        feature, limit = rng.choice([(sample, 0.2)] * 3 + [(f"delta{sample}", 0.01)])
        return f"{feature} {rng.choice(['<=', '>'])} {rng.uniform(0, limit):.3f}"

    lines = (
        f"IF {' AND '.join(make_predicate() for _ in range(4))} "
        f"THEN {rng.choice(LABELS)} WEIGHT {rng.randint(1, 99)}"
        for _ in range(count)
    )
    path.write_text("\n".join(lines))
    return path


def measure_min_seconds(function, repeat_count=3):
    durations = []
    for _ in range(repeat_count):
        start = time.process_time()
        function()
        durations.append(time.process_time() - start)
    return min(durations)


def measure_interpreter(directory):
    plant = load_plant(CASE_DIRECTORY / "plant.toml")
    frame = simulate(cycles=100_000)
    rules = load_rules(write_random_rules(directory / "200.rules", 50), plant)
    readings = frame.drop(columns=["run", "label"])
    table = np.ascontiguousarray(readings, dtype=np.float32)
    forest = RandomForestClassifier(100, random_state=0).fit(table[::50], frame["label"][::50])
    forest_seconds = measure_min_seconds(lambda: forest.predict(table))
    cycles = to_cycles(readings, plant)
    yield "100-tree forest's predict, 100,000 simulated cycles", f"{forest_seconds:.2f} s"
    for name, count_plant in (("exact decimals", None), ("the plant's counts", plant)):
        seconds = measure_min_seconds(
            lambda count_plant=count_plant: evaluate_rules(rules, cycles, count_plant)
        )
        yield (
            f"interpreter, 200 tests, {name}",
            f"{seconds:.3f} s, {forest_seconds / seconds:.0f} times as fast",
        )


def measure_all(directory):
    import_seconds = measure_process(LIBRARY_IMPORTS, repeat_count=7)[0]
    yield "Python importing the libraries that `compile` uses", f"{import_seconds:.2f} s"
    for target in ("st", "k120s"):
        seconds, _ = measure_compile(
            CASE_DIRECTORY / "table5.rules", target, directory, repeat_count=7
        )
        yield (
            f"`compile` of table 5 to {target}",
            f"{seconds:.2f} s, {seconds / import_seconds:.1f} times that",
        )
    for count in (1_000, 10_000):
        seconds, megabytes = measure_compile(
            write_random_rules(directory / "big.rules", count), "st", directory, repeat_count=2
        )
        yield f"{count:,} rules of 4 tests to ST", f"{seconds:.1f} s, {megabytes:.0f} MB"
    yield from measure_interpreter(directory)
    if (model_path := OUTSIDE_DATA_DIRECTORY / "patterns/pbc4cip-python/accumulator.txt").exists():
        import_model(model_path).rules.save(directory / "model.rules")
        plant = init_plant(directory / "model.rules").plant
        steps = compile_program(directory / "model.rules", plant, "k120s").steps
        yield (
            "PBC4cip's 349 patterns on the K120S",
            f"{steps:,} steps, {steps / UNOPTIMIZED_PBC4CIP_STEPS:.0%} "
            f"of {UNOPTIMIZED_PBC4CIP_STEPS:,}",
        )


def main():
    compileall.compile_dir(Path(patterncc.__file__).parent, quiet=1)  # as pip does on installing
    print("| Measure | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for name, result in measure_all(Path(directory)):
            print(f"| {name} | {result} |", flush=True)


if __name__ == "__main__":
    main()
