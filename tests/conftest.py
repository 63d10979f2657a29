"""Fixtures for every test: the command line, and the outside data."""

import json
from dataclasses import dataclass

import pytest
from hypothesis import settings

from patterncc.cli.main import main
from tests.outside_data import OUTSIDE_DATA_DIRECTORY

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@dataclass
class CliResult:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def cli(capsys):
    """Run a command in this process. An uncaught exception fails the test."""

    def run_command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return CliResult(exit_info.value.code or 0, *capsys.readouterr())

    return run_command


@pytest.fixture(scope="session")
def shared():
    """The directory of public data and tool output, which is not part of the project."""
    if not OUTSIDE_DATA_DIRECTORY.is_dir():
        pytest.skip("the outside data is absent: set PATTERNCC_OUTSIDE_DATA to its directory")
    return OUTSIDE_DATA_DIRECTORY
