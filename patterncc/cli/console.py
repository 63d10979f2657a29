"""Prints a command's results to stdout, and its messages and progress to stderr."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import typer
lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress as ProgressBar

from patterncc.support.progress import Progress


def print_message(message: str) -> None:
    typer.echo(message, err=True)


def print_result(text: str, fields: Mapping[str, object], as_json: bool) -> None:
    """Print `text`, or `fields` as one JSON object if `as_json` is set."""
    typer.echo(json.dumps(fields, default=str) if as_json else text)


@contextmanager
def open_progress_bar() -> Iterator[Progress]:
    """Yield a progress function that draws a bar on a terminal, and otherwise prints each task."""
    if not sys.stderr.isatty():
        printed_tasks: set[str] = set()

        def print_task(task: str, completed: int, total: int) -> None:
            if task not in printed_tasks:
                printed_tasks.add(task)
                print_message(f"{task} ...")

        yield print_task
        return

    with ProgressBar(console=Console(stderr=True), transient=True) as bar:
        task_id = bar.add_task("", total=None)

        def update_bar(task: str, completed: int, total: int) -> None:
            bar.update(task_id, description=escape(task), completed=completed, total=total or None)

        yield update_bar
