"""The `build` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, echo

from patterncc.cli import options
from patterncc.cli.console import open_progress_bar, print_result
lazy from patterncc.project import build_project


def command(
    directory: Annotated[Path, Argument(help="A directory with a plant.toml.")] = Path(),
    as_json: options.JsonOption = False,
) -> None:
    """Rebuild what is out of date in a project: cycles, rules, code, proof and report."""
    steps = []
    with open_progress_bar() as progress:
        for step in build_project(directory, progress):
            steps.append(step.to_dict())
            if not as_json:
                state = "written" if step.is_rebuilt else "up to date"
                echo("\n  ".join([f"{step.name}: {step.output_path} is {state}", *step.messages]))
    print_result("Nothing was sent to a PLC.", {"steps": steps}, as_json)
