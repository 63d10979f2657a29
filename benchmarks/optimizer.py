"""Compares the regret of the default optimizer and its peers, at equal numbers of trials.

It needs `pip install optuna cma`. Crop yields are cached in the temporary directory.
"""

import time
from functools import partial

import numpy as np

from benchmarks import optimizer_peers as peers
from benchmarks.markdown import print_header, print_row
from benchmarks.optimizer_problems import (
    ADDITIONAL_PROBLEMS,
    HOLDOUT_PROBLEMS,
    MAIN_PROBLEMS,
    SMALL_PROBLEMS,
    CachedFarm,
)
from patterncc.process_models.crop import CropSimulator

SEED_COUNT = 20
TIMING_SEED_COUNT = 3


def measure_regret(optimizer, problem, batch_size, round_count, seed):
    """Return the best known value minus the true value of the recipe that `optimizer` returns."""
    rng = np.random.default_rng([seed, 1])

    def evaluate_batch(recipes):
        noise = problem.noise_std * rng.normal(size=len(recipes))
        return problem.compute_true_values(recipes) + noise

    recipe = optimizer(problem.space, evaluate_batch, batch_size, round_count, seed)
    return problem.best_value - float(problem.compute_true_values(recipe[None])[0])


def measure_regrets(optimizer, problem, batch_size, round_count, seed_count):
    measure_seed = partial(measure_regret, optimizer, problem, batch_size, round_count)
    return np.array([measure_seed(seed) for seed in range(seed_count)])


def format_mean_and_error(values):
    digit_count = 0 if values.mean() >= 100 else 2
    standard_error = values.std(ddof=1) / np.sqrt(len(values))
    return f"{values.mean():.{digit_count}f} ± {standard_error:.{digit_count}f}"


def compare_with_peers(problems, optimizers, batch_size, round_count, seed_count):
    """Print a row for each of `problems`. `optimizers` holds variants of the default, by name."""
    headings = list(peers.PEERS)
    for name in optimizers:
        headings += [name, "/ best peer"]
    print_header(f"{round_count} rounds of {batch_size}", *headings)
    for problem in problems:
        measure_optimizer = partial(
            measure_regrets,
            problem=problem,
            batch_size=batch_size,
            round_count=round_count,
            seed_count=seed_count,
        )
        peer_regrets = [
            min(map(measure_optimizer, variants), key=np.mean) for variants in peers.PEERS.values()
        ]
        best_peer_regret = min(map(np.mean, peer_regrets))
        cells = list(map(format_mean_and_error, peer_regrets))
        for regrets in map(measure_optimizer, optimizers.values()):
            cells += [format_mean_and_error(regrets), f"{regrets.mean() / best_peer_regret:.2f}"]
        print_row(problem.name, *cells)


def compare_budgets(problem, seed_count):
    print_header("Method", "Crops", f"Regret on {problem.name}")
    for name, optimizer, batch_size, round_count in [
        ("The paper's circle", peers.run_circle, 30, 5),
        ("Default", peers.run_default_optimizer, 30, 2),
        ("Default", peers.run_default_optimizer, 15, 4),
        ("Default", peers.run_default_optimizer, 5, 4),
    ]:
        regrets = measure_regrets(optimizer, problem, batch_size, round_count, seed_count)
        print_row(
            f"{name}, {round_count} rounds of {batch_size}",
            batch_size * round_count,
            format_mean_and_error(regrets),
        )


def compare_cpu_times(problem):
    print_header("Method", f"CPU seconds for 5 rounds of 30 on {problem.name}")
    optimizers = {name: variants[0] for name, variants in peers.PEERS.items()}
    optimizers["Default"] = peers.run_default_optimizer
    for name, optimizer in optimizers.items():
        measure_regret(optimizer, problem, batch_size=10, round_count=2, seed=0)  # warm-up
        start_time = time.process_time()
        measure_regrets(
            optimizer, problem, batch_size=30, round_count=5, seed_count=TIMING_SEED_COUNT
        )
        print_row(name, f"{(time.process_time() - start_time) / TIMING_SEED_COUNT:.2f}")


def main():
    default_only = {"Default": peers.run_default_optimizer}
    both_variants = {**default_only, "In a campaign": peers.run_campaign_optimizer}
    large_budget = {"batch_size": 30, "round_count": 5, "seed_count": SEED_COUNT}
    small_budget = {"batch_size": 5, "round_count": 4, "seed_count": 5 * SEED_COUNT}
    with CropSimulator() as simulator:
        crop_problems = CachedFarm(simulator).build_problems()
        compare_with_peers([*crop_problems, *MAIN_PROBLEMS], both_variants, **large_budget)
        compare_budgets(crop_problems[0], SEED_COUNT)
    compare_with_peers(SMALL_PROBLEMS, both_variants, **small_budget)
    compare_with_peers([*ADDITIONAL_PROBLEMS, *HOLDOUT_PROBLEMS], default_only, **large_budget)
    compare_cpu_times(MAIN_PROBLEMS[1])


if __name__ == "__main__":
    main()
