"""Derives revisions for backups that have none, from the upload log.

Such a backup names only the file that its last upload replaced, in whichever PLC. The log has
every upload with its port, but names settings only by version and by the text of their changes.
"""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise, product

from patterncc.abi.register_map import RegisterMap
from patterncc.runtime.deployment.backups import (
    Backup,
    PlcAddress,
    Revision,
    RevisionObservation,
    RevisionOrigin,
    RevisionReference,
    get_words_digest,
)
from patterncc.runtime.deployment.settings import SettingsBank
from patterncc.runtime.deployment.settings_diff import describe_changes
from patterncc.support.csv_writer import unescape_cell
from patterncc.support.diagnostics import PatternccError

# Stored upload logs hold these texts, so they must not change.
LOG_COLUMNS = ("time", "command", "port", "old version", "new version", "outcome", "changes")
LOG_TIME_FORMAT = "%Y-%m-%d %H:%M:%S%z"
COMMAND_UPLOAD = "upload"
COMMAND_ROLLBACK = "rollback"
COMMAND_EXPORT = "export"
OUTCOME_BEGUN = "begun"
OUTCOME_LIVE = "read back live"

type _FilePair = tuple[str | None, str]  # the old backup, or None for a blank PLC, and the new


@dataclass(frozen=True)
class _LoggedUpload:
    time: datetime
    command: str
    port: str
    old_version: str
    new_version: str
    changes: str
    is_confirmed: bool


def derive_revisions(
    backups: Mapping[str, Backup], log_text: str, register_map: RegisterMap
) -> dict[str, tuple[Revision, ...]]:
    """Return at least one revision for each of `backups`, by file name."""
    replay = _LogReplay(backups, register_map)
    for upload in _parse_log(log_text):
        replay.add_upload(upload)
    for file_name in sorted(backups):  # by version, so that a predecessor comes first
        replay.add_unlogged_upload(file_name)
    return {name: tuple(replay.revisions[name].values()) for name in backups}


def _parse_log(log_text: str) -> Iterator[_LoggedUpload]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows = [row for row in csv.reader(io.StringIO(log_text)) if len(row) == len(LOG_COLUMNS)]
    for index, (row, next_row) in enumerate(pairwise([*rows, []])):
        time_text, command, port, old_version, new_version, outcome, changes = row
        if outcome != OUTCOME_BEGUN and command != COMMAND_EXPORT:
            continue
        time = datetime.fromtimestamp(0, UTC)
        with suppress(ValueError):
            time = datetime.strptime(time_text, LOG_TIME_FORMAT)
        yield _LoggedUpload(
            time=time + timedelta(microseconds=index),  # keeps the order within a second
            command=command,
            port=port,
            old_version=old_version,
            new_version=new_version,
            changes=unescape_cell(changes),
            is_confirmed=next_row[1:6] == [*row[1:5], OUTCOME_LIVE],
        )


class _LogReplay:
    def __init__(self, backups: Mapping[str, Backup], register_map: RegisterMap) -> None:
        self.backups = backups
        self.register_map = register_map
        self.revisions: dict[str, dict[str, Revision]] = defaultdict(dict)  # by file, then by id
        self._last_by_port: dict[str, RevisionReference] = {}
        self._files_by_version: dict[str, list[str]] = defaultdict(list)
        for file_name, backup in sorted(backups.items()):
            self._files_by_version[str(backup.settings.version)].append(file_name)

    def add_upload(self, upload: _LoggedUpload) -> None:
        pairs = self._find_file_pairs(upload)
        if upload.command == COMMAND_EXPORT or len(pairs) != 1:
            # A PLC may hold any of these files, with an unknown predecessor.
            origin: RevisionOrigin = "export" if upload.command == COMMAND_EXPORT else "upload"
            for new_file in dict.fromkeys(new_file for _, new_file in pairs):
                self._add_revision(new_file, origin)
            self._last_by_port.pop(upload.port, None)
            return
        ((old_file, new_file),) = pairs
        last_reference = self._last_by_port.get(upload.port)
        previous = None
        if old_file:
            previous = (
                last_reference
                if last_reference and last_reference.file_name == old_file
                else self._get_reference(old_file)
            )
            self._add_observation(previous, upload, follows_upload=False)
        elif last_reference and upload.command == COMMAND_ROLLBACK:  # after lost memory
            is_restored = get_words_digest(last_reference.file_name) == get_words_digest(new_file)
            previous = last_reference if is_restored else None
        reference = self._add_revision(new_file, "upload", previous)
        if upload.is_confirmed:
            self._add_observation(reference, upload, follows_upload=True)

    def add_unlogged_upload(self, file_name: str) -> None:
        """Add the predecessor that the backup `file_name` records, if the log does not show it."""
        old_file = self.backups[file_name].replaced_file_name
        revisions = self.revisions[file_name]
        if not old_file:
            if not revisions:
                self._add_revision(file_name, "found")
            return
        if any(
            revision.previous and revision.previous.file_name == old_file
            for revision in revisions.values()
        ):
            return
        self._add_revision(file_name, "upload", self._get_reference(old_file))
        old_backup = self.backups.get(old_file)
        if old_backup and len(self._files_by_version[str(old_backup.settings.version)]) > 1:
            self._add_revision(file_name, "upload")  # another PLC may have had the other file

    def _find_file_pairs(self, upload: _LoggedUpload) -> list[_FilePair]:
        old_files: list[str | None] = [None]
        if upload.old_version:  # if its backup is lost, a name that no file has stands for it
            old_files = [*self._files_by_version[upload.old_version]] or ["lost backup"]
        pairs = list(product(old_files, self._files_by_version[upload.new_version]))
        if upload.command == COMMAND_EXPORT:
            return [pair for pair in pairs if not self.backups[pair[1]].replaced_file_name]
        if matching_pairs := [pair for pair in pairs if self._has_changes(pair, upload.changes)]:
            last_reference = self._last_by_port.get(upload.port)
            continuing_pairs = [
                pair
                for pair in matching_pairs
                if last_reference and pair[0] == last_reference.file_name
            ]
            return continuing_pairs or matching_pairs
        if len(pairs) == 1 and self.backups[pairs[0][1]].replaced_file_name != (pairs[0][0] or ""):
            return [(None, pairs[0][1])]  # nothing confirms the predecessor
        return pairs

    def _has_changes(self, pair: _FilePair, changes: str) -> bool:
        old_file, new_file = pair
        if old_file and old_file not in self.backups:
            return False
        old = self.backups[old_file].settings if old_file else SettingsBank()
        new = self.backups[new_file].settings
        # A later upload of the same words may have added the text of the rules.
        with suppress(PatternccError):
            for variant in (old, replace(old, rules_text="")):
                lines = describe_changes(variant, new, self.register_map)
                if unescape_cell("\n".join(lines)) == changes:
                    return True
        return False

    def _get_reference(self, file_name: str) -> RevisionReference:
        """Return the only revision of `file_name`, or else one with no known predecessor."""
        revisions = self.revisions[file_name]
        if len(revisions) == 1:
            return RevisionReference(file_name, next(iter(revisions)))
        return self._add_revision(file_name, "found")

    def _add_revision(
        self, file_name: str, origin: RevisionOrigin, previous: RevisionReference | None = None
    ) -> RevisionReference:
        revisions = self.revisions[file_name]
        for revision in revisions.values():
            if (revision.origin, revision.previous) == (origin, previous):
                return RevisionReference(file_name, revision.revision_id)
        revision_id = f"log-{len(revisions) + 1}"
        revisions[revision_id] = Revision(revision_id, origin, previous)
        return RevisionReference(file_name, revision_id)

    def _add_observation(
        self, reference: RevisionReference, upload: _LoggedUpload, follows_upload: bool
    ) -> None:
        revisions = self.revisions[reference.file_name]
        revision = revisions[reference.revision_id]
        observation = RevisionObservation(
            upload.time, PlcAddress(upload.port, None), follows_upload
        )
        revisions[revision.revision_id] = replace(
            revision, observations=(*revision.observations, observation)
        )
        self._last_by_port[upload.port] = reference
