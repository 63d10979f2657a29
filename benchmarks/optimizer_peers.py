"""Runs the default optimizer and its peers through one interface.

An optimizer takes `space`, `evaluate_batch`, `batch_size`, `round_count` and `seed`, and returns
the recipe that it recommends.
"""

import warnings
from functools import partial

import numpy as np
lazy import cma
lazy import optuna

from patterncc.recipes.bayesian.optimizer import BayesianOptimizer
from patterncc.recipes.circle import Circle
from patterncc.recipes.function_optimization import run_optimization
from patterncc.recipes.observations import TrialHistory


def _run_builtin_optimizer(optimizer, space, evaluate_batch, batch_size, round_count, seed):
    def evaluate_targets(recipes):
        return evaluate_batch(recipes)[:, None]

    history, best_rows = run_optimization(
        space, evaluate_targets, optimizer, batch_size, round_count, seed
    )
    return history.recipes[best_rows[0]]


def run_default_optimizer(space, evaluate_batch, batch_size, round_count, seed):
    optimizer = BayesianOptimizer(round_count)
    return _run_builtin_optimizer(optimizer, space, evaluate_batch, batch_size, round_count, seed)


def run_campaign_optimizer(space, evaluate_batch, batch_size, round_count, seed):
    """Run the default optimizer as `optimize ask` and `best` do, with an offset for each round."""
    optimizer = BayesianOptimizer(round_count, has_drift=True)
    history = TrialHistory.create_empty(len(space.settings))
    rng = np.random.default_rng(seed)
    for _ in range(round_count):
        recipes = optimizer.propose_recipes(space, history, batch_size, rng)
        history = history.with_round(recipes, evaluate_batch(recipes)[:, None])
    return history.recipes[optimizer.find_best_rows(space, history)[0]]


def run_circle(space, evaluate_batch, batch_size, round_count, seed, **hyperparameters):
    optimizer = Circle(**hyperparameters)
    return _run_builtin_optimizer(optimizer, space, evaluate_batch, batch_size, round_count, seed)


def run_random_search(space, evaluate_batch, batch_size, round_count, seed):
    recipes = space.sample_recipes(batch_size * round_count, np.random.default_rng(seed))
    return recipes[evaluate_batch(recipes).argmax()]


def run_optuna_study(sampler, space, evaluate_batch, batch_size, round_count, target_count=1):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(directions=["maximize"] * target_count, sampler=sampler)
    distributions = {
        setting.name: optuna.distributions.FloatDistribution(setting.low, setting.high)
        for setting in space.settings
    }
    for _ in range(round_count):
        trials = [study.ask(distributions) for _ in range(batch_size)]
        recipes = [[trial.params[name] for name in space.setting_names] for trial in trials]
        for trial, result in zip(trials, evaluate_batch(np.array(recipes)).tolist(), strict=True):
            study.tell(trial, result)
    return study


def create_tpe_sampler(batch_size, seed):
    """Enable the constant liar strategy, which Optuna recommends for batches."""
    sampler_class = optuna.samplers.TPESampler
    with warnings.catch_warnings(action="ignore"):
        return sampler_class(seed=seed, constant_liar=True, n_startup_trials=min(10, batch_size))


def run_tpe(space, evaluate_batch, batch_size, round_count, seed):
    sampler = create_tpe_sampler(batch_size, seed)
    study = run_optuna_study(sampler, space, evaluate_batch, batch_size, round_count)
    return np.array([study.best_params[name] for name in space.setting_names])


def run_cma_es(space, evaluate_batch, batch_size, round_count, seed, step_size, result_field):
    """Start from the center of the ranges. `step_size` is a fraction of each range."""
    options = {"popsize": batch_size, "bounds": [0, 1], "seed": seed + 1, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy([0.5] * len(space.settings), step_size, options)
    for _ in range(round_count):
        points = strategy.ask()
        strategy.tell(points, list(-evaluate_batch(space.from_unit_cube(np.array(points)))))
    return space.from_unit_cube(np.array([getattr(strategy.result, result_field)]))[0]


# The variants of each peer. On each problem, a peer is scored by its best variant.
PEERS = frozendict(
    {
        "Optuna TPE": [run_tpe],
        "CMA-ES": [
            partial(run_cma_es, step_size=step_size, result_field=result_field)
            for step_size in (0.3, 1 / 6)
            for result_field in ("xbest", "xfavorite")  # the best trial, the distribution's mean
        ],
        "The paper's circle": [run_circle],
    }
)
