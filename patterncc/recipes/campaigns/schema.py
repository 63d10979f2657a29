"""The schema of a campaign file. Each field's name is a TOML key."""

from typing import Annotated

from pydantic import Field

from patterncc.frontend.config.toml_file import TomlTable
from patterncc.frontend.config.toml_types import (
    FormatVersion,
    TomlName,
    TomlNameList,
    TomlNumber,
    TomlPair,
    create_choice_validator,
    create_integer_validator,
)
from patterncc.recipes.circle import SAMPLERS, Circle
from patterncc.recipes.observations import MAX_BATCH_SIZE, MAX_TRIALS
from patterncc.recipes.search_space import MAX_SETTINGS

MAX_CONSTRAINTS = 100
_MAX_TARGETS = 2
_MAX_GRID_INTERVALS = 1000
_MAX_TRIAL_NUMBER = 10**6
_MAX_SEED = 2**63 - 1


class SettingSchema(TomlTable):
    name: TomlName
    range: TomlPair[TomlNumber]
    step: TomlNumber | None = None
    unit: str = ""
    control: TomlNumber | None = None
    sets: TomlName | None = None
    stage: TomlNameList = []
    per_stage: bool = False
    rate: TomlNumber | None = None


class CampaignTargetSchema(TomlTable):
    name: TomlName
    unit: str = ""
    goal: Annotated[str, create_choice_validator("max", "min")] = "max"


class CircleSchema(TomlTable):
    convergence_rate: TomlNumber | None = None
    min_improvement: TomlNumber | None = None
    sampler: Annotated[str, create_choice_validator(*SAMPLERS)] = Circle.sampler
    intervals: Annotated[int, create_integer_validator(1, _MAX_GRID_INTERVALS)] = Circle.intervals


class CopiedFilesSchema(TomlTable):
    """The text of the files that `optimize new` copies, so that a campaign is self-contained."""

    recipe: str | None = None
    plant: str | None = None


class TrialSchema(TomlTable):
    number: Annotated[int, create_integer_validator(1, _MAX_TRIAL_NUMBER)]
    round: Annotated[int, create_integer_validator(0, _MAX_TRIAL_NUMBER)]
    settings: dict[str, TomlNumber]
    results: dict[str, TomlNumber] = {}
    failed: bool = False
    note: str = ""


class CampaignSchema(TomlTable):
    format: FormatVersion = 1
    batch: Annotated[int, create_integer_validator(1, MAX_BATCH_SIZE)] = 5
    rounds: Annotated[int, create_integer_validator(1, MAX_TRIALS)] = 5
    seed: Annotated[int, create_integer_validator(0, _MAX_SEED)] = 0
    method: Annotated[str, create_choice_validator("model", "circle")] = "model"
    simulator: Annotated[str, create_choice_validator("barley")] | None = None
    recipe: str | None = None
    plant: str | None = None
    constraints: Annotated[TomlNameList, Field(max_length=MAX_CONSTRAINTS)] = []
    setting: Annotated[list[SettingSchema], Field(max_length=MAX_SETTINGS)]
    target: Annotated[list[CampaignTargetSchema], Field(max_length=_MAX_TARGETS)]
    circle: CircleSchema = CircleSchema()
    copied: CopiedFilesSchema = CopiedFilesSchema()
    trial: Annotated[list[TrialSchema], Field(max_length=MAX_TRIALS)] = []
