"""The covariance function of the Gaussian process, on the unit cube, and its hyperparameters.

It is a sum of kernels: a constant, a Matern 5/2 kernel on each setting alone (additive), one on all
settings (joint), and a quadratic trend. An offset for each round (drift) and noise are added when
the model is fitted.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from patterncc.ir.cycles import FloatArray

CONSTANT_VARIANCE = 4.0
# The hyperparameter vector has 3 entries for each setting, and then this many.
_SCALAR_PARAMETER_COUNT = 8


class Hyperparameters(NamedTuple):
    """The fields are in the order of the vector that is optimized."""

    joint_length_scales: FloatArray
    additive_length_scales: FloatArray
    additive_variances: FloatArray
    joint_variance: FloatArray
    trend_variances: FloatArray  # one for each of `compute_trend_kernels`
    drift_variance: FloatArray
    noise_variance: FloatArray
    warp_parameters: FloatArray  # exp(power) and the offset of the Box-Cox transform

    @classmethod
    def from_log_vector(cls, log_values: FloatArray) -> Self:
        values = np.exp(log_values)
        per_setting = values[:-_SCALAR_PARAMETER_COUNT].reshape(3, -1)
        scalars = values[-_SCALAR_PARAMETER_COUNT:]
        return cls(
            joint_length_scales=per_setting[0],
            additive_length_scales=per_setting[1],
            additive_variances=per_setting[2],
            joint_variance=scalars[0],
            trend_variances=scalars[1:4],
            drift_variance=scalars[4],
            noise_variance=scalars[5],
            warp_parameters=scalars[6:],
        )


def compute_prior_covariance(
    parameters: Hyperparameters, left: FloatArray, right: FloatArray
) -> FloatArray:
    """Return the covariance of each point in `left` with each point in `right`."""
    scaled_left = (left - 0.5) / parameters.joint_length_scales
    scaled_right = (right - 0.5) / parameters.joint_length_scales
    squared_distances = (
        compute_squared_norms(scaled_left)[:, None]
        + compute_squared_norms(scaled_right)
        - 2 * scaled_left @ scaled_right.T
    )
    distances = np.sqrt(np.maximum(squared_distances, 0))
    covariance = CONSTANT_VARIANCE + parameters.joint_variance * compute_matern(distances)
    trend_kernels = compute_trend_kernels(left, right, np.inner)
    covariance += np.tensordot(parameters.trend_variances, trend_kernels, 1)
    for variance, left_values, right_values in zip(
        parameters.additive_variances,
        (left / parameters.additive_length_scales).T,
        (right / parameters.additive_length_scales).T,
        strict=True,
    ):
        # Mutated recipes share many values, so each distinct value is computed once.
        unique_values, rows = np.unique(left_values, return_inverse=True)
        axis_distances = np.abs(unique_values[:, None] - right_values)
        covariance += (variance * compute_matern(axis_distances))[rows]
    return np.asarray(covariance)


def compute_prior_variance(parameters: Hyperparameters, points: FloatArray) -> FloatArray:
    """Return the diagonal of the prior covariance of `points`."""
    trend_variance = parameters.trend_variances @ compute_trend_kernels(points, points, np.vecdot)
    additive_variance = parameters.additive_variances.sum()
    return np.asarray(
        CONSTANT_VARIANCE + parameters.joint_variance + additive_variance + trend_variance
    )


def compute_trend_kernels(
    left: FloatArray, right: FloatArray, dot: Callable[[FloatArray, FloatArray], FloatArray]
) -> FloatArray:
    """Return the kernels of the linear, square and interaction terms, each of variance about 1.

    `dot` is `np.inner` for all pairs of points, or `np.vecdot` for the diagonal.
    """
    dimension = left.shape[1]
    left = np.sqrt(3) * (2 * left - 1)
    right = np.sqrt(3) * (2 * right - 1)
    linear = dot(left, right)
    square = 1.25 * dot(left * left - 1, right * right - 1)
    interaction = (linear**2 - dot(left * left, right * right)) / max(dimension - 1, 1)
    return np.array([linear / dimension, square / dimension, interaction / dimension])


def compute_matern(distances: FloatArray) -> FloatArray:
    """Return the Matern 5/2 correlation. The length scales absorb its usual factor of sqrt(5)."""
    return np.asarray(((distances * (1 / 3) + 1) * distances + 1) * np.exp(-distances))


def compute_matern_with_gradient(distances: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the Matern 5/2 correlation, and its derivative by the log of the length scale.

    Most of the time of a fit is spent here.
    """
    decay = np.exp(-distances)
    quadratic_factor = distances * distances * (1 / 3)
    linear_term = (distances + 1) * decay
    return decay * quadratic_factor + linear_term, quadratic_factor * linear_term


def compute_squared_norms(rows: FloatArray) -> FloatArray:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
