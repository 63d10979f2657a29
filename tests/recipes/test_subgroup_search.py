"""Tests the subgroup search on arrays against brute force and the paper's algorithm."""

from itertools import count

import numpy as np
import pytest

from patterncc.recipes.subgroups import search, workspace
from patterncc.recipes.subgroups.search import find_best_box
from patterncc.support.diagnostics import InputError
from tests.recipes.brute_force import compute_quality, enumerate_boxes
from tests.recipes.reference_searches import run_discretized_search, run_min_int_change
from tests.recipes.tables import make_random_table, make_recipe_table


@pytest.fixture(params=["default", "without local search", "with few list levels"])
def search_variant(request, monkeypatch):
    """Disable local search, which solves small tables and would hide a bug in the proof."""
    if request.param != "default":
        monkeypatch.setattr(search, "run_local_search", lambda *_: 10**12)
    if request.param == "with few list levels":
        monkeypatch.setattr(workspace, "MAX_LIST_LEVELS", 3)


@pytest.fixture
def fake_clock(monkeypatch):
    """Advance the clock by one second at each call, so that a timeout is deterministic."""
    monkeypatch.setattr(search, "monotonic", count().__next__)


def test_search_matches_brute_force_for_any_exponent_direction_and_min_size(search_variant):
    for seed in range(150):
        values, target, rng = make_random_table(seed)
        boxes = enumerate_boxes(values.T.tolist())
        for exponent in (0, 0.5, 1, rng.random()):
            sign = rng.choice([1, -1])
            min_size = rng.choice([1, rng.integers(len(target)) + 1])
            signed_target = (sign * target).tolist()
            expected = max(
                compute_quality(rows, signed_target, exponent)
                for rows in boxes
                if len(rows) >= min_size
            )

            box = find_best_box(values, target, exponent, minimize=sign < 0, min_size=min_size)

            rows = frozenset(np.flatnonzero(box.row_mask))
            assert box.is_optimal and rows in boxes and box.row_count >= min_size, seed
            assert box.quality == pytest.approx(expected)
            assert box.upper_bound == pytest.approx(expected)
            assert compute_quality(rows, signed_target, exponent) == pytest.approx(expected)


def test_search_matches_min_int_change_on_noisy_tables(search_variant):
    for seed in range(12):
        values, target = make_recipe_table(18, 0.8, seed)
        values = values[:, :5]
        exponent = [0.3, 0.5, 0.9][seed % 3]
        expected = run_min_int_change(values, target, exponent, timeout=np.inf)
        assert find_best_box(values, target, exponent).quality == pytest.approx(expected, rel=1e-9)
        assert 0 < run_discretized_search(values, target, exponent) <= expected + 1e-9


@pytest.mark.parametrize("exponent", [0.2, 0.5, 0.8])
def test_search_matches_the_best_rectangle_of_a_large_grid(search_variant, exponent):
    rng = np.random.default_rng(1)
    values = rng.integers(1, 25, (1500, 2))
    target = rng.normal(size=1500)

    def sum_over_rectangles(weights):
        histogram = np.histogram2d(*values.T, bins=np.arange(26), weights=weights)[0]
        prefix_sums = histogram.cumsum(0).cumsum(1)
        low, high = np.triu_indices(25, 1)
        strips = prefix_sums[high] - prefix_sums[low]
        return strips[:, high] - strips[:, low]

    sizes = sum_over_rectangles(None)
    qualities = sum_over_rectangles(target - target.mean()) * np.maximum(sizes, 1) ** (exponent - 1)
    for min_size in (1, 400):
        box = find_best_box(values, target, exponent, min_size=min_size)
        assert box.quality == pytest.approx(qualities[sizes >= min_size].max(), rel=1e-9)


def test_large_noiseless_table_is_proven_and_bounds_select_the_rows():
    values, target = make_recipe_table(10_000, 0)
    box = find_best_box(values, target)
    in_bounds = ((box.lower_bounds <= values) & (values <= box.upper_bounds)).all(axis=1)
    assert box.is_optimal
    assert (box.row_mask == in_bounds).all()


def test_timed_out_search_brackets_the_optimum_and_is_not_optimal(fake_clock):
    values, target = make_recipe_table(350, 1, seed=1)
    optimum = find_best_box(values, target, timeout=np.inf).quality
    short_search = find_best_box(values, target, timeout=1)
    long_search = find_best_box(values, target, timeout=6)
    for box in (short_search, long_search):
        assert not box.is_optimal
        assert box.quality - 1e-9 <= optimum <= box.upper_bound
    assert long_search.upper_bound < short_search.upper_bound


def test_keyboard_interrupt_between_slices_stops_the_search():
    def interrupt_search(task, completed, total):
        if task.startswith("Searching"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_best_box(*make_recipe_table(2000, 1), progress=interrupt_search)


@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e12)])
def test_result_is_invariant_to_target_scale_and_offset(scale, offset):
    values, target = make_recipe_table(80, 0.5)
    target = (target * 1000).round()
    expected = find_best_box(values, target)
    actual = find_best_box(values, target * scale + offset)
    assert (actual.row_mask == expected.row_mask).all()
    assert actual.quality / scale == pytest.approx(expected.quality, rel=1e-12)


@pytest.mark.parametrize(
    ("values", "target", "message"),
    [
        ([[1], [2]], [1], "do not fit"),
        ([], [], "do not fit"),
        ([[1], [2]], [1, np.nan], "blank"),
        (np.zeros((2, 1001)), [1, 2], "too large"),
    ],
)
def test_invalid_arrays_are_rejected(values, target, message):
    with pytest.raises(InputError, match=message):
        find_best_box(values, target)
