"""Measures the speed of cutting logs into cycles, and a round trip of real cycles through logs."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import format_cli_call, measure_process
from patterncc.api.cycling import LogOptions, cut_cycles
from patterncc.data.tables.reader import read_table
from patterncc.data.tables.sensor_columns import to_labelled_cycles
from tests.data import scada
from tests.outside_data import get_outside_data_path

SENSOR_NAMES = ("Ps", "Pfv", "Pfll")
CYCLES_ARGUMENTS = ["cycles", "--start", "Ps", "--threshold", "0.05", "--samples", "70", "--json"]


def write_simulated_log(path, days):
    """Write a long log of three pressures at 1 Hz to `path`, with a cycle every three hours."""
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("time,tag,value,quality\n")
        for day in range(days):
            seconds = np.arange(day * 86_400, (day + 1) * 86_400)
            timestamps = np.datetime_as_string(np.datetime64("2026-05-01T00:00:00") + seconds)
            is_pushing = (seconds - 600) % 10_800 < 120
            values = 0.14 * is_pushing[:, None] + rng.normal(0, 0.002, (len(seconds), 3))
            for timestamp, row in zip(timestamps.tolist(), values.tolist(), strict=True):
                lines = zip(SENSOR_NAMES, row, strict=True)
                file.writelines(f"{timestamp},{tag},{value:.3f},192\n" for tag, value in lines)


def measure_speed(directory, day_counts):
    print("| Days | Rows | pandas.read_csv | `cycles` | Ratio | Peak memory | Cycles |")
    print("|---|---|---|---|---|---|---|")
    for days in day_counts:
        log = directory / "log.csv"
        output = directory / "cycles.csv"
        write_simulated_log(log, days)
        pandas_seconds = measure_process(f"import pandas; pandas.read_csv({str(log)!r})")[0]
        cycles_seconds, memory, _ = measure_process(
            format_cli_call(*CYCLES_ARGUMENTS, log, "-o", output)
        )
        ratio = cycles_seconds / pandas_seconds
        times = f"{pandas_seconds:.1f} s | {cycles_seconds:.1f} s | {ratio:.2f}"
        cycle_counts = f"{len(pd.read_csv(output))} of {days * 8}"
        row_count = days * 86_400 * len(SENSOR_NAMES)
        row_count = days * 86_400 * len(SENSOR_NAMES)
        print(f"| {days} | {row_count:,} | {times} | {memory:,.0f} MB | {cycle_counts} |")


def measure_round_trip(directory):
    dataset = to_labelled_cycles(
        read_table(get_outside_data_path("data/cycles/hydraulic_valve.csv.gz"))
    )
    print("\n| Shape | Clocks go | Cycles | Readings that differ | Labels that differ |")
    print("|---|---|---|---|---|")
    for direction, transition_time in (("back", scada.DST_END), ("forward", scada.DST_START)):
        recording = scada.record_cycles(dataset.cycles, transition_time)
        diary = directory / "diary.csv"
        log = directory / "log.csv"
        diary.write_text(
            scada.format_diary_csv(recording.start_times, dataset.labels, include_utc_offsets=True)
        )
        for shape, encode_log in scada.LOG_ENCODERS.items():
            log.write_bytes(encode_log(recording.rows))
            options = LogOptions(start="Valve", samples=60, time_zone=scada.TIME_ZONE)
            actual = cut_cycles(log, options=options, diary=diary).frame
            expected = dataset.table.frame.iloc[actual["cycle"] - 1, :-1]
            reading_error_count = (actual[expected.columns].to_numpy() != expected.to_numpy()).sum()
            label_error_count = (actual["label"] != dataset.labels[expected.index]).sum()
            count = f"{len(actual):,} of {dataset.cycles.count:,}"
            print(
                f"| {shape} | {direction} | {count} | {reading_error_count} | {label_error_count} |"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, nargs="*", default=[7, 21, 42])
    with tempfile.TemporaryDirectory() as temporary_directory:
        measure_speed(Path(temporary_directory), parser.parse_args().days)
        measure_round_trip(Path(temporary_directory))
