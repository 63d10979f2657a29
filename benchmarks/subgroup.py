"""Times the exact subgroup search against the paper's searches and a Numba prototype."""

import math
import shutil
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.markdown import print_header, print_row
from benchmarks.processes import format_cli_call, measure_process
from benchmarks.subgroup_tables import make_hard_tables, make_provable_tables
from patterncc.recipes.subgroups.search import find_best_box
from tests.outside_data import get_outside_data_path
from tests.recipes.reference_searches import run_discretized_search, run_min_int_change
from tests.recipes.tables import make_recipe_table

SIZE_EXPONENT = 0.5
REFERENCE_TIMEOUT = 15  # seconds
HARD_TABLE_TIMEOUT = 10  # seconds
COMMAND_RUNS = ((150, ", first run"), (150, ""), (10_000, ""), (100_000, ""))  # rows and a remark
PAPER_TABLES = ("recipes30", "recipes150", "basketball", "pollution")


def measure_call(function, repeat_count=1):
    """Return the result of `function`, and its median CPU time."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.process_time()
        result = function()
        durations.append(time.process_time() - start_time)
    return result, median(durations)


def measure_command(work_directory):
    """Time the command in new processes. The first run starts with an empty Numba cache."""
    print_header("`patterncc subgroup`", "Proven", "CPU time", "Peak memory")
    table_path = work_directory / "table.csv"
    cache_directory = work_directory / "cache"
    code = f"import os; os.environ['NUMBA_CACHE_DIR'] = {str(cache_directory)!r}; "
    code += format_cli_call("subgroup", table_path, "--target", "y")
    for row_count, remark in COMMAND_RUNS:
        values, target = make_recipe_table(row_count, noise_fraction=0)
        pd.DataFrame(values).add_prefix("x").assign(y=target).to_csv(table_path, index=False)
        seconds, megabytes, _ = measure_process(code)
        print_row(
            f"{row_count:,} x 9 clean{remark}",
            "yes" if find_best_box(values, target).is_optimal else "no",
            f"{seconds:.1f} s",
            f"{megabytes:.0f} MB",
        )


def compare_with_paper():
    print_header("Table", "patterncc", "MinIntChange4SD", "Speed-up", "Quality with 5 bins")
    for name in PAPER_TABLES:
        table = pd.read_csv(get_outside_data_path(f"data/subgroups/{name}.csv")).to_numpy(float)
        values, target = table[:, :-1], table[:, -1]
        box, seconds = measure_call(partial(find_best_box, values, target), repeat_count=21)
        reference_quality, reference_seconds = measure_call(
            partial(run_min_int_change, values, target, SIZE_EXPONENT, REFERENCE_TIMEOUT)
        )
        has_timed_out = reference_quality is None
        assert box.is_optimal and (has_timed_out or math.isclose(reference_quality, box.quality))
        prefix = "over " if has_timed_out else ""
        discretized_quality = run_discretized_search(values, target, SIZE_EXPONENT)
        print_row(
            name,
            f"{seconds * 1e3:.2f} ms",
            f"{prefix}{reference_seconds:.2f} s",
            f"{prefix}{reference_seconds / seconds:,.0f}x",
            f"{discretized_quality / box.quality:.0%}",
        )


def compare_with_prototype(work_directory):
    # The prototype is copied because Numba writes its cache beside the source.
    shutil.copy(get_outside_data_path("prototypes/best_box.py"), work_directory)
    sys.path.append(str(work_directory))
    run_prototype = partial(import_module("best_box").solve, dual=True)
    run_prototype(np.eye(3), np.arange(3.0))  # compiles it
    print_header(
        "Simulated table", "patterncc", "Prototype", "Speed-up", "With 100 restarts", "Speed-up"
    )
    for name, table in make_provable_tables().items():
        box, seconds = measure_call(partial(find_best_box, *table), repeat_count=3)
        cells = []
        for restart_count in (None, 100):
            result, prototype_seconds = measure_call(
                partial(run_prototype, *table, restarts=restart_count)
            )
            assert box.is_optimal and math.isclose(result["q"], box.quality)
            cells += [f"{prototype_seconds:.2f} s", f"{prototype_seconds / seconds:.0f}x"]
        print_row(name, f"{seconds:.3f} s", *cells)


def measure_optimality_gaps():
    print_header(
        f"Simulated table, {HARD_TABLE_TIMEOUT} s allowed",
        "Proven",
        "Bound above the quality found",
    )
    for name, table in make_hard_tables().items():
        box = find_best_box(*table, timeout=HARD_TABLE_TIMEOUT)
        gap = box.upper_bound / box.quality - 1
        print_row(name, "yes" if box.is_optimal else "no", f"{gap:.0%}")


def main():
    with TemporaryDirectory() as work_directory:
        measure_command(Path(work_directory))
        compare_with_paper()
        compare_with_prototype(Path(work_directory))
        measure_optimality_gaps()


if __name__ == "__main__":
    main()
