"""Tests subgroup discovery on tables, through the command and the API."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numba import njit

from patterncc.api.subgroups import best_subgroup, best_subgroups
from patterncc.recipes.subgroups.set_cover import find_minimum_face_cover
from patterncc.support.numba_options import COMPILATION_TASK, report_compilation
from tests.recipes.brute_force import compute_quality, enumerate_boxes
from tests.recipes.tables import make_random_table, make_recipe_table

CROPS_CSV = """Batch,light,variety,sown,yield
1,10,cos,2026-01-01,2
2,20,cos,2026-01-02,3
3,30,cos,2026-01-03,9
4,40,cos,2026-01-04,9
5,35,oak,2026-01-05,1
6,,cos,2026-01-06,0
7,33,cos,2026-01-07,
"""


@pytest.fixture
def run_subgroup(cli, tmp_path):
    def run_command(*arguments, text=CROPS_CSV):
        (tmp_path / "crops.csv").write_text(text)
        return cli("subgroup", tmp_path / "crops.csv", "--target", "Yield", *arguments)

    return run_command


def make_mixed_table(seed):
    """Return numeric and text columns, a target, and a frame of them with the target "y"."""
    values, target, rng = make_random_table(seed)
    columns = {
        f"setting {letter}": column.tolist()
        for letter, column in zip("abc", values.T, strict=False)
    }
    columns["variety"] = rng.choice(["cos", "oak", "red", None], len(target)).tolist()
    return columns, target.tolist(), pd.DataFrame({**columns, "y": target})


def select_rows(frame, column, low=None, high=None, value=None):
    if value is not None:
        return set(frame.index[frame[column] == value])
    bounds = (-np.inf if low is None else low, np.inf if high is None else high)
    return set(frame.index[frame[column].between(*bounds)])


def test_command_finds_the_reference_optima(shared, cli):
    data_directory = shared / "data" / "subgroups"
    optima = pd.read_csv(data_directory / "optima.csv")
    assert len(optima) == 24
    for expected in optima.itertuples():
        path = data_directory / f"{expected.dataset}.csv"
        fields = cli("subgroup", path, "--target", expected.target, "-a", expected.a, "--json").json
        assert fields["quality"] == pytest.approx(expected.best_quality, rel=1e-9)
        assert fields["optimal"] and fields["size"] == expected.extent_size


def test_table_with_blanks_text_and_identifiers_gives_the_hand_computed_subgroup(run_subgroup):
    result = run_subgroup("--json")
    fields = result.json
    assert result.status == 0
    assert fields["quality"] == fields["bound"] == pytest.approx(2**0.5 * (9 - 4))
    assert (fields["rows"], fields["size"], fields["optimal"]) == ([2, 3], 2, True)
    assert (fields["intervals"], fields["values"]) == ({"light": [30, 40]}, {"variety": "cos"})
    assert fields["description"] == 'light >= 30 AND variety = "cos"'
    for note in ('"Batch": it is bookkeeping', '"sown": it holds dates', "1 of 7 rows"):
        assert note in result.stderr


def test_semicolons_and_decimal_commas_give_the_same_output(run_subgroup):
    european_csv = "Trials\n\n" + CROPS_CSV.replace(",", ";").replace(";30;", ";30,0;")
    expected = run_subgroup().stdout
    assert "2 of 6 rows, with a mean yield of 9 against 4 overall" in expected
    assert run_subgroup(text=european_csv).stdout == expected


def test_options_select_the_columns_direction_and_min_size(run_subgroup):
    assert run_subgroup("--use", "batch", "--json").json["description"] == "3 <= Batch <= 4"
    assert run_subgroup("--ignore", "light", "--json").json["description"] == 'variety = "cos"'
    assert run_subgroup("--minimize", "--json").json["description"] == 'variety = "oak"'
    assert run_subgroup("--min-size", 3, "--json").json["rows"] == [1, 2, 3]


def test_later_subgroups_are_the_best_disjoint_ones():
    for seed in range(40):
        columns, target, frame = make_mixed_table(seed)
        qualities = {
            box: compute_quality(box, target, 0.5) for box in enumerate_boxes([*columns.values()])
        }
        subgroups = best_subgroups(frame, "y", count=4)
        assert subgroups
        for subgroup in subgroups:
            assert frozenset(subgroup.rows) in qualities
            assert subgroup.quality == pytest.approx(max(qualities.values()))
            qualities = {
                box: quality for box, quality in qualities.items() if box.isdisjoint(subgroup.rows)
            }
        assert len(subgroups) == 4 or all(quality < 1e-9 for quality in qualities.values())


def test_both_descriptions_select_the_rows_and_no_shorter_one_does():
    for seed in range(60):
        _, _, frame = make_mixed_table(seed)
        subgroup = best_subgroup(frame, "y", a=0.7)
        intervals = subgroup.intervals.items()
        closed_limits = [
            *(select_rows(frame, name, low=low) for name, (low, _) in intervals),
            *(select_rows(frame, name, high=high) for name, (_, high) in intervals),
            *(select_rows(frame, name, value=value) for name, value in subgroup.values.items()),
        ]
        conditions = [select_rows(frame, **vars(condition)) for condition in subgroup.conditions]
        intersect_rows = set(frame.index).intersection
        rows = set(subgroup.rows)
        assert intersect_rows(*closed_limits) == intersect_rows(*conditions) == rows
        assert subgroup.shortest_proven

        limit_count = sum(
            limit is not None
            for condition in subgroup.conditions
            for limit in (condition.low, condition.high, condition.value)
        )
        shorter_descriptions = combinations(closed_limits, limit_count - 1) if limit_count else ()
        assert all(intersect_rows(*limits) != rows for limits in shorter_descriptions)


def test_column_order_does_not_break_ties():
    for seed in range(30):
        _, _, frame = make_mixed_table(seed)
        forward = best_subgroup(frame, "y")
        backward = best_subgroup(frame.iloc[:, ::-1], "y")
        assert (forward.rows, forward.conditions) == (backward.rows, backward.conditions[::-1])


def test_face_cover_is_minimal_or_reported_as_unproven():
    rng = np.random.default_rng(0)
    improvement_count = 0
    for _ in range(20):
        ranks = (rng.random((12, 31)) < 0.4).astype(np.int32)
        ranks[:, 0] = 0
        row_mask = np.arange(31) == 0
        is_excludable = ranks.any(axis=0)
        subsets = (list(faces) for size in range(13) for faces in combinations(range(12), size))
        expected = next(
            faces for faces in subsets if (ranks[faces].any(axis=0) == is_excludable).all()
        )
        ranks = ranks[:, is_excludable | row_mask]
        row_mask = row_mask[is_excludable | row_mask]

        faces, is_proven = find_minimum_face_cover(ranks, row_mask)
        assert is_proven and len(faces) == len(expected)

        greedy_faces, is_proven = find_minimum_face_cover(ranks, row_mask, max_steps=0)
        assert not is_proven and (ranks[greedy_faces].any(axis=0) == ~row_mask).all()
        improvement_count += len(expected) < len(greedy_faces)
    assert improvement_count


def test_timeout_is_reported_with_a_bound(run_subgroup):
    values, target = make_recipe_table(1000, 1)
    text = pd.DataFrame(values).add_prefix("x").assign(**{"yield": target}).to_csv(index=False)
    fields = run_subgroup("--time", 0.01, "--json", text=text).json
    assert not fields["optimal"] and 0 < fields["quality"] < fields["bound"]
    assert "the best found in the time allowed" in run_subgroup("--time", 0.01, text=text).stdout


def test_constant_target_gives_all_rows_and_a_note(run_subgroup):
    result = run_subgroup("--json", "--count", 2, text="light,yield\n1,0.1\n2,0.1\n3,0.1\n")
    fields = result.json
    assert (fields["quality"], fields["size"], fields["description"]) == (0, 3, "all rows")
    assert fields["others"] == [] and "the same in every row" in result.stderr


def test_high_cardinality_column_is_omitted_by_default_and_rejected_if_requested(run_subgroup):
    rows = (f"tray {chr(ord('A') + index // 9)}{index},{index},{index}\n" for index in range(60))
    text = "name,light,yield\n" + "".join(rows)
    assert "more than 50 different texts" in run_subgroup(text=text).stderr
    assert run_subgroup("--use", "name", text=text).status == 2


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("light,yield\n1,\n2,\n", [], "blank in every row"),
        ("light,yield\n1,2\n2,dead\n3,4\n", [], "crops.csv:3"),
        ("light,yield\n1,2\n2O,3\n3,4\n", [], '"2O" in the column "light"'),
        ("light,yields\n1,2\n", [], 'Did you mean "yields"?'),
        ("run,yield\n1,2\n2,3\n", [], "no column is left"),
        (CROPS_CSV, ["--use", "yield"], "is the target"),
        (CROPS_CSV, ["--ignore", "ligth"], 'Did you mean "light"?'),
        (CROPS_CSV, ["-a", 1.5], "Use 0 to 1"),
        (CROPS_CSV, ["-a", "nan"], "Use 0 to 1"),
        (CROPS_CSV, ["--min-size", 7], "Use 1 to 6"),
        (CROPS_CSV, ["--time", 0], "more than 0 seconds"),
        (CROPS_CSV, ["--count", 0], "at least one"),
    ],
)
def test_invalid_input_exits_with_a_message(run_subgroup, text, arguments, message):
    result = run_subgroup(*arguments, text=text)
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr


def test_compilation_is_reported_only_on_the_first_call():
    double_number = njit(lambda number: 2 * number)
    tasks = []
    for _ in range(2):
        with report_compilation(lambda task, completed, total: tasks.append(task)):
            double_number(1)
    assert tasks == [COMPILATION_TASK]
