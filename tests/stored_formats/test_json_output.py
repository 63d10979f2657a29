"""Each command prints every JSON key that release 0.1.0 printed, with the same JSON type."""

import json
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest

import patterncc
from tests.stored_formats.every_key import EVERY_KEY_DIRECTORY

COMMANDS_FILE = tomllib.loads((EVERY_KEY_DIRECTORY / "commands.toml").read_text("utf-8"))
COMMANDS = {command["name"]: command for command in COMMANDS_FILE["command"]}
# `softplc` never exits, so it has its own test. `demo` is too slow, and prints only `lines`.
TERMINATING_COMMANDS = [name for name in COMMANDS if name not in ("softplc", "demo")]
JSON_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    type(None): "null",
}


def collect_types(value, path="$"):
    """Return the (path, JSON type) pairs in `value`. All items of an array share one path."""
    types = {(path, JSON_TYPES[type(value)])}
    if isinstance(value, dict):
        for key, item in value.items():
            types |= collect_types(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            types |= collect_types(item, f"{path}[]")
    return types


def assert_has_stored_keys(name, actual):
    expected = json.loads(Path(f"json/{name}.json").read_bytes())
    actual_types = collect_types(actual)
    actual_paths = {path for path, _ in actual_types}
    missing_types = [
        (path, json_type)
        for path, json_type in sorted(collect_types(expected) - actual_types)
        if path in actual_paths or not path.endswith("[]")  # an array of notes may now be empty
    ]
    assert missing_types == []


@pytest.mark.parametrize("name", TERMINATING_COMMANDS)
def test_a_command_prints_the_stored_keys(cli, name):
    command = COMMANDS[name]
    command_line = command["line"]
    with ExitStack() as stack:
        if "plc" in command:
            plc = stack.enter_context(patterncc.start_softplc(**command["plc"]))
            command_line = command_line.replace("PORT", plc.port)
            if "play" in command:
                plc.play(command["play"])
        result = cli(*shlex.split(command_line), "--json")
    assert result.status == command.get("status", 0), result.stderr
    assert_has_stored_keys(name, result.json)


def test_softplc_prints_the_stored_keys():
    arguments = [sys.executable, "-m", "patterncc", *shlex.split(COMMANDS["softplc"]["line"])]
    with subprocess.Popen([*arguments, "--json"], stdout=subprocess.PIPE) as process:
        try:
            output = process.stdout.readline()
        finally:
            process.terminate()
    assert_has_stored_keys("softplc", json.loads(output))
