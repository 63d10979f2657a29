"""Builds a project directory incrementally: logs, cycles, rules, verified code and a report.

A step runs again if the SHA-256 digest of its inputs or its output differs from its last record.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from patterncc.api.inputs import load_plant
from patterncc.frontend.project_inputs import find_project_inputs
from patterncc.ir.plant import Plant
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, write_file, write_files
from patterncc.support.progress import Progress, ignore_progress
lazy from patterncc.api.compiling import compile_program
lazy from patterncc.api.cycling import cut_cycles
lazy from patterncc.api.mining import mine
lazy from patterncc.api.reporting import report_rules
lazy from patterncc.api.verifying import verify_program
lazy from patterncc.compiler import resolve_target
lazy from patterncc.conformance.result import VerificationResult
lazy from patterncc.support.csv_writer import add_bom_if_needed, format_frame_as_csv

# Users edit the output of these steps, to delete a rule or correct a label, so an edited output
# is never overwritten.
_EDITED_OUTPUT_HINTS = frozendict(
    cycles="To keep the changes, put them in the diary. Then delete the file.",
    mine="To keep the changes, move the file into the project directory. Otherwise delete it.",
)


@dataclass(frozen=True)
class BuildStepResult:
    name: str
    is_rebuilt: bool  # False if the step was up to date
    output_path: Path
    messages: tuple[str, ...]  # from the last run of the step

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that describe the step."""
        return {
            "name": self.name,
            "redone": self.is_rebuilt,
            "output": self.output_path,
            "lines": self.messages,
        }


class _StepRecord(NamedTuple):
    """The last successful run of a step. Build directories store it as a JSON array."""

    input_digest: str
    output_digest: str
    messages: tuple[str, ...]


def build_project(
    folder: PathLike = ".", progress: Progress = ignore_progress
) -> Iterator[BuildStepResult]:
    """Run each step whose inputs or output have changed, and yield the result of every step.

    Args:
        folder: The project directory, which holds plant.toml. Only `build` in it is written to.
        progress: A function that receives progress reports.
    """
    directory = Path(folder)
    builder = _ProjectBuilder(directory, load_plant(directory / "plant.toml"), progress)
    if builder.log_paths:
        log_inputs = [*builder.log_paths, builder.diary_path]
        yield builder.run_step_if_stale(
            "cycles", log_inputs, builder.run_cycles_step, builder.cycles_path
        )
    if builder.should_mine:
        mining_inputs = [builder.cycles_path, builder.keep_rules_path]
        yield builder.run_step_if_stale(
            "mine", mining_inputs, builder.run_mine_step, builder.rules_path
        )
    program_inputs = [builder.rules_path, builder.recipe_path, builder.cycles_path]
    result = builder.run_step_if_stale(
        "compile", program_inputs, builder.run_compile_step, builder.code_directory
    )
    yield replace(result, messages=(*result.messages, *builder.unused_input_notes))
    if builder.rules_path:
        yield builder.run_step_if_stale(
            "report", program_inputs, builder.run_report_step, builder.report_path
        )


def _list_files(path: Path | None) -> list[Path]:
    """Return the file `path`, or all files under the directory `path`."""
    if path is None or not path.exists():
        return []
    if path.is_dir():
        return sorted(child for child in path.rglob("*") if child.is_file())
    return [path]


def _compute_digest(paths: Iterable[Path | None]) -> str:
    """Return a digest of the names and the contents of the files under `paths`."""
    digest = hashlib.sha256()
    for path in paths:
        for file_path in _list_files(path):
            digest.update(file_path.name.encode() + _hash_file(file_path))
    return digest.hexdigest()


def _hash_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(
            f"cannot read the file: {error.strerror}",
            "Close any program that has it open.",
            SourceLocation(str(path)),
            code=ErrorCode.FILE_ACCESS,
        ) from error


def _read_step_record(path: Path) -> _StepRecord | None:
    """Return the record in `path`, or None if it is missing or corrupt."""
    try:
        input_digest, output_digest, messages = json.loads(path.read_bytes())
        return _StepRecord(input_digest, output_digest, tuple(messages))
    except OSError, ValueError, TypeError:
        return None


class _ProjectBuilder:
    """The input and output paths of a project, and its build steps."""

    def __init__(self, directory: Path, plant: Plant, progress: Progress) -> None:
        inputs = find_project_inputs(directory, plant)
        self.project_directory = directory
        self.build_directory = directory / "build"
        self.plant = plant
        self.progress = progress
        self.log_paths = _list_files(inputs.log_directory)
        self.diary_path = inputs.diary_path
        self.recipe_path = inputs.recipe_path
        self.keep_rules_path = inputs.keep_rules_path
        self.unused_input_notes = [
            f"{path.name} is not used: `build` reads no file of that name"
            for path in inputs.unused_paths
        ]
        self.cycles_path = inputs.cycles_path
        if self.log_paths:
            self.cycles_path = self.build_directory / "cycles.csv"
        self.should_mine = self.cycles_path is not None and inputs.rules_path is None
        self.rules_path = inputs.rules_path or self.keep_rules_path
        if self.should_mine:
            self.rules_path = self.build_directory / "mined.rules"
        self._check_inputs(inputs.cycles_path)
        self.code_directory = self.build_directory / resolve_target(plant, None).name
        self.report_path = self.build_directory / "report.html"
        self.verification: VerificationResult | None = None  # the report step reuses it

    def run_step_if_stale(
        self,
        name: str,
        input_paths: list[Path | None],
        run_step: Callable[[], Iterable[str]],
        output_path: Path | None,
    ) -> BuildStepResult:
        """Call `run_step` unless the step `name` is up to date.

        Only a successful run is recorded, so a step that failed always runs again.
        """
        assert output_path is not None
        # The package is an input, since another release may give other output.
        package_paths = sorted(Path(__file__).parent.rglob("*.py"))
        plant_path = self.project_directory / "plant.toml"
        input_digest = _compute_digest([plant_path, *input_paths, *package_paths])
        output_digest = _compute_digest([output_path])
        record_path = self.build_directory / ".steps" / f"{name}.json"
        record = _read_step_record(record_path)
        if record and record.output_digest == output_digest:
            if record.input_digest == input_digest:
                return BuildStepResult(
                    name, is_rebuilt=False, output_path=output_path, messages=record.messages
                )
        elif name in _EDITED_OUTPUT_HINTS and output_path.exists():
            raise InputError(
                "the file is not as `build` wrote it, and would be overwritten",
                _EDITED_OUTPUT_HINTS[name],
                SourceLocation(str(output_path)),
                code=ErrorCode.OVERWRITE_REFUSED,
            )
        messages = tuple(run_step())
        record = _StepRecord(input_digest, _compute_digest([output_path]), messages)
        write_file(record_path, json.dumps(record))
        return BuildStepResult(name, is_rebuilt=True, output_path=output_path, messages=messages)

    def run_cycles_step(self) -> Iterator[str]:
        assert self.cycles_path is not None
        result = cut_cycles(
            self.log_paths, self.plant, diary=self.diary_path, progress=self.progress
        )
        # `run_step_if_stale` has checked that an existing table is this step's unedited output.
        write_files({self.cycles_path: add_bom_if_needed(format_frame_as_csv(result.frame))})
        yield f"{len(result.frame):,} cycles, {len(result.dropped):,} dropped"
        yield from (f"dropped {cycle.start_time}: {cycle.reason}" for cycle in result.dropped)
        yield from result.notes

    def run_mine_step(self) -> Iterator[str]:
        assert self.cycles_path is not None
        result = mine(
            self.cycles_path,
            self.rules_path,
            plant=self.plant,
            keep=self.keep_rules_path,
            progress=self.progress,
            recipe=self.recipe_path,
        )
        yield f"{len(result.rules.rules)} rules, {result.rules.test_count} tests"
        if result.trial:
            yield f"balanced accuracy on later cycles: {result.trial.accuracy:.1%}"
        if result.unlabelled:
            yield f"left out {result.unlabelled:,} cycles with no label"
        yield from result.notes

    def run_compile_step(self) -> Iterator[str]:
        build = compile_program(self.rules_path, self.plant, recipe=self.recipe_path)
        build.save(self.code_directory)
        cycles_path = self.cycles_path if self.rules_path else None
        verification = verify_program(
            self.rules_path,
            self.plant,
            self.code_directory,
            self.recipe_path,
            cycles_path,
            progress=self.progress,
        )
        self.verification = verification
        if verification.failure:
            raise verification.failure.error
        yield "verified, and proven for every cycle" if verification.proven else "verified by tests"
        yield from (*build.budget[:1], *build.notes)

    def run_report_step(self) -> Iterable[str]:
        assert self.rules_path is not None
        has_labels = self.diary_path or not self.log_paths
        report = report_rules(
            self.rules_path,
            self.report_path,
            data=self.cycles_path if has_labels else None,
            plant=self.plant,
            recipe=self.recipe_path,
            table=self.plant.table_mode,
            verify=self.verification or True,
            progress=self.progress,
        )
        return report.evaluation.notes if report.evaluation else ()

    def _check_inputs(self, table_path: Path | None) -> None:
        """Raise InputError if the inputs conflict or are insufficient.

        `table_path` is the user's own table of cycles, if there is one.
        """
        location = SourceLocation(str(self.project_directory))
        if self.log_paths and table_path:
            raise InputError(
                f"the directory has both logs and {table_path.name}",
                "Keep one source of cycles.",
                location,
                code=ErrorCode.CONFLICT,
            )
        if self.diary_path and not self.log_paths:
            raise InputError(
                f"{self.diary_path.name} would be ignored, since there are no logs for it to label",
                "Put the logs in a directory named logs, or move the diary out of the project.",
                SourceLocation(str(self.diary_path)),
                code=ErrorCode.MISSING_VALUE,
            )
        if self.rules_path is None and self.recipe_path is None:
            raise InputError(
                "the directory holds nothing to build",
                "Add a logs directory, cycles.csv, a .rules file or recipe.toml.",
                location,
                code=ErrorCode.MISSING_VALUE,
            )
        if self.log_paths and self.should_mine and self.diary_path is None:
            raise InputError(
                "mining needs labelled cycles",
                "Add diary.csv, with the columns from, to and fault, or a rule file of your own.",
                location,
                code=ErrorCode.MISSING_VALUE,
            )
