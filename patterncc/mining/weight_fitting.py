"""Fits vote weights: class-balanced softmax regression with a ridge penalty, by Newton's method."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from patterncc.ir.cycles import BoolArray, FloatArray, IntArray
from patterncc.mining.kernels import Float32Array

# A smaller class gets less total weight, so that two cycles cannot outweigh a thousand.
SMALL_CLASS_SIZE = 20
_RARE_CLASS_BIAS = 7.0
_RIDGE_CYCLE_COUNT = 500  # the ridge penalty is this divided by the effective cycle count
_MIN_RIDGE_PENALTY = 1.4
_MAX_RIDGE_PENALTY = 2.5
_MIN_LOGIT = -30
_MIN_CORRECT_PROBABILITY = 0.6
_NEWTON_TOLERANCE = 0.05
_MAX_NEWTON_ITERATIONS = 30
_HESSIAN_UPDATE_INTERVAL = 3  # in iterations; the Hessian is expensive and changes slowly
_MAX_STEP_HALVINGS = 8


def compute_rare_class_bias(class_sizes: IntArray) -> FloatArray:
    """Return a logit for each class that compensates for overfitting to a small class."""
    biases = _RARE_CLASS_BIAS / np.sqrt(class_sizes.clip(SMALL_CLASS_SIZE))
    return np.asarray(biases * (class_sizes / SMALL_CLASS_SIZE).clip(max=1))


@dataclass(frozen=True, eq=False)
class Objective:
    """The data that votes are fitted to. Each array has a column for each cycle."""

    one_hot_labels: Float32Array  # a row for each class
    cycle_weights: Float32Array  # they give every class the same total, unless it is small
    base_scores: Float32Array  # a row for each class: the logits from kept rules

    @property
    def class_count(self) -> int:
        return len(self.one_hot_labels)

    @cached_property
    def ridge_penalty(self) -> float:
        """Larger for fewer cycles, which spreads the weight over redundant rules."""
        penalty = _RIDGE_CYCLE_COUNT / self.cycle_weights.sum()
        return float(np.clip(penalty, _MIN_RIDGE_PENALTY, _MAX_RIDGE_PENALTY))

    @classmethod
    def create_balanced(cls, labels: IntArray, base_scores: FloatArray) -> Objective:
        class_sizes = np.bincount(labels)
        min_class_size = min(SMALL_CLASS_SIZE, int(class_sizes.max()))
        cycle_weights = 1 / class_sizes.clip(min_class_size)[labels]
        # The weights sum to the effective number of cycles, so that the loss is a log-likelihood.
        cycle_weights *= cycle_weights.sum() / (cycle_weights**2).sum()
        one_hot_labels = labels == np.arange(len(base_scores))[:, None]
        return cls(
            one_hot_labels=one_hot_labels.astype(np.float32),
            cycle_weights=cycle_weights.astype(np.float32),
            base_scores=base_scores.astype(np.float32),
        )


@dataclass(frozen=True, eq=False)
class VoteModel:
    """Weighted votes, each for one class on the cycles that it matches."""

    objective: Objective
    match_matrix: Float32Array  # a row for each vote
    labels: IntArray  # the class of each vote
    weights: FloatArray  # in logits

    @cached_property
    def logits(self) -> Float32Array:
        is_class_vote = self.labels == np.arange(self.objective.class_count)[:, None]
        weight_matrix = (is_class_vote * self.weights).astype(np.float32)
        scores = weight_matrix @ self.match_matrix + self.objective.base_scores
        return np.asarray(scores - scores.max(axis=0)).clip(_MIN_LOGIT)

    @cached_property
    def probabilities(self) -> Float32Array:
        odds = np.exp(self.logits)
        return np.asarray(odds / odds.sum(axis=0))

    @property
    def true_class_probabilities(self) -> Float32Array:
        return np.asarray((self.probabilities * self.objective.one_hot_labels).sum(axis=0))

    @cached_property
    def loss(self) -> float:
        cross_entropy = -np.log(self.true_class_probabilities) @ self.objective.cycle_weights
        return float(cross_entropy + self.objective.ridge_penalty / 2 * self.weights @ self.weights)

    @cached_property
    def is_error_free(self) -> bool:
        """Whether every cycle's true class wins by more than rounding the weights could change."""
        return bool(self.true_class_probabilities.min() > _MIN_CORRECT_PROBABILITY)

    @cached_property
    def residuals(self) -> Float32Array:
        """The negative first derivative of the loss by each class's logit on each cycle."""
        return (self.objective.one_hot_labels - self.probabilities) * self.objective.cycle_weights

    @cached_property
    def curvatures(self) -> Float32Array:
        """The second derivative of the loss by each class's logit on each cycle."""
        return np.asarray(
            self.probabilities * (1 - self.probabilities) * self.objective.cycle_weights
        )

    @cached_property
    def dispersion(self) -> float:
        """About twice the expected gain of an uninformative predicate."""
        return float((self.residuals**2).sum() / np.maximum(self.curvatures.sum(), 1e-9))

    @cached_property
    def inverse_hessian(self) -> FloatArray:
        # This equals `_compute_cross_hessian` on the model's own votes, but products of a matrix
        # with its transpose take half the work.
        roots = np.sqrt(self.probabilities * self.objective.cycle_weights)
        factor = self.match_matrix * (roots * np.sqrt(self.probabilities))[self.labels]
        hessian = -(factor @ factor.T).astype(np.float64)
        for label, class_roots in enumerate(roots):
            vote_indices = np.flatnonzero(self.labels == label)
            class_factor = self.match_matrix[vote_indices] * class_roots
            hessian[vote_indices[:, None], vote_indices] += class_factor @ class_factor.T
        ridge = self.objective.ridge_penalty * np.eye(len(self.labels))
        return np.asarray(np.linalg.inv(hessian + ridge))

    def _compute_cross_hessian(self, match_matrix: Float32Array, labels: IntArray) -> FloatArray:
        """Return the loss's second derivatives by new votes (rows) and existing ones (columns)."""
        weighted = match_matrix * (self.probabilities * self.objective.cycle_weights)[labels]
        same_class_terms = (weighted @ self.match_matrix.T) * (labels[:, None] == self.labels)
        cross_terms = weighted @ (self.match_matrix * self.probabilities[self.labels]).T
        return np.asarray(same_class_terms - cross_terms, np.float64)

    def fit_weights(self) -> VoteModel:
        """Return the model after Newton iterations with a backtracking line search."""
        model = hessian_model = self
        for iteration in range(_MAX_NEWTON_ITERATIONS):
            negative_gradient = (
                _sum_over_matches(self.match_matrix, self.labels, model.residuals)
                - self.objective.ridge_penalty * model.weights
            )
            if iteration % _HESSIAN_UPDATE_INTERVAL == 0:
                hessian_model = model
            step = hessian_model.inverse_hessian @ negative_gradient
            if step @ negative_gradient < _NEWTON_TOLERANCE:
                break
            improved_model = model._search_line(step)
            if improved_model is None:
                break
            model = improved_model
        return model

    def _search_line(self, step: FloatArray) -> VoteModel | None:
        """Halve `step` until it lowers the loss. Return None if it never does."""
        for halving_count in range(_MAX_STEP_HALVINGS):
            candidate = replace(self, weights=self.weights + step / 2**halving_count)
            if candidate.loss < self.loss:
                return candidate
        return None

    def add_vote(self, matches: Float32Array, label: int) -> VoteModel:
        return VoteModel(
            self.objective,
            match_matrix=np.vstack([self.match_matrix, matches]),
            labels=np.append(self.labels, label),
            weights=np.append(self.weights, 0),
        )

    def remove_vote(self, vote_index: int) -> VoteModel:
        is_retained = np.arange(len(self.labels)) != vote_index
        return VoteModel(
            self.objective,
            match_matrix=self.match_matrix[is_retained],
            labels=self.labels[is_retained],
            weights=self.weights[is_retained],
        )

    def replace_matches(self, vote_index: int, is_matched: BoolArray) -> VoteModel:
        match_matrix = self.match_matrix.copy()
        match_matrix[vote_index] = is_matched
        return replace(self, match_matrix=match_matrix)

    def estimate_addition_gains(self, match_matrix: Float32Array, labels: IntArray) -> FloatArray:
        """Estimate the decrease in loss from adding each new vote and refitting all weights."""
        slopes = _sum_over_matches(match_matrix, labels, self.residuals)
        cross_hessian = self._compute_cross_hessian(match_matrix, labels)
        explained = ((cross_hessian @ self.inverse_hessian) * cross_hessian).sum(axis=1)
        curvatures = (_sum_over_matches(match_matrix, labels, self.curvatures) - explained).clip(0)
        return np.asarray(slopes**2 / (curvatures + self.objective.ridge_penalty) / 2)

    def estimate_removal_losses(self) -> FloatArray:
        """Estimate the increase in loss from removing each vote and refitting the others."""
        return np.asarray(self.weights**2 / self.inverse_hessian.diagonal() / 2)

    def compute_cycle_gains(self, label: int, weight: float) -> Float32Array:
        """Return each cycle's decrease in loss if `weight` is added to the logit of `label`."""
        log_normalizer_change = np.log1p(self.probabilities[label] * np.float32(np.expm1(weight)))
        true_logit_change = self.objective.one_hot_labels[label] * np.float32(weight)
        return np.asarray(
            (true_logit_change - log_normalizer_change) * self.objective.cycle_weights
        )


def _sum_over_matches(
    match_matrix: Float32Array, labels: IntArray, class_values: Float32Array
) -> Float32Array:
    """Return for each vote the sum of its class's row of `class_values` over its matched cycles."""
    return np.asarray((class_values @ match_matrix.T)[labels, np.arange(len(labels))])
