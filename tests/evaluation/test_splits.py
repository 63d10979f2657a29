"""Cross-validation splits, checked against their definitions."""

import numpy as np
import pytest

from patterncc.evaluation.splits import split_by_dob_scv, split_by_group, split_by_time


def test_dob_scv_assigns_the_members_of_a_cluster_to_different_folds():
    rng = np.random.default_rng(0)
    clusters = rng.permutation(np.repeat(np.arange(12), 5))
    points = clusters[:, None] + rng.normal(0, 0.01, (60, 3))
    folds = split_by_dob_scv(points, clusters % 2, 5, seed=1).folds
    assert len(folds) == 5
    for train, test in folds:
        assert sorted(clusters[test]) == list(range(12))
        assert sorted([*train, *test]) == list(range(60))


@pytest.mark.parametrize("seed", range(10))
def test_every_cycle_is_held_out_once_and_no_group_is_split(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(rng.integers(2, 15), size=80)
    labels = rng.integers(3, size=80)
    grouped = split_by_group(groups, labels, 5, seed, "run").folds
    assert len(grouped) == min(5, len(set(groups)))
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in grouped)
    for folds in (grouped, split_by_dob_scv(np.zeros((80, 2)), labels, 5, seed).folds):
        assert sorted(np.concatenate([test for _, test in folds])) == list(range(80))


def test_a_fault_in_two_runs_is_in_every_training_fold():
    groups = np.arange(200) // 10
    labels = np.isin(groups, [3, 4]).astype(int)
    for seed in range(10):
        assert all(
            labels[train].any() for train, _ in split_by_group(groups, labels, 5, seed, "run").folds
        )


def test_time_folds_train_only_on_earlier_cycles():
    folds = split_by_time(61, 5).folds
    assert len(folds) == 5
    assert all(train.max() < test.min() for train, test in folds)
