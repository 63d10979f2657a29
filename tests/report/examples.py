"""Builds small labelled tables whose classes are easy to separate."""

from importlib.resources import files

import numpy as np
import pandas as pd

PLANT_PATH = files("patterncc.examples") / "bioreactor" / "plant.toml"
LEVELS = {"normal": 0.5, "leak": 0.2, "blockage": 0.8}


def make_cycle_table(count=60, levels=LEVELS, noise=0.01, seed=0, **columns):
    """Return `count` cycles of alternating classes. P rises to a class's level at sample 4."""
    labels = np.resize(list(levels), count)
    readings = np.outer([levels[label] for label in labels], [0.0, 0, 0, 1, 1, 1])
    readings += np.random.default_rng(seed).normal(0, noise, readings.shape)
    samples = {f"P{index + 1}": readings[:, index].round(3) for index in range(6)}
    return pd.DataFrame({**columns, **samples, "label": labels})


def write_input_file(directory, content, name=None):
    """Write `content` to `directory`: a frame as CSV, or text as a rule file."""
    if isinstance(content, str):
        (path := directory / (name or "own.rules")).write_text(content, encoding="utf-8")
    else:
        content.to_csv(path := directory / (name or "data.csv"), index=False)
    return path
