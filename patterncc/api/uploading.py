"""Uploads rules and timers to a running PLC, and restores earlier versions."""

from pathlib import Path

from patterncc.api.inputs import load_installed_plant, load_recipe, load_rules
from patterncc.frontend.config.recipe_check import check_recipe
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.runtime.deployment.register_list import export_register_list
from patterncc.runtime.deployment.upload import (
    UploadOptions,
    UploadResult,
    refuse_draft_plant,
    restore_settings,
    upload_settings,
)
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.files import PathLike
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress, ignore_progress


def upload(
    rules: PathLike | RuleSet | None,
    plant: PathLike | Plant,
    port: str | None = None,
    recipe: PathLike | Recipe | None = None,
    *,
    yes: bool = False,
    change_crop: bool = False,
    target: str | None = None,
    wait: float | None = None,
    history: PathLike | None = None,
    progress: Progress = ignore_progress,
) -> UploadResult:
    """Flash `rules`, the times in `recipe` or both, and read them back.

    Args:
        rules: The new rules, or None to keep those in the PLC.
        plant: The plant that the PLC's program was compiled for.
        port: A serial device or a TCP address. The default is `modbus.port` in the plant.
        recipe: The new times and setpoints, or None to keep those in the PLC.
        yes: Write to the PLC. Otherwise the result only describes the change.
        change_crop: Allow a change that ends or restarts the crop, or changes its stage.
        target: The name of the PLC target. The default is `plc.target` in the plant, or k120s.
        wait: The seconds to wait for the cycle to end. The default is one cycle plus 15 s.
        history: The directory of backups. The default is beside the plant file.
        progress: Receives progress reports. If it raises `CancelledError`, the commit is cancelled
            as after Ctrl-C, and a `CheckError` says which settings the PLC runs.
    """
    source_rules, plant, loaded_recipe = _load_upload_inputs(rules, plant, recipe)
    options = UploadOptions(
        port=port,
        target_name=target,
        history_directory=history,
        is_confirmed=yes,
        allows_crop_change=change_crop,
        timeout=wait,
        progress=progress,
    )
    return upload_settings(source_rules, plant, loaded_recipe, options)


def rollback(
    plant: PathLike | Plant,
    port: str | None = None,
    to: PathLike | int | None = None,
    *,
    yes: bool = False,
    change_crop: bool = False,
    rules: PathLike | RuleSet | None = None,
    target: str | None = None,
    wait: float | None = None,
    history: PathLike | None = None,
    progress: Progress = ignore_progress,
) -> UploadResult:
    """Restore the settings that this PLC had before its present ones, or those in `to`.

    Args:
        plant: The plant that the PLC's program was compiled for.
        port: A serial device or a TCP address. The default is `modbus.port` in the plant.
        to: One of this PLC's versions, or a backup file of any PLC with the same program.
        yes: Write to the PLC. Otherwise the result only describes the change.
        change_crop: Allow a change that ends or restarts the crop, or changes its stage.
        rules: The rules that an inline program was compiled from.
        target: The name of the PLC target. The default is `plc.target` in the plant, or k120s.
        wait: The seconds to wait for the cycle to end. The default is one cycle plus 15 s.
        history: The directory of backups. The default is beside the plant file.
        progress: Receives progress reports, and can cancel the rollback, as for `upload`.
    """
    plant = load_installed_plant(plant)
    refuse_draft_plant(plant)
    inline_rules = None if rules is None else load_rules(rules, plant)
    options = UploadOptions(
        port=port,
        target_name=target,
        history_directory=history,
        is_confirmed=yes,
        allows_crop_change=change_crop,
        timeout=wait,
        progress=progress,
    )
    return restore_settings(plant, to, inline_rules, options)


def export_upload(
    rules: PathLike | RuleSet | None,
    plant: PathLike | Plant,
    output: PathLike,
    recipe: PathLike | Recipe | None = None,
    *,
    inline: bool = False,
    change_crop: bool = False,
    target: str | None = None,
    history: PathLike | None = None,
) -> UploadResult:
    """Write an upload as a register list for a SCADA. No PLC is read, so give all its settings.

    Args:
        rules: The rules to upload.
        plant: The plant that the PLC's program was compiled for.
        output: The CSV file to write.
        recipe: The times and setpoints to upload.
        inline: The PLC has `rules` compiled in, so only the recipe is uploaded.
        change_crop: Allow any change of a stage's length, since the crop age is unknown here.
            Without it, the list also stops on a PLC whose stages have other lengths.
        target: The name of the PLC target. The default is `plc.target` in the plant, or k120s.
        history: The directory of backups. The default is beside the plant file.
    """
    input_paths = [path for path in (rules, plant, recipe) if isinstance(path, str | Path)]
    return export_register_list(
        *_load_upload_inputs(rules, plant, recipe),
        output,
        input_paths=input_paths,
        is_inline=inline,
        allows_crop_change=change_crop,
        target_name=target,
        history_directory=history,
    )


def _load_upload_inputs(
    rules: PathLike | RuleSet | None, plant: PathLike | Plant, recipe: PathLike | Recipe | None
) -> tuple[RuleSet | None, Plant, Recipe | None]:
    plant = load_installed_plant(plant)
    refuse_draft_plant(plant)
    if rules is None and recipe is None:
        hint = f"Give a rule file, or {format_parameter('recipe')}."
        raise InputError(
            "there is nothing to upload", hint, code=ErrorCode.MISSING_VALUE, parameter="rules"
        )
    loaded_recipe = None if recipe is None else load_recipe(recipe)
    if loaded_recipe:
        check_recipe(loaded_recipe, plant)
    source_rules = None if rules is None else load_rules(rules, plant)
    return source_rules, plant, loaded_recipe
