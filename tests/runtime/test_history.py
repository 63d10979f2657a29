"""Several PLCs share one plant file, and a rollback never gives one the settings of another."""

import json
import re
import shutil
from pathlib import Path

import pytest

from patterncc import InputError, read_state, rollback, upload
from tests.runtime.cases import (
    CASES_DIRECTORY,
    cut_power,
    erase_memory,
    prepare_case,
    read_active_words,
    start_plc,
)
from tests.runtime.gateway import forward_frame, start_gateway

STORED_HISTORY_DIRECTORY = Path(__file__).parents[1] / "stored" / "format-1" / "history"


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def plcs(tmp_path, monkeypatch, request):
    prepare_case("rollback-other-plc", tmp_path, monkeypatch, "a.rules", "recipe.toml")
    with start_plc(async_io=request.param) as first, start_plc(async_io=request.param) as second:
        yield first, second


def upload_and_read(plc, rules, recipe=None, port=None, **options):
    """Upload, and return the words that are then active."""
    assert upload(rules, "plant.toml", port or plc.port, recipe, yes=True, **options).written
    return read_active_words(plc)


def rollback_and_read(plc, to=None, port=None, **options):
    assert rollback("plant.toml", port or plc.port, to, yes=True, **options).written
    return read_active_words(plc)


def assert_refused(plc, message, to=None, port=None, **options):
    """Return the backup files that the refusal lists."""
    old_words = read_active_words(plc)
    with pytest.raises(InputError, match=message) as refusal:
        rollback("plant.toml", port or plc.port, to, yes=True, **options)
    assert read_active_words(plc) == old_words
    return re.findall(r"\S+\.json", refusal.value.remedy)


def test_rollback_restores_per_plc_settings_after_identical_uploads(plcs, cli):
    first, second = plcs
    first_words = upload_and_read(first, "b.rules")
    second_words = upload_and_read(second, "c.rules", "rB.toml")
    assert upload_and_read(first, "d.rules") == upload_and_read(second, "d.rules", "recipe.toml")
    result = cli("rollback", "--plant", "plant.toml", "--port", first.port, "--yes")
    assert "+ IF Ps3 <= 0.2 THEN leak" in result.stdout and "immerse" not in result.stdout
    assert (read_active_words(first), rollback_and_read(second)) == (first_words, second_words)


def test_the_history_follows_plcs_that_restart_and_swap_ports(plcs):
    first, second = plcs
    routes = [first.port, second.port]
    with (
        start_gateway(lambda request, _: forward_frame(routes[0], request)) as left,
        start_gateway(lambda request, _: forward_frame(routes[1], request)) as right,
    ):
        left, right = f"tcp://{left}", f"tcp://{right}"
        first_words = upload_and_read(first, "b.rules", port=left)
        second_words = upload_and_read(second, "c.rules", "rB.toml", port=right)
        upload_and_read(first, "d.rules", port=left)
        upload_and_read(second, "d.rules", "recipe.toml", port=right)
        cut_power(first, second)
        routes.reverse()
        assert rollback_and_read(first, port=right) == first_words
        assert rollback_and_read(second, 2, port=left) == second_words
        erase_memory(first)
        assert len(assert_refused(first, "its port does not identify it", port=right)) > 2


def test_a_plc_keeps_its_history_on_a_new_port(plcs):
    first, _ = plcs
    compiled_words = read_active_words(first)
    second_words = upload_and_read(first, "b.rules")
    upload_and_read(first, "c.rules")
    cut_power(first)
    with start_gateway(lambda request, forward: forward(request), first.port) as address:
        assert rollback_and_read(first, port=f"tcp://{address}") == second_words
        assert rollback_and_read(first, 1, port=f"tcp://{address}") == compiled_words


def test_identical_histories_diverge_at_the_next_upload(plcs):
    first, second = plcs
    compiled_words = read_active_words(first)
    shared_words = upload_and_read(first, "b.rules")
    upload_and_read(second, "b.rules")
    assert first.soft_plc.plc.read_array("live") == second.soft_plc.plc.read_array("live")
    upload_and_read(first, "c.rules")
    cut_power(first, second)
    assert_refused(second, "no backup of version 3", 3)
    assert (rollback_and_read(second), rollback_and_read(first)) == (compiled_words, shared_words)


def test_a_plc_with_no_uploads_gets_another_plcs_backup_only_by_its_file(plcs):
    first, second = plcs
    first_words = upload_and_read(first, "b.rules")
    assert_refused(second, "no earlier backup")
    (file_name,) = assert_refused(second, "no backup of version 2", 2)
    assert rollback_and_read(second, file_name) == first_words


def test_after_memory_loss_only_a_plc_on_its_previous_port_is_restored(plcs):
    first, second = plcs
    first_words = upload_and_read(first, "b.rules")
    upload_and_read(second, "c.rules", "rB.toml")
    erase_memory(first)
    assert rollback_and_read(first) == first_words
    with start_plc(blank=True) as new_plc:
        assert_refused(new_plc, "cannot tell which backups")
        assert_refused(new_plc, "cannot tell which backups", 2)


def test_an_upload_into_a_blank_plc_inherits_no_history_from_its_port(plcs):
    first, _ = plcs
    upload_and_read(first, "b.rules")
    erase_memory(first)  # the same as a new PLC on that cable
    upload_and_read(first, "c.rules", "rB.toml")
    assert_refused(first, "no earlier backup")


def test_an_upload_from_another_computer_is_undone_from_the_idle_bank(plcs):
    first, second = plcs
    upload_and_read(first, "b.rules")
    upload_and_read(first, "d.rules")
    second_words = upload_and_read(second, "c.rules", history="other computer")
    upload_and_read(second, "d.rules", history="other computer")
    assert first.soft_plc.plc.read_array("live") == second.soft_plc.plc.read_array("live")
    assert rollback_and_read(second) == second_words


def test_monitor_explains_an_alarm_by_this_plcs_rules_of_that_version(plcs):
    first, second = plcs
    upload_and_read(first, "b.rules")
    upload_and_read(second, "c.rules")
    with first.lock:
        first.soft_plc.initialize_state(begin_crop=True, settings=[])
        first.soft_plc.run_cycle([[1400]] * 5)
    upload_and_read(first, "d.rules")
    first.speed = 20
    (alarm,) = read_state("plant.toml", first.port).alarms
    assert alarm.reason_lines == ("R1: Ps at 3 s is at most 0.2 bar (read 0.04 bar)",)


@pytest.fixture
def open_stored_history(tmp_path, monkeypatch):
    """Return a function that starts the PLCs of a stored history, as the release left them."""
    started_plcs = []

    def start_stored_plcs(name, keeps_ports=True, **options):
        shutil.copytree(CASES_DIRECTORY / "rollback-other-plc", tmp_path, dirs_exist_ok=True)
        shutil.copytree(STORED_HISTORY_DIRECTORY / name, tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)
        log_path = Path("backups/uploads.csv")
        ports = {}
        results = []
        for port, banks in json.loads(Path("banks.json").read_text()).items():
            started_plcs.append(plc := start_plc(**options))
            words = [read_active_words(plc), *(bank[3:] for bank in banks)]
            with plc.lock:
                for bank in banks:
                    plc.soft_plc.plc.load_settings(bank)
            ports[port] = plc.port if keeps_ports else f"COM{len(ports) + 1}"
            results.append((plc, words))
        log_text = log_path.read_text("utf-8")
        log_path.write_text(
            re.sub(r"tcp://[\d.:]+", lambda match: ports[match[0]], log_text), "utf-8"
        )
        return results

    yield start_stored_plcs
    for plc in started_plcs:
        plc.close()


@pytest.mark.parametrize("async_io", [False, True])
@pytest.mark.parametrize("name", ["table-k120s", "table-plcopen"])
def test_a_stored_history_of_two_plcs_is_split_by_port(open_stored_history, name, async_io):
    (first, first_words), (second, second_words) = open_stored_history(name, async_io=async_io)
    if name == "table-k120s":  # the other target does not serve its idle bank
        cut_power(first, second)
    assert rollback_and_read(first, history="backups") == first_words[1]
    Path("backups/uploads.csv").unlink()  # the migrated backups no longer need it
    assert rollback_and_read(second, history="backups") == second_words[1]
    assert upload_and_read(first, "c.rules", "rB.toml", history="backups") == second_words[1]
    assert rollback_and_read(first, 2, history="backups") == first_words[1]
    assert rollback_and_read(second, 1, history="backups") == second_words[0]


def test_on_new_ports_the_idle_bank_distinguishes_stored_plcs(open_stored_history):
    (first, first_words), (second, second_words) = open_stored_history(
        "table-k120s", keeps_ports=False
    )
    assert rollback_and_read(first, history="backups") == first_words[1]
    assert rollback_and_read(second, history="backups") == second_words[1]


@pytest.mark.parametrize("has_log", [True, False])
def test_indistinguishable_stored_plcs_are_refused_with_a_list_of_backups(
    open_stored_history, has_log
):
    (first, first_words), _ = open_stored_history("table-plcopen", keeps_ports=False)
    if not has_log:
        Path("backups/uploads.csv").unlink()
    assert_refused(first, "several PLCs have had version 3", history="backups")
    file_names = assert_refused(first, "several PLCs", 2, history="backups")
    assert len(file_names) == 2
    assert first_words[1] in [
        rollback_and_read(first, name, history="backups") for name in file_names
    ]


@pytest.mark.parametrize("name", ["inline-k120s", "inline-xgb"])
def test_a_stored_inline_program_accepts_rollbacks_and_timers(open_stored_history, name):
    ((plc, words),) = open_stored_history(name, keeps_ports=False)
    cut_power(plc)
    assert rollback_and_read(plc, history="backups") == words[1]
    assert upload_and_read(plc, "a.rules", "recipe.toml", history="backups") == words[0]
    assert rollback_and_read(plc, 2, history="backups") == words[1]


def test_backups_keep_the_names_and_digests_that_the_release_wrote(open_stored_history):
    def read_digests(directory):
        paths = Path(directory).glob("v*.json")
        return {path.name: json.loads(path.read_text())["digest"] for path in paths}

    open_stored_history("table-k120s")
    with start_plc() as plc:
        upload_and_read(plc, "b.rules")
        upload_and_read(plc, "d.rules")
    digests = read_digests("plant.history")
    stored_digests = read_digests("backups")
    assert len(digests) == 3 and digests.keys() < stored_digests.keys()
    (name,) = (name for name in digests if name.startswith("v00002"))
    assert digests[name] == stored_digests[name]
