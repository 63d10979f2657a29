"""Reads a build directory: each target's manifest, and its code lifted to the machine IR."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from patterncc.abi.manifest import MANIFEST_FORMAT_VERSION, Manifest
from patterncc.ir.plant import Plant
from patterncc.simulator.lifters.lg.dialects import K120S, K120S_ECONOMY, ListingDialect
from patterncc.simulator.lifters.lg.listing import lift_listing
from patterncc.simulator.lifters.lg.xgb import get_xgb_dialect
from patterncc.simulator.lifters.parsing import SourceFile
from patterncc.simulator.lifters.st.declarations import read_units
from patterncc.simulator.lifters.st.plcopen import BEREMIZ, CODESYS, PlcopenDialect, read_project
from patterncc.simulator.lifters.st.statements import lift_st
from patterncc.simulator.lifters.st.variable_tables import lift_located_program
from patterncc.simulator.lifters.st.xec import lift_xec
from patterncc.simulator.machine_ir import MachineProgram
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, read_text

_MANIFEST_ADAPTER = TypeAdapter(Manifest)


class _ManifestVersion(BaseModel):
    format: int


class LiftedProgram(NamedTuple):
    program: MachineProgram
    detector: MachineProgram | None = None  # FUNCTION_BLOCK Detector by itself, if it can run alone


type Lifter = Callable[[list[SourceFile], Manifest, Plant], LiftedProgram]


def _lift_structured_text(
    sources: list[SourceFile], manifest: Manifest, plant: Plant
) -> LiftedProgram:
    units = read_units(sources)
    program = lift_located_program(units, "Main")
    if manifest.detector is None or manifest.table:
        return LiftedProgram(program)
    return LiftedProgram(program, detector=lift_st(units, "Detector"))


def _create_plcopen_lifter(dialect: PlcopenDialect) -> Lifter:
    def lift_project(sources: list[SourceFile], manifest: Manifest, plant: Plant) -> LiftedProgram:
        return _lift_structured_text([read_project(sources[0], dialect)], manifest, plant)

    return lift_project


def _create_listing_lifter(dialect: ListingDialect) -> Lifter:
    return lambda sources, manifest, plant: LiftedProgram(lift_listing(sources[0], plant, dialect))


def _lift_xec(sources: list[SourceFile], manifest: Manifest, plant: Plant) -> LiftedProgram:
    return LiftedProgram(lift_xec(body=sources[0], variables=sources[-1]))


def _lift_xgb(sources: list[SourceFile], manifest: Manifest, plant: Plant) -> LiftedProgram:
    return LiftedProgram(lift_listing(sources[0], plant, get_xgb_dialect(plant)))


# By target name. This table is separate from the back ends', as the checker shares no code with
# them. Of the targets in a directory, the last in this order is the default.
LIFTERS: Mapping[str, Lifter] = frozendict(
    {
        "st": _lift_structured_text,
        "plcopen": _create_plcopen_lifter(BEREMIZ),
        "codesys": _create_plcopen_lifter(CODESYS),
        "xec": _lift_xec,
        "xgb": _lift_xgb,
        "k120s-economy": _create_listing_lifter(K120S_ECONOMY),
        "k120s": _create_listing_lifter(K120S),
    }
)


@dataclass(frozen=True, eq=False)
class BuildArtifacts:
    """The manifest and the code files of one target."""

    manifest_path: Path
    manifest: Manifest
    sources: list[SourceFile]

    def lift_program(self, plant: Plant) -> LiftedProgram:
        return LIFTERS[self.manifest_path.stem](self.sources, self.manifest, plant)

    def with_files(self, files: Mapping[str, str]) -> BuildArtifacts:
        """Return the artifacts of the same target in `files`, which maps file names to text."""
        manifest = parse_manifest(files[self.manifest_path.name])
        sources = [SourceFile(name, files[name].replace("\r\n", "\n")) for name in manifest.code]
        return BuildArtifacts(self.manifest_path, manifest, sources)

    def create_error(self, message: str) -> CheckError:
        """Return the error for a program that disagrees with its manifest or its inputs."""
        return CheckError(
            message,
            "Give the files that it was compiled from, or compile again.",
            SourceLocation(str(self.manifest_path)),
            code=ErrorCode.PROGRAM_MISMATCH,
        )


def find_targets(build_directory: PathLike) -> list[str]:
    """Return the names of the targets in `build_directory`. Raise InputError if there is none."""
    if targets := [name for name in LIFTERS if (Path(build_directory) / f"{name}.json").is_file()]:
        return targets
    raise InputError(
        "there is no compiled program in this directory",
        "Give the directory that `patterncc compile` wrote, with its .json file.",
        SourceLocation(str(build_directory)),
        code=ErrorCode.FILE_ACCESS,
    )


def read_artifacts(build_directory: PathLike, target: str | None = None) -> BuildArtifacts:
    """Read the files of `target`. The default target is a listing, if the directory has one."""
    manifest_path = Path(build_directory) / f"{target or find_targets(build_directory)[-1]}.json"
    manifest = _read_manifest(manifest_path)
    code_paths = [manifest_path.parent / Path(name).name for name in manifest.code]
    sources = [SourceFile(str(path), _read_build_file(path)) for path in code_paths]
    return BuildArtifacts(manifest_path, manifest, sources)


def parse_manifest(text: str) -> Manifest:
    """Parse the JSON `text`. Raise pydantic's ValidationError if it violates the schema."""
    return _MANIFEST_ADAPTER.validate_json(text)


def _read_manifest(path: Path) -> Manifest:
    text = _read_build_file(path)
    try:
        if _ManifestVersion.model_validate_json(text).format > MANIFEST_FORMAT_VERSION:
            raise InputError(
                "a newer patterncc wrote this directory",
                "Upgrade, or compile again.",
                SourceLocation(str(path)),
                code=ErrorCode.UNSUPPORTED,
            )
        return parse_manifest(text)
    except ValidationError as error:
        first_error = error.errors()[0]
        key_path = " ".join(map(str, first_error["loc"]))
        raise CheckError(
            f"the file is damaged: {key_path} {first_error['msg'].lower()}",
            "Compile again.",
            SourceLocation(str(path)),
            code=ErrorCode.FILE_FORMAT,
        ) from None


def _read_build_file(path: Path) -> str:
    """Return the text of `path`. Raise InputError if it is missing, CheckError if unreadable."""
    try:
        return read_text(path)
    except InputError as error:
        if not path.is_file():
            raise
        raise CheckError(
            error.cause, "Compile again.", error.place, code=error.code, parameter=error.parameter
        ) from None
