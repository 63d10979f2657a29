"""The benchmark problems: the simulated farm, and standard test functions, all to be maximized.

A test function takes an array `x` that has one point in each row.
"""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from patterncc.process_models import crop
from patterncc.recipes.search_space import SearchSpace, TunableSetting

CACHE_DIRECTORY = Path(tempfile.gettempdir(), "patterncc-optimizer-benchmark")


@dataclass(frozen=True)
class BenchmarkProblem:
    name: str
    space: SearchSpace
    compute_true_values: Callable  # maps an array of recipes to their values without noise
    best_value: float  # the best known value
    noise_std: float = 0.0


def create_cube_space(dimension, low, high):
    return SearchSpace(tuple(TunableSetting(f"x{index}", low, high) for index in range(dimension)))


class CachedFarm:
    """Caches PCSE's yields on disk, because a crop takes far longer than any optimizer."""

    space = SearchSpace(
        tuple(
            TunableSetting(f"{name}{stage + 1}", 0, upper_bound)
            for stage in range(crop.STAGE_COUNT)
            for name, upper_bound in crop.WEATHER_UPPER_BOUNDS.items()
        )
    )

    def __init__(self, simulator):
        CACHE_DIRECTORY.mkdir(exist_ok=True)
        self.simulator = simulator
        self.cache_path = CACHE_DIRECTORY / "crops.jsonl"
        self.cache_path.touch()
        rows = map(json.loads, self.cache_path.read_text().splitlines())
        self.yields_by_recipe = {tuple(row[:-1]): row[-1] for row in rows}

    def compute_yields(self, recipes):
        keys = [tuple(recipe) for recipe in recipes.tolist()]
        missing_keys = [key for key in dict.fromkeys(keys) if key not in self.yields_by_recipe]
        yields = self.simulator.simulate_yields([np.reshape(key, (3, 3)) for key in missing_keys])
        self.yields_by_recipe.update(zip(missing_keys, yields, strict=True))
        lines = [json.dumps([*key, self.yields_by_recipe[key]]) + "\n" for key in missing_keys]
        with self.cache_path.open("a") as file:
            file.write("".join(lines))
        return np.array([self.yields_by_recipe[key] for key in keys])

    def compute_net_yields(self, recipes):
        pairs = zip(recipes.reshape(-1, 3, 3), self.compute_yields(recipes), strict=True)
        return np.array([crop.compute_outcomes(weather, mass)["net"] for weather, mass in pairs])

    def build_problems(self):
        return [
            BenchmarkProblem("Yield", self.space, self.compute_yields, 24030.405),
            BenchmarkProblem("Net", self.space, self.compute_net_yields, 10291.07),
            BenchmarkProblem("Net, noisy", self.space, self.compute_net_yields, 10291.07, 500),
        ]


_HARTMANN_HEIGHTS = np.array([1, 1.2, 3, 3.2])
_HARTMANN6_SCALES = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
_HARTMANN6_CENTERS = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def evaluate_hartmann6(x):
    exponents = (_HARTMANN6_SCALES * (x[:, None] - _HARTMANN6_CENTERS) ** 2).sum(axis=2)
    return np.exp(-exponents) @ _HARTMANN_HEIGHTS


def evaluate_ackley(x):
    exponential_term = 20 * np.exp(-0.2 * np.sqrt((x**2).mean(axis=1)))
    return exponential_term + np.exp(np.cos(2 * np.pi * x).mean(axis=1)) - 20 - np.e


def evaluate_styblinski_tang(x):
    return -(x**4 - 16 * x**2 + 5 * x).sum(axis=1) / 2


def evaluate_rosenbrock(x):
    return -(100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def evaluate_levy(x):
    w = 1 + (x - 1) / 4
    middle_terms = (w[:, :-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:, :-1] + 1) ** 2)
    last_term = (w[:, -1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[:, -1]) ** 2)
    return -(np.sin(np.pi * w[:, 0]) ** 2 + middle_terms.sum(axis=1) + last_term)


def evaluate_rastrigin(x):
    return -(10 + x**2 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def evaluate_michalewicz(x):
    return (np.sin(x) * np.sin(np.arange(1, x.shape[1] + 1) * x**2 / np.pi) ** 20).sum(axis=1)


def evaluate_branin(x):
    x1 = 15 * x[:, 0] - 5
    x2 = 15 * x[:, 1]
    quadratic_term = (x2 - 5.1 * x1**2 / (4 * np.pi**2) + 5 * x1 / np.pi - 6) ** 2
    return -(quadratic_term + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x1) + 10)


def evaluate_ridge(x):
    """Evaluate a narrow ridge that is not aligned with any axis."""
    return -np.sqrt((np.cumsum(x - np.linspace(0.2, 0.9, x.shape[1]), axis=1) ** 2).sum(axis=1))


def evaluate_limiting_factor(x):
    """Evaluate growth that the lowest of three supplies limits in each stage, minus their cost."""
    supply = x.reshape(-1, 3, 3) / [[0.3, 0.5, 0.8], [0.6, 0.2, 0.7], [0.9, 0.4, 0.1]]
    growth = np.minimum(supply.min(axis=2), 1)
    return 10 * growth.sum(axis=1) + 10 * growth.prod(axis=1) - 2 * x.sum(axis=1)


def evaluate_gaussian_peak(x):
    """Evaluate a smooth function with one optimum in each setting."""
    return 10 * np.exp(-(((x - np.linspace(0.75, 0.2, x.shape[1])) / 0.45) ** 2).sum(axis=1))


def evaluate_hartmann3(x):
    scales = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    peaks = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    exponents = (scales * (x[:, None] - 1e-4 * np.array(peaks)) ** 2).sum(axis=2)
    return np.exp(-exponents) @ _HARTMANN_HEIGHTS


def evaluate_reflected_styblinski_tang(x):
    """Evaluate Styblinski-Tang after a Householder reflection, which makes it non-separable."""
    normal = np.array([3, -1, 2, 1, -1, 1]) / np.sqrt(17)
    return evaluate_styblinski_tang(x - 2 * np.outer(x @ normal, normal))


def evaluate_dixon_price(x):
    chain_terms = np.arange(2, x.shape[1] + 1) * (2 * x[:, 1:] ** 2 - x[:, :-1]) ** 2
    return -((x[:, 0] - 1) ** 2) - chain_terms.sum(axis=1)


def evaluate_shekel(x):
    """Evaluate a nearly flat function with five narrow peaks."""
    peaks = np.array([[4] * 4, [1] * 4, [8] * 4, [6] * 4, [3, 7, 3, 7]])
    return (1 / (((x[:, None] - peaks) ** 2).sum(axis=2) + [0.1, 0.2, 0.2, 0.4, 0.4])).sum(axis=1)


MAIN_PROBLEMS = [
    BenchmarkProblem("Hartmann", create_cube_space(6, 0, 1), evaluate_hartmann6, 3.32237, 0.1),
    BenchmarkProblem("Ackley", create_cube_space(9, -5, 10), evaluate_ackley, 0, 0.3),
    BenchmarkProblem(
        "Styblinski", create_cube_space(6, -5, 5), evaluate_styblinski_tang, 6 * 39.16617, 8
    ),
]
ADDITIONAL_PROBLEMS = [
    BenchmarkProblem("Rosenbrock", create_cube_space(5, -2, 2), evaluate_rosenbrock, 0),
    BenchmarkProblem("Levy", create_cube_space(8, -10, 10), evaluate_levy, 0, 0.5),
    BenchmarkProblem("Rastrigin", create_cube_space(5, -4, 6), evaluate_rastrigin, 0, 1),
    BenchmarkProblem(
        "Michalewicz", create_cube_space(5, 0, np.pi), evaluate_michalewicz, 4.687658, 0.05
    ),
    BenchmarkProblem("Ridge", create_cube_space(8, 0, 1), evaluate_ridge, 0, 0.02),
    BenchmarkProblem("Scarcest", create_cube_space(9, 0, 1), evaluate_limiting_factor, 31, 0.5),
]
# These were not used for any design decision in the optimizer.
HOLDOUT_PROBLEMS = [
    BenchmarkProblem(
        "Styblinski, mirrored",
        create_cube_space(6, -5, 5),
        evaluate_reflected_styblinski_tang,
        6 * 39.16617,
        8,
    ),
    BenchmarkProblem("Dixon-Price", create_cube_space(6, -10, 10), evaluate_dixon_price, 0),
    BenchmarkProblem("Shekel", create_cube_space(4, 0, 10), evaluate_shekel, 10.1532, 0.02),
]
SMALL_PROBLEMS = [
    BenchmarkProblem("Hill", create_cube_space(3, 0, 1), evaluate_gaussian_peak, 10, 0.7),
    BenchmarkProblem("Hartmann-3", create_cube_space(3, 0, 1), evaluate_hartmann3, 3.86278, 0.2),
    BenchmarkProblem("Branin", create_cube_space(2, 0, 1), evaluate_branin, -0.397887, 5),
]
