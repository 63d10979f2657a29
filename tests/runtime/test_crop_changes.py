"""New stage lengths never end, restart or move a crop without `change_crop`."""

import csv
from contextlib import nullcontext
from pathlib import Path

import pytest

from patterncc import CheckError, begin_crop, compile_program, export_upload, rollback, upload
from patterncc.abi.register_map import Status
from tests.runtime.cases import prepare_case, read_active_words, start_plc

SECONDS_PER_DAY = 86_400


@pytest.fixture(autouse=True)
def case_directory(tmp_path, monkeypatch):
    prepare_case("upload-ends-crop", tmp_path, monkeypatch, "a.rules", "recipe.toml")


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def async_io(request):
    return request.param


def write_recipe(*days, immerse="2 min"):
    """Write the case's recipe with stages of these lengths, and return its path."""
    loop = Path("recipe.toml").read_text().partition("[[stage]]")[0].replace("2 min", immerse)
    names = ["growth", "rooting"]
    stages = (
        f'[[stage]]\nname = "{name}"\ndays = {day_count}\n'
        for name, day_count in zip(names, days, strict=False)
    )
    Path("stages.toml").write_text(loop + "".join(stages))
    return "stages.toml"


def is_growing(plc):
    with plc.lock:
        plc.soft_plc.plc.scan()
        return Status.GROWING in plc.soft_plc.plc.status


def execute_register_list(plc, path):
    """Execute the steps in `path` as a SCADA would, and return whether the list ran to its end."""
    with Path(path).open(encoding="utf-8") as file, plc.lock:
        plc.soft_plc.plc.run(7000, scan=250)  # to the end of a cycle that has just begun
        for step in csv.DictReader(file):
            words = [plc.soft_plc.address_map[int(step["register"])]]
            value = int(step["value"])
            for _ in range(200 if step["action"] == "wait" else 1):
                plc.memory_access.begin_request()
                if step["action"] == "write":
                    plc.memory_access.write_words(words, [value])
                    break
                if plc.memory_access.read_words(words)[0] & int(step["mask"] or 0xFFFF) == value:
                    break
            else:
                return False
    return True


def test_a_shorter_recipe_ends_the_crop_only_with_change_crop(async_io, cli):
    with start_plc(async_io=async_io) as plc:
        command = ("upload", "--recipe", "short.toml", "--plant", "plant.toml", "--port", plc.port)
        begin_crop("plant.toml", plc.port, 20 * SECONDS_PER_DAY, yes=True)
        inbox = plc.soft_plc.plc.read_array("inbox")
        dry_run = cli(*command)
        refused = cli(*command, "--yes")
        assert not cli(*command, "--change-crop", "--json").json["written"]
        assert plc.soft_plc.plc.read_array("inbox") == inbox and is_growing(plc)
        assert not list(Path().glob("plant.history/*.json"))
        sent = cli(*command, "--yes", "--change-crop")
        assert not is_growing(plc)
        with pytest.raises(CheckError, match='restarts the finished crop, in stage "growth"'):
            rollback("plant.toml", plc.port, yes=True)
        assert cli("rollback", *command[3:], "--yes", "--change-crop").status == 0
        assert is_growing(plc)
    assert (dry_run.status, refused.status, sent.status) == (0, 1, 0)
    for text in (dry_run.stdout, refused.stderr, sent.stdout):
        assert 'ends the running crop, which is in stage "growth" (age 20 days' in text
    assert "--change-crop" in dry_run.stdout and "--change-crop" in refused.stderr


@pytest.mark.parametrize(
    ("age", "days", "expected"),
    [
        (12 * SECONDS_PER_DAY, (14, 20), 'from stage "rooting" to "growth"'),
        (8 * SECONDS_PER_DAY, (5, 25), 'from stage "growth" to "rooting"'),
        (25 * SECONDS_PER_DAY, (10, 10), "ends the running crop"),
        (35 * SECONDS_PER_DAY, (10, 30), 'restarts the finished crop, in stage "rooting"'),
        (20 * SECONDS_PER_DAY - 10, (10, 10), "ends the running crop.*s before a stage ends"),
        (20 * SECONDS_PER_DAY - 600, (10, 10), None),
        (12 * SECONDS_PER_DAY, (5, 40), None),
        (50 * SECONDS_PER_DAY, (10, 30), None),
        (None, (1, 1), None),
    ],
)
def test_change_crop_is_required_exactly_when_the_stage_changes(age, days, expected):
    compile_program("a.rules", "plant.toml", "k120s", write_recipe(10, 20), True).save("build")
    with start_plc(async_io=True) as plc:
        if age:
            begin_crop("plant.toml", plc.port, age, yes=True)
        arguments = (None, "plant.toml", plc.port, write_recipe(*days))
        with pytest.raises(CheckError, match=expected) if expected else nullcontext():
            result = upload(*arguments, yes=True)
        if expected:
            result = upload(*arguments, yes=True, change_crop=True)
    assert (result.written, bool(result.crop_change)) == (True, bool(expected))


@pytest.mark.parametrize("aging_task", ["Reading back", "Waiting for the cycle to end"])
def test_a_crop_that_ages_during_the_upload_cancels_the_commit(async_io, aging_task):
    def advance_age(task, completed, total):
        if task == aging_task:
            with plc.lock:
                plc.soft_plc.plc.write_field("age", 14 * SECONDS_PER_DAY + 60)

    with start_plc(async_io=async_io) as plc:
        begin_crop("plant.toml", plc.port, 13 * SECONDS_PER_DAY, yes=True)
        with plc.lock:
            plc.soft_plc.plc.run(2000)
        assert Status.RUNNING in plc.soft_plc.plc.status
        old_words = read_active_words(plc)
        with pytest.raises(CheckError, match="(?s)ends the running crop.*still runs its old"):
            upload(None, "plant.toml", plc.port, "short.toml", yes=True, progress=advance_age)
        with plc.lock:
            plc.soft_plc.plc.run(10_000)
        assert read_active_words(plc) == old_words and is_growing(plc)


def test_an_export_with_other_stage_lengths_than_the_history_requires_change_crop(async_io, cli):
    command = ("upload", "a.rules", "--recipe", "short.toml", "--plant", "plant.toml")
    with start_plc(async_io=async_io) as plc:
        upload("a.rules", "plant.toml", plc.port, "recipe.toml", yes=True)
        begin_crop("plant.toml", plc.port, 20 * SECONDS_PER_DAY, yes=True)
        refused = cli(*command, "--export", "list.csv")
        assert not Path("list.csv").exists()
        listed = cli(*command, "--export", "list.csv", "--change-crop")
        assert execute_register_list(plc, "list.csv") and not is_growing(plc)
    assert (refused.status, listed.status) == (1, 0)
    for text in (refused.stderr, listed.stdout):
        assert "over 14 days and up to 42 days, this ends the running crop" in text


@pytest.mark.parametrize("days", [14, 41, 42, 43, 84])
def test_with_no_history_the_exported_list_itself_stops_on_other_stage_lengths(days):
    export_upload("a.rules", "plant.toml", "list.csv", write_recipe(days, immerse="3 min"))
    with start_plc(async_io=True) as plc:
        begin_crop("plant.toml", plc.port, 20 * SECONDS_PER_DAY, yes=True)
        old_words = read_active_words(plc)
        assert (
            execute_register_list(plc, "list.csv")
            == (days == 42)
            == (read_active_words(plc) != old_words)
        )
        assert is_growing(plc)


@pytest.mark.parametrize("days", [14, 30, 42])
def test_an_export_says_whether_its_list_can_load_a_blank_plc(days):
    (note,) = export_upload("a.rules", "plant.toml", "list.csv", write_recipe(days)).notes
    with start_plc(async_io=True, blank=True) as plc:
        assert execute_register_list(plc, "list.csv") == ("PLC with no settings" not in note)
