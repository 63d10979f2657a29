"""The compiler's output: the text of each generated file, and a summary of the program."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
lazy from difflib import unified_diff

from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, read_bytes, write_files
from patterncc.support.parameters import format_parameter

# In the header of every file of code. Stored build directories hold it, so it must not change.
_GENERATED_MARKER = "by patterncc. Do not edit."
_MAX_FILE_BYTES = 2**30


@dataclass(frozen=True)
class Build:
    target: str
    files: Mapping[str, str]  # text by file name
    rules: int  # the rule count after simplification
    tests: int  # the predicate count after simplification
    steps: int | None  # the length of an instruction listing
    budget: tuple[str, ...]  # a line for each resource that the program takes
    notes: tuple[str, ...]  # what the engineer must know before using the program
    symbols: Mapping[str, str]  # the address or identifier of each variable

    def save(self, folder: PathLike) -> None:
        """Write the files to `folder`. Replace an earlier build, but never the user's own code."""
        contents = {Path(folder) / name: text for name, text in self.files.items()}
        has_manifest = (Path(folder) / f"{self.target}.json").is_file()
        if not has_manifest:
            for path, text in contents.items():
                if _GENERATED_MARKER in text:
                    _check_is_generated(path)
        write_files(contents)

    def diff_directory(self, directory: PathLike) -> str:
        """Return a unified diff from the files in `directory` to this build, or "" if equal."""
        diff_lines: list[str] = []
        for name, text in self.files.items():
            path = Path(directory) / name
            stored_content = read_bytes(path, _MAX_FILE_BYTES) if path.is_file() else b""
            old_lines = _split_lines(stored_content.decode(errors="replace"))
            new_lines = _split_lines(text)
            if old_lines != new_lines:
                diff_lines += unified_diff(
                    old_lines, new_lines, f"a/{name}", f"b/{name}", lineterm=""
                )
        return "\n".join(diff_lines)

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that describe the build."""
        fields: dict[str, object] = {
            "target": self.target,
            "rules": self.rules,
            "tests": self.tests,
            "files": list(self.files),
            "notes": self.notes,
            "budget": self.budget,
        }
        if self.steps is not None:
            fields["steps"] = self.steps
        return fields


def _check_is_generated(path: Path) -> None:
    if path.is_file() and _GENERATED_MARKER.encode() not in read_bytes(path, _MAX_FILE_BYTES):
        raise InputError(
            "the build would replace a file that patterncc did not write",
            f"Move it, or give {format_parameter('folder')} another directory.",
            SourceLocation(str(path)),
            code=ErrorCode.OVERWRITE_REFUSED,
            parameter="folder",
        )


def _split_lines(text: str) -> list[str]:
    """Split at LF or CRLF, since git may convert line endings on Windows."""
    return text.replace("\r\n", "\n").split("\n")
