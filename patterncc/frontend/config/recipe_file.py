"""Parses and formats recipe files."""

from collections.abc import Iterator, Mapping
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from patterncc.frontend.config.durations import format_duration
from patterncc.frontend.config.recipe_check import (
    check_recipe_times,
    get_output_location_key,
    get_setpoint_location_key,
)
from patterncc.frontend.config.toml_file import (
    SourceMap,
    TomlTable,
    format_toml_key,
    format_toml_string,
    format_toml_string_array,
    parse_toml,
)
from patterncc.frontend.config.toml_types import (
    FormatVersion,
    TomlName,
    TomlNameList,
    TomlNumber,
    TomlSeconds,
    create_integer_validator,
)
from patterncc.ir.formatting import format_number
from patterncc.ir.recipe import MAX_DAYS, Loop, Recipe, Stage, Step
from patterncc.support.diagnostics import ErrorCode, SourceLocation, suggest_name
from patterncc.support.files import PathLike, read_text

MAX_LOOPS = 32
MAX_LOOP_STEPS = 32  # in one loop
MAX_STAGES = 100
DEFAULT_DRAIN_STEP = "withdraw"


def _convert_false_to_empty(value: object) -> object:
    return "" if value is False else value


class StepSchema(TomlTable):
    name: TomlName
    time: TomlSeconds | None = None
    on: TomlNameList = []
    fills: bool | None = None


class LoopSchema(TomlTable):
    name: TomlName
    every: TomlSeconds | None = None
    drain: Annotated[str, BeforeValidator(_convert_false_to_empty)] | None = None
    step: Annotated[list[StepSchema], Field(max_length=MAX_LOOP_STEPS)] = []


class StageSchema(TomlTable):
    name: TomlName
    days: Annotated[int, create_integer_validator(1, MAX_DAYS)]
    times: dict[str, TomlSeconds] = {}
    setpoints: dict[str, TomlNumber] = {}


class RecipeSchema(TomlTable):
    format: FormatVersion = 1
    loop: Annotated[list[LoopSchema], Field(max_length=MAX_LOOPS)] = []
    stage: Annotated[list[StageSchema], Field(max_length=MAX_STAGES)] = []


class _TimedEntry(NamedTuple):
    """A loop or a step. Its time applies in each stage that does not override it."""

    name: str
    path: str
    time_key: str
    default_seconds: int | None


class _OutputReference(NamedTuple):
    path: str
    loop: str
    step: str
    output: str


def read_recipe(path: PathLike) -> Recipe:
    return parse_recipe(read_text(path), str(path))


def parse_recipe(text: str, name: str = "recipe.toml") -> Recipe:
    """Parse the `text` of the recipe file `name`, and run the checks that need no plant."""
    schema, source_map = parse_toml(text, name, RecipeSchema)
    _check_stages_and_loops(schema, source_map)
    _check_unique_names(schema, source_map)
    loops = tuple(
        _build_loop(loop, f"loop.{index}", source_map) for index, loop in enumerate(schema.loop)
    )
    stages = tuple(_build_stage(schema, index, source_map) for index in range(len(schema.stage)))
    recipe = Recipe(loops, stages, _collect_locations(schema, source_map))
    check_recipe_times(recipe)
    return recipe


def format_recipe(recipe: Recipe) -> str:
    """Return text that parses to `recipe`. The loops hold the times of the first stage."""
    default_times = recipe.stages[0].times
    lines = ["format = 1"]
    for loop in recipe.loops:
        lines += _format_loop(loop, default_times)
    for stage in recipe.stages:
        lines += _format_stage(stage, default_times)
    return "\n".join(lines) + "\n"


def _format_loop(loop: Loop, times: Mapping[str, int]) -> Iterator[str]:
    yield from ("", "[[loop]]", f"name = {format_toml_string(loop.name)}")
    yield f'every = "{format_duration(times[loop.name])}"'
    if loop.drain is not None:
        yield f"drain = {format_toml_string(loop.drain)}"
    elif loop.drain_is_stated:
        yield "drain = false"
    for step in loop.steps:
        yield from ("", "[[loop.step]]", f"name = {format_toml_string(step.name)}")
        yield f'time = "{format_duration(times[step.name])}"'
        if step.outputs:
            yield f"on = {format_toml_string_array(step.outputs)}"
        if step.fills is not None:
            yield f"fills = {str(step.fills).lower()}"


def _format_stage(stage: Stage, default_times: Mapping[str, int]) -> Iterator[str]:
    yield from ("", "[[stage]]", f"name = {format_toml_string(stage.name)}")
    yield f"days = {stage.days}"
    times = {
        name: f'"{format_duration(seconds)}"'
        for name, seconds in stage.times.items()
        if seconds != default_times[name]
    }
    setpoints = {name: format_number(reading) for name, reading in stage.setpoints.items()}
    for key, table in (("times", times), ("setpoints", setpoints)):
        if table:
            pairs = ", ".join(f"{format_toml_key(name)} = {value}" for name, value in table.items())
            yield f"{key} = {{ {pairs} }}"


def _iter_timed_entries(schema: RecipeSchema) -> Iterator[_TimedEntry]:
    for loop_index, loop in enumerate(schema.loop):
        yield _TimedEntry(loop.name, f"loop.{loop_index}", "every", loop.every)
        for step_index, step in enumerate(loop.step):
            yield _TimedEntry(step.name, f"loop.{loop_index}.step.{step_index}", "time", step.time)


def _iter_output_references(schema: RecipeSchema) -> Iterator[_OutputReference]:
    for loop_index, loop in enumerate(schema.loop):
        for step_index, step in enumerate(loop.step):
            for output_index, output in enumerate(step.on):
                path = f"loop.{loop_index}.step.{step_index}.on.{output_index}"
                yield _OutputReference(path, loop.name, step.name, output)


def _check_stages_and_loops(schema: RecipeSchema, source_map: SourceMap) -> None:
    if not schema.stage:
        raise source_map.create_error(
            "",
            "the recipe has no stage",
            "Add a [[stage]] table with a name and its days.",
            code=ErrorCode.MISSING_VALUE,
        )
    if not schema.loop and not any(stage.setpoints for stage in schema.stage):
        raise source_map.create_error(
            "",
            "the recipe drives nothing",
            "Add a [[loop]] with its [[loop.step]] tables, or give the stages setpoints.",
            code=ErrorCode.MISSING_VALUE,
        )
    total_days = sum(stage.days for stage in schema.stage)
    if total_days > MAX_DAYS:
        raise source_map.create_error(
            f"stage.{len(schema.stage) - 1}.days",
            f"the crop lasts {total_days:,} days",
            f"Keep the stages to {MAX_DAYS:,} days in all.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )


def _check_unique_names(schema: RecipeSchema, source_map: SourceMap) -> None:
    hint = "Rename one of them. Letter case does not tell them apart."
    entry_names = (
        (f"{entry.path}.name", entry.name.casefold()) for entry in _iter_timed_entries(schema)
    )
    source_map.require_unique_names("the step or loop name", entry_names, hint)
    stage_names = (
        (f"stage.{index}.name", stage.name.casefold()) for index, stage in enumerate(schema.stage)
    )
    source_map.require_unique_names("the stage", stage_names, hint)
    loops_by_output: dict[str, str] = {}
    for reference in _iter_output_references(schema):
        first_loop = loops_by_output.setdefault(reference.output, reference.loop)
        if first_loop != reference.loop:
            raise source_map.create_error(
                reference.path,
                f'the loops "{first_loop}" and "{reference.loop}" both drive "{reference.output}"',
                "Put all the steps of one output in one loop.",
                code=ErrorCode.CONFLICT,
            )


def _build_loop(schema: LoopSchema, path: str, source_map: SourceMap) -> Loop:
    step_names = [step.name for step in schema.step]
    if not step_names:
        raise source_map.create_error(
            path,
            f'the loop "{schema.name}" has no step',
            "Add a [[loop.step]] table below it, with a name and a time.",
            code=ErrorCode.MISSING_VALUE,
        )
    if schema.drain and schema.drain not in step_names:
        raise source_map.create_error(
            f"{path}.drain",
            f'the loop "{schema.name}" has no step "{schema.drain}"',
            suggest_name(schema.drain, step_names),
            code=ErrorCode.UNKNOWN_NAME,
        )
    if schema.drain is None:
        drain = next((name for name in step_names if name.casefold() == DEFAULT_DRAIN_STEP), None)
    else:
        drain = schema.drain or None  # empty for `drain = false`
    steps = tuple(
        Step(step.name, tuple(dict.fromkeys(step.on)), step.fills) for step in schema.step
    )
    return Loop(schema.name, steps, drain, drain_is_stated=schema.drain is not None)


def _build_stage(schema: RecipeSchema, index: int, source_map: SourceMap) -> Stage:
    stage = schema.stage[index]
    entries = list(_iter_timed_entries(schema))
    entry_names = [entry.name for entry in entries]
    for name in stage.times:
        if name not in entry_names:
            raise source_map.create_error(
                f"stage.{index}.times.{name}",
                f'unknown step or loop "{name}"',
                suggest_name(name, entry_names) or "Add its [[loop]], or delete this time.",
                code=ErrorCode.UNKNOWN_NAME,
            )
    times = {}
    for entry in entries:
        seconds = stage.times.get(entry.name, entry.default_seconds)
        if seconds is None:
            raise source_map.create_error(
                entry.path,
                f'"{entry.name}" has no time in stage "{stage.name}"',
                f'Add a line such as {entry.time_key} = "5 min", or give it in the times of every '
                "stage.",
                code=ErrorCode.MISSING_VALUE,
            )
        times[entry.name] = seconds
    for other in schema.stage:
        if missing_names := [name for name in other.setpoints if name not in stage.setpoints]:
            raise source_map.create_error(
                f"stage.{index}.setpoints",
                f'stage "{stage.name}" has no setpoint for "{missing_names[0]}"',
                f'Stage "{other.name}" has one. Give every stage the same setpoint names.',
                code=ErrorCode.MISSING_VALUE,
            )
    return Stage(stage.name, stage.days, times, stage.setpoints)


def _collect_locations(schema: RecipeSchema, source_map: SourceMap) -> dict[str, SourceLocation]:
    """Return the value of `Recipe.locations`, whose keys hold names where paths hold indices."""
    paths = {"": ""}
    for entry in _iter_timed_entries(schema):
        paths[entry.name] = f"{entry.path}.name"
    for reference in _iter_output_references(schema):
        paths[get_output_location_key(reference.step, reference.output)] = reference.path
    for index, stage in enumerate(schema.stage):
        for name in stage.setpoints:
            paths[get_setpoint_location_key(stage.name, name)] = f"stage.{index}.setpoints.{name}"
        for entry in _iter_timed_entries(schema):
            key = f"{stage.name}.{entry.name}"
            if entry.name in stage.times:
                paths[key] = f"stage.{index}.times.{entry.name}"
            else:
                paths[key] = f"{entry.path}.{entry.time_key}"
    return {key: source_map.get_location(path) for key, path in paths.items()}
