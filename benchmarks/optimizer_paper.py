"""Repeats the recipe paper's comparison, and part of its hyperparameter study, on simulated yield.

It needs `pip install gplearn`.
"""

import numpy as np
lazy from gplearn.genetic import SymbolicRegressor

from benchmarks import optimizer_peers as peers
from benchmarks.markdown import print_header, print_row
from benchmarks.optimizer import format_mean_and_error, measure_regrets
from benchmarks.optimizer_problems import CachedFarm
from patterncc.process_models.crop import CropSimulator

BATCH_SIZE = 30
ROUND_COUNT = 5
GRID_SIZE = 5  # the number of values of each setting on which the surrogate is maximized
# Chosen before any run, as a grower might: most light and water in the middle, and little wind.
FIXED_RECIPE = np.array([[15_000, 2, 4, 22_000, 2, 6, 20_000, 2, 4]], dtype=float)
CIRCLE_VARIANTS = (
    {},
    {"convergence_rate": 0.1},
    {"convergence_rate": 0.9},
    {"sampler": "values"},
    {"sampler": "latin"},
    {"min_improvement": 0.05},
    {"batch": 20},
)


def run_surrogate(problem, seed, generation_count):
    """Fit a symbolic regression to random crops, and maximize it on a grid.

    Return the true and the predicted yield of the best recipe.
    """
    recipes = problem.space.sample_recipes(BATCH_SIZE * ROUND_COUNT, np.random.default_rng(seed))
    model = SymbolicRegressor(population_size=2000, generations=generation_count, random_state=seed)
    model.fit(recipes, problem.compute_true_values(recipes))
    dimension = len(problem.space.settings)
    grid_indices = np.indices([GRID_SIZE] * dimension, dtype=np.int8).reshape(dimension, -1).T
    grid = problem.space.from_unit_cube(grid_indices / (GRID_SIZE - 1))
    predictions = np.concatenate([model.predict(chunk) for chunk in np.array_split(grid, 100)])
    best_row = predictions.argmax()
    return problem.compute_true_values(grid[[best_row]])[0], predictions[best_row]


def compare_methods(problem, seed_count, fit_count, generation_count):
    print_header("Method", "Runs", "Yield, kg/ha")
    print_row("Fixed recipe", 1, f"{problem.compute_true_values(FIXED_RECIPE)[0]:.0f}")
    optimizers = {
        "Random search": peers.run_random_search,
        "The paper's circle": peers.run_circle,
        "Default": peers.run_default_optimizer,
    }
    for name, optimizer in optimizers.items():
        regrets = measure_regrets(optimizer, problem, BATCH_SIZE, ROUND_COUNT, seed_count)
        print_row(name, seed_count, format_mean_and_error(problem.best_value - regrets))
    fits = [run_surrogate(problem, seed, generation_count) for seed in range(fit_count)]
    yields = ", ".join(f"{actual:.0f} (predicted {predicted:.5g})" for actual, predicted in fits)
    print_row(f"gplearn surrogate, {generation_count} generations", fit_count, yields)


def compare_circle_variants(problem, seed_count):
    print_header("The circle, with one change", "Yield, kg/ha", "Crops")
    for variant in CIRCLE_VARIANTS:
        runs = [run_circle_variant(problem, seed, **variant) for seed in range(seed_count)]
        yields, crop_counts = np.array(runs).T
        name = ", ".join(f"{key} = {value}" for key, value in variant.items()) or "none"
        print_row(name, format_mean_and_error(yields), f"{crop_counts.mean():.0f}")


def run_circle_variant(problem, seed, batch=BATCH_SIZE, **hyperparameters):
    """Return the yield of the recommended recipe, and the number of simulated crops."""
    crop_count = 0

    def evaluate_batch(recipes):
        nonlocal crop_count
        crop_count += len(recipes)
        return problem.compute_true_values(recipes)

    recipe = peers.run_circle(
        problem.space, evaluate_batch, batch, ROUND_COUNT, seed, **hyperparameters
    )
    return problem.compute_true_values(recipe[None])[0], crop_count


def main():
    with CropSimulator() as simulator:
        problem = CachedFarm(simulator).build_problems()[0]
        compare_methods(problem, seed_count=10, fit_count=3, generation_count=20)
        compare_circle_variants(problem, seed_count=10)


if __name__ == "__main__":
    main()
