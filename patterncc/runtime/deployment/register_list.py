"""Exports an upload as a register list: the steps for another Modbus master to execute."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from patterncc.abi.preset_encoding import STAGE_END_OFFSET
from patterncc.abi.register_map import (
    BANK_HEADER_WORDS,
    Command,
    RegisterMap,
    Status,
    compute_recipe_id,
    count_stage_words,
    plan_register_map,
)
from patterncc.frontend.config.durations import format_duration
from patterncc.ir.alarms import RULE_SLOT_COUNT
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import MAX_DAYS, SECONDS_PER_DAY, Recipe
from patterncc.ir.rules import RuleSet
from patterncc.runtime.deployment.backups import Backup
from patterncc.runtime.deployment.bank_transfer import encode_settings
from patterncc.runtime.deployment.crop_changes import (
    create_crop_change_error,
    find_stage_change,
    get_stage_ends,
)
from patterncc.runtime.deployment.history import BackupStore, resolve_history_directory
from patterncc.runtime.deployment.lineage import RevisionForest
from patterncc.runtime.deployment.migration import COMMAND_EXPORT
from patterncc.runtime.deployment.plc_history import create_revision, get_next_version
from patterncc.runtime.deployment.settings import SettingsBank, merge_settings
from patterncc.runtime.deployment.settings_diff import describe_changes
from patterncc.runtime.deployment.upload import UploadResult, collect_rule_warnings
from patterncc.runtime.modbus.plc_client import get_marker_register, get_modbus_target, split_longs
from patterncc.support.csv_writer import format_csv, save_csv
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.files import PathLike
from patterncc.support.parameters import format_parameter

_COLUMNS = ("action", "register", "value", "mask", "meaning")


class RegisterListStep(NamedTuple):
    """One row of a register list, in the order of `_COLUMNS`."""

    action: Literal["check", "wait", "write"]
    address: int
    value: int
    mask: int | Literal[""]
    meaning: str


def export_register_list(
    rules: RuleSet | None,
    plant: Plant,
    recipe: Recipe | None,
    output_path: PathLike,
    *,
    input_paths: Sequence[object],
    is_inline: bool,
    allows_crop_change: bool,
    target_name: str | None,
    history_directory: PathLike | None,
) -> UploadResult:
    """Write the list to `output_path`, unless it is one of `input_paths`, and save a backup."""
    target = get_modbus_target(plant, target_name)
    table_mode = rules is not None and not is_inline
    retained_words = target.count_retained_words(plant)
    register_map = plan_register_map(plant, rules, recipe, table_mode, retained_words)
    if not register_map.bank_words or (table_mode and not plant.classes):
        raise InputError(
            "such a program has no settings to upload",
            "An inline program takes only a recipe. A table needs `classes` under [plc].",
            code=ErrorCode.UNSUPPORTED,
        )
    recipe_id = compute_recipe_id(recipe)
    directory = resolve_history_directory(plant, history_directory)
    backup_store = BackupStore(directory, register_map, recipe_id)
    backups = backup_store.load_backups()
    addresses = target.get_register_addresses(register_map)

    latest_settings = next((backup.settings for backup in backups.values()), None)
    settings = merge_settings(None, rules, recipe, register_map)
    settings = replace(settings, version=get_next_version(latest_settings))
    while backup_store.get_backup_path(settings).exists():
        settings = replace(settings, version=get_next_version(settings))

    crop_change = _describe_crop_change(settings, backups)
    if crop_change and not allows_crop_change:
        raise create_crop_change_error(crop_change, "No list was written. ")
    notes = collect_rule_warnings(rules, plant)
    stage_checks: list[RegisterListStep] = []
    if recipe:
        stage_ends = get_stage_ends(settings.preset_words, recipe)
        notes += (_describe_stage_checks(stage_ends, allows_crop_change),)
        if not allows_crop_change:
            stage_checks += _list_stage_checks(stage_ends, recipe, register_map, addresses["live"])

    steps = _list_upload_steps(settings, register_map, recipe_id, addresses, stage_checks)
    save_csv(output_path, format_csv(_COLUMNS, steps), input_paths)
    backup_store.migrate_backups()
    backup_store.save_backup(settings, create_revision("export", None))
    backup_store.append_log_entry(
        COMMAND_EXPORT, output_path, "", settings.version, "listed for another master", ""
    )
    return UploadResult(
        changes=tuple(describe_changes(SettingsBank(), settings, register_map)),
        written=False,
        old_version=None,
        version=settings.version,
        notes=notes,
        crop_change=crop_change,
    )


def _describe_crop_change(settings: SettingsBank, backups: dict[str, Backup]) -> str | None:
    """Return the effect of `settings` by crop age, unless a PLC is known to have their stages."""
    structure = settings.parse_recipe_structure()
    current_file_names = RevisionForest(backups).find_current_files()
    stage_changes = [
        find_stage_change(backup.settings.preset_words, settings.preset_words, structure)
        for file_name, backup in backups.items()
        if file_name in current_file_names
    ]
    if not stage_changes or not all(stage_changes):
        return None
    lines = (line for change in stage_changes if change for line in change.describe_by_age())
    return "; ".join(dict.fromkeys(lines))


def _describe_stage_checks(stage_ends: Sequence[int], allows_crop_change: bool) -> str:
    if allows_crop_change:
        crop_length = format_duration(stage_ends[-1])
        return f"the list does not check the crop. It ends one that is older than {crop_length}."
    blank_plc = "" if _can_pass_blank_plc(stage_ends) else ", and on a PLC with no settings"
    return (
        "the list stops if the PLC's stages have other lengths, as that can end the crop or "
        f"change its stage{blank_plc}. "
        f"{format_parameter('change_crop', True)} leaves that check out."
    )


def _list_upload_steps(
    settings: SettingsBank,
    register_map: RegisterMap,
    recipe_id: int,
    addresses: Mapping[str, int],
    stage_checks: Iterable[RegisterListStep],
) -> Iterator[RegisterListStep]:
    bank = [word & 0xFFFF for word in encode_settings(settings, register_map, recipe_id)]
    for name, value in (("layout_id", register_map.layout_id), ("recipe_id", recipe_id)):
        yield RegisterListStep("check", addresses[name], value, "", f"{name}: stop if it differs")
    yield from stage_checks
    pinned_count = min(len(register_map.plant.alarms.rule_names), RULE_SLOT_COUNT)
    unpinned_mask = 2**RULE_SLOT_COUNT - 2**pinned_count
    if register_map.table_mode and unpinned_mask:
        yield RegisterListStep(
            "check", addresses["latched"], 0, unpinned_mask, "stop if an ALARM rule is latched"
        )
        yield RegisterListStep(
            "wait", addresses["status"], 0, int(Status.RUNNING), "begin just after a cycle"
        )
    for offset, word in enumerate(bank):
        yield RegisterListStep("write", addresses["inbox"] + offset, word, "", f"inbox {offset}")
    # The two markers differ, since either value may be left from an earlier list.
    yield from _list_marker_steps(addresses, 0xFFFF, "the inbox is written")
    yield RegisterListStep("write", addresses["command"], int(Command.COMMIT), "", "commit")
    yield from _list_marker_steps(addresses, 0xFFFE, "the command is written")
    yield RegisterListStep("wait", addresses["command"], 0, "", "the command is taken")
    yield RegisterListStep(
        "wait", addresses["status"], 0, int(Status.PENDING), "the cycle has ended"
    )
    for address, word in enumerate(bank[:BANK_HEADER_WORDS], addresses["live"]):
        yield RegisterListStep("check", address, word, "", "the upload failed if it differs")


def _list_marker_steps(
    addresses: Mapping[str, int], marker: int, meaning: str
) -> Iterator[RegisterListStep]:
    """Yield steps that wait until earlier writes have taken effect, by writing `marker` last."""
    yield RegisterListStep("write", get_marker_register(addresses), marker, "", "marker")
    yield RegisterListStep("wait", get_marker_register(addresses), marker, "", meaning)


def _list_stage_checks(
    stage_ends: Sequence[int], recipe: Recipe, register_map: RegisterMap, bank_address: int
) -> Iterator[RegisterListStep]:
    """Yield steps that stop the list unless the bank at `bank_address` has these `stage_ends`."""
    passes_blank_plc = _can_pass_blank_plc(stage_ends)
    presets_address = bank_address + register_map.preset_offset
    for index, (stage, end) in enumerate(zip(recipe.stages, stage_ends, strict=True)):
        meaning = f"stop if the stage {stage.name} has another end, as that can change the crop"
        end_address = presets_address + STAGE_END_OFFSET + index * count_stage_words(recipe)
        for address, word in enumerate(split_longs([end]), end_address):
            if not passes_blank_plc:
                yield RegisterListStep("check", address, word, "", meaning)
            elif word != 0xFFFF:
                yield RegisterListStep("check", address, 0, ~word & 0xFFFF, meaning)


def _can_pass_blank_plc(stage_ends: Sequence[int]) -> bool:
    """Return whether a test of the zero bits of `stage_ends` excludes every other number of days.

    A step can only compare masked bits, so no other test passes both `stage_ends` and zeros.
    """
    other_ends = range(SECONDS_PER_DAY, MAX_DAYS * SECONDS_PER_DAY + 1, SECONDS_PER_DAY)
    return not any(other != end and not other & ~end for end in stage_ends for other in other_ends)
