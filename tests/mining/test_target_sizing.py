"""The plant's target sets the size limits of mining."""

import shutil
from pathlib import Path

import pytest

CASE_DIRECTORY = Path(__file__).parents[1] / "cases" / "results" / "mine-with-iec-addresses"
STOP_ACTION_SETTINGS = (
    'classes = ["normal", "leak", "block"]\n[[fault]]\nname = "leak"\nstop = true\n'
)


@pytest.fixture
def project_plant_path(tmp_path, monkeypatch):
    shutil.copytree(CASE_DIRECTORY, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Path("plant.toml")


@pytest.mark.parametrize("target", ['target = "codesys"', 'target = "st"\ntable = true', ""])
def test_a_plant_with_iec_addresses_has_no_step_limit(cli, project_plant_path, target):
    project_plant_path.write_text(
        project_plant_path.read_text().replace('target = "codesys"', target)
    )
    inputs = ("cycles.csv", "--plant", project_plant_path, "--json")
    result = cli("mine", *inputs, "-o", "out/a.rules").json
    assert (result["steps"], result["accuracy"]) == (None, 1)
    assert cli("evaluate", *inputs).json["balanced_accuracy"] == 1
    assert cli("shrink", "out/a.rules", *inputs).json["agreement"] == 1
    assert "Leave out --steps" in cli("mine", *inputs, "-o", "out/a.rules", "--steps", 900).stderr


def test_a_project_with_iec_addresses_builds(cli, project_plant_path):
    assert cli("build").status == 0
    assert "leak" in Path("build/mined.rules").read_text()


@pytest.mark.parametrize("target", ['"k120s-economy"', '"xgb"\ncpu = "XBM-S"'])
def test_steps_are_those_of_the_plants_target(
    cli, make_cycles, save_table, rules_path, plant_path, tmp_path, target
):
    def count_compiled_steps():
        mined = cli(
            "mine", data_path, "--plant", plant_path, "-o", rules_path, "--json", "--no-trial"
        )
        compiled = cli(
            "compile", rules_path, "--plant", plant_path, "-o", tmp_path / "plc", "--json"
        )
        assert compiled.status == 0, compiled.stderr
        assert compiled.json["steps"] == mined.json["steps"]
        return compiled.json["steps"]

    data_path = save_table(make_cycles(noise=0.2))
    plant_path.write_text(f"{plant_path.read_text()}target = {target}\n")
    free_steps = count_compiled_steps() - 40
    plant_path.write_text(f"{plant_path.read_text()}[memory]\nsteps = {free_steps}\n")
    assert count_compiled_steps() <= free_steps


@pytest.mark.parametrize("keys", ['target = "xgb"\n', f'target = "k120s"\n{STOP_ACTION_SETTINGS}'])
def test_a_plant_that_cannot_compile_yet_is_mined_and_scored(
    cli, make_cycles, save_table, rules_path, plant_path, keys
):
    plant_path.write_text(plant_path.read_text() + keys)
    data_path = save_table(make_cycles(60))
    options = ("--plant", plant_path, "--json")
    assert cli("mine", data_path, "-o", rules_path, *options).json["steps"] > 0
    report = ("report", rules_path, "--test", data_path, "--no-verify", "--no-curves")
    assert (
        cli(*report, "-o", rules_path.with_suffix(".html"), *options).json["balanced_accuracy"] == 1
    )


def test_a_model_too_slow_for_the_watchdog_is_shrunk(
    cli, make_cycles, save_table, rules_path, plant_path, tmp_path
):
    model_path = tmp_path / "large.rules"
    lines = (f"IF Ps12 - Pv{1 + index % 12} < {-index / 100} THEN leak" for index in range(300))
    model_path.write_text("\n".join(["DEFAULT normal", *lines]))
    plant_path.write_text(f'{plant_path.read_text()}target = "k120s"\nwatchdog = "10 ms"\n')
    options = ("--plant", plant_path, "-o", tmp_path / "plc")
    assert "watchdog" in cli("compile", model_path, *options).stderr
    data_path = save_table(make_cycles(60, classes=("normal", "leak")))
    cli(
        "shrink",
        model_path,
        data_path,
        "--plant",
        plant_path,
        "--budget",
        400,
        "--steps",
        9000,
        "-o",
        rules_path,
    )
    assert cli("compile", rules_path, *options).status == 0
