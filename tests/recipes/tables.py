"""Generates tables for the tests and the benchmarks of the subgroup search."""

import numpy as np

# Light, wind and rain in each of three stages.
UPPER_BOUNDS = np.tile([25000.0, 30.0, 40.0], 3)
GROWTH_RATES = (5500, 14000, 11000)


def compute_crop_yield(recipes):
    """Evaluate a crop-like formula: light saturates, early growth compounds, drought limits it."""
    mass = 0.0
    soil_water = 100.0
    for stage, rate in enumerate(GROWTH_RATES):
        light, wind, rain = recipes[:, 3 * stage : 3 * stage + 3].T
        demand = 40 * (0.2 + light / 7000 + wind / 12)
        water = soil_water + 40 * rain
        canopy = 1 - 0.6 * np.exp(-mass / 1500) if stage else 1
        mass = mass + rate * canopy * (1 - np.exp(-light / 16000)) * np.minimum(1, water / demand)
        soil_water = np.clip(water - demand, 0, 100)
    return mass


def make_recipe_table(row_count, noise_fraction, seed=0):
    """Return random recipes, and a target in whose variance `noise_fraction` is noise."""
    rng = np.random.default_rng(seed)
    recipes = (rng.random((row_count, 9)) * UPPER_BOUNDS).round(2)
    yields = compute_crop_yield(recipes)
    signal = np.sqrt(1 - noise_fraction) * (yields - yields.mean()) / yields.std()
    return recipes, signal + np.sqrt(noise_fraction) * rng.standard_normal(row_count)


def make_random_table(seed):
    """Return a few rows with ties, constant columns, blanks, duplicates and a negative target.

    The third result is the random generator, for further draws.
    """
    rng = np.random.default_rng(seed)
    row_count = rng.integers(2, 22)
    column_count = rng.integers(1, 5)
    values = np.column_stack(
        [rng.integers(0, rng.choice([1, 2, 4, 9]), row_count) for _ in range(column_count)]
    )
    values = np.where(rng.random(values.shape) < rng.choice([0, 0.15]), np.nan, values / 10)
    target = rng.integers(-3, 2, row_count) * 1.0 if seed % 2 else rng.normal(-5, 2, row_count)
    return values, target, rng
