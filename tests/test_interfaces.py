"""What a second interface relies on: neutral messages, error codes and cancellation."""

import ast
import pickle
import re
from pathlib import Path

import pytest
import typer

import patterncc
from patterncc import CancelledError, ErrorCode, InputError
from patterncc.cli.flags import format_flag
from patterncc.cli.main import build_app
from tests.api_reference import get_signature, list_public_callables

PACKAGE_DIRECTORY = Path(patterncc.__file__).parent
EXAMPLE_DIRECTORY = Path(__file__).parents[1] / "examples" / "bioreactor"
RULES_PATH = EXAMPLE_DIRECTORY / "table5.rules"
PLANT_PATH = EXAMPLE_DIRECTORY / "plant.toml"


@pytest.fixture(scope="module")
def nodes_below_cli():
    """Every syntax node of the package outside cli/, with its file."""
    paths = set(PACKAGE_DIRECTORY.rglob("*.py")) - set(PACKAGE_DIRECTORY.glob("cli/**/*.py"))
    return [(path, node) for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]


def collect_flags(command):
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    for subcommand in getattr(command, "commands", {}).values():
        flags |= collect_flags(subcommand)
    return {flag for flag in flags if flag.startswith("-")}


@pytest.fixture(scope="module")
def cli_flags():
    return collect_flags(typer.main.get_command(build_app([])))


def test_no_text_below_cli_names_a_flag_outside_a_command_line(nodes_below_cli, cli_flags):
    flag_pattern = re.compile(rf"(?<![\w-])({'|'.join(cli_flags)})(?![\w-])")
    command_line_pattern = re.compile(r"patterncc [a-z]+[^`]*")
    f_strings = [node for _, node in nodes_below_cli if isinstance(node, ast.JoinedStr)]
    f_string_parts = {part for f_string in f_strings for part in f_string.values}
    texts = [ast.unparse(f_string) for f_string in f_strings] + [
        node.value
        for path, node in nodes_below_cli
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        if node not in f_string_parts and path.name != "parameters.py"
    ]
    offending_texts = [
        text for text in texts if flag_pattern.search(command_line_pattern.sub("", text))
    ]
    assert offending_texts == []


def test_every_parameter_in_a_message_exists_in_both_interfaces(nodes_below_cli, cli_flags):
    calls = [
        node
        for _, node in nodes_below_cli
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "format_parameter"
    ]
    names = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    api_parameters = {
        name
        for member in list_public_callables().values()
        for name in get_signature(member).parameters
    }
    assert len(names) > 20
    assert names - api_parameters == set()
    flags_by_name = {name: {format_flag(name, True), format_flag(name, False)} for name in names}
    assert [name for name, flags in flags_by_name.items() if flags.isdisjoint(cli_flags)] == []


def test_an_error_names_its_parameter_in_the_notation_of_each_interface(cli, tmp_path):
    plant_path = tmp_path / "plant.toml"
    plant_path.write_text(re.sub(r"(?m)^target.*", "", PLANT_PATH.read_text(encoding="utf-8")))
    result = cli("compile", RULES_PATH, "--plant", plant_path, "-o", tmp_path / "build")
    assert "Give --target st" in result.stderr
    with pytest.raises(InputError, match="Give target='st'") as error_info:
        patterncc.compile_program(RULES_PATH, plant_path)
    error = pickle.loads(pickle.dumps(error_info.value))
    assert (error.code, error.parameter) == (ErrorCode.MISSING_VALUE, "target")
    assert str(error) == str(error_info.value)


def cancel_operation(task, completed, total):
    raise CancelledError


@pytest.mark.parametrize("function_name", ["mine", "evaluate"])
def test_a_cancelled_operation_writes_nothing(function_name, tmp_path):
    cycles = patterncc.simulate(cycles=120)
    output_path = tmp_path / ("mined.rules" if function_name == "mine" else "report.html")
    with pytest.raises(CancelledError):
        getattr(patterncc, function_name)(cycles, output_path, progress=cancel_operation)
    assert list(tmp_path.iterdir()) == []


def test_a_proof_can_be_cancelled(tmp_path):
    patterncc.compile_program(RULES_PATH, PLANT_PATH, "st").save(tmp_path)
    files_before = set(tmp_path.iterdir())
    with pytest.raises(CancelledError):
        patterncc.verify_program(RULES_PATH, PLANT_PATH, tmp_path, progress=cancel_operation)
    assert set(tmp_path.iterdir()) == files_before
