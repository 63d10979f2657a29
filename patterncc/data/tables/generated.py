"""Saves generated tables of cycles, each with a provenance record that permits replacing it."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from patterncc.support.files import PathLike, read_bytes, write_file, write_files

_MAX_TABLE_BYTES = 2**32


def save_generated_table(
    path: PathLike, text: str, command: str, sources: Iterable[PathLike] = ()
) -> None:
    """Write `text`, which `command` generated from the files or directories in `sources`.

    An existing table is replaced only if the same `command` wrote it, it is unedited, and all its
    sources still exist. Otherwise raise InputError.
    """
    table_path = Path(path)
    content = text.encode()
    record_path = table_path.parent / f".{table_path.name}.source"
    if _is_reproducible(table_path, record_path, command):
        write_files({table_path: content})
    else:
        write_file(table_path, content)
    directory = table_path.resolve().parent
    record = {
        "command": command,
        "sha256": _compute_digest(content),
        "sources": [_get_portable_path(Path(source), directory) for source in sources],
    }
    write_files({record_path: json.dumps(record) + "\n"})


def _is_reproducible(table_path: Path, record_path: Path, command: str) -> bool:
    try:
        record = json.loads(record_path.read_bytes())
        directory = table_path.resolve().parent
        return bool(
            record["command"] == command
            and record["sha256"] == _compute_digest(read_bytes(table_path, _MAX_TABLE_BYTES))
            and all((directory / source).exists() for source in record["sources"])
        )
    except OSError, ValueError, KeyError, TypeError:
        return False


def _compute_digest(content: bytes) -> str:
    """Hash `content` with its line ends normalized, since git may convert them."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _get_portable_path(source: Path, directory: Path) -> str:
    """Return `source` relative to `directory`, so that the record survives a move of both."""
    try:
        return source.resolve().relative_to(directory, walk_up=True).as_posix()
    except ValueError:  # on another Windows drive
        return source.resolve().as_posix()
