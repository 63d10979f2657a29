"""Encodes cycles as SCADA logs, for round-trip tests and benchmarks of `cut_cycles`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

TIME_ZONE = "Europe/Madrid"
DST_END = pd.Timestamp("2026-10-25 01:00")  # in UTC
DST_START = pd.Timestamp("2026-03-29 01:00")
POLL_INTERVAL_SECONDS = 0.25 * 1.009  # nominally 4 Hz, with a clock error of 0.9%
IDLE_SECONDS = 15  # between cycles
BAD_READING_PROBABILITY = 0.02
BAD_READING_VALUE = -999.0


@dataclass
class ScadaRecording:
    rows: pd.DataFrame  # time (UTC), tag, value, good
    start_times: pd.DatetimeIndex


def record_cycles(cycles, middle_time=DST_END, on_change=True, seed=0):
    """Poll a plant whose sensors hold sample k from k - 0.5 s to k + 0.5 s after each start."""
    sample_count = cycles.last_sample
    cycle_seconds = sample_count + IDLE_SECONDS
    seconds = np.arange(-IDLE_SECONDS + 1, cycles.count * cycle_seconds - 1, POLL_INTERVAL_SECONDS)
    cycle, seconds_since_start = np.divmod(seconds, cycle_seconds)
    cycle = cycle.astype(int)
    sample = np.floor(seconds_since_start + 0.5).astype(int)
    is_running = (cycle >= 0) & (sample <= sample_count)
    signals = {"Valve": is_running * 1.0}
    for series in cycles.series:
        sampled_values = series.readings[(sample - 1).clip(0, sample_count - 1), cycle]
        signals[series.name] = np.where(is_running & (sample > 0), sampled_values, 0.0)
    origin = middle_time - pd.Timedelta(seconds=cycles.count // 2 * cycle_seconds + 20)
    times = origin + pd.to_timedelta(np.round(seconds * 1000), unit="ms")
    # Bad readings occur only where the next poll replaces them before a sample is due.
    is_harmless = (seconds_since_start % 1 > 0.27) & (seconds_since_start % 1 < 0.48)
    rng = np.random.default_rng(seed)
    parts = []
    for tag, values in signals.items():
        is_good = ~(is_harmless & (rng.random(len(values)) < BAD_READING_PROBABILITY))
        values = np.where(is_good, values, BAD_READING_VALUE)
        part = pd.DataFrame({"time": times, "tag": tag, "value": values, "good": is_good})
        is_changed = np.diff(values, prepend=np.nan) != 0
        is_changed[-1] = True  # the logger writes every tag as it closes
        parts.append(part[is_changed] if on_change else part)
    starts = origin + pd.to_timedelta(np.arange(cycles.count) * cycle_seconds, unit="s")
    return ScadaRecording(pd.concat(parts).sort_values("time", kind="stable"), starts)


def to_wall_time(times):
    return pd.DatetimeIndex(times).tz_localize("UTC").tz_convert(TIME_ZONE).tz_localize(None)


def _format_timestamps(times):
    return to_wall_time(times).strftime("%Y-%m-%d %H:%M:%S.%f").str[:-3]


def encode_long_log(rows):
    """Encode `rows` as a WinCC panel does in a German locale."""
    days = (to_wall_time(rows["time"]) - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    columns = {
        "VarName": rows["tag"].to_numpy(),
        "TimeString": _format_timestamps(rows["time"]).str[:19],
        "VarValue": rows["value"].to_numpy(),
        "Validity": rows["good"].to_numpy().astype(int),
        "Time_ms": np.round(days * 1e6, 4),
    }
    return pd.DataFrame(columns).to_csv(index=False, sep=";", decimal=",").encode("cp1252")


def encode_wide_log(rows):
    """Encode `rows` with one line for each time. The cells of unchanged tags are empty."""
    values = rows.pivot(index="time", columns="tag", values="value")
    flags = rows.assign(good=rows["good"].map({True: "Good", False: "Bad"}))
    flags = flags.pivot(index="time", columns="tag", values="good").add_suffix(" Quality")
    table = values.join(flags).set_axis(_format_timestamps(values.index))
    return table.to_csv(index_label="t_stamp").encode()


def encode_paired_log(rows):
    """Encode `rows` as a WinCC trend control does, with a quality column added to each pair."""
    pairs = [
        pd.DataFrame(
            {
                f"{tag} Time": _format_timestamps(part["time"]),
                f"{tag} ValueY": part["value"].to_numpy(),
                f"{tag} Quality": np.where(part["good"], "192", "0"),
            }
        )
        for tag, part in rows.groupby("tag")
    ]
    return pd.concat(pairs, axis=1).to_csv(index=False, sep=";", decimal=",").encode("utf-16")


LOG_ENCODERS = {"long": encode_long_log, "wide": encode_wide_log, "paired": encode_paired_log}


def format_diary_csv(starts, labels, include_utc_offsets=False):
    """Return a diary with one entry for each run of equal `labels`."""
    first_indices = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
    bounds = starts[first_indices].append(starts[-1:] + pd.Timedelta(minutes=5)) - pd.Timedelta(
        seconds=5
    )
    times = (
        bounds.tz_localize("UTC").tz_convert(TIME_ZONE)
        if include_utc_offsets
        else to_wall_time(bounds)
    )
    entries = {"from": times[:-1], "to": times[1:], "fault": labels[first_indices]}
    return pd.DataFrame(entries).to_csv(index=False)
