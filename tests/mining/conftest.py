"""Fixtures with small synthetic cycles, whose faults are known in advance."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest

PLANT_TEXT = """
[cycle]
samples = 12
period = 2

[[sensor]]
name = "Ps"
unit = "bar"
range = [-1, 3]
counts = [0, 400]
address = "D4980"

[[sensor]]
name = "Pv"
unit = "bar"
range = [-1, 3]
counts = [0, 400]
address = "D4981"

[plc]
start = "P0000"
verdict = "D3400"
"""


def generate_cycle_table(count=300, seed=0, noise=0.02, classes=("normal", "leak", "block")):
    """Return cycles where a leak lowers Ps4..12, a block raises Pv10..12, and a surge Ps9."""
    rng = np.random.default_rng(seed)
    labels = np.resize(classes, count)
    supply, vessel = rng.normal(1, noise, (2, count, 12))
    supply[labels == "leak", 3:] -= 0.3
    supply[labels == "surge", 8] += 0.5
    vessel[labels == "block", 9:] += 0.3
    names = [f"{sensor}{sample}" for sensor in ("Ps", "Pv") for sample in range(1, 13)]
    return pd.DataFrame(np.hstack([supply, vessel]).round(3), columns=names).assign(label=labels)


@pytest.fixture
def make_cycles():
    return generate_cycle_table


@pytest.fixture
def plant_path(tmp_path):
    (tmp_path / "plant.toml").write_text(PLANT_TEXT)
    return tmp_path / "plant.toml"


@pytest.fixture
def rules_path(tmp_path):
    return tmp_path / "mined.rules"


@pytest.fixture
def save_table(tmp_path):
    def save_frame(frame, name="cycles.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save_frame


@pytest.fixture
def predict_verdicts(cli, save_table):
    """Return the verdicts of the `predict` command, which reads only the rule file."""

    def run_predict(rules, frame, *options):
        result = cli("predict", rules, save_table(frame, "new.csv"), *options)
        return pd.read_csv(StringIO(result.stdout), dtype=str)["verdict"].to_numpy()

    return run_predict
