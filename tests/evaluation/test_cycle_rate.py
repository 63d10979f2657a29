"""False alarms per day use the cycle rate while the machine runs, without gaps in the log."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from patterncc.api.evaluating import evaluate

CASE_DIRECTORY = Path(__file__).parents[1] / "cases" / "results" / "false-alarms-per-day"


@pytest.mark.parametrize("name", ["one-export.csv", "two-exports.csv"])
def test_a_gap_between_exports_is_not_running_time(cli, name):
    result = cli(
        "evaluate", CASE_DIRECTORY / name, "--rules", CASE_DIRECTORY / "r.rules", "--json"
    ).json
    assert result["false_alarms_per_day"] == pytest.approx(480)


@pytest.mark.parametrize("column", ["start_time", "logged at"])
def test_many_short_exports_give_the_rate_while_running(column):
    frame = pd.read_csv(CASE_DIRECTORY / "one-export.csv", parse_dates=["start_time"])
    times = frame.pop("start_time") + pd.to_timedelta(frame.index // 20 * 3, "D")
    frame.insert(0, column, times.astype(str))
    assert evaluate(frame, rules=CASE_DIRECTORY / "r.rules").cycles_per_day == pytest.approx(
        86_400 / 20
    )


WEEK_SECONDS = 7 * 86_400
RNG = np.random.default_rng(0)
INTERVALS_WITH_GROWING_GAPS = [
    interval for gap in np.geomspace(120, 1e7, 60) for interval in (20, 20, gap)
]
# Intervals in seconds, repeated over the table, and the mean interval while running.
LOGS_WITH_GAPS = {
    "weekly exports of 3": ([20, 20, WEEK_SECONDS], 20),
    "weekly exports of 2": ([20, WEEK_SECONDS], 20),
    "weekly exports, mostly of 1": ([20, *[WEEK_SECONDS] * 4], 20),
    "hourly exports": ([20, 20, 3560], 20),
    "gaps of all lengths": (INTERVALS_WITH_GROWING_GAPS, 20),
    "irregular cycles in exports": ([10, 30, WEEK_SECONDS], 20),
    "daily exports of slow cycles": ([3600, 3600, 79_200], 3600),
    "weekly exports of slow cycles": ([10_800, 10_800, WEEK_SECONDS], 10_800),
}
CONTINUOUS_LOGS = {
    "every 3 h": [10_800],
    "every 2 days": [172_800],
    "every 3 h with double triggers": [*[10_800] * 5, 5],
    "alternating": [20, 200],
    "uniform": RNG.integers(600, 20_000, 199),
    "exponential": RNG.exponential(3600, 199).round() + 1,
}


def evaluate_with_intervals(intervals):
    frame = pd.read_csv(CASE_DIRECTORY / "one-export.csv")
    seconds = np.r_[0, np.resize(intervals, len(frame) - 1).round().cumsum()]
    times = pd.Timestamp("2026-01-01 08:00") + pd.to_timedelta(seconds, "s")
    return evaluate(frame.assign(start_time=times.astype(str)), rules=CASE_DIRECTORY / "r.rules")


@pytest.mark.parametrize("kind", LOGS_WITH_GAPS)
def test_gaps_are_not_running_time_regardless_of_their_number(kind):
    intervals, running_interval = LOGS_WITH_GAPS[kind]
    expected = pytest.approx(86_400 / running_interval, rel=0.01)
    assert evaluate_with_intervals(intervals).cycles_per_day == expected


@pytest.mark.parametrize("kind", CONTINUOUS_LOGS)
def test_slow_and_irregular_cycles_are_running_time(kind):
    expected = pytest.approx(86_400 / np.mean(CONTINUOUS_LOGS[kind]), rel=0.1)
    assert evaluate_with_intervals(CONTINUOUS_LOGS[kind]).cycles_per_day == expected


def test_one_time_stamp_for_each_export_gives_no_rate():
    assert evaluate_with_intervals([0, 0, WEEK_SECONDS]).cycles_per_day is None
