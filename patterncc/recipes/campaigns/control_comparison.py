"""Tests whether a recipe is better than the control, allowing for noise, drift and selection bias.

The gain's interval comes from a mixture of Gaussian processes. A permutation test checks that the
settings have any effect at all.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import ndtr, softmax

from patterncc.ir.cycles import FloatArray
from patterncc.recipes.bayesian.gaussian_process import fit_gaussian_process
from patterncc.recipes.observations import TrialHistory
from patterncc.recipes.search_space import SearchSpace

CONFIDENCE = 0.99  # one-sided; it is this high because the leading trial is selected from many
MAX_P_VALUE = 0.05

_PERMUTATION_COUNT = 1999
_SQUARED_BANDWIDTH = 0.15  # of the kernel that measures the similarity of recipes in the unit cube
_TIE_TOLERANCE = 1e-9
_MIN_VARIANCE = 1e-12
_MAX_STANDARD_GAIN = 1e3  # brackets the search for a quantile
# A few trials cannot determine the noise, so the mixture has a model for each of these fractions.
_NOISE_FRACTIONS = np.array([0.003, 0.02, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0])


@dataclass(frozen=True)
class GainEstimate:
    """The gain over the control, in the first target's unit. Above 0 is better for either goal."""

    estimate: float
    low: float  # `low` and `high` bound a 98% credible interval
    high: float
    p_value: float  # the probability that noise and drift alone follow the settings as closely

    @property
    def is_significant(self) -> bool:
        return self.low > 0 and self.p_value <= MAX_P_VALUE

    def to_dict(self) -> dict[str, object]:
        return {
            "estimate": self.estimate,
            "low": self.low,
            "high": self.high,
            "chance": self.p_value,
        }


def estimate_gain(
    space: SearchSpace, history: TrialHistory, recipe: FloatArray, control: FloatArray
) -> GainEstimate:
    """Estimate the gain of `recipe` over `control` from the completed trials in `history`."""
    completed = history[history.completed_mask]
    points = space.to_unit_cube(completed.recipes)
    results = completed.results[:, 0]
    if np.array_equal(recipe, control) or not np.ptp(results):
        return GainEstimate(estimate=0.0, low=0.0, high=0.0, p_value=1.0)

    pair = space.to_unit_cube(np.array([recipe, control]))
    contrast = np.array([1.0, -1.0])
    components = []
    for noise_fraction in _NOISE_FRACTIONS:
        model = fit_gaussian_process(
            points,
            results,
            completed.round_numbers,
            use_warping=False,
            noise_fraction=noise_fraction,
        )
        mean, _, projections = model.predict_posterior(pair)
        covariance = model.compute_covariance(pair, pair) - projections @ projections.T
        variance = contrast @ covariance @ contrast
        components.append((contrast @ mean, np.sqrt(max(variance, _MIN_VARIANCE)), -model.loss))
    means, stds, log_posteriors = np.array(components).T
    weights = softmax(log_posteriors)

    def compute_quantile(probability: float) -> float:
        standard_gain = brentq(
            lambda gain: weights @ ndtr((gain - means) / stds) - probability,
            -_MAX_STANDARD_GAIN,
            _MAX_STANDARD_GAIN,
        )
        return float(standard_gain * results.std())

    return GainEstimate(
        estimate=compute_quantile(0.5),
        low=compute_quantile(1 - CONFIDENCE),
        high=compute_quantile(CONFIDENCE),
        p_value=_compute_p_value(points, results, completed.round_numbers),
    )


def _compute_p_value(points: FloatArray, results: FloatArray, round_numbers: FloatArray) -> float:
    """Test whether similar `points` have similar `results`, by permutations within each round.

    The Gaussian process assumes that the settings have an effect, so it finds one in pure noise.
    """
    rng = np.random.default_rng(0)
    samples = np.empty((_PERMUTATION_COUNT + 1, len(results)))  # row 0 is the observed order
    for round_number in np.unique(round_numbers):
        round_mask = round_numbers == round_number
        residuals = results[round_mask] - results[round_mask].mean()
        permutations = rng.permuted(np.tile(residuals, (_PERMUTATION_COUNT, 1)), axis=1)
        samples[:, round_mask] = [residuals, *permutations]
    dimension = points.shape[1]
    similarity = np.exp(-cdist(points, points, "sqeuclidean") / (_SQUARED_BANDWIDTH * dimension))
    for values in points.T:
        similarity += np.exp(-((values[:, None] - values) ** 2) / _SQUARED_BANDWIDTH) / dimension
    statistics = np.vecdot(samples @ similarity, samples)
    return float((statistics >= statistics[0] * (1 - _TIE_TOLERANCE)).mean())
