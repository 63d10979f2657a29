"""Reads users' text files, and writes output files atomically."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

lazy from bs4 import UnicodeDammit

from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.parameters import format_parameter
lazy from patterncc.support.table_loss import is_destructive_overwrite

type PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 32 * 2**20
_MAX_OUTPUT_BYTES = 2**32
_PROTECTED_SUFFIXES = (".rules", ".toml", ".xlsx", ".xls")


def read_bytes(path: PathLike, max_bytes: int = MAX_TEXT_BYTES) -> bytes:
    """Return the content of `path`. Raise InputError if it is unreadable or over `max_bytes`."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(
            f"cannot read the file: {error.strerror}",
            "Check its name and directory.",
            SourceLocation(str(path)),
            code=ErrorCode.FILE_ACCESS,
        ) from error
    if len(content) > max_bytes:
        raise InputError(
            f"the file is larger than {max_bytes // 2**20} MB",
            "Check that it is the right file, or split it.",
            SourceLocation(str(path)),
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    return content


def decode_text(content: bytes, file_name: str, encoding: str | None = None) -> str:
    """Decode `content` with `encoding`, or else by its byte-order mark, as UTF-8 or as ANSI."""
    # UnicodeDammit tries encodings in a fixed order. A statistical detector is no substitute: it
    # reads some short, valid UTF-8 files as cp1252.
    stated_encodings = [encoding.lower()] if encoding else []
    decoded = UnicodeDammit(
        content, stated_encodings, user_encodings=["utf-8", "cp1252", "latin-1"]
    )
    if stated_encodings and content and decoded.original_encoding != stated_encodings[0]:
        raise InputError(
            f'the file cannot be read as "{encoding}"',
            f"Check the name given to {format_parameter('encoding')}, such as cp1252 or cp949, "
            "or omit it.",
            SourceLocation(file_name),
            code=ErrorCode.FILE_FORMAT,
            parameter="encoding",
        )
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise InputError(
            "this is not a text file",
            "Save it as UTF-8 text.",
            SourceLocation(file_name),
            code=ErrorCode.FILE_FORMAT,
        )
    return text


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """Return the text of `path` with LF line endings. Raise InputError if it is empty."""
    text = decode_text(read_bytes(path), str(path), encoding)
    if not text.strip():
        raise InputError(
            "the file is empty",
            "Check that it was saved.",
            SourceLocation(str(path)),
            code=ErrorCode.FILE_FORMAT,
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def refuse_overwrite(output: PathLike | None, inputs: Iterable[object]) -> None:
    """Raise InputError if `output` is one of `inputs`. Inputs that are not paths are ignored."""
    input_paths = (Path(value) for value in inputs if isinstance(value, str | os.PathLike))
    if output is not None and Path(output).resolve() in {path.resolve() for path in input_paths}:
        raise InputError(
            "the output would overwrite an input",
            "Give the output another name.",
            SourceLocation(str(output)),
            code=ErrorCode.OVERWRITE_REFUSED,
        )


def write_file(path: PathLike, content: str | bytes, expected_suffix: str = "") -> None:
    """Write `content`, unless that would destroy a data table or a file of another type.

    An existing file with a protected suffix is replaced only if that is `expected_suffix`.
    """
    suffix = Path(path).suffix.lower()
    if suffix in _PROTECTED_SUFFIXES and suffix != expected_suffix and Path(path).is_file():
        raise InputError(
            f"the output would replace a {suffix} file with a file of another type",
            "Give the output another name.",
            SourceLocation(str(path)),
            code=ErrorCode.OVERWRITE_REFUSED,
        )
    refuse_table_loss(path, content)
    write_files({Path(path): content})


def refuse_table_loss(path: PathLike | None, content: str | bytes = b"") -> None:
    """Raise InputError if writing `content` to `path` would destroy a data table."""
    if path is None or not Path(path).is_file():
        return
    old_content = read_bytes(path, _MAX_OUTPUT_BYTES)
    if is_destructive_overwrite(old_content, _to_bytes(content), Path(path).suffix.lower()):
        raise InputError(
            "the output would replace an existing table, whose cycles and labels this command "
            "cannot make again",
            "Give the output another name. If the table is no longer needed, delete it first.",
            SourceLocation(str(path)),
            code=ErrorCode.OVERWRITE_REFUSED,
        )


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write all `contents` to temporary files, then rename them.

    A full disk or an interrupt during the writes leaves every old file unchanged.
    """
    temporary_paths = {path: path.parent / f".{path.name}.{os.getpid()}.tmp" for path in contents}
    path = Path()
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():  # detect a lock, such as Excel's, before any file is replaced
                path.open("r+b").close()
            with temporary_paths[path].open("wb") as file:
                file.write(_to_bytes(content))
                file.flush()
                os.fsync(file.fileno())
        for path, temporary_path in temporary_paths.items():
            temporary_path.replace(path)
    except OSError as error:
        raise InputError(
            f"cannot write the file: {error.strerror}",
            "Close any program that has it open, and check the directory and the free space.",
            SourceLocation(str(path)),
            code=ErrorCode.FILE_ACCESS,
        ) from error
    finally:
        for temporary_path in temporary_paths.values():
            with suppress(OSError):
                temporary_path.unlink()


def _to_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
