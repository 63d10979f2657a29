"""`patterncc demo`"""

from pathlib import Path

from typer import echo

from patterncc.cli import options
from patterncc.cli.console import open_progress_bar, print_result
lazy from patterncc.demo import run_demo


def command(
    output: options.OutputOption = Path("demo"), as_json: options.JsonOption = False
) -> None:
    """Run the built-in examples: compilation, mining, a campaign and an upload."""
    lines = []
    with open_progress_bar() as progress:
        for line in run_demo(output, progress):
            lines.append(line)
            if not as_json:
                echo(line)
    print_result(
        "Everything above was simulated: no real rig, crop or PLC.", {"lines": lines}, as_json
    )
