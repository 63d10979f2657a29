"""Runs a recipe's loops against the crop age, and drains the vessel after a power cut or stop."""

from collections.abc import Iterator

from patterncc.abi.preset_encoding import STAGE_END_OFFSET, get_time_presets
from patterncc.abi.register_map import MAX_AGE, VALID_MARKER, Command, count_stage_words
from patterncc.ir.alarms import find_drain_blockers
from patterncc.ir.recipe import Loop, Recipe, Step
from patterncc.ir.rules import Relation
from patterncc.ir.scan_program import (
    ALWAYS,
    FIRST_SCAN,
    NEVER,
    Action,
    ArrayElement,
    Coil,
    Compare,
    Compute,
    Condition,
    Copy,
    DoubleWord,
    Move,
    Pulse,
    Rung,
    Section,
    Variable,
    make_and,
    make_increment,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.scope import Scope
from patterncc.support.diagnostics import ErrorCode, InputError


def get_step_bit(scope: Scope, step: Step) -> Variable:
    return scope.declare_bit(f"in {step.name}", "this step is running", namespace="step")


def get_drain_bit(scope: Scope, loop: Loop) -> Variable:
    """Return the bit that is on during a recovery drain, after a power cut or a stop."""
    return scope.declare_bit(f"draining {loop.name}")


def get_blocked_bit(scope: Scope, loop: Loop) -> Variable:
    return scope.declare_bit(f"blocked {loop.name}", "the drain waits for an opposing output")


def get_drain_permit(scope: Scope, loop: Loop) -> Condition:
    """A blocked drain holds its other outputs off too: a reversible pump would fill by itself."""
    return negate(get_blocked_bit(scope, loop)) if len(loop.drain_outputs) > 1 else ALWAYS


def get_stop_condition(scope: Scope) -> Condition:
    can_stop = any(fault.stops_recipe for fault in scope.plant.faults)
    return scope.stopped if can_stop else NEVER


def get_stage_presets(scope: Scope, recipe: Recipe) -> ArrayElement:
    """Return the first word of the current stage's presets."""
    if len(recipe.stages) == 1:
        return scope.get_register("live")[scope.register_map.preset_offset]
    stage_copy = scope.declare_variable(
        "stage", "int", count_stage_words(recipe), description="the current stage's presets"
    )
    return stage_copy[0]


def lower_sequencer(scope: Scope, recipe: Recipe) -> Section:
    if len(recipe.loops) > scope.register_map.max_loop_count:
        raise InputError(
            "the recipe has more loops than the plant has outputs",
            "Remove the loops that drive nothing.",
            recipe.get_location(""),
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    loops = [_LoopLowering(scope, recipe, index) for index in range(len(recipe.loops))]
    is_wet = make_or(*(lowering.is_in_round for lowering in loops if lowering.loop.drain))
    is_draining = make_or(*(get_drain_bit(scope, loop) for loop in recipe.loops if loop.drain))
    is_active = make_and(
        scope.age_known,
        scope.loaded,
        negate(scope.draining),
        negate(scope.stopped),
        negate(scope.bench),
    )
    body = (
        make_rung(is_wet, Coil(scope.wet), comment="The medium may be in the plant vessel"),
        *_lower_crop_age(scope, recipe),
        *_lower_stage_selection(scope, recipe),
        *(rung for lowering in loops for rung in lowering.lower_loop()),
        make_rung(is_draining, Coil(scope.draining)),
        make_rung(is_active, Coil(scope.recipe_active)),
    )
    return Section("Recipe", body)


def _get_age_tick(scope: Scope) -> Variable:
    return scope.declare_bit("aged", "a second of the crop begins in this scan")


def _lower_crop_age(scope: Scope, recipe: Recipe) -> Iterator[Rung]:
    age = scope.get_register("age")
    new_age = scope.get_register("new_age")
    marker = scope.get_register("age_mark")
    yield make_rung(
        make_and(FIRST_SCAN, negate(scope.loaded)), Move(marker, 0), comment="Memory was lost"
    )

    is_button_pressed: Condition = NEVER
    if scope.plant.begin:
        button_edge = scope.declare_bit("begin pressed")
        yield make_rung(scope.get_port("plc.begin", "begin a crop"), Pulse(button_edge))
        is_button_pressed = make_and(button_edge, negate(FIRST_SCAN), negate(scope.growing))
    may_set_age = make_or(negate(scope.wet), scope.draining)
    yield make_rung(
        make_and(make_or(is_button_pressed, scope.get_command_bit(Command.BEGIN)), may_set_age),
        Coil(scope.crop_begins),
        Move(age, 0),
        comment="Begin a crop, or resume one",
    )
    crop_resumes = scope.declare_bit("resume")
    is_valid_age = make_and(
        Compare(new_age, Relation.GE, 0), Compare(new_age, Relation.LT, MAX_AGE)
    )
    yield make_rung(
        make_and(may_set_age, scope.get_command_bit(Command.RESUME), is_valid_age),
        Coil(crop_resumes),
        Move(age, new_age),
    )
    reset_loops = [
        Move(scope.get_register(name)[index], 0)
        for name in ("steps", "next_rounds")
        for index in range(len(recipe.loops))
    ]
    yield make_rung(
        make_or(scope.crop_begins, crop_resumes), *reset_loops, Move(marker, VALID_MARKER)
    )
    yield make_rung(Compare(marker, Relation.EQ, VALID_MARKER), Coil(scope.age_known))
    yield make_rung(
        make_and(scope.second_pulse, scope.recipe_active, Compare(age, Relation.LT, MAX_AGE)),
        Coil(_get_age_tick(scope)),
        make_increment(age),
        comment="The age counts the seconds that have begun",
    )


def _lower_stage_selection(scope: Scope, recipe: Recipe) -> Iterator[Rung]:
    """Copy the presets of the last stage that has begun, and set `growing` until the crop ends."""
    age = scope.get_register("age")
    settings = scope.get_register("live")
    stage_words = count_stage_words(recipe)
    offsets = range(scope.register_map.preset_offset, scope.register_map.bank_words, stage_words)
    stage_ends = [DoubleWord(settings, offset + STAGE_END_OFFSET) for offset in offsets]
    if len(offsets) > 1:
        for index, offset in enumerate(offsets):
            has_begun = Compare(age, Relation.GT, stage_ends[index - 1]) if index else ALWAYS
            copy_presets = Copy(get_stage_presets(scope, recipe), settings[offset], stage_words)
            yield make_rung(has_begun, copy_presets, comment=f"Stage {index + 1}")
    is_within_crop = Compare(age, Relation.LE, stage_ends[-1])
    yield make_rung(make_and(is_within_crop, scope.age_known, scope.loaded), Coil(scope.growing))


class _LoopLowering:
    """Lowers one loop to a state machine. Its state is the step number, or 0 between rounds."""

    def __init__(self, scope: Scope, recipe: Recipe, loop_index: int) -> None:
        self._scope = scope
        self._recipe = recipe
        self.loop = recipe.loops[loop_index]
        self._age = scope.get_register("age")
        self._step_number = scope.get_register("steps")[loop_index]
        self._step_end = scope.get_register("step_ends")[loop_index]
        self._next_round = scope.get_register("next_rounds")[loop_index]
        self._time_word_count = 2 * (1 + len(self.loop.steps))
        self._round_times = scope.declare_variable(
            f"times of {self.loop.name}",
            "int",
            self._time_word_count,
            description="the times of this round",
        )
        self._drained_seconds = scope.declare_variable(f"drained {self.loop.name}", "long")
        self.is_in_round = Compare(self._step_number, Relation.NE, 0)

    def lower_loop(self) -> Iterator[Rung]:
        scope, loop = self._scope, self.loop
        stage = get_stage_presets(scope, self._recipe)
        offset = stage.offset + get_time_presets(self._recipe, scope.plant)[loop.name].offset
        load_times = Copy(self._round_times[0], stage.array[offset], self._time_word_count)
        yield make_rung(FIRST_SCAN, load_times, comment=f"The loop {loop.name}")
        if loop.drain is not None:
            yield from self._lower_recovery_drain()

        has_step_ended = Compare(self._age, Relation.GE, self._step_end)
        for number, step in enumerate(loop.steps, 1):
            advance: list[Action] = [Move(self._step_number, 0)]
            if number < len(loop.steps):
                advance = [
                    Move(self._step_number, number + 1),
                    make_increment(self._step_end, self._get_time(number + 1)),
                ]
            should_advance = make_and(scope.recipe_active, self._is_in_step(number), has_step_ended)
            yield make_rung(should_advance, *advance, comment=f"The end of {step.name}")

        is_round_due = make_and(
            self._is_in_step(0), Compare(self._age, Relation.GE, self._next_round)
        )
        yield make_rung(
            make_and(_get_age_tick(scope), scope.growing, is_round_due),
            load_times,
            Compute(self._next_round, self._age, "+", self._get_time(0)),
            Compute(self._step_end, self._age, "+", self._get_time(1)),
            Move(self._step_number, 1),
            comment="A new round",
        )
        yield from self._lower_drain_blocking()

        for number, step in enumerate(loop.steps, 1):
            if step.outputs or step.name in scope.plant.start_steps:
                may_run = get_drain_permit(scope, loop) if step.name == loop.drain else ALWAYS
                is_running = make_and(self._is_in_step(number), negate(has_step_ended), may_run)
                yield make_rung(is_running, Coil(get_step_bit(scope, step)))

    def _is_in_step(self, step_number: int) -> Compare:
        return Compare(self._step_number, Relation.EQ, step_number)

    def _get_time(self, step_number: int) -> DoubleWord:
        """Return this round's duration of the step `step_number`, or its period for 0."""
        return DoubleWord(self._round_times, 2 * step_number)

    def _lower_recovery_drain(self) -> Iterator[Rung]:
        scope, loop = self._scope, self.loop
        is_draining = get_drain_bit(scope, loop)
        drain_time = self._get_time(loop.drain_number)
        needs_drain = make_or(
            make_and(make_or(FIRST_SCAN, get_stop_condition(scope)), self.is_in_round),
            make_and(FIRST_SCAN, negate(scope.age_known)),
        )
        is_finished = scope.declare_bit(f"dry {loop.name}")
        yield make_rung(
            make_and(FIRST_SCAN, negate(scope.loaded)),
            Move(drain_time, self._get_fallback_drain_time()),
        )
        yield make_rung(
            make_and(is_draining, scope.second_pulse),
            make_increment(self._drained_seconds),
            comment=f"After a power cut or stop, run {loop.drain} in full, plus up to 1 s",
        )
        yield make_rung(
            Compare(self._drained_seconds, Relation.GT, drain_time),
            Coil(is_finished),
            Move(self._step_number, 0),
            Move(self._drained_seconds, 0),
        )
        yield make_rung(
            make_and(make_or(needs_drain, is_draining), negate(is_finished)), Coil(is_draining)
        )
        yield make_rung(
            make_and(is_draining, self._is_in_step(0)),
            Move(self._step_number, loop.drain_number),
            Move(self._step_end, 0),
            comment="Mark the vessel wet until drained, in case of another power cut",
        )

    def _lower_drain_blocking(self) -> Iterator[Rung]:
        """Restart the drain's time in every scan in which the interlock holds its valve off."""
        scope, loop = self._scope, self.loop
        blockers = find_drain_blockers(scope.plant, self._recipe, loop)
        if not blockers:
            return
        is_draining = get_drain_bit(scope, loop)
        is_blocked = get_blocked_bit(scope, loop)
        is_drain_due = make_or(is_draining, self._is_in_step(loop.drain_number))
        yield make_rung(
            make_and(is_drain_due, make_or(*map(scope.get_output_port, blockers))),
            Coil(is_blocked),
            Move(self._drained_seconds, 0),
            comment=f"{loop.drain} waits while {' or '.join(blockers)} is on, then runs in full",
        )
        yield make_rung(
            make_and(is_blocked, negate(is_draining)),
            Compute(self._step_end, self._age, "+", self._get_time(loop.drain_number)),
            make_increment(self._step_end),
        )

    def _get_fallback_drain_time(self) -> int:
        """Return the drain's duration in seconds for a power-up without settings."""
        step_name, plant = str(self.loop.drain), self._scope.plant
        if not self._scope.register_map.table_mode:
            return max(stage.times[step_name] for stage in self._recipe.stages)
        if step_name not in plant.limits:
            raise InputError(
                f'a table program must know how long to run "{step_name}" if its memory is lost',
                f'Add {step_name} = ["30 s", "2 min"] under [limits], with your own shortest and '
                "longest times. The longest is used.",
                plant.get_location("limits"),
                code=ErrorCode.MISSING_VALUE,
            )
        return plant.limits[step_name][1]
