"""Parses and formats a campaign file: the user's set-up as they wrote it, and then the trials."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.config.recipe_file import parse_recipe
from patterncc.frontend.config.toml_file import (
    SourceMap,
    format_toml_key,
    format_toml_string,
    parse_toml,
)
from patterncc.recipes.bayesian.optimizer import BayesianOptimizer
from patterncc.recipes.campaigns.model import SHEET_COLUMNS, Campaign, CampaignTarget, Trial
from patterncc.recipes.campaigns.recipe_bindings import RecipeTemplate
from patterncc.recipes.campaigns.schema import CampaignSchema
from patterncc.recipes.campaigns.settings import (
    SettingColumn,
    build_setting_columns,
    check_setpoints,
)
from patterncc.recipes.campaigns.simulator_inputs import (
    check_simulator_targets,
    find_weather_columns,
)
from patterncc.recipes.circle import Circle
from patterncc.recipes.constraints import parse_constraint
from patterncc.recipes.search_space import SearchSpace, SettingValues
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.names import normalize_setting_name

# Strings are matched so that a # inside one is skipped. Only a comment is captured.
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|(#.*)""")


def parse_campaign(text: str, file_name: str) -> Campaign:
    schema, source_map = parse_toml(text, file_name, CampaignSchema)
    copied = schema.copied
    if schema.recipe and not copied.recipe:
        raise InputError(
            "this is a set-up, not yet a campaign",
            "Start a campaign from it: patterncc optimize new SETUP -o CAMPAIGN",
            source_map.get_location("recipe"),
            code=ErrorCode.FILE_FORMAT,
        )
    base_recipe = plant = None
    if copied.recipe:
        base_recipe = parse_recipe(copied.recipe, f"the recipe in {file_name}")
    if copied.plant:
        plant = parse_plant(copied.plant, f"the plant in {file_name}", is_stored=True)

    columns = build_setting_columns(schema.setting, base_recipe, source_map)
    _check_names(schema, columns, source_map)
    template = None
    if base_recipe:
        bindings = tuple(column.binding for column in columns if column.binding)
        template = RecipeTemplate(base_recipe, bindings, plant)
        check_setpoints(columns, template)
    space = _build_search_space(schema, columns, template, source_map)
    optimizer = _build_optimizer(schema, source_map)
    control_settings = _read_control_settings(schema, columns, space, source_map)
    weather_columns = None
    if schema.simulator:
        check_simulator_targets(schema.target, source_map)
        weather_columns = find_weather_columns(columns, base_recipe, source_map)

    return Campaign(
        space=space,
        targets=tuple(
            CampaignTarget(target.name, target.unit, is_minimized=target.goal == "min")
            for target in schema.target
        ),
        optimizer=optimizer,
        batch_size=schema.batch,
        round_count=schema.rounds,
        seed=schema.seed,
        control_settings=control_settings,
        recipe_template=template,
        weather_columns=weather_columns,
        trials=tuple(_read_trials(schema, space, source_map)),
        location=source_map.get_location(""),
        setup_text=_extract_setup_text(text, schema, source_map),
        trial_comments=_extract_trial_comments(text, schema, source_map),
    )


def format_campaign(campaign: Campaign) -> str:
    lines = [campaign.setup_text]
    for trial in campaign.trials:
        lines += [
            "",
            "[[trial]]",
            *campaign.trial_comments.get(trial.number, ()),
            f"number = {trial.number}",
            f"round = {trial.round_number}",
            f"settings = {_format_inline_table(trial.settings)}",
        ]
        if trial.results:
            lines.append(f"results = {_format_inline_table(trial.results)}")
        if trial.has_failed:
            lines.append("failed = true")
        if trial.note:
            lines.append(f"note = {format_toml_string(trial.note)}")
    return "\n".join(lines) + "\n"


def _format_inline_table(values: Mapping[str, float]) -> str:
    entries = (
        f"{format_toml_key(name)} = {value!r}".removesuffix(".0") for name, value in values.items()
    )
    return f"{{ {', '.join(entries)} }}"


def _extract_setup_text(text: str, schema: CampaignSchema, source_map: SourceMap) -> str:
    """Return the `text` above the trials, which is saved unchanged, with its comments."""
    if not schema.trial:
        return text.rstrip()
    first_trial_line = source_map.get_location("trial.0").line
    for key_path, location in source_map.locations.items():
        if location.line >= first_trial_line and key_path.partition(".")[0] != "trial":
            raise InputError(
                "this part of the set-up is below a trial",
                "Move it above the trials.",
                source_map.get_location(key_path),
                code=ErrorCode.FILE_FORMAT,
            )
    return "\n".join(text.split("\n")[: first_trial_line - 1]).rstrip()


def _extract_trial_comments(
    text: str, schema: CampaignSchema, source_map: SourceMap
) -> dict[int, list[str]]:
    """Return the comments in each trial's table and directly above it, by trial number."""
    lines = text.split("\n")
    start_indices = []
    for index in range(len(schema.trial)):
        start = source_map.get_location(f"trial.{index}").line - 1
        # The comments above the first trial belong to the set-up.
        while index > 0 and lines[start - 1].lstrip().startswith("#"):
            start -= 1
        start_indices.append(start)
    comments = {}
    spans = pairwise([*start_indices, len(lines)])
    for trial, (start, end) in zip(schema.trial, spans, strict=True):
        matches = _STRING_OR_COMMENT.findall("\n".join(lines[start:end]))
        comments[trial.number] = [comment for comment in matches if comment]
    return comments


def _check_names(
    schema: CampaignSchema, columns: Sequence[SettingColumn], source_map: SourceMap
) -> None:
    """Require that every setting and target can have its own column in a trial sheet."""
    if not schema.setting or not schema.target:
        raise InputError(
            "a campaign needs a setting and a target",
            "Add a [[setting]] with a name and a range, and a [[target]] with a name.",
            source_map.get_location(""),
            code=ErrorCode.MISSING_VALUE,
        )
    names = [
        (f"{column.key_path}.name", normalize_setting_name(column.setting.name))
        for column in columns
    ]
    names += [
        (f"target.{index}.name", normalize_setting_name(target.name))
        for index, target in enumerate(schema.target)
    ]
    for key_path, name in names:
        if name in SHEET_COLUMNS:
            raise InputError(
                f'"{name}" is a column of every trial sheet',
                "Rename it.",
                source_map.get_location(key_path),
                code=ErrorCode.CONFLICT,
            )
    source_map.require_unique_names("the name", names, "Rename one of them.")


def _build_search_space(
    schema: CampaignSchema,
    columns: Sequence[SettingColumn],
    template: RecipeTemplate | None,
    source_map: SourceMap,
) -> SearchSpace:
    indices_by_name = {column.setting.name: [index] for index, column in enumerate(columns)}
    # In a constraint, the name of a setting that is tuned in every stage stands for all of them.
    stage_count = len(template.base_recipe.stages) if template else 0
    for setting_schema in schema.setting:
        indices = [index for index, column in enumerate(columns) if column.schema is setting_schema]
        if len(indices) == stage_count:
            indices_by_name.setdefault(setting_schema.name, indices)
    constraints = [
        parse_constraint(text, indices_by_name, source_map.get_location(f"constraints.{index}"))
        for index, text in enumerate(schema.constraints)
    ]
    if template:
        constraints = [
            *map(template.extend_to_rounded_times, constraints),
            *template.build_timing_constraints(source_map.get_location("")),
        ]
    return SearchSpace(tuple(column.setting for column in columns), tuple(constraints))


def _build_optimizer(schema: CampaignSchema, source_map: SourceMap) -> BayesianOptimizer | Circle:
    if schema.method == "model":
        has_real_trials = not schema.simulator
        return BayesianOptimizer(schema.rounds, has_drift=has_real_trials, is_noisy=has_real_trials)
    if len(schema.target) > 1:
        raise InputError(
            "the circle takes one target",
            'Use method = "model".',
            source_map.get_location("method"),
            code=ErrorCode.UNSUPPORTED,
        )
    options = schema.circle
    circle = Circle(sampler=options.sampler, intervals=options.intervals)
    if options.convergence_rate is not None:
        if not 0 <= options.convergence_rate <= 1:
            raise InputError(
                "the rate is out of range",
                "Use 0 to 1.",
                source_map.get_location("circle.convergence_rate"),
                code=ErrorCode.INVALID_VALUE,
            )
        circle = replace(circle, convergence_rate=float(options.convergence_rate))
    if options.min_improvement is not None:
        circle = replace(circle, min_improvement=float(options.min_improvement))
    return circle


def _read_control_settings(
    schema: CampaignSchema,
    columns: Sequence[SettingColumn],
    space: SearchSpace,
    source_map: SourceMap,
) -> SettingValues | None:
    if all(column.schema.control is None for column in columns):
        return None
    control_values = []
    for column in columns:
        if column.schema.control is None:
            raise InputError(
                f'"{column.schema.name}" has no control',
                "Give every setting a control, or none.",
                source_map.get_location(column.key_path),
                code=ErrorCode.MISSING_VALUE,
            )
        control_values.append(float(column.schema.control))
    if schema.batch < 2:
        raise InputError(
            "a round of 1 trial can hold only the control",
            "Use 2 or more.",
            source_map.get_location("batch"),
            code=ErrorCode.CONFLICT,
        )
    control = np.array(control_values)
    for constraint in space.constraints:
        if constraint.compute_violation(control[None])[0] > 0:
            space.check_feasibility()  # if no recipe is feasible, that is the more useful error
            raise InputError(
                f"the control does not meet {constraint.description}",
                "Change the control or the constraint. "
                "An amount is checked after its time is rounded to whole seconds.",
                constraint.location,
                code=ErrorCode.CONFLICT,
            )
    return space.to_settings_dict(control)


def _read_trials(
    schema: CampaignSchema, space: SearchSpace, source_map: SourceMap
) -> Iterator[Trial]:
    numbers = (
        (f"trial.{index}.number", str(trial.number)) for index, trial in enumerate(schema.trial)
    )
    source_map.require_unique_names("trial", numbers, "Delete one of them.")
    target_names = {target.name for target in schema.target}
    for index, trial in enumerate(schema.trial):
        mismatched_names = set(trial.settings) ^ set(space.setting_names)
        mismatched_names |= set(trial.results) - target_names
        if mismatched_names:
            raise InputError(
                f'trial {trial.number} and the set-up disagree about "{min(mismatched_names)}"',
                "Give it in both, or in neither.",
                source_map.get_location(f"trial.{index}"),
                code=ErrorCode.CONFLICT,
            )
        values = np.array([float(trial.settings[name]) for name in space.setting_names])
        results = {name: float(value) for name, value in trial.results.items()}
        yield Trial(
            number=trial.number,
            round_number=trial.round,
            settings=space.to_settings_dict(values),
            results={} if trial.failed else results,
            has_failed=trial.failed,
            note=trial.note,
        )
