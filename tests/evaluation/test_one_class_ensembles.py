"""The one-class baselines of the paper benchmark."""

import numpy as np
import pytest

from tests.evaluation.one_class_ensembles import score_bagging_tpminer, score_ockra


@pytest.mark.parametrize("score_anomalies", [score_bagging_tpminer, score_ockra])
def test_the_one_class_ensembles_score_distant_cycles_higher(score_anomalies):
    rng = np.random.default_rng(0)
    normal, near, far = (rng.normal(mean, 1, (40, 6)) for mean in (0, 0, 5))
    anomaly_scores = score_anomalies(normal, np.vstack([near, far]))
    assert anomaly_scores[:40].max() < anomaly_scores[40:].min()
