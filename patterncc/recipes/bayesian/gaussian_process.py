"""Gaussian process regression of a target on recipes that are scaled to the unit cube.

The hyperparameters are a maximum a posteriori estimate, found by L-BFGS-B on their logarithms.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.optimize import minimize

from patterncc.ir.cycles import FloatArray
from patterncc.recipes.bayesian.covariance import (
    CONSTANT_VARIANCE,
    Hyperparameters,
    compute_matern,
    compute_matern_with_gradient,
    compute_prior_covariance,
    compute_prior_variance,
    compute_squared_norms,
    compute_trend_kernels,
)

MAX_FIT_ROWS = 240  # for estimating the hyperparameters; predictions use all rows

_MAX_ITERATIONS = 40
_RELATIVE_JITTER = 1e-8
_FINITE_DIFFERENCE_STEP = 1e-6
# The standard deviation that all settings share, for each group of per-setting hyperparameters.
_SHARED_LOG_STDS = (0.7, 0.7, 1.0)


@dataclass(frozen=True)
class GaussianProcess:
    """Predictions are on the scale of `training_scores`, which increase with the results."""

    hyperparameters: Hyperparameters
    training_points: FloatArray
    training_scores: FloatArray
    inverse_cholesky: FloatArray  # the inverse of the Cholesky factor of the scores' covariance
    weights: FloatArray
    loss: float  # the negative log posterior of `hyperparameters`

    def compute_covariance(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """Return the prior covariance of each point in `left` with each point in `right`."""
        return compute_prior_covariance(self.hyperparameters, left, right)

    def predict_mean(self, points: FloatArray) -> FloatArray:
        return self.compute_covariance(points, self.training_points) @ self.weights

    def predict_posterior(self, points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the mean, the variance and the projections of `points`.

        The posterior covariance is the prior covariance minus `projections @ projections.T`.
        """
        cross_covariance = self.compute_covariance(points, self.training_points)
        projections = cross_covariance @ self.inverse_cholesky.T
        prior_variance = compute_prior_variance(self.hyperparameters, points)
        variance = np.maximum(prior_variance - compute_squared_norms(projections), 0)
        return cross_covariance @ self.weights, variance, projections


def fit_gaussian_process(
    points: FloatArray,
    results: FloatArray,
    round_numbers: FloatArray | None = None,
    use_warping: bool = True,
    noise_fraction: float | None = None,
) -> GaussianProcess:
    """Fit a model to the `results` at `points`.

    With `round_numbers`, each round has its own offset, which predictions omit. `noise_fraction`
    fixes the fraction of the results' variance that is noise, which is otherwise estimated.
    """
    if round_numbers is None:
        same_round = np.zeros((len(points), len(points)))
    else:
        same_round = (round_numbers[:, None] == round_numbers).astype(float)
    gaps_to_best = (results.max() - results) / (results.std() or 1)
    use_warping = use_warping and bool(gaps_to_best.any())

    rows = _select_fit_rows(gaps_to_best)
    prior = HyperparameterPrior(points.shape[1], noise_fraction)
    objective = NegativeLogPosterior(
        points[rows], gaps_to_best[rows], same_round[np.ix_(rows, rows)], use_warping, prior
    )
    solution = minimize(
        objective,
        prior.log_mean,
        jac=True,
        method="L-BFGS-B",
        bounds=prior.log_bounds,
        options={"maxiter": _MAX_ITERATIONS, "maxfun": 2 * _MAX_ITERATIONS, "ftol": 1e-5},
    )

    parameters = Hyperparameters.from_log_vector(solution.x)
    scores, _ = _compute_scores(gaps_to_best, parameters.warp_parameters, use_warping)
    covariance = compute_prior_covariance(parameters, points, points)
    covariance += parameters.drift_variance * same_round
    inverse_cholesky = _compute_inverse_cholesky(covariance, parameters.noise_variance)
    return GaussianProcess(
        hyperparameters=parameters,
        training_points=points,
        training_scores=scores,
        inverse_cholesky=inverse_cholesky,
        weights=inverse_cholesky.T @ (inverse_cholesky @ scores),
        loss=solution.fun,
    )


def _select_fit_rows(gaps_to_best: FloatArray) -> NDArray[np.intp]:
    """Return up to MAX_FIT_ROWS rows: half are the best, and half are evenly spaced in the rest."""
    order = np.argsort(gaps_to_best)
    if len(order) <= MAX_FIT_ROWS:
        return order
    half = MAX_FIT_ROWS // 2
    return order[np.r_[:half, np.linspace(half, len(order) - 1, half).astype(int)]]


def _compute_scores(
    gaps_to_best: FloatArray, warp_parameters: FloatArray, use_warping: bool
) -> tuple[FloatArray, float]:
    """Return standard scores, and the log Jacobian of the transform from `gaps_to_best`.

    `use_warping` applies a Box-Cox transform, which gives a few very poor results less weight, or
    makes a sharp peak round.
    """
    if not use_warping:
        return gaps_to_best.mean() - gaps_to_best, 0.0
    power = np.log(warp_parameters[0]) + 1e-9  # never exactly 0
    log_gaps = np.log(gaps_to_best + warp_parameters[1])
    scores = -np.expm1(power * log_gaps) / power
    std = scores.std() or 1.0
    log_jacobian = (power - 1) * log_gaps.sum() - len(gaps_to_best) * np.log(std)
    return (scores - scores.mean()) / std, log_jacobian


def _compute_inverse_cholesky(covariance: FloatArray, noise_variance: FloatArray) -> FloatArray:
    """Add `noise_variance` to the diagonal. Only the lower triangle of `covariance` is read."""
    diagonal = np.full(len(covariance), noise_variance + _RELATIVE_JITTER * covariance[0, 0])
    factor, _ = lapack.dpotrf(covariance + np.diag(diagonal), lower=True)
    inverse, _ = lapack.dtrtri(factor, lower=True)
    return np.asarray(inverse)


class HyperparameterPrior:
    """A Gaussian prior on the log hyperparameters. Those of different settings are correlated."""

    def __init__(self, dimension: int, noise_fraction: float | None) -> None:
        # A row holds the median, and the standard deviation and the bounds of the logarithm.
        per_setting_rows = [
            (0.12 * np.sqrt(dimension), 0.5, -4.5, 4),  # joint length scale
            (0.12, 0.5, -4.5, 4),  # additive length scale
            (0.3 / dimension, 1, -14, 6),  # additive variance
        ]
        noise_row: tuple[float, ...] = (0.01, 2.5, -13, 1)
        if noise_fraction:
            noise_row = (noise_fraction, 1, np.log(noise_fraction), np.log(noise_fraction))
        scalar_rows = [
            (0.3, 1, -14, 6),  # joint variance
            (0.3, 2, -14, 6),  # linear trend
            (1, 2, -14, 6),  # square trend
            (0.03, 2, -14, 6),  # interaction trend
            (0.1, 1.5, -14, 6),  # drift
            noise_row,
            (np.e, 0.4, -1, 3),  # exp(Box-Cox power); a power of 1 leaves the results unchanged
            (0.5, 1.5, -4, 2),  # Box-Cox offset
        ]
        table = np.vstack([np.repeat(per_setting_rows, dimension, axis=0), scalar_rows])
        self.log_mean = np.log(table[:, 0])
        self.log_bounds = table[:, 2:]
        covariance = np.diag(table[:, 1] ** 2)
        for group, shared_std in enumerate(_SHARED_LOG_STDS):
            block = slice(group * dimension, (group + 1) * dimension)
            covariance[block, block] += shared_std**2
        self.precision = np.linalg.inv(covariance)


class NegativeLogPosterior:
    """The objective of the fit, with its gradient. Kernels are stored as packed lower triangles."""

    def __init__(
        self,
        points: FloatArray,
        gaps_to_best: FloatArray,
        same_round: FloatArray,
        use_warping: bool,
        prior: HyperparameterPrior,
    ) -> None:
        self.gaps_to_best = gaps_to_best
        self.use_warping = use_warping
        self.prior = prior
        self.pair_indices = np.tril_indices(len(points))
        rows, columns = self.pair_indices
        self.diagonal_mask = rows == columns
        self.axis_distances = np.ascontiguousarray(np.abs(points[rows] - points[columns]).T)
        self.squared_axis_distances = self.axis_distances**2
        # These kernels have no length scale.
        fixed_kernels = [*compute_trend_kernels(points, points, np.inner), same_round]
        self.fixed_kernels = np.array([kernel[self.pair_indices] for kernel in fixed_kernels])

    def __call__(self, log_values: FloatArray) -> tuple[float, FloatArray]:
        parameters = Hyperparameters.from_log_vector(log_values)
        distances = np.sqrt(parameters.joint_length_scales**-2 @ self.squared_axis_distances)
        joint_kernel = compute_matern(distances)
        additive_kernels, additive_gradients = compute_matern_with_gradient(
            self.axis_distances / parameters.additive_length_scales[:, None]
        )
        fixed_variances = np.r_[parameters.trend_variances, parameters.drift_variance]
        point_count = len(self.gaps_to_best)
        covariance = np.zeros((point_count, point_count))
        covariance[self.pair_indices] = (
            CONSTANT_VARIANCE
            + parameters.joint_variance * joint_kernel
            + parameters.additive_variances @ additive_kernels
            + fixed_variances @ self.fixed_kernels
        )
        inverse_cholesky = _compute_inverse_cholesky(covariance, parameters.noise_variance)
        scores, log_jacobian = _compute_scores(
            self.gaps_to_best, parameters.warp_parameters, self.use_warping
        )
        precision = inverse_cholesky.T @ inverse_cholesky
        weights = precision @ scores

        # The derivative of the loss by the covariance of each pair.
        pair_gradient = (precision - np.outer(weights, weights))[self.pair_indices]
        pair_gradient[self.diagonal_mask] /= 2
        distance_gradient = (
            pair_gradient * (1 + distances) * np.exp(-distances) * (parameters.joint_variance / 3)
        )
        likelihood_gradient = np.r_[
            self.squared_axis_distances @ distance_gradient / parameters.joint_length_scales**2,
            parameters.additive_variances * (additive_gradients @ pair_gradient),
            parameters.additive_variances * (additive_kernels @ pair_gradient),
            parameters.joint_variance * (joint_kernel @ pair_gradient),
            fixed_variances * (self.fixed_kernels @ pair_gradient),
            parameters.noise_variance * pair_gradient[self.diagonal_mask].sum(),
            self._estimate_warp_gradient(parameters.warp_parameters, weights, scores, log_jacobian),
        ]
        deviations = log_values - self.prior.log_mean
        prior_gradient = self.prior.precision @ deviations
        quadratic_loss = (scores @ weights + prior_gradient @ deviations) / 2
        loss = quadratic_loss - np.log(inverse_cholesky.diagonal()).sum() - log_jacobian
        return loss, likelihood_gradient + prior_gradient

    def _estimate_warp_gradient(
        self,
        warp_parameters: FloatArray,
        weights: FloatArray,
        scores: FloatArray,
        log_jacobian: float,
    ) -> FloatArray:
        """Return the gradient by the logs of `warp_parameters`, from forward differences."""
        differences = []
        for axis in np.eye(2):
            shifted_parameters = warp_parameters * np.exp(_FINITE_DIFFERENCE_STEP * axis)
            shifted_scores, shifted_log_jacobian = _compute_scores(
                self.gaps_to_best, shifted_parameters, self.use_warping
            )
            differences.append(
                weights @ (shifted_scores - scores) - (shifted_log_jacobian - log_jacobian)
            )
        return np.array(differences) / _FINITE_DIFFERENCE_STEP
