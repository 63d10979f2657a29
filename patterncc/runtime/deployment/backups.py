"""Reads and writes a backup file: one version of the settings, and its revisions.

The JSON keys, the digests and the file name are a stored format. They are explicit here, and
must not change when a Python name does.
"""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from pydantic import AwareDatetime, TypeAdapter

from patterncc.runtime.deployment.settings import SettingsBank
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, read_text
from patterncc.support.parameters import format_parameter

BACKUP_FORMAT_VERSION = 1

type ProgramFingerprints = tuple[int, int]  # of the register map and of the recipe
type RevisionOrigin = Literal["upload", "export", "found"]

_INTEGER = TypeAdapter(int)
_INTEGERS = TypeAdapter(tuple[int, ...])
_STRING = TypeAdapter(str)
_STRINGS = TypeAdapter(tuple[str, ...])
_BOOLEAN = TypeAdapter(bool)
_TIME: TypeAdapter[datetime] = TypeAdapter(AwareDatetime)
_ORIGIN: TypeAdapter[RevisionOrigin] = TypeAdapter(RevisionOrigin)


class PlcAddress(NamedTuple):
    port: str
    station: int | None  # None if it was not recorded

    def matches_address(self, other: Self) -> bool:
        stations = (self.station, other.station)
        return self.port == other.port and (None in stations or self.station == other.station)


class RevisionObservation(NamedTuple):
    """A record that settings were read from a PLC as its active settings."""

    time: datetime
    address: PlcAddress
    follows_upload: bool  # they had just been uploaded to it


class RevisionReference(NamedTuple):
    file_name: str
    revision_id: str  # empty if only the settings are known


@dataclass(frozen=True)
class Revision:
    """Settings as one step in a PLC's history. PLCs with identical histories share revisions."""

    revision_id: str
    origin: RevisionOrigin
    previous: RevisionReference | None  # what they replaced in that PLC, if it is known
    observations: tuple[RevisionObservation, ...] = ()


@dataclass(frozen=True)
class Backup:
    save_time: datetime
    fingerprints: ProgramFingerprints
    was_live: bool  # read back from a PLC
    replaced_file_name: str  # the backup that the last upload of these replaced, in any PLC
    settings: SettingsBank
    revisions: tuple[Revision, ...]  # empty in a file that has not been migrated


def get_backup_file_name(fingerprints: ProgramFingerprints, settings: SettingsBank) -> str:
    canonical_text = ascii(
        (fingerprints, tuple(settings.table_words), tuple(settings.preset_words))
    )
    return f"v{settings.version:05}-{_hash_text(canonical_text)}.json"


def has_version(file_name: str, version: int) -> bool:
    return file_name.startswith(f"v{version:05}-")


def get_words_digest(file_name: str) -> str:
    """Return the part of `file_name` that is equal for backups with equal rows and presets."""
    return file_name.partition("-")[2]


def serialize_backup(backup: Backup) -> str:
    document = {
        "format": BACKUP_FORMAT_VERSION,
        "saved": backup.save_time.isoformat(),
        "program": backup.fingerprints,
        "was_live": backup.was_live,
        "replaces": backup.replaced_file_name,
        "digest": _compute_digest(backup.fingerprints, backup.settings),
        "settings": _serialize_settings(backup.settings),
        "revisions": [_serialize_revision(revision) for revision in backup.revisions],
    }
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")) + "\n"


def load_backup(path: PathLike) -> Backup:
    """Read the backup at `path`. Raise InputError if it is damaged, edited or of a newer format."""
    text = read_text(path)
    location = SourceLocation(str(path))
    try:
        document = json.loads(text)
        is_newer = _INTEGER.validate_python(document["format"]) > BACKUP_FORMAT_VERSION
        backup = None if is_newer else _parse_backup(document)
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise InputError(
            "this backup is damaged",
            f"Choose another with {format_parameter('to')}.",
            location,
            code=ErrorCode.FILE_FORMAT,
            parameter="to",
        ) from None
    if backup is None:
        raise InputError(
            "a newer patterncc wrote this backup",
            "Upgrade patterncc.",
            location,
            code=ErrorCode.UNSUPPORTED,
        )
    return backup


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _compute_digest(fingerprints: ProgramFingerprints, settings: SettingsBank) -> str:
    fields = ", ".join(f"{key}={value!a}" for key, value in _serialize_settings(settings).items())
    return _hash_text(f"({fingerprints!a}, Settings({fields}))")


def _serialize_settings(settings: SettingsBank) -> dict[str, object]:
    """Return the JSON fields. The digest depends on their order, and on the use of tuples."""
    return {
        "version": settings.version,
        "rows": tuple(settings.table_words),
        "presets": tuple(settings.preset_words),
        "rules": settings.rules_text,
        "slots": tuple(settings.slot_names),
        "recipe": settings.recipe_text,
        "classes": tuple(settings.classes),
    }


def _serialize_revision(revision: Revision) -> dict[str, object]:
    previous = revision.previous
    return {
        "id": revision.revision_id,
        "origin": revision.origin,
        "previous": previous and {"file": previous.file_name, "id": previous.revision_id},
        "seen": [
            {
                "time": observation.time.isoformat(),
                "port": observation.address.port,
                "station": observation.address.station,
                "uploaded": observation.follows_upload,
            }
            for observation in revision.observations
        ],
    }


def _parse_backup(document: Any) -> Backup:
    layout_id, recipe_id = _INTEGERS.validate_python(document["program"])
    backup = Backup(
        save_time=_TIME.validate_python(document["saved"]),
        fingerprints=(layout_id, recipe_id),
        was_live=_BOOLEAN.validate_python(document["was_live"]),
        replaced_file_name=_STRING.validate_python(document["replaces"]),
        settings=_parse_settings(document["settings"]),
        revisions=tuple(map(_parse_revision, document.get("revisions", ()))),
    )
    if document["digest"] != _compute_digest(backup.fingerprints, backup.settings):
        raise ValueError("the digest does not match the settings")
    return backup


def _parse_settings(document: Any) -> SettingsBank:
    return SettingsBank(
        version=_INTEGER.validate_python(document["version"]),
        table_words=_INTEGERS.validate_python(document["rows"]),
        preset_words=_INTEGERS.validate_python(document["presets"]),
        rules_text=_STRING.validate_python(document["rules"]),
        slot_names=_STRINGS.validate_python(document["slots"]),
        recipe_text=_STRING.validate_python(document["recipe"]),
        classes=_STRINGS.validate_python(document["classes"]),
    )


def _parse_revision(document: Any) -> Revision:
    previous = None
    if (reference := document["previous"]) is not None:
        previous = RevisionReference(
            file_name=_STRING.validate_python(reference["file"]),
            revision_id=_STRING.validate_python(reference["id"]),
        )
    return Revision(
        revision_id=_STRING.validate_python(document["id"]),
        origin=_ORIGIN.validate_python(document["origin"]),
        previous=previous,
        observations=tuple(map(_parse_observation, document["seen"])),
    )


def _parse_observation(document: Any) -> RevisionObservation:
    station = document["station"]
    address = PlcAddress(
        _STRING.validate_python(document["port"]),
        None if station is None else _INTEGER.validate_python(station),
    )
    time = _TIME.validate_python(document["time"])
    return RevisionObservation(time, address, _BOOLEAN.validate_python(document["uploaded"]))
