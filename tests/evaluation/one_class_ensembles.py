"""The paper's two one-class ensembles, which learn from normal cycles and give anomaly scores.

They are written from the methods' outlines, and were not checked against their authors' code. Both
leave out the smoothing over successive objects, which was meant for streams from wearable sensors.
"""

import numpy as np
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans

MEMBER_COUNT = 100


def score_bagging_tpminer(normal_cycles, test_cycles, seed=0):
    """Score by the typical cycles in bootstrap samples of 1% of `normal_cycles`, at least 10."""
    rng = np.random.default_rng(seed)
    similarities = []
    for _ in range(MEMBER_COUNT):
        bag = normal_cycles[
            rng.integers(len(normal_cycles), size=max(10, len(normal_cycles) // 100))
        ]
        bandwidth = pdist(bag).mean() or 1.0
        similarities.append(
            _compute_similarities(test_cycles, _select_typical_cycles(bag, bandwidth), bandwidth)
        )
    return 1 - np.mean(similarities, axis=0)


def score_ockra(normal_cycles, test_cycles, seed=0):
    """Score by 10 k-means centres of `normal_cycles`, in random subsets of the features."""
    rng = np.random.default_rng(seed)
    similarities = []
    for _ in range(MEMBER_COUNT):
        features = np.unique(rng.integers(normal_cycles.shape[1], size=normal_cycles.shape[1]))
        projected = normal_cycles[:, features]
        bandwidth = pdist(rng.permutation(projected)[:100]).mean() or 1.0
        clusters = KMeans(min(10, len(projected)), init="random", n_init=1, random_state=seed).fit(
            projected
        )
        similarities.append(
            _compute_similarities(test_cycles[:, features], clusters.cluster_centers_, bandwidth)
        )
    return 1 - np.mean(similarities, axis=0)


def _select_typical_cycles(bag, bandwidth):
    """Repeatedly select the cycle most similar to its neighbours, and exclude those neighbours."""
    distances = cdist(bag, bag)
    is_neighbor = distances <= bandwidth
    typicality = (is_neighbor * np.exp(-0.5 * (distances / bandwidth) ** 2)).sum(axis=1)
    is_covered = np.zeros(len(bag), dtype=bool)
    selected_indices = []
    for index in np.argsort(-typicality, kind="stable"):
        if not is_covered[index]:
            selected_indices.append(index)
            is_covered |= is_neighbor[index]
    return bag[selected_indices]


def _compute_similarities(cycles, centers, bandwidth):
    return np.exp(-0.5 * (cdist(cycles, centers).min(axis=1) / bandwidth) ** 2)
