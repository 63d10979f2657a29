"""The schema of the manifest `<target>.json`, and its serializer.

The field names are the JSON keys of stored manifests, in the order in which they are written.
The classes are plain dataclasses, so that `compile` does not build a pydantic validator for them.
The constraints apply when `simulator/build_directory.py` reads a manifest.
"""

import json
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

MANIFEST_FORMAT_VERSION = 1

_OPTIONAL_KEYS = ("detector", "originals", "latency")  # omitted if empty


@dataclass(frozen=True, kw_only=True)
class AlarmEntry:
    code: int
    kind: Literal["rule", "system", "class"]
    name: str
    word: int
    mask: int
    shadow: bool


@dataclass(frozen=True, kw_only=True)
class FieldEntry:
    at: str  # an address or a variable name
    length: Annotated[int, Field(ge=1, le=2**20)] | None
    long: bool  # each element has 32 bits
    area: str


@dataclass(frozen=True, kw_only=True)
class DetectorEntry:
    sensors: dict[str, str]
    alarms: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class LatencyEntry:
    """The stated bound of a table engine that can be more than a period behind the samples."""

    scans: Annotated[int, Field(ge=1, le=2**12)]  # from a sample to its results, inclusive
    walking: str  # the address or variable of the bit behind Status.EVALUATING


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """`<target>.json`, as docs/architecture.md describes it."""

    format: int
    target: str
    table: bool
    code: Annotated[list[str], Field(min_length=1)]
    classes: list[str]
    alarms: list[AlarmEntry]
    fields: dict[str, FieldEntry]
    ports: dict[str, str]
    detector: DetectorEntry | None = None
    originals: dict[str, str] = field(default_factory=dict)
    latency: LatencyEntry | None = None
    settings: list[int]
    plant: str


def format_manifest(manifest: Manifest) -> str:
    """Return `manifest` as JSON, with one line for each top-level key."""
    lines = (
        f" {json.dumps(key)}: {json.dumps(value, default=vars)}"
        for key, value in vars(manifest).items()
        if value or key not in _OPTIONAL_KEYS
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"
