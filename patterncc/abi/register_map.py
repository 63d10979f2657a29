"""The register map: the words through which a program is monitored and set, on any target.

The map follows from the plant and a few counts, so a tool that has the plant file can find every
word. A back end gives each field its address, in the order listed here. Field names are a stored
format: fingerprints and manifests hold them.
"""

import math
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cached_property, partial
from typing import Literal

from patterncc.abi.fingerprints import (
    canonicalize_classes,
    canonicalize_plant,
    canonicalize_recipe,
    compute_fingerprint,
)
from patterncc.ir.alarms import (
    FLAGS_PER_WORD,
    RULE_SLOT_COUNT,
    Alarm,
    assign_rule_slots,
    find_drain_blockers,
    list_alarms,
)
from patterncc.ir.plant import INT_MAX, Plant, Sensor
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet

LAYOUT_VERSION = 1  # part of every fingerprint: increment it when a field or a table row changes
VALID_MARKER = 23130  # in `age_mark` while the crop age, or without settings the memory, is valid
MAX_AGE = 2_000_000_000  # seconds; `age` saturates here, so that no deadline overflows 32 bits
MAX_CYCLE_NUMBER = 2**14  # `cycles` counts from 1 to this, and wraps around
BENCH_TIMEOUT = 30  # seconds after the last BENCH command at which bench mode ends
# A bank of settings holds its checksum (two words, low first), its version, table rows and presets.
BANK_VERSION_OFFSET = 2
BANK_HEADER_WORDS = 3
DEFAULT_BANK_WORDS = 480
MAX_BANK_WORDS = 7000


class Status(IntFlag):
    RUNNING = auto()
    EVALUATING = auto()
    FAULTY = auto()
    LOADED = auto()
    PENDING = auto()
    BENCH = auto()
    BENCH_CYCLE = auto()
    HEARTBEAT = auto()
    HEALTHY = auto()
    GROWING = auto()
    DRAINING = auto()
    STOPPED = auto()


# The names in tag lists, in generated code and in the JSON of `monitor`. They must not change.
STATUS_NAMES = {
    Status.RUNNING: "running",
    Status.EVALUATING: "walking",
    Status.FAULTY: "faulty",
    Status.LOADED: "loaded",
    Status.PENDING: "pending",
    Status.BENCH: "bench",
    Status.BENCH_CYCLE: "trial",
    Status.HEARTBEAT: "heartbeat",
    Status.HEALTHY: "healthy",
    Status.GROWING: "growing",
    Status.DRAINING: "draining",
    Status.STOPPED: "stopped",
}
STATUS_DESCRIPTIONS = {
    Status.RUNNING: "samples are being taken",
    Status.EVALUATING: "the table engine is evaluating rows",
    Status.FAULTY: "a sensor has been faulty in this cycle",
    Status.LOADED: "checked settings are active; always off in a program with no banks",
    Status.PENDING: "a commit waits for the cycle to end",
    Status.BENCH: "a tool supplies the sensor readings",
    Status.BENCH_CYCLE: "the samples and the verdict are those of a bench cycle",
    Status.HEARTBEAT: "changes every half second",
    Status.HEALTHY: "no alarm is latched, and bench mode is off",
    Status.GROWING: "a crop is in progress",
    Status.DRAINING: "a drain step runs after a power cut or a stop",
    Status.STOPPED: "a fault whose action is to stop is latched",
}


class Command(IntFlag):
    """Written to `command`, which the program executes once and clears."""

    COMMIT = auto()  # between cycles, check `inbox` and, if it is valid, activate it
    ACKNOWLEDGE = auto()
    RESET = auto()  # clear the acknowledged alarms
    BENCH = auto()  # enter bench mode if the program is idle, or stay in it
    LEAVE = auto()  # leave bench mode
    START = auto()  # in bench mode: begin a cycle
    TICK = auto()  # in bench mode: take `readings` as the next sample
    BEGIN = auto()  # begin a new crop; ignored during an immersion
    RESUME = auto()  # continue from the age in `new_age`; ignored during an immersion


# The names in tag lists and in generated code. They must not change.
COMMAND_NAMES = {
    Command.COMMIT: "commit",
    Command.ACKNOWLEDGE: "acknowledge",
    Command.RESET: "reset",
    Command.BENCH: "bench",
    Command.LEAVE: "leave",
    Command.START: "start",
    Command.TICK: "tick",
    Command.BEGIN: "begin",
    Command.RESUME: "resume",
}


@dataclass(frozen=True)
class RegisterField:
    name: str
    description: str
    area: Literal["words", "retained", "flags"] = "words"  # flags are words made of work bits
    length: int | None = None  # None for a single value, else an array indexed from 0
    is_long: bool = False  # 32 bits, low word first
    owner: Literal["controller", "machine"] = "machine"  # all machines share a controller's field

    @property
    def word_count(self) -> int:
        element_count = 1 if self.length is None else self.length
        return element_count * (2 if self.is_long else 1)


_IDENTITY_FIELDS = (
    RegisterField("layout_id", "fingerprint of the plant and of this layout", owner="controller"),
    RegisterField(
        "program_id", "fingerprint of the inline rules, or of the table engine", owner="controller"
    ),
    RegisterField(
        "recipe_id", "fingerprint of the recipe's structure; 0 without one", owner="controller"
    ),
    RegisterField(
        "preset_words", "how many words at the end of a bank are presets", owner="controller"
    ),
)


@dataclass(frozen=True)
class RegisterMap:
    plant: Plant
    classes: tuple[str, ...]  # in order of verdict code
    rule_slots: tuple[str, ...]  # the names of the ALARM rules
    table_mode: bool
    preset_words: int  # at the end of each bank
    retained_words: int  # the target's capacity
    has_drain_alarm: bool = False  # an output that the program only reads can block a drain

    @cached_property
    def alarms(self) -> tuple[Alarm, ...]:
        slots = self.rule_slots
        if self.table_mode:  # a table program knows only the names that the plant pins
            pinned_names = self.plant.alarms.rule_names
            free_slots = range(len(pinned_names) + 1, RULE_SLOT_COUNT + 1)
            slots = (*pinned_names, *(f"ALARM rule {number}" for number in free_slots))
        return list_alarms(
            self.plant,
            self.classes,
            slots,
            has_settings=self.table_mode or self.preset_words > 0,
            has_drain_alarm=self.has_drain_alarm,
        )

    @property
    def alarm_words(self) -> int:
        return self.alarms[-1].word_index + 1

    @cached_property
    def history_offsets(self) -> dict[str, int]:
        """Sample k of a sensor is word `offset + k` of `history`. Word 0 is never a sample."""
        offsets = {}
        next_offset = 0
        for sensor in self.plant.sensors:
            offsets[sensor.name] = next_offset
            next_offset += self._count_samples(sensor)
        return offsets

    @cached_property
    def history_words(self) -> int:
        return 1 + sum(map(self._count_samples, self.plant.sensors))

    @property
    def max_loop_count(self) -> int:
        return max(1, len(self.plant.outputs))

    @cached_property
    def bank_words(self) -> int:
        """The size of one bank of settings, or 0 if the program has no settings."""
        if not self.table_mode:
            return BANK_HEADER_WORDS + self.preset_words if self.preset_words else 0
        capacity = self._free_retained_words // 2
        default_size = max(BANK_HEADER_WORDS, min(DEFAULT_BANK_WORDS, capacity))
        return self.plant.memory.bank_words or default_size

    @property
    def preset_offset(self) -> int:
        """The offset of the first preset in a bank."""
        return self.bank_words - self.preset_words

    @cached_property
    def fields(self) -> dict[str, RegisterField]:
        """The fields by name, in address order. Fields of length 0 are omitted."""
        bank_words = self.bank_words
        sensor_count = len(self.plant.sensors)
        fault_words = math.ceil(sensor_count / FLAGS_PER_WORD)
        has_long_timeout = (self.plant.alarms.overdue_timeout or 0) >= INT_MAX
        can_retain_history = self._free_retained_words - 2 * bank_words >= self.history_words
        fields = [
            *_IDENTITY_FIELDS,
            RegisterField("verdict", "as the plant's verdict word, but for bench cycles too"),
            RegisterField("sample", "how many samples this cycle has taken"),
            RegisterField("new_age", "the crop age for a resume command, in seconds", is_long=True),
            RegisterField(
                "readings", "each sensor now, in counts; written in bench mode", length=sensor_count
            ),
            RegisterField("history", "this cycle's samples", length=self.history_words),
            RegisterField("live", "the settings in use", length=bank_words),
            RegisterField("inbox", "where an upload is staged", length=bank_words),
            RegisterField("seen", "alarms raised since this cycle began", length=self.alarm_words),
            RegisterField("quiet", "seconds since the last start", is_long=has_long_timeout),
            RegisterField("status", "state bits", "flags"),
            RegisterField("command", "command bits", "flags"),
            RegisterField("faults", "sensors faulty in this cycle", "flags", fault_words),
            *self._state_fields,
            RegisterField("bank_0", "retained settings", "retained", bank_words),
            RegisterField("bank_1", "retained settings", "retained", bank_words),
            RegisterField(
                "first_history",
                "the samples at the first alarm",
                "retained" if can_retain_history else "words",
                self.history_words,
            ),
        ]
        return {field.name: field for field in fields if field.word_count}

    @cached_property
    def layout_id(self) -> int:
        return compute_fingerprint(self._canonical_form)

    def compute_program_id(self, source_rules: RuleSet | None) -> int:
        """Return the program's fingerprint. Inline, it covers `source_rules` without comments."""
        if self.table_mode or source_rules is None:
            return compute_fingerprint([self._canonical_form, self.table_mode])
        header = [
            list(source_rules.classes),
            source_rules.default,
            source_rules.is_ordered,
            source_rules.decide_at,
        ]
        lines = [rule.format_source() for rule in (*source_rules.rules, *source_rules.alarms)]
        return compute_fingerprint([self._canonical_form, header, lines])

    def get_verdict_code(self, label: str | None) -> int:
        """Return the code of the class `label`, from 1, or 0 for no class."""
        return 0 if label is None else self.classes.index(label) + 1

    def _count_samples(self, sensor: Sensor) -> int:
        return 1 if sensor.is_scalar else self.plant.sample_count

    @property
    def _free_retained_words(self) -> int:
        return self.retained_words - sum(field.word_count for field in self._state_fields)

    @cached_property
    def _state_fields(self) -> list[RegisterField]:
        """The fields, other than settings, that survive a power cut."""
        alarm_words = self.alarm_words
        loop_count = self.max_loop_count
        faults = [alarm.fault for alarm in self.alarms]
        shadow_count = sum(fault.is_shadow for fault in faults)
        confirmed_count = sum(fault.confirm[1] > 1 for fault in faults)
        boost_count = sum(fault.boost is not None for fault in faults)
        make_field = partial(RegisterField, area="retained")
        make_age_array = partial(make_field, length=loop_count, is_long=True)
        return [
            make_field("cycles", "counts cycle starts from 1 to 16384, and wraps around"),
            make_field("unjudged", "cycles started since the last verdict"),
            make_field("active_bank", "the bank that holds the settings: 0 or 1"),
            make_field("first_version", "the settings version at the first alarm"),
            make_field("first_sample", "how many samples had been taken at the first alarm"),
            make_field("age_mark", "marks the crop age as valid"),
            make_field("age", "the crop age, in seconds", is_long=True),
            make_field("steps", "each loop's step, from 1; 0 between rounds", length=loop_count),
            make_age_array("step_ends", "the age at which each loop's step ends"),
            make_age_array("next_rounds", "the age at which each loop repeats"),
            make_field("latched", "alarms not yet reset", length=alarm_words),
            make_field("acknowledged", "latched alarms that were acknowledged", length=alarm_words),
            make_field("first", "the first alarm since the last full reset", length=alarm_words),
            make_field("counts", "how often each shadow alarm was raised", length=shadow_count),
            make_field("recent", "N-of-M histories", length=confirmed_count),
            make_field("tries", "boosts in a row", length=boost_count),
        ]

    @cached_property
    def _canonical_form(self) -> object:
        """The canonical form of the plant and of the register map. It is a stored format."""
        classes = canonicalize_classes(self.plant) or list(self.classes)
        registers = [[field.name, field.area, field.word_count] for field in self.fields.values()]
        return [LAYOUT_VERSION, canonicalize_plant(self.plant), classes, self.table_mode, registers]


def plan_register_map(
    plant: Plant,
    rules: RuleSet | None,
    recipe: Recipe | None,
    table_mode: bool,
    retained_words: int,
) -> RegisterMap:
    """Return the register map of a program on a target that retains `retained_words` words."""
    has_drain_alarm = recipe is not None and any(
        find_drain_blockers(plant, recipe, loop) for loop in recipe.loops
    )
    return RegisterMap(
        plant=plant,
        classes=plant.classes or (rules.classes if rules else ()),
        rule_slots=assign_rule_slots(plant, rules.alarm_names if rules else ()),
        table_mode=table_mode,
        preset_words=len(recipe.stages) * count_stage_words(recipe) if recipe else 0,
        retained_words=retained_words,
        has_drain_alarm=has_drain_alarm,
    )


def count_stage_words(recipe: Recipe) -> int:
    """Count one stage's presets: its end, each loop's period and steps (32-bit), and setpoints."""
    time_count = 1 + sum(1 + len(loop.steps) for loop in recipe.loops)
    return 2 * time_count + len(recipe.setpoints)


def compute_recipe_id(recipe: Recipe | None) -> int:
    return compute_fingerprint(canonicalize_recipe(recipe)) if recipe else 0
