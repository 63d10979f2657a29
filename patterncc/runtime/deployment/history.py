"""Manages the history directory, which holds the upload log and the backups of a plant's PLCs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from patterncc.abi.register_map import RegisterMap
from patterncc.ir.plant import Plant
from patterncc.runtime.deployment.backups import (
    Backup,
    ProgramFingerprints,
    Revision,
    get_backup_file_name,
    load_backup,
    serialize_backup,
)
from patterncc.runtime.deployment.migration import LOG_COLUMNS, LOG_TIME_FORMAT, derive_revisions
from patterncc.runtime.deployment.settings import SettingsBank
from patterncc.support.csv_writer import format_csv
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, read_bytes, read_text, write_file, write_files
from patterncc.support.parameters import format_parameter

_MAX_LOG_BYTES = 2**30


@dataclass(frozen=True)
class BackupStore:
    """The backups in `directory` of the program with this `register_map` and `recipe_id`."""

    directory: Path
    register_map: RegisterMap
    recipe_id: int

    @property
    def fingerprints(self) -> ProgramFingerprints:
        return self.register_map.layout_id, self.recipe_id

    def get_backup_path(self, settings: SettingsBank) -> Path:
        return self.directory / get_backup_file_name(self.fingerprints, settings)

    def load_compatible_backup(self, path: PathLike) -> Backup:
        backup = load_backup(path)
        if backup.fingerprints != self.fingerprints:
            raise InputError(
                "this backup is of another program than the PLC's",
                "Upload its rule and recipe files instead.",
                SourceLocation(str(path)),
                code=ErrorCode.PROGRAM_MISMATCH,
            )
        return backup

    def find_backup(self, settings: SettingsBank) -> Backup | None:
        """Return the backup of `settings`, or None if it is missing or unreadable."""
        with suppress(InputError):
            return self.load_compatible_backup(self.get_backup_path(settings))
        return None

    def restore_names(self, settings: SettingsBank) -> SettingsBank:
        """Return `settings` with the source text and names from their backup, if there is one."""
        backup = self.find_backup(settings)
        return backup.settings if backup else settings

    def load_backups(self) -> dict[str, Backup]:
        """Return the readable backups by file name, the newest first, all with revisions."""
        backups = self._read_backups()
        return backups | self._derive_missing_revisions(backups)

    def migrate_backups(self) -> None:
        """Store revisions in the backups that have none. Call it before any other write."""
        migrated = self._derive_missing_revisions(self._read_backups())
        write_files(
            {self.directory / name: serialize_backup(backup) for name, backup in migrated.items()}
        )

    def save_backup(self, settings: SettingsBank, revision: Revision) -> Path:
        """Write the backup of `settings`, and add `revision` to it or update it there."""
        old_backup = self.find_backup(settings)
        old_revisions = old_backup.revisions if old_backup else ()
        revisions = {old_revision.revision_id: old_revision for old_revision in old_revisions}
        revisions[revision.revision_id] = revision
        replaced_file_name = old_backup.replaced_file_name if old_backup else ""
        if revision.previous:
            replaced_file_name = revision.previous.file_name
        backup = Backup(
            save_time=datetime.now().astimezone(),
            fingerprints=self.fingerprints,
            was_live=bool(revision.observations or (old_backup and old_backup.was_live)),
            replaced_file_name=replaced_file_name,
            settings=settings,
            revisions=tuple(revisions.values()),
        )
        write_file(self.get_backup_path(settings), serialize_backup(backup))
        return self.get_backup_path(settings)

    def append_log_entry(self, *cells: object) -> None:
        """Append a row with the current time and `cells`, in the order of `LOG_COLUMNS`."""
        path = self._log_path
        header = "\ufeff" + format_csv(LOG_COLUMNS, ())
        row = format_csv((datetime.now().astimezone().strftime(LOG_TIME_FORMAT), *cells), ())
        old_content = read_bytes(path, _MAX_LOG_BYTES) if path.is_file() else header.encode()
        write_file(path, old_content + row.encode())

    @property
    def _log_path(self) -> Path:
        return self.directory / "uploads.csv"

    def _read_backups(self) -> dict[str, Backup]:
        backups = {}
        for path in self.directory.glob("v*.json"):
            with suppress(InputError):
                backup = self.load_compatible_backup(path)
                if path == self.get_backup_path(backup.settings):  # otherwise it is a user's copy
                    backups[path.name] = backup
        return dict(sorted(backups.items(), key=lambda item: item[1].save_time, reverse=True))

    def _derive_missing_revisions(self, backups: dict[str, Backup]) -> dict[str, Backup]:
        names = [name for name, backup in backups.items() if not backup.revisions]
        if not names:
            return {}
        log_text = ""
        with suppress(InputError):
            log_text = read_text(self._log_path)
        revisions = derive_revisions(backups, log_text, self.register_map)
        return {name: replace(backups[name], revisions=revisions[name]) for name in names}


def resolve_history_directory(plant: Plant, directory: PathLike | None) -> Path:
    """Return `directory`, or the default directory beside the file of `plant` if it is None."""
    if directory is not None:
        return Path(directory)
    location = plant.get_location("")
    if location is None or not Path(location.file).is_file():
        raise InputError(
            "this plant has no file, so it has no default directory for backups",
            f"Name a directory with {format_parameter('history')}.",
            code=ErrorCode.MISSING_VALUE,
            parameter="history",
        )
    return Path(location.file).with_suffix(".history")


@contextmanager
def acquire_upload_lock(directory: Path) -> Iterator[None]:
    """Create `directory` and lock it. Raise CheckError at once if it is already locked."""
    lock = FileLock(directory / "upload.lock")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise CheckError(
            "another upload for this plant is under way, so nothing was sent",
            "Wait for it to finish.",
            code=ErrorCode.CONFLICT,
        ) from None
    except OSError as error:
        raise InputError(
            f"cannot keep a backup here, so nothing was sent: {error.strerror}",
            f"Name another directory with {format_parameter('history')}.",
            SourceLocation(str(directory)),
            code=ErrorCode.FILE_ACCESS,
            parameter="history",
        ) from None
    try:
        yield
    finally:
        lock.release()
