"""Programs that release 0.1.0 compiled keep their registers, take uploads and pass `verify`."""

import json
from pathlib import Path

import pytest

import patterncc
from patterncc.verify.plc import Plc
from tests.runtime.cases import read_active_words
from tests.stored_formats.every_key import read_csv_rows

# The rules, plant, recipe and target of each build directory.
BUILDS = {
    "inline": ("votes.rules", "plant.toml", "recipe.toml", "k120s"),
    "table": ("votes.rules", "plant.toml", "recipe.toml", "k120s"),
    "draft": ("pasted.rules", "draft-plant.toml", None, "xgb"),
}
STORED_BACKUP = Path("backups/v00002-2c36bdda26.json")


def read_json(path):
    return json.loads(Path(path).read_bytes())


def read_fingerprints(build_directory, plant):
    plc = Plc.load(build_directory, patterncc.load_plant(plant))
    plc.scan()
    return [plc.read(name) for name in ("layout_id", "program_id", "recipe_id")]


def read_tags(path):
    columns = ("tag", "address", "register", "bit", "words", "type")
    return {tuple(row[column] for column in columns) for row in read_csv_rows(path)}


def read_backup_words():
    settings = read_json(STORED_BACKUP)["settings"]
    return settings["rows"] + settings["presets"]


@pytest.mark.parametrize("build_directory", BUILDS)
def test_a_new_build_has_the_same_fingerprints_registers_and_settings(build_directory):
    rules, plant, recipe, target = BUILDS[build_directory]
    is_table = build_directory == "table"
    patterncc.compile_program(rules, plant, target, recipe, table=is_table).save("new")
    assert read_fingerprints("new", plant) == read_fingerprints(build_directory, plant)
    expected = read_json(f"{build_directory}/{target}.json")
    actual = read_json(f"new/{target}.json")
    for key in ("format", "table", "code", "classes", "alarms", "fields", "ports", "settings"):
        assert actual[key] == expected[key], key
    assert read_tags(f"new/{target}-tags.csv") == read_tags(f"{build_directory}/{target}-tags.csv")


@pytest.mark.parametrize("build_directory", BUILDS)
def test_a_stored_build_passes_verify(build_directory):
    rules, plant, recipe, _ = BUILDS[build_directory]
    result = patterncc.verify_program(rules, plant, build_directory, recipe, proof=False)
    assert result.failure is None


@pytest.mark.parametrize(("build_directory", "rules"), [("inline", "votes.rules"), ("table", None)])
def test_a_stored_program_reports_its_verdict_and_alarms(build_directory, rules):
    with patterncc.start_softplc(build_directory, speed=0) as plc:
        assert plc.play("alarm-cycle.csv") == [4]
        state = patterncc.read_state("plant.toml", plc.port, rules=rules)
    assert (state.verdict, state.shadow_counts) == ("drift", {"drift": 1})
    priorities = [(alarm.name, alarm.priority) for alarm in state.alarms]
    assert priorities == [("hot air", 2), ("line leak", 3)]


def test_an_upload_writes_the_same_words_into_the_stored_table_program():
    with patterncc.start_softplc("table", idle=True) as plc:
        result = patterncc.upload(
            "ordered.rules", "plant.toml", plc.port, "new-recipe.toml", yes=True
        )
        assert (result.written, result.version) == (True, 2)
        assert read_active_words(plc) == read_backup_words()


def test_an_upload_writes_the_same_timers_into_the_stored_inline_program():
    with patterncc.start_softplc("inline", idle=True) as plc:
        result = patterncc.upload(
            "votes.rules", "plant.toml", plc.port, "new-recipe.toml", yes=True
        )
        assert result.written
        assert read_active_words(plc) == read_json(STORED_BACKUP)["settings"]["presets"]


def test_the_backup_restores_its_words_into_the_stored_table_program():
    with patterncc.start_softplc("table", idle=True, blank=True) as plc:
        assert patterncc.rollback("plant.toml", plc.port, STORED_BACKUP, yes=True).written
        assert read_active_words(plc) == read_backup_words()
