"""Compares Pareto fronts for two targets on the simulated farm: high yield and little light.

It needs `pip install optuna`.
"""

from functools import partial

import numpy as np
from optuna.samplers import NSGAIISampler, RandomSampler

from benchmarks import optimizer_peers as peers
from benchmarks.markdown import print_header, print_row
from benchmarks.optimizer import format_mean_and_error
from benchmarks.optimizer_problems import CachedFarm
from patterncc.process_models import crop
from patterncc.recipes.bayesian.optimizer import BayesianOptimizer
from patterncc.recipes.function_optimization import run_optimization

BATCH_SIZE = 30
ROUND_COUNT = 5
SEED_COUNT = 10
SAMPLER_FACTORIES = frozendict(
    {
        "Random search": RandomSampler,
        "Optuna NSGA-II": partial(NSGAIISampler, population_size=BATCH_SIZE),
        "Optuna TPE": partial(peers.create_tpe_sampler, BATCH_SIZE),
    }
)


def compute_front_area(results):
    """Return the mean, over all light budgets, of the best yield in `results` within the budget."""
    yields, light_savings = results[np.argsort(-results[:, 1])].T
    return np.maximum.accumulate(yields) @ (light_savings - np.r_[light_savings[1:], 0])


def compare_fronts(farm):
    def evaluate_batch(recipes):
        light_savings = 1 - recipes[:, ::3].mean(axis=1) / crop.WEATHER_UPPER_BOUNDS["light"]
        return np.column_stack([farm.compute_yields(recipes), light_savings])

    def measure_peer_area(sampler):
        study = peers.run_optuna_study(
            sampler, farm.space, evaluate_batch, BATCH_SIZE, ROUND_COUNT, target_count=2
        )
        return compute_front_area(np.array([trial.values for trial in study.trials]))

    def measure_default_area(seed):
        optimizer = BayesianOptimizer(ROUND_COUNT)
        history, front_rows = run_optimization(
            farm.space, evaluate_batch, optimizer, BATCH_SIZE, ROUND_COUNT, seed
        )
        return compute_front_area(history.results[front_rows])

    print_header(f"{ROUND_COUNT} rounds of {BATCH_SIZE}", "Area under the front, kg/ha")
    for name, create_sampler in SAMPLER_FACTORIES.items():
        areas = [measure_peer_area(create_sampler(seed=seed)) for seed in range(SEED_COUNT)]
        print_row(name, format_mean_and_error(np.array(areas)))
    areas = [measure_default_area(seed) for seed in range(SEED_COUNT)]
    print_row("Default", format_mean_and_error(np.array(areas)))


def main():
    with crop.CropSimulator() as simulator:
        compare_fronts(CachedFarm(simulator))


if __name__ == "__main__":
    main()
