"""Selects a batch of trials by upper confidence bound (UCB), as in GP-BUCB.

An evolutionary search generates candidates. They are selected one at a time, and each selection
reduces the posterior variance around it. With two targets, the criterion is the hypervolume
improvement of the two bounds.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from patterncc.ir.cycles import FloatArray
from patterncc.recipes.bayesian.gaussian_process import GaussianProcess
from patterncc.recipes.bayesian.pareto import compute_hypervolume_gains
from patterncc.recipes.observations import MAX_BATCH_SIZE, TrialHistory
from patterncc.recipes.search_space import SearchSpace

_VARIANCE_JITTER = 1e-6
_RISK_LIMITS = (0.1, 0.6)  # the failure risk allowed to the first and the last trial of a batch

# The evolutionary search. Each lineage is a hill climber with its own acquisition function.
_LINEAGE_COUNT = 24
_GENERATION_COUNT = 14
_CHILDREN_PER_PARENT = 8
_RANDOM_START_COUNT = 400
_EXPLORATION_FACTOR = 1.5  # a lineage's maximum exploration weight, relative to the batch's
_CHEBYSHEV_AUGMENTATION = 0.05
_MAX_MUTATION_SCALE = 0.6
_MIN_MUTATION_RATIO = 0.02  # the minimum scale, relative to the maximum
_CROSSOVER_PROBABILITY = 0.25  # for each child
_CROSSOVER_RATE = 0.4  # for each setting of such a child

type _RecipeFunction = Callable[[FloatArray], FloatArray]


class Posterior:
    """A model's posterior at `points`. Its variance shrinks as pending trials are added."""

    def __init__(self, model: GaussianProcess, points: FloatArray) -> None:
        self._model = model
        self._points = points
        self.mean, self._variance, self._projections = model.predict_posterior(points)
        self._pending_projections = np.empty((0, len(points)))

    def compute_upper_confidence_bound(self, exploration_weight: float) -> FloatArray:
        return self.mean + exploration_weight * np.sqrt(self._variance)

    def add_pending_trial(self, row: int) -> None:
        """Condition the variance on a trial at the point `row`, by a rank-one update."""
        covariance = self._model.compute_covariance(self._points[[row]], self._points)[0]
        covariance -= (
            self._projections @ self._projections[row]
            + self._pending_projections[:, row] @ self._pending_projections
        )
        noise_variance = self._model.hyperparameters.noise_variance
        projection = covariance / np.sqrt(self._variance[row] + noise_variance + _VARIANCE_JITTER)
        self._pending_projections = np.vstack([self._pending_projections, projection])
        self._variance = np.maximum(self._variance - projection**2, 0)


def select_batch(
    space: SearchSpace,
    models: Sequence[GaussianProcess],
    history: TrialHistory,
    exploration_weights: FloatArray,
    rng: np.random.Generator,
) -> FloatArray:
    """Return one recipe for each of `exploration_weights`, which are in standard deviations.

    Running and failed trials count as pending, because repeating them gives no information.
    """
    batch_size = len(exploration_weights)
    pending_recipes = history.recipes[~history.completed_mask]
    estimate_risk = _build_risk_estimator(space, history)
    candidates = _generate_candidates(space, models, estimate_risk, exploration_weights.max(), rng)
    points = space.to_unit_cube(np.vstack([candidates, pending_recipes]))
    posteriors = [Posterior(model, points) for model in models]
    pending_rows = range(len(candidates), len(points))
    for posterior in posteriors:
        for row in pending_rows[-MAX_BATCH_SIZE:]:
            posterior.add_pending_trial(row)

    tried_recipes = set(map(tuple, history.recipes.tolist()))
    use_counts = np.array(
        [tuple(recipe) in tried_recipes for recipe in candidates.tolist()], dtype=int
    )
    scores = np.column_stack([model.predict_mean(model.training_points) for model in models])
    risks = estimate_risk(candidates)
    risk_limits = np.linspace(*_RISK_LIMITS, batch_size)
    selected_rows = []
    for weight, risk_limit in zip(exploration_weights, risk_limits, strict=True):
        # A recipe is repeated, or exceeds the risk limit, only when there is no other.
        penalties = use_counts + np.where(risks > risk_limit, batch_size, 0)
        upper_bounds = np.column_stack(
            [posterior.compute_upper_confidence_bound(weight) for posterior in posteriors]
        )[: len(candidates)]
        if len(models) == 1:
            gains = upper_bounds[:, 0]
        else:
            gains = compute_hypervolume_gains(upper_bounds, scores)
        row = int(np.where(penalties == penalties.min(), gains, -np.inf).argmax())
        selected_rows.append(row)
        scores = np.vstack([scores, upper_bounds[row]])
        use_counts[row] += 1
        for posterior in posteriors:
            posterior.add_pending_trial(row)
    return candidates[selected_rows]


def _build_risk_estimator(space: SearchSpace, history: TrialHistory) -> _RecipeFunction:
    """Return a function of recipes that rises from 0 at a success to 1 in a region of failures.

    An isolated failure is treated as random. A failure marks a region if its nearest trial also
    failed, or if its nearest failure marks one in that way.
    """
    if history.failed_mask.sum() < 2:
        return lambda recipes: np.zeros(len(recipes))
    finished = history[history.completed_mask | history.failed_mask]
    failed_mask = finished.failed_mask
    points = space.to_unit_cube(finished.recipes)
    pair_distances = cdist(points, points) + np.diag(np.full(len(points), np.inf))
    nearest_trials = pair_distances.argmin(axis=1)
    nearest_failures = np.where(failed_mask, pair_distances, np.inf).argmin(axis=1)
    region_mask = failed_mask & failed_mask[nearest_trials]
    region_mask |= failed_mask & region_mask[nearest_failures]

    def estimate_risk(recipes: FloatArray) -> FloatArray:
        distances = cdist(space.to_unit_cube(recipes), points)
        success_distances = distances[:, ~failed_mask].min(axis=1)
        failure_distances = distances[:, region_mask].min(axis=1, initial=np.inf)
        return np.asarray(success_distances / (success_distances + failure_distances + 1e-12))

    return estimate_risk


def _generate_candidates(
    space: SearchSpace,
    models: Sequence[GaussianProcess],
    estimate_risk: _RecipeFunction,
    max_exploration_weight: float,
    rng: np.random.Generator,
) -> FloatArray:
    """Return every distinct feasible recipe that the evolutionary search visits."""
    exploration_weights = np.linspace(
        0, _EXPLORATION_FACTOR * max_exploration_weight, _LINEAGE_COUNT
    )
    first_target_weights = rng.permutation(np.linspace(0.02, 0.98, _LINEAGE_COUNT))
    risk_limits = np.linspace(*_RISK_LIMITS, _LINEAGE_COUNT)

    def compute_upper_bounds(model: GaussianProcess, recipes: FloatArray) -> FloatArray:
        mean, variance, _ = model.predict_posterior(space.to_unit_cube(recipes))
        return mean[:, None] + np.sqrt(variance)[:, None] * exploration_weights

    def score_recipes(recipes: FloatArray) -> FloatArray:
        """Return a row for each of `recipes`, with a column for each lineage."""
        if len(models) == 2:
            # The augmented Chebyshev scalarization, from a point above both targets' best scores.
            first_gaps, second_gaps = (
                compute_upper_bounds(model, recipes) - model.training_scores.max() - 1
                for model in models
            )
            first_terms = first_target_weights * first_gaps
            second_terms = (1 - first_target_weights) * second_gaps
            augmentation = _CHEBYSHEV_AUGMENTATION * (first_terms + second_terms)
            scores = np.minimum(first_terms, second_terms) + augmentation
        else:
            scores = compute_upper_bounds(models[0], recipes)
        return np.where(estimate_risk(recipes)[:, None] > risk_limits, -np.inf, scores)

    tried_recipes = space.from_unit_cube(models[0].training_points)
    feasible_recipes = tried_recipes[space.is_feasible(tried_recipes)]
    starts = np.vstack([feasible_recipes, space.sample_recipes(_RANDOM_START_COUNT, rng)])
    generations = _run_evolution(space, starts, score_recipes, rng)
    return np.unique(np.vstack([starts, *generations]), axis=0)


def _run_evolution(
    space: SearchSpace, starts: FloatArray, score_recipes: _RecipeFunction, rng: np.random.Generator
) -> list[FloatArray]:
    """Return each generation's feasible children. Lineages begin at different `starts`."""
    start_scores = score_recipes(starts)
    lineages = np.arange(_LINEAGE_COUNT)
    start_rows = []
    parent_scores = np.empty(_LINEAGE_COUNT)
    for lineage in lineages:
        row = start_scores[:, lineage].argmax()
        start_rows.append(row)
        parent_scores[lineage] = start_scores[row, lineage]
        start_scores[row] = -np.inf

    parents = starts[start_rows]
    generations = []
    for _ in range(_GENERATION_COUNT):
        children = _create_children(space, parents, rng)
        feasible_mask = space.is_feasible(children)
        scores = np.where(feasible_mask[:, None], score_recipes(children), -np.inf)
        # [child, lineage]: the score of each child under its own lineage's function.
        child_scores = scores.reshape(_CHILDREN_PER_PARENT, _LINEAGE_COUNT, -1)[
            :, lineages, lineages
        ]
        best_scores = child_scores.max(axis=0)
        best_children = children[child_scores.argmax(axis=0) * _LINEAGE_COUNT + lineages]
        parents = np.where((best_scores > parent_scores)[:, None], best_children, parents)
        parent_scores = np.maximum(parent_scores, best_scores)
        generations.append(children[feasible_mask])
    return generations


def _create_children(
    space: SearchSpace, parents: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Mutate a few settings of `parents` on a log-uniform scale, or cross two of them over."""
    points = np.tile(space.to_unit_cube(parents), (_CHILDREN_PER_PARENT, 1))
    count, dimension = points.shape
    mutation_mask = rng.random((count, dimension)) < rng.random((count, 1)) ** 3
    mutation_mask[np.arange(count), rng.integers(dimension, size=count)] = True
    scales = _MAX_MUTATION_SCALE * _MIN_MUTATION_RATIO ** rng.random((count, 1))
    scales /= np.sqrt(mutation_mask.sum(axis=1, keepdims=True))
    mutations = scales * rng.normal(size=points.shape) * mutation_mask
    crossovers = (rng.permutation(points) - points) * (rng.random(points.shape) < _CROSSOVER_RATE)
    use_crossover = rng.random((count, 1)) < _CROSSOVER_PROBABILITY
    return space.from_unit_cube(points + np.where(use_crossover, crossovers, mutations))
