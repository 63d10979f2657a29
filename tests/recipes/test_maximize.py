"""Tests `maximize` on functions whose optimum is known."""

import math
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from patterncc import CheckError, InputError, maximize
from patterncc.recipes.bayesian.gaussian_process import HyperparameterPrior, NegativeLogPosterior
from patterncc.recipes.circle import Circle

UNIT_SQUARE = {"x": (0, 1), "y": (0, 1)}


def evaluate_quadratic(recipe):
    return -((recipe["x"] - 0.3) ** 2) - (recipe["y"] - 0.8) ** 2


def get_round_recipes(result, round_number):
    trials = [trial for trial in result.trials if trial.round == round_number]
    return np.array([list(trial.recipe.values()) for trial in trials])


def test_optimum_is_found_with_exactly_the_budget_and_best_value_is_returned():
    values = []

    def record_call(recipe):
        values.append(evaluate_quadratic(recipe))
        return values[-1]

    result = maximize(record_call, UNIT_SQUARE, batch=8, rounds=4)
    assert len(values) == 32
    assert result.best == pytest.approx({"x": 0.3, "y": 0.8}, abs=0.02)
    assert result.value == evaluate_quadratic(result.best) == max(values)


def test_rough_deterministic_function_returns_its_highest_value():
    def evaluate_rough(recipe):
        return evaluate_quadratic(recipe) + 0.1 * math.sin(1e5 * recipe["x"])

    result = maximize(evaluate_rough, UNIT_SQUARE, batch=10, rounds=3)
    assert result.value == max(trial.values[0] for trial in result.trials)


def test_recommendation_under_noise_is_better_than_the_highest_result():
    recommended_total = highest_total = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)

        def evaluate_noisy(recipe, rng=rng):
            return evaluate_quadratic(recipe) + 0.1 * rng.normal()

        result = maximize(evaluate_noisy, UNIT_SQUARE, batch=15, rounds=3, seed=seed)
        highest_trial = max(result.trials, key=lambda trial: trial.values)
        recommended_total += evaluate_quadratic(result.best)
        highest_total += evaluate_quadratic(highest_trial.recipe)
    assert recommended_total > highest_total


def test_result_is_determined_by_the_seed():
    first, same_seed, other_seed = (
        maximize(evaluate_quadratic, UNIT_SQUARE, batch=5, rounds=2, seed=seed)
        for seed in (1, 1, 2)
    )
    assert first == same_seed != other_seed


def test_trials_respect_steps_and_constraints():
    result = maximize(
        lambda recipe: recipe["n"] + 20 * recipe["t"],
        {"n": (1, 20, 1), "t": (0.1, 1, 0.1), "fixed": (7, 7)},
        batch=8,
        rounds=4,
        constraints=["n * t ≤ 6", lambda recipe: recipe["n"] != 6],
    )
    assert len(result.trials) == 32
    for recipe in (trial.recipe for trial in result.trials):
        assert type(recipe["n"]) is int and recipe["n"] != 6 and recipe["fixed"] == 7
        assert recipe["t"] == round(recipe["t"], 1) and recipe["n"] * recipe["t"] < 6.000001
    assert result.best == {"n": 20, "t": 0.3, "fixed": 7}


def test_feasible_region_too_small_for_rejection_sampling_is_searched():
    result = maximize(
        lambda recipe: recipe["a"],
        dict.fromkeys("abcdefgh", (0, 1)),
        batch=6,
        rounds=3,
        constraints=["a+b+c+d+e+f+g+h <= 0.2"],
    )
    assert all(sum(trial.recipe.values()) <= 0.2 + 1e-9 for trial in result.trials)
    assert len(np.unique(get_round_recipes(result, 1), axis=0)) == 6


def test_space_smaller_than_the_budget_is_searched_exhaustively():
    result = maximize(lambda recipe: -abs(recipe["n"] - 2), {"n": (1, 3, 1)}, batch=5, rounds=3)
    assert result.best == {"n": 2}
    assert len(result.trials) == 15


def test_two_targets_approximate_the_true_pareto_front():
    # The front is y = 0.5, where the second target is 1 - x^2; the area under it is 2/3.
    def evaluate_targets(recipe):
        return recipe["x"], 1 - recipe["x"] ** 2 - abs(recipe["y"] - 0.5)

    result = maximize(evaluate_targets, UNIT_SQUARE, batch=15, rounds=4)
    first, second = np.array([trial.values for trial in result.front]).T
    assert (np.diff(first) < 0).all() and (np.diff(second) > 0).all()
    assert first @ np.diff(second.clip(0), prepend=0) > 0.6


def test_search_approaches_the_boundary_of_a_failure_region():
    def evaluate_or_fail(recipe):
        return None if recipe["x"] > 0.6 else recipe["x"] - recipe["y"]

    result = maximize(evaluate_or_fail, UNIT_SQUARE, batch=12, rounds=5)
    assert result.value > 0.5
    assert np.isnan([trial.values for trial in result.trials[12:]]).mean() < 0.6


def test_constant_function_has_no_subgroup():
    result = maximize(lambda recipe: 4, UNIT_SQUARE, batch=4, rounds=3)
    assert result.value == 4
    assert [summary.subgroup for summary in result.rounds] == [None] * 3


def test_function_that_always_fails_raises_check_error():
    with pytest.raises(CheckError, match="every trial failed"):
        maximize(lambda recipe: math.nan, UNIT_SQUARE, batch=4, rounds=2)


def test_round_subgroups_name_the_relevant_setting():
    result = maximize(lambda recipe: float(recipe["x"] > 0.5), UNIT_SQUARE, batch=10, rounds=2)
    assert len(result.rounds) == 2
    for summary in result.rounds:
        trials = [trial for trial in result.trials if trial.round <= summary.number]
        positive_values = [trial.recipe["x"] for trial in trials if trial.values[0]]
        assert summary.subgroup.description == f"x >= {min(positive_values):g}"
        assert summary.subgroup.size == len(positive_values)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ranges": {"x": (1, 0)}}, "is empty"),
        ({"ranges": {"x": (0, math.inf)}}, "not finite"),
        ({"ranges": {"x": (0, 1, 2)}}, "does not fit"),
        ({"ranges": {"x": 3}}, 'range of "x"'),
        ({"ranges": {}}, "0 settings"),
        ({"constraints": ["x + y >= 3"]}, "infeasible"),
        ({"constraints": ["x + y = 1"]}, "equation"),
        ({"constraints": ["z <= 1"]}, "no setting"),
        ({"constraints": ["abs(x) <= 1"]}, "cannot be read"),
        ({"batch": 0}, "cannot run"),
        ({"method": "magic"}, "unknown method"),
        ({"function": lambda recipe: "tall"}, "returned 'tall'"),
        ({"function": lambda recipe: (1, 2), "method": "circle"}, "one target"),
    ],
)
def test_invalid_arguments_raise_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        maximize(**{"function": evaluate_quadratic, "ranges": UNIT_SQUARE, "batch": 4, **arguments})


def find_best_bounds_by_brute_force(recipes, results):
    def compute_quality(bounds):
        low, high = bounds
        in_box = ((low <= recipes) & (recipes <= high)).all(axis=1)
        return np.sqrt(in_box.sum()) * (results[in_box].mean() - results.mean())

    sizes = range(1, len(recipes) + 1)
    subsets = (np.array(subset) for size in sizes for subset in combinations(recipes, size))
    return max(
        ((subset.min(axis=0), subset.max(axis=0)) for subset in subsets), key=compute_quality
    )


def run_two_circle_rounds(sampler):
    """Assert that round 2 is inside the best box of round 1.

    Return both rounds, and the positions of round 2 along the box's longest side, from 0 to 1.
    """
    method = Circle(sampler=sampler, intervals=4)
    result = maximize(evaluate_quadratic, UNIT_SQUARE, batch=8, rounds=2, seed=3, method=method)
    first_round = get_round_recipes(result, 1)
    second_round = get_round_recipes(result, 2)
    first_results = np.array([trial.values[0] for trial in result.trials[:8]])
    low, high = find_best_bounds_by_brute_force(first_round, first_results)
    assert ((low <= second_round) & (second_round <= high)).all()
    fractions = (second_round - low) / np.where(high > low, high - low, 1)
    return first_round, second_round, fractions[:, (high - low).argmax()]


def test_circle_values_sampler_reuses_first_round_values_in_the_best_box():
    first_round, second_round, _ = run_two_circle_rounds("values")
    assert np.isin(second_round, first_round).all()


def test_circle_grid_sampler_uses_a_grid_over_the_best_box():
    _, _, fractions = run_two_circle_rounds("grid")
    assert fractions * 4 == pytest.approx(np.round(fractions * 4))


def test_circle_latin_sampler_stratifies_the_best_box():
    _, _, fractions = run_two_circle_rounds("latin")
    assert sorted((fractions * 8).astype(int)) == list(range(8))


def test_circle_stops_below_min_improvement():
    result = maximize(
        lambda recipe: 100 + evaluate_quadratic(recipe),
        UNIT_SQUARE,
        batch=8,
        rounds=9,
        method=Circle(min_improvement=0.05),
    )
    assert result.trials[-1].round == 2


def test_log_posterior_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    prior = HyperparameterPrior(dimension=3, noise_fraction=None)
    objective = NegativeLogPosterior(
        points=rng.random((20, 3)),
        gaps_to_best=rng.random(20),
        same_round=np.kron(np.eye(4), np.ones((5, 5))),
        use_warping=True,
        prior=prior,
    )
    log_values = prior.log_mean + 0.3 * rng.normal(size=len(prior.log_mean))
    expected = approx_fprime(log_values, lambda point: objective(point)[0], 1e-6)
    _, gradient = objective(log_values)
    assert gradient == pytest.approx(expected, abs=1e-3)
