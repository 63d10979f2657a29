"""Identifies the revisions in a shared history that belong to the connected PLC.

A program has no serial number. Instead, an upload never gives the same version and words to two
PLCs with different pasts, so the active settings identify the PLC's revision on any port. Where
they do not, the evidence is the PLC's idle bank, and last of all its address.
"""

import secrets
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from patterncc.ir.plant import INT_MAX
from patterncc.runtime.deployment.backups import (
    Backup,
    PlcAddress,
    Revision,
    RevisionObservation,
    RevisionOrigin,
    RevisionReference,
    get_words_digest,
    has_version,
)
from patterncc.runtime.deployment.bank_transfer import read_active_settings, read_replaced_settings
from patterncc.runtime.deployment.history import BackupStore
from patterncc.runtime.deployment.lineage import RevisionForest
from patterncc.runtime.deployment.settings import SettingsBank
from patterncc.runtime.modbus.plc_client import PlcClient
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.parameters import format_parameter

_MAX_LISTED_BACKUPS = 12


class PlcHistory:
    """`active_settings` is None for a blank PLC."""

    def __init__(
        self, backup_store: BackupStore, plc_client: PlcClient, address: PlcAddress
    ) -> None:
        self.backup_store = backup_store
        self.address = address
        self.backups = backup_store.load_backups()
        stored_settings = [backup.settings for backup in self.backups.values()]
        active = read_active_settings(plc_client, stored_settings)
        self.active_settings = active and backup_store.restore_names(active)
        self.is_identified_by_address = False
        self._replaced_settings = active and read_replaced_settings(
            plc_client, active, stored_settings
        )
        self._forest = RevisionForest(self.backups)
        self._last_for_address = self._forest.find_last_for_address(address)
        self._candidates = self._find_candidates()

    def find_settings(self, version: int | None = None) -> SettingsBank:
        """Return this PLC's settings of `version`; by default those before the active ones.

        Raise InputError, with a list of the backups, unless they are certainly this PLC's.
        """
        file_names = [self._find_file(candidate, version) for candidate in self._candidates]
        digests = {name and get_words_digest(name) for name in file_names}
        if len(digests) != 1 or not file_names[0]:
            is_ambiguous = any(file_names) or (not self._candidates and bool(self.backups))
            raise self._create_no_backup_error(version, is_ambiguous)
        path = self.backup_store.directory / Path(file_names[0]).name
        if (
            self._replaced_settings
            and path == self.backup_store.get_backup_path(self._replaced_settings)
            and not path.exists()
        ):
            return self._replaced_settings
        return self.backup_store.load_compatible_backup(path).settings

    def plan_revision(
        self, settings: SettingsBank, is_from_lineage: bool
    ) -> tuple[SettingsBank, Revision]:
        """Return `settings` with a version, and the revision that uploading them would make.

        A blank PLC continues a lineage only if `is_from_lineage`, since it may be a new PLC.
        """
        previous = None
        if self.active_settings:
            previous = self._merge_candidates()
        elif is_from_lineage:
            previous = self._last_for_address
        installed_settings = (
            backup.settings for backup in self.backups.values() if backup.was_live
        )
        latest_settings = self.active_settings or next(installed_settings, None)
        settings = replace(settings, version=get_next_version(latest_settings))
        while self.backup_store.get_backup_path(settings).exists():
            backup = self.backups.get(self._get_file_name(settings))
            if previous and backup and backup.settings == settings and len(backup.revisions) == 1:
                (revision,) = backup.revisions
                if (revision.origin, revision.previous) == ("upload", previous):
                    return settings, revision  # a retry, or a PLC with an identical past
            settings = replace(settings, version=get_next_version(settings))
        return settings, create_revision("upload", previous)

    def save_active_settings(self, settings: SettingsBank) -> Path:
        """Back up the active settings, under the names in `settings`, as seen at this address."""
        if (
            self._replaced_settings
            and not self.backup_store.get_backup_path(self._replaced_settings).exists()
        ):
            self.backup_store.save_backup(self._replaced_settings, create_revision("found", None))
        revision = self._forest.revisions[self._merge_candidates()]
        return self.backup_store.save_backup(
            settings, self._add_observation(revision, follows_upload=False)
        )

    def save_uploaded_settings(self, settings: SettingsBank, revision: Revision) -> None:
        self.backup_store.save_backup(
            settings, self._add_observation(revision, follows_upload=True)
        )

    def _get_file_name(self, settings: SettingsBank) -> str:
        return self.backup_store.get_backup_path(settings).name

    def _add_observation(self, revision: Revision, follows_upload: bool) -> Revision:
        observation = RevisionObservation(datetime.now().astimezone(), self.address, follows_upload)
        return replace(revision, observations=(*revision.observations, observation))

    def _find_candidates(self) -> list[RevisionReference]:
        """Return the revisions that this PLC may be at."""
        if self.active_settings is None:
            self.is_identified_by_address = self._last_for_address is not None
            return [self._last_for_address] if self._last_for_address else []
        revisions = self._forest.find_revisions(self._get_file_name(self.active_settings))
        if self._replaced_settings:
            replaced_name = self._get_file_name(self._replaced_settings)
            candidates = [
                reference
                for reference, revision in revisions.items()
                if revision.previous and revision.previous.file_name == replaced_name
            ] or [self._add_discovered_revision()]
        elif any(
            revision.origin == "upload" or not revision.previous for revision in revisions.values()
        ):
            candidates = list(revisions)
        else:  # they were not uploaded from here, so any number of PLCs may hold them
            candidates = [*revisions, self._add_discovered_revision()]
        if len(candidates) > 1 and self._last_for_address in candidates:
            self.is_identified_by_address = True
            return [reference for reference in candidates if reference == self._last_for_address]
        return candidates

    def _merge_candidates(self) -> RevisionReference:
        """Return the only candidate, or else a revision that claims only what is certain."""
        return (
            self._candidates[0] if len(self._candidates) == 1 else self._add_discovered_revision()
        )

    def _add_discovered_revision(self) -> RevisionReference:
        """Return a revision of the active settings whose past is only what the idle bank shows."""
        assert self.active_settings
        previous = None
        if self._replaced_settings:
            replaced_name = self._get_file_name(self._replaced_settings)
            revisions = list(self._forest.find_revisions(replaced_name).values())
            is_unique = len(revisions) == 1 and revisions[0].origin == "upload"
            previous = RevisionReference(
                replaced_name, revisions[0].revision_id if is_unique else ""
            )
        file_name = self._get_file_name(self.active_settings)
        for reference, revision in self._forest.find_revisions(file_name).items():
            if (revision.origin, revision.previous) == ("found", previous):
                return reference
        revision = create_revision("found", previous)
        reference = RevisionReference(file_name, revision.revision_id)
        self._forest.revisions[reference] = revision
        return reference

    def _find_file(self, start: RevisionReference, version: int | None) -> str | None:
        file_names = (reference.file_name for reference in self._forest.iterate_lineage(start))
        if version is not None:
            return next((name for name in file_names if has_version(name, version)), None)
        active_digest = self.active_settings and get_words_digest(
            self._get_file_name(self.active_settings)
        )
        return next((name for name in file_names if get_words_digest(name) != active_digest), None)

    def _create_no_backup_error(self, version: int | None, is_ambiguous: bool) -> InputError:
        plc = f"the PLC on {self.address.port}"
        if is_ambiguous:
            reason = "it has no settings, and its port does not identify it"
            if self.active_settings:
                reason = f"several PLCs have had version {self.active_settings.version}"
            message = f"cannot tell which backups belong to {plc}: {reason}"
        elif version is None:
            message = f"there is no earlier backup for {plc}"
        else:
            message = f"there is no backup of version {version} for {plc}"
        hint = "Each `patterncc upload --yes` that changes the PLC's settings saves one here."
        if lines := self._list_backup_choices(version):
            heading = (
                f"Nothing was written. Choose one with {format_parameter('to', 'FILE')}; "
                "it may be another PLC's:"
            )
            hint = "\n".join([heading, *lines])
        return InputError(
            message,
            hint,
            SourceLocation(str(self.backup_store.directory)),
            code=ErrorCode.AMBIGUOUS_INPUT if is_ambiguous else ErrorCode.MISSING_VALUE,
            parameter="to",
        )

    def _list_backup_choices(self, version: int | None) -> list[str]:
        """Return a line for each backup that was once active; only those of `version`, if any."""
        active_name = self.active_settings and self._get_file_name(self.active_settings)
        names = [
            name for name, backup in self.backups.items() if backup.was_live and name != active_name
        ]
        names = [name for name in names if version and has_version(name, version)] or names
        lines = [
            f"  {self.backup_store.directory / name}{_describe_observations(self.backups[name])}"
            for name in names[:_MAX_LISTED_BACKUPS]
        ]
        if len(names) > len(lines):
            lines.append(f"  and {len(names) - len(lines)} older files")
        return lines


def create_revision(origin: RevisionOrigin, previous: RevisionReference | None) -> Revision:
    return Revision(secrets.token_hex(4), origin, previous)


def get_next_version(last: SettingsBank | None) -> int:
    """Return the version after `last`. It wraps to 2, since every compiled program starts at 1."""
    if last is None:
        return 1
    return last.version + 1 if last.version < INT_MAX else 2


def _describe_observations(backup: Backup) -> str:
    observations = [
        observation for revision in backup.revisions for observation in revision.observations
    ]
    observations.sort(key=lambda observation: observation.time)
    last_times = {observation.address.port: observation.time for observation in observations}
    uses = ", ".join(f"{port} at {time:%Y-%m-%d %H:%M}" for port, time in last_times.items())
    return f"  (live on {uses})" if uses else ""
