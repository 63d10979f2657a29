"""Checks that a recipe's times are consistent, and that a plant can run it."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches

from patterncc.frontend.config.drain_check import check_drains
from patterncc.frontend.config.durations import format_duration
from patterncc.frontend.config.plant_channels import format_scale_range
from patterncc.ir.alarms import get_start_steps
from patterncc.ir.formatting import format_number
from patterncc.ir.plant import Output, Plant
from patterncc.ir.recipe import MAX_SECONDS, Loop, Recipe, Stage, Step
from patterncc.ir.time_limits import TimeLimit, list_time_limits
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation, suggest_name

_MIN_TYPO_SIMILARITY = 0.75  # difflib's ratio for one wrong letter in four


def get_output_location_key(step: str, output: str) -> str:
    """Return the key in `Recipe.locations` of an `output` that `step` turns on."""
    return f"{step}.on.{output}"


def get_setpoint_location_key(stage: str, output: str) -> str:
    return f"{stage}.setpoints.{output}"


def check_recipe(recipe: Recipe, plant: Plant) -> None:
    """Raise InputError unless `plant` can run `recipe` within the limits that its file sets."""
    check_recipe_times(recipe)
    _check_step_names(recipe, plant)
    for loop in recipe.loops:
        for step in loop.steps:
            _check_outputs(step, recipe, plant)
    check_drains(recipe, plant)
    check_stages(recipe, plant)


def check_stages(recipe: Recipe, plant: Plant) -> None:
    """Check the times and setpoints of `recipe` against `plant`, but not its structure."""
    limits = list(list_time_limits(plant, recipe))
    for stage in recipe.stages:
        _check_setpoints(stage, recipe, plant)
        for limit in limits:
            _check_limit(limit, stage, recipe, plant)
        for loop in recipe.loops:
            _check_cycle_fits(loop, stage, recipe, plant)


def check_start_steps(recipe: Recipe, plant: Plant) -> None:
    """Raise InputError if the steps that start the detector's cycles never run."""
    names = [step.name for step in get_start_steps(plant, recipe)] if plant.sensors else []
    if names and not any(stage.times[name] for stage in recipe.stages for name in names):
        raise InputError(
            f'no cycle would ever start, because "{names[0]}" lasts 0 s in every stage',
            "Give it a time, or set start_steps under [plc] to a step that runs.",
            recipe.get_location(f"{recipe.stages[0].name}.{names[0]}"),
            code=ErrorCode.INVALID_VALUE,
        )


def check_recipe_times(recipe: Recipe) -> None:
    """Run the checks of the times in `recipe` that need no plant."""
    for stage in recipe.stages:
        for name, seconds in stage.times.items():
            if not 0 <= seconds <= MAX_SECONDS:
                hint = f"Use a time from 0 s to {format_duration(MAX_SECONDS)}."
                raise _create_time_error(
                    recipe, stage, name, f"is {seconds} s", hint, ErrorCode.INVALID_VALUE
                )
        for loop in recipe.loops:
            _check_loop_times(loop, stage, recipe)


def _check_loop_times(loop: Loop, stage: Stage, recipe: Recipe) -> None:
    period = stage.times[loop.name]
    step_seconds = sum(stage.times[step.name] for step in loop.steps)
    if period < 1:
        hint = "Use 1 s or more."
        raise _create_time_error(
            recipe, stage, loop.name, "repeats every 0 s", hint, ErrorCode.INVALID_VALUE
        )
    if period < step_seconds:
        problem = f"repeats every {format_duration(period)}, before its steps are over"
        hint = f"They take {format_duration(step_seconds)}. Shorten them, or repeat less often."
        raise _create_time_error(recipe, stage, loop.name, problem, hint, ErrorCode.CONFLICT)
    if loop.drain is not None and not stage.times[loop.drain]:
        hint = "This step drains the vessel after a power cut. Give it at least 1 s."
        raise _create_time_error(recipe, stage, loop.drain, "lasts 0 s", hint, ErrorCode.UNSAFE)


def _create_time_error(
    recipe: Recipe, stage: Stage, name: str, problem: str, hint: str, code: ErrorCode
) -> InputError:
    """Return an error located at the time of the step or loop `name` in `stage`."""
    message = f'in stage "{stage.name}", "{name}" {problem}'
    return InputError(message, hint, recipe.get_location(f"{stage.name}.{name}"), code=code)


def _get_output(name: str, plant: Plant, location: SourceLocation | None) -> Output:
    outputs_by_name = {output.name: output for output in plant.outputs}
    if name not in outputs_by_name:
        suggestion = suggest_name(name, outputs_by_name)
        raise InputError(
            f'the plant has no output "{name}"',
            f"{suggestion} Only an [[output]] of the plant file is driven.".strip(),
            location,
            code=ErrorCode.UNKNOWN_NAME,
        )
    return outputs_by_name[name]


def _check_outputs(step: Step, recipe: Recipe, plant: Plant) -> None:
    for name in step.outputs:
        location = recipe.get_location(get_output_location_key(step.name, name))
        output = _get_output(name, plant, location)
        if output.scale:
            raise InputError(
                f'"{name}" is an analog output, so a step cannot turn it on',
                "Give it a reading in each stage's setpoints.",
                location,
                code=ErrorCode.INVALID_VALUE,
            )
        if opposed_names := [other for other in step.outputs if other in output.opposes]:
            raise InputError(
                f'step "{step.name}" turns on "{name}" and "{opposed_names[0]}" together',
                "They oppose each other. Give each a step of its own.",
                location,
                code=ErrorCode.UNSAFE,
            )


def _check_setpoints(stage: Stage, recipe: Recipe, plant: Plant) -> None:
    for name, reading in stage.setpoints.items():
        location = recipe.get_location(get_setpoint_location_key(stage.name, name))
        output = _get_output(name, plant, location)
        if output.scale is None:
            raise InputError(
                f'"{name}" is an on/off output and has no setpoint',
                "Turn it on in a step, or give it range and counts in the plant file.",
                location,
                code=ErrorCode.INVALID_VALUE,
            )
        if not output.scale.range[0] <= reading <= output.scale.range[1]:
            raise InputError(
                f'in stage "{stage.name}", "{name}" = {format_number(reading)} is out of range',
                f"Use {format_scale_range(output.scale, output.unit)}.",
                location,
                code=ErrorCode.LIMIT_EXCEEDED,
            )


def _check_limit(limit: TimeLimit, stage: Stage, recipe: Recipe, plant: Plant) -> None:
    seconds = stage.times[limit.name]
    if limit.low <= seconds <= limit.high:
        return
    low, high = format_duration(limit.low), format_duration(limit.high)
    if seconds < limit.low:
        side = "below"
        bound = f"lower limit of {low}"
    else:
        side = "above"
        bound = f"upper limit of {high}"
    location = plant.get_location(f"limits.{limit.key}") or "the plant file"
    if limit.key == limit.name:
        problem = f"is {format_duration(seconds)}, {side} its {bound}"
        hint = f"Use {low} to {high}, or change the limits in {location}."
    else:
        problem = f'is {format_duration(seconds)}, {side} the {bound} that "{limit.key}" has'
        hint = (
            f'The recipe has no "{limit.key}", so steps and loops without limits inherit its '
            f"limits.\nUse {low} to {high}. Or, at {location}, rename or delete that key, or give "
            f'"{limit.name}" limits of its own.'
        )
    raise _create_time_error(recipe, stage, limit.name, problem, hint, ErrorCode.LIMIT_EXCEEDED)


def _check_step_names(recipe: Recipe, plant: Plant) -> None:
    """Refuse a probable typo in `plant`, which may otherwise name the steps of other recipes."""
    timed_names = list(recipe.stages[0].times)
    for name, suggestion in _find_typos(plant.limits, timed_names, _MIN_TYPO_SIMILARITY):
        raise InputError(
            f'"{name}" has limits, but the recipe has no such step or loop',
            f'Did you mean "{suggestion}"? If not, give "{suggestion}" limits of its own.',
            plant.get_location(f"limits.{name}"),
            code=ErrorCode.UNKNOWN_NAME,
        )
    if not plant.sensors:
        return
    step_names = [step.name for loop in recipe.loops for step in loop.steps]
    # The default cannot have a typo, so only a difference of letter case is reported for it.
    min_similarity = _MIN_TYPO_SIMILARITY if "plc.start_steps" in plant.locations else 1
    for name, suggestion in _find_typos(plant.start_steps, step_names, min_similarity):
        raise InputError(
            f'a step "{name}" starts the detector, but the recipe has no such step',
            f'Did you mean "{suggestion}"? Under [plc], set start_steps to the steps that do.',
            plant.get_location("plc.start_steps"),
            code=ErrorCode.UNKNOWN_NAME,
        )


def _find_typos(
    references: Collection[str], defined_names: Collection[str], min_similarity: float
) -> Iterator[tuple[str, str]]:
    """Yield each undefined name in `references` with a similar name that is not referenced."""
    unreferenced = {name.casefold(): name for name in defined_names if name not in references}
    for name in references:
        if name not in defined_names:
            for key in get_close_matches(name.casefold(), unreferenced, n=1, cutoff=min_similarity):
                yield name, unreferenced[key]


def _check_cycle_fits(loop: Loop, stage: Stage, recipe: Recipe, plant: Plant) -> None:
    cycle_seconds = plant.sample_count * plant.period
    period = stage.times[loop.name]
    start_steps = [step.name for step in loop.steps if step.name in plant.start_steps]
    if plant.sensors and start_steps and period <= cycle_seconds:
        problem = f"repeats every {format_duration(period)}, before the detector gives its verdict"
        hint = (
            f'Step "{start_steps[0]}" starts a cycle of {format_number(cycle_seconds)} s. '
            "Repeat less often, or shorten the plant's cycle."
        )
        raise _create_time_error(recipe, stage, loop.name, problem, hint, ErrorCode.CONFLICT)
