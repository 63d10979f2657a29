"""Checks the files that accompany a program against those of the reference build."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from patterncc.abi.fingerprints import canonicalize_plant
from patterncc.backends.ladder.drawing import render_ladder_svg, render_ladder_text
from patterncc.backends.lg.redraw import draw_listing
from patterncc.conformance.reference_build import ReferenceBuild
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.simulator.build_directory import parse_manifest
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError, SourceLocation
from patterncc.support.files import read_text
from patterncc.verify import file_facts
from patterncc.verify.context import VerificationContext
from patterncc.verify.file_facts import FileFact

type FactExtractor = Callable[[str], Iterable[FileFact]]

_HINT = "Compile again, and do not edit the generated files."
_DESCRIPTION_COLUMNS = ("meaning", "description", "source line")
_MAX_LINE_LENGTH = 200


def check_companion_files(context: VerificationContext, reference: ReferenceBuild) -> None:
    """Raise CheckError at the first file of the build that is missing, stale or edited."""
    directory = context.artifacts.manifest_path.parent
    for name, reference_text in reference.build.files.items():
        path = directory / name
        text = _read_companion(path)
        expected_text = _normalize_text(reference_text)
        if text == expected_text:
            continue
        extract_facts = _select_extractor(name, context, reference)
        mismatch = _find_mismatch(extract_facts(text), extract_facts(expected_text))
        if mismatch is not None and not _is_ladder_of_listing(name, text, extract_facts, context):
            raise _create_mismatch_error(path, text, expected_text, *mismatch)


def _read_companion(path: Path) -> str:
    if not path.is_file():
        raise CheckError(
            f"{path.name} is missing from the build",
            _HINT,
            SourceLocation(str(path)),
            code=ErrorCode.FILE_ACCESS,
        )
    try:
        return _normalize_text(read_text(path))
    except InputError as error:
        raise CheckError(
            error.cause, _HINT, error.place, code=error.code, parameter=error.parameter
        ) from None


def _normalize_text(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _select_extractor(
    name: str, context: VerificationContext, reference: ReferenceBuild
) -> FactExtractor:
    """Return the function that extracts the facts to compare from the file `name`."""
    lacks_rules = context.rules is None and context.artifacts.manifest.table
    if name == context.artifacts.manifest_path.name:
        return partial(_extract_manifest_facts, context=context, lacks_rules=lacks_rules)
    if name.endswith(".xml"):
        return file_facts.extract_project_facts
    if name in reference.context.artifacts.manifest.code:  # the lifter has read the rest of it
        return file_facts.extract_interface_facts if name.endswith(".st") else _extract_nothing
    if name.endswith("ladder.txt"):
        return file_facts.extract_ladder_facts
    if name.endswith("ladder.svg"):
        return file_facts.extract_drawing_facts
    if name.endswith("memory.txt"):
        return file_facts.extract_memory_facts
    if name.endswith("-trace.csv") and lacks_rules:
        return _extract_nothing
    if name.endswith(".csv"):
        ignored_columns = list(_DESCRIPTION_COLUMNS)
        if lacks_rules and name.endswith("-alarms.csv"):  # the rules name a table's alarm slots
            ignored_columns.append("name")
        if not reference.has_same_text(context):  # line and step numbers follow the text
            ignored_columns.append("in the program")
        return partial(file_facts.extract_table_facts, ignored_columns=ignored_columns)
    return _extract_lines


def _extract_nothing(text: str) -> Iterable[FileFact]:
    return ()


def _extract_lines(text: str) -> Iterator[FileFact]:
    for line_number, line in enumerate(text.rstrip().split("\n"), 1):
        yield FileFact(line_number, line)


def _extract_manifest_facts(
    text: str, context: VerificationContext, lacks_rules: bool
) -> Iterator[FileFact]:
    """Yield the value of each key that `Manifest` has. `text` has been validated before."""
    manifest: dict[str, Any] = asdict(parse_manifest(text))
    try:
        manifest["plant"] = canonicalize_plant(parse_plant(manifest["plant"]))
    except InputError as error:
        manifest["plant"] = error.cause
    if lacks_rules:
        preset_count = context.register_map.preset_words
        manifest["settings"] = manifest["settings"][-preset_count:] if preset_count else []
        for alarm in manifest["alarms"]:
            if alarm["kind"] == "rule":
                alarm["name"] = ""
    for key, value in manifest.items():
        position = re.search(rf'(?m)^\s*"{key}"\s*:', text)
        yield FileFact(1 + text.count("\n", 0, position.end() if position else 0), (key, value))


def _find_mismatch(
    actual: Iterable[FileFact], expected: Iterable[FileFact]
) -> tuple[int, int] | None:
    """Return the line numbers of the first two facts that differ; 0 where one side has ended."""
    for actual_fact, expected_fact in zip_longest(actual, expected, fillvalue=FileFact(0, None)):
        if actual_fact.value != expected_fact.value:
            return actual_fact.line_number, expected_fact.line_number
    return None


def _is_ladder_of_listing(
    name: str, text: str, extract_facts: FactExtractor, context: VerificationContext
) -> bool:
    """Return whether `text` draws the listing on disk, which another release may have written."""
    if not name.endswith(("ladder.txt", "ladder.svg")):
        return False
    steps = re.findall(r'(?m)^(?:<text class="step"[^>]*>)?(\d{1,9})[ <]', text)
    drawings = draw_listing(context.artifacts.sources[0].text, set(map(int, steps)))
    render = render_ladder_svg if name.endswith(".svg") else render_ladder_text
    return _find_mismatch(extract_facts(text), extract_facts(render(drawings, []))) is None


def _create_mismatch_error(
    path: Path, text: str, expected_text: str, line_number: int, expected_line_number: int
) -> CheckError:
    lines = text.rstrip("\n").split("\n")
    line_number = line_number or len(lines)
    detail = "A fresh compile has no such line."
    if expected_line_number:
        expected_line = _shorten_line(expected_text.split("\n")[expected_line_number - 1])
        detail = f"A fresh compile has: {expected_line}"
    location = SourceLocation(
        str(path), line_number, line_text=_shorten_line(lines[line_number - 1])
    )
    return CheckError(
        f"{path.name} is stale or was edited",
        f"{detail}\n{_HINT}",
        location,
        code=ErrorCode.CHECK_FAILED,
    )


def _shorten_line(line: str) -> str:
    """Collapse the wires of a ladder row and the padding of a column, and limit the length."""
    line = re.sub(r"(-| )\1{2,}", r"\1\1", line.strip())
    return line if len(line) <= _MAX_LINE_LENGTH else f"{line[:_MAX_LINE_LENGTH]}..."
