"""The entry point: selects the command, and converts errors to messages and exit codes."""

import atexit
import gc
import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated
lazy from importlib import metadata

import typer

from patterncc.cli import commands
from patterncc.cli.flags import format_flag
from patterncc.support.diagnostics import InputError, PatternccError
from patterncc.support.parameters import PARAMETER_FORMATTER

# Imports and compilation allocate many objects and almost no cycles, so collect less often.
_GC_THRESHOLD = 100_000
atexit.register(gc.freeze)  # skips the full collections at interpreter shutdown


def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """From machine data to proven PLC programs."""
    if version:
        typer.echo(f"patterncc {metadata.version('patterncc')}")
        raise typer.Exit


def build_app(arguments: list[str]) -> typer.Typer:
    """Return the application. If `arguments` start with a command, no other command is loaded."""
    app = typer.Typer(
        name="patterncc",
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_handle_global_options)
    # A module has a trailing underscore if its command is a Python keyword.
    module_names = {
        module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)
    }
    has_command = bool(arguments) and arguments[0] in module_names
    for name in arguments[:1] if has_command else module_names:
        command = import_module(f"{commands.__name__}.{module_names[name]}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments`, or else in `sys.argv`, and exit with its status."""
    gc.set_threshold(_GC_THRESHOLD)
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a cp1252 console lacks many letters
    try:
        with PARAMETER_FORMATTER.set(format_flag):
            build_app(arguments)(arguments, prog_name="patterncc")
    except PatternccError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
