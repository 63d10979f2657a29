"""Runs an upload or a rollback: compares settings, protects the crop, backs up, flashes, logs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from patterncc.abi.register_map import compute_recipe_id
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.passes.constant_predicates import describe_constant_predicates
from patterncc.passes.pipeline import run_passes
from patterncc.runtime.deployment.backups import PlcAddress, Revision
from patterncc.runtime.deployment.bank_transfer import (
    flash_settings,
    get_default_timeout,
    verify_active_settings,
)
from patterncc.runtime.deployment.crop_changes import (
    StageChange,
    create_crop_change_error,
    find_stage_change,
    read_crop_age,
)
from patterncc.runtime.deployment.history import (
    BackupStore,
    acquire_upload_lock,
    resolve_history_directory,
)
from patterncc.runtime.deployment.migration import (
    COMMAND_ROLLBACK,
    COMMAND_UPLOAD,
    OUTCOME_BEGUN,
    OUTCOME_LIVE,
)
from patterncc.runtime.deployment.plc_history import PlcHistory
from patterncc.runtime.deployment.settings import SettingsBank, assign_alarm_slots, merge_settings
from patterncc.runtime.deployment.settings_diff import describe_changes
from patterncc.runtime.modbus.plc_client import PlcClient, connect_plc
from patterncc.runtime.modbus.ports import resolve_port
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError, PatternccError
from patterncc.support.files import PathLike
from patterncc.support.progress import Progress

_LATCHED_ALARM_NOTE = 'the alarm "no settings" stays until `patterncc plc acknowledge` and `reset`.'
_COMMIT_MARGIN_SECONDS = 5  # by which the crop may age between the last check and the commit


@dataclass(frozen=True)
class UploadResult:
    changes: tuple[str, ...]  # a line for each difference; empty if the PLC has these settings
    written: bool  # the new settings were read back from the PLC as its active settings
    old_version: int | None  # None if the PLC had no settings
    version: int | None  # of the new settings
    backup: Path | None = None  # of the old settings
    notes: tuple[str, ...] = ()
    crop_change: str | None = None  # how it ends or restarts the crop, or changes its stage

    def to_dict(self) -> dict[str, object]:
        return {
            "changes": self.changes,
            "written": self.written,
            "old_version": self.old_version,
            "version": self.version,
            "backup": None if self.backup is None else str(self.backup),
            "notes": self.notes,
            "crop_change": self.crop_change,
        }


@dataclass(frozen=True, kw_only=True)
class UploadOptions:
    port: str | None  # None for the port in the plant
    target_name: str | None
    history_directory: PathLike | None  # None for the directory beside the plant file
    is_confirmed: bool  # if False, nothing is written
    allows_crop_change: bool
    timeout: float | None  # seconds to wait for the end of the cycle
    progress: Progress


def refuse_draft_plant(plant: Plant) -> None:
    if plant.is_draft:
        raise InputError(
            "the plant file was guessed, so nothing may be sent to a PLC",
            "Check its ranges and addresses, then remove `guessed = true`.",
            plant.get_location("guessed"),
            code=ErrorCode.UNSAFE,
        )


def upload_settings(
    rules: RuleSet | None, plant: Plant, recipe: Recipe | None, options: UploadOptions
) -> UploadResult:
    """Flash `rules` and the times in `recipe`. The PLC keeps whichever of the two is None."""
    with _open_session(COMMAND_UPLOAD, plant, rules, options) as session:
        _check_program(session.plc_client, rules, recipe)
        old_settings = session.plc_history.active_settings
        new_settings = merge_settings(old_settings, rules, recipe, session.plc_client.register_map)
        result = session.replace_settings(new_settings)
    return replace(result, notes=(*collect_rule_warnings(rules, plant), *result.notes))


def restore_settings(
    plant: Plant,
    version_or_path: PathLike | int | None,
    inline_rules: RuleSet | None,
    options: UploadOptions,
) -> UploadResult:
    """Flash the backup `version_or_path`, or the previous settings of this PLC if it is None."""
    with _open_session(COMMAND_ROLLBACK, plant, inline_rules, options) as session:
        plc_history = session.plc_history
        if version_or_path is None or isinstance(version_or_path, int):
            settings = plc_history.find_settings(version_or_path)
            is_from_lineage = True
        else:
            settings = plc_history.backup_store.load_compatible_backup(version_or_path).settings
            is_from_lineage = False
        result = session.replace_settings(settings, is_from_lineage)
    notes = [f"the backup is of version {settings.version}."]
    if is_from_lineage and plc_history.is_identified_by_address:
        notes.append(f"this PLC is taken to be the one last seen on {plc_history.address.port}.")
    return replace(result, notes=(*notes, *result.notes))


def collect_rule_warnings(rules: RuleSet | None, plant: Plant) -> tuple[str, ...]:
    """Return a note for each predicate in `rules` that is constant on `plant`."""
    if not rules:
        return ()
    return tuple(describe_constant_predicates(rules, run_passes(rules, plant), plant))


@dataclass(frozen=True)
class _UploadSession:
    plc_client: PlcClient
    plc_history: PlcHistory
    command_name: str
    options: UploadOptions

    def replace_settings(
        self, new_settings: SettingsBank, is_from_lineage: bool = False
    ) -> UploadResult:
        """Flash `new_settings` if they differ from the active settings and the options allow it."""
        register_map = self.plc_client.register_map
        active_settings = self.plc_history.active_settings
        old_settings = active_settings or SettingsBank()
        old_version = active_settings.version if active_settings else None
        new_settings = assign_alarm_slots(
            new_settings, old_settings, self._read_latched_word, register_map
        )
        if new_settings.has_same_words(old_settings):
            if active_settings:
                self._confirm_unchanged(active_settings, new_settings)
            return UploadResult((), written=False, old_version=old_version, version=old_version)

        new_settings, revision = self.plc_history.plan_revision(new_settings, is_from_lineage)
        changes = describe_changes(old_settings, new_settings, register_map) or ["the rules' order"]
        stage_change = self._find_stage_change(new_settings)
        # The commit waits for one cycle at most. The crop is checked again while it waits.
        lookahead = round(get_default_timeout(register_map.plant))
        crop_change = self._describe_crop_change(stage_change, lookahead)
        planned_result = UploadResult(
            changes=tuple(changes),
            written=False,
            old_version=old_version,
            version=new_settings.version,
            crop_change=crop_change,
        )
        if not self.options.is_confirmed:
            return planned_result
        if crop_change and not self.options.allows_crop_change:
            hint_prefix = "\n".join([*changes, "Nothing was written. "])
            raise create_crop_change_error(crop_change, hint_prefix)

        result = self._flash_and_log(
            new_settings, revision, planned_result, lambda: self._check_crop(stage_change)
        )
        with suppress(CheckError):  # the settings are active, even if the link fails from here on
            crop_change = self._describe_crop_change(stage_change, 0) or crop_change
        return replace(result, crop_change=crop_change)

    def _read_latched_word(self) -> int:
        return self.plc_client.read_registers("latched")[0]

    def _confirm_unchanged(self, active_settings: SettingsBank, new_settings: SettingsBank) -> None:
        """Verify `active_settings`, and store the names that `new_settings` give to their words."""
        verify_active_settings(self.plc_client, active_settings)
        if self.options.is_confirmed:
            self.plc_history.backup_store.migrate_backups()
            named_settings = replace(new_settings, version=active_settings.version)
            self.plc_history.save_active_settings(named_settings)

    def _find_stage_change(self, new_settings: SettingsBank) -> StageChange | None:
        old_settings = self.plc_history.active_settings
        if old_settings is None or old_settings.preset_words == new_settings.preset_words:
            return None
        stored_settings = (backup.settings for backup in self.plc_history.backups.values())
        structures = (
            settings.parse_recipe_structure()
            for settings in (old_settings, new_settings, *stored_settings)
            if settings.recipe_text
        )
        structure = next(structures, None)
        return find_stage_change(old_settings.preset_words, new_settings.preset_words, structure)

    def _describe_crop_change(self, change: StageChange | None, lookahead: int) -> str | None:
        if change is None or (age := read_crop_age(self.plc_client)) is None:
            return None
        return change.describe_at_age(age, lookahead)

    def _check_crop(self, change: StageChange | None) -> None:
        if self.options.allows_crop_change:
            return
        if crop_change := self._describe_crop_change(change, _COMMIT_MARGIN_SECONDS):
            raise create_crop_change_error(crop_change)

    def _flash_and_log(
        self,
        new_settings: SettingsBank,
        revision: Revision,
        planned_result: UploadResult,
        check_commit: Callable[[], None],
    ) -> UploadResult:
        backup_store = self.plc_history.backup_store
        old_settings = self.plc_history.active_settings
        log_cells = (
            self.command_name,
            self.plc_history.address.port,
            planned_result.old_version,
            new_settings.version,
        )
        backup_store.migrate_backups()
        backup_path = self.plc_history.save_active_settings(old_settings) if old_settings else None
        backup_store.save_backup(new_settings, revision)
        backup_store.append_log_entry(*log_cells, OUTCOME_BEGUN, "\n".join(planned_result.changes))
        timeout = self.options.timeout
        if timeout is None:
            timeout = get_default_timeout(self.plc_client.register_map.plant)
        try:
            flash_settings(
                self.plc_client,
                old_settings,
                new_settings,
                timeout=timeout,
                progress=self.options.progress,
                check_commit=check_commit,
            )
        except CheckError as error:
            with suppress(PatternccError):  # a full disk must not hide what happened to the PLC
                backup_store.append_log_entry(*log_cells, f"failed: {error.cause}", error.remedy)
            raise
        notes = [_LATCHED_ALARM_NOTE] if old_settings is None else []
        try:
            self.plc_history.save_uploaded_settings(new_settings, revision)
            backup_store.append_log_entry(*log_cells, OUTCOME_LIVE, "")
        except PatternccError as error:
            notes.append(f"the outcome is not in the log: {error}")
        return replace(planned_result, written=True, backup=backup_path, notes=tuple(notes))


@contextmanager
def _open_session(
    command_name: str, plant: Plant, rules: RuleSet | None, options: UploadOptions
) -> Iterator[_UploadSession]:
    """Lock the history if anything may be written, connect, and read the active settings."""
    directory = resolve_history_directory(plant, options.history_directory)
    port = str(resolve_port(options.port, plant))
    lock = acquire_upload_lock(directory) if options.is_confirmed else nullcontext()
    with lock, connect_plc(plant, port, options.target_name, rules) as plc_client:
        backup_store = BackupStore(directory, plc_client.register_map, plc_client.recipe_id)
        plc_history = PlcHistory(backup_store, plc_client, PlcAddress(port, plant.modbus.station))
        yield _UploadSession(plc_client, plc_history, command_name, options)


def _check_program(plc_client: PlcClient, rules: RuleSet | None, recipe: Recipe | None) -> None:
    """Raise CheckError if `rules` or `recipe` need other code than the PLC runs."""
    if rules and plc_client.register_map.compute_program_id(rules) != plc_client.program_id:
        raise CheckError(
            "the program must change: the PLC has other rules, compiled inline",
            "Compile these rules and enter the program again. With `patterncc compile --table`\n"
            "that is needed only once more, since later rules can then be uploaded.",
            code=ErrorCode.PROGRAM_MISMATCH,
        )
    if recipe and compute_recipe_id(recipe) != plc_client.recipe_id:
        difference = (
            "other loops, steps, stages or setpoints" if plc_client.recipe_id else "no recipe"
        )
        raise CheckError(
            f"the program must change: it was compiled with {difference}",
            "Only times and setpoints can be uploaded. Compile with this recipe, and enter it.",
            code=ErrorCode.PROGRAM_MISMATCH,
        )
