"""The inputs under tests/cases/runtime, copied into a test's temporary directory."""

import shutil
from pathlib import Path

from patterncc import compile_program
from patterncc.api.softplc import start_softplc

CASES_DIRECTORY = Path(__file__).parents[1] / "cases" / "runtime"


def prepare_case(name, directory, monkeypatch, rules, recipe=None):
    """Copy case `name` to `directory`, work there, and compile a K120S table into build/."""
    shutil.copytree(CASES_DIRECTORY / name, directory, dirs_exist_ok=True)
    monkeypatch.chdir(directory)
    compile_program(rules, "plant.toml", "k120s", recipe, table=True).save("build")


def start_plc(**options):
    return start_softplc("build", **{"speed": 0, "idle": True, **options})


def read_active_words(plc):
    """Return the active table and preset words, without the header."""
    with plc.lock:
        return plc.soft_plc.plc.read_array("live")[3:]


def cut_power(*plcs):
    """Restart `plcs`. That overwrites the idle bank, which held their previous settings."""
    for plc in plcs:
        with plc.lock:
            plc.soft_plc.plc.simulate_power_cut()
            plc.soft_plc.plc.run(30)


def erase_memory(plc):
    with plc.lock:
        plc.soft_plc.plc.reset_memory()
        plc.soft_plc.plc.scan()
