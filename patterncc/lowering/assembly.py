"""Assembles the sections of a scan program, in execution order."""

from patterncc.abi.bank_encoding import encode_bank
from patterncc.abi.preset_encoding import encode_presets
from patterncc.abi.register_map import Command, RegisterMap, Status, compute_recipe_id
from patterncc.abi.table_encoding import encode_table
from patterncc.ir.alarms import get_overdue_timeout, get_start_steps
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.ir.scan_program import (
    ALWAYS,
    BLINK,
    FIRST_SCAN,
    NEVER,
    Coil,
    Condition,
    FlagWord,
    Move,
    Pack,
    Pulse,
    Section,
    Unpack,
    make_and,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.alarms import lower_alarms
from patterncc.lowering.cycle_clock import lower_clock
from patterncc.lowering.detector import lower_detector
from patterncc.lowering.inline_rules import get_alarm_output, lower_rules
from patterncc.lowering.lowered_program import LoweredProgram
from patterncc.lowering.outputs import get_boost_bit, list_boost_alarms, lower_outputs
from patterncc.lowering.scope import Scope
from patterncc.lowering.sequencer import (
    get_blocked_bit,
    get_step_bit,
    get_stop_condition,
    lower_sequencer,
)
from patterncc.lowering.settings_banks import lower_settings
from patterncc.lowering.table_engine import EnginePlan, lower_engine
from patterncc.passes.dead_code import eliminate_dead_code
from patterncc.support.diagnostics import ErrorCode, InputError

_INITIAL_SETTINGS_VERSION = 1


def lower_program(
    optimized_rules: RuleSet | None,
    recipe: Recipe | None,
    scope: Scope,
    program_id: int,
    engine_plan: EnginePlan | None,
) -> LoweredProgram:
    """Lower `optimized_rules` and `recipe` in `scope`. An `engine_plan` selects a table engine."""
    register_map, plant = scope.register_map, scope.plant
    bank = _encode_initial_bank(optimized_rules, recipe, register_map)
    rules = optimized_rules or RuleSet((), (), ())
    overdue_timeout = get_overdue_timeout(plant, recipe)

    counts_seconds = bool(recipe or overdue_timeout)
    sections = [_lower_prologue(scope, recipe, program_id, counts_seconds)]
    if bank:
        default_bank = () if register_map.table_mode else bank
        sections.append(lower_settings(scope, recipe, default_bank))
    if recipe:
        sections.append(lower_sequencer(scope, recipe))
    if plant.sensors:
        sections += _lower_detection(scope, rules, recipe, engine_plan)
    drain_blocked: Condition = NEVER
    if recipe and register_map.has_drain_alarm:
        drain_blocked = make_or(*(get_blocked_bit(scope, loop) for loop in recipe.loops))
    sections += [
        lower_alarms(scope, bool(recipe), overdue_timeout, drain_blocked),
        lower_outputs(scope, recipe),
        _lower_epilogue(scope),
    ]

    inline_alarm_names = () if register_map.table_mode else rules.alarm_names
    return LoweredProgram(
        sections=eliminate_dead_code(sections),
        scope=scope,
        # An engine with nothing to load must raise "no settings".
        settings=tuple(bank) if optimized_rules or recipe else (),
        alarm_outputs={name: get_alarm_output(scope, name) for name in inline_alarm_names},
    )


def _encode_initial_bank(
    optimized_rules: RuleSet | None, recipe: Recipe | None, register_map: RegisterMap
) -> list[int]:
    if not register_map.bank_words:
        return []
    has_table = register_map.table_mode and register_map.plant.sensors
    table_words = encode_table(optimized_rules, register_map) if has_table else []
    preset_words = encode_presets(recipe, register_map.plant) if recipe else []
    recipe_id = compute_recipe_id(recipe)
    return encode_bank(
        register_map, recipe_id, _INITIAL_SETTINGS_VERSION, table_words, preset_words
    )


def _lower_prologue(
    scope: Scope, recipe: Recipe | None, program_id: int, counts_seconds: bool
) -> Section:
    identity = {
        "layout_id": scope.register_map.layout_id,
        "program_id": program_id,
        "recipe_id": compute_recipe_id(recipe),
        "preset_words": scope.register_map.preset_words,
    }
    set_identity = (
        Move(scope.get_register(name), value) for name, value in identity.items() if value
    )
    command_flags = FlagWord(
        scope.get_register("command"), tuple(map(scope.get_command_bit, Command))
    )
    body = [
        make_rung(
            FIRST_SCAN,
            *set_identity,
            comment="Fingerprints, by which a tool identifies this program",
        ),
        make_rung(ALWAYS, Unpack(command_flags)),
        make_rung(BLINK, Coil(scope.get_status_bit(Status.HEARTBEAT)), comment="Heartbeat"),
    ]
    if counts_seconds:
        body.append(make_rung(BLINK, Pulse(scope.second_pulse)))
    return Section("Identity", tuple(body))


def _lower_detection(
    scope: Scope, rules: RuleSet, recipe: Recipe | None, engine_plan: EnginePlan | None
) -> list[Section]:
    interruption = _get_interruption_condition(scope, recipe)
    clock = lower_clock(
        scope,
        start_signal=_get_start_signal(scope, recipe),
        interruption=interruption,
        can_lag=engine_plan is not None and engine_plan.can_lag,
    )
    rule_logic = lower_engine(scope, engine_plan) if engine_plan else lower_rules(scope, rules)
    return [clock, lower_detector(scope, rule_logic, can_be_interrupted=interruption != NEVER)]


def _get_interruption_condition(scope: Scope, recipe: Recipe | None) -> Condition:
    """Return the condition that invalidates a cycle: a power cut while wet, a boost or a stop."""
    boost_bits = (get_boost_bit(scope, alarm) for alarm in list_boost_alarms(scope))
    stopped = get_stop_condition(scope) if recipe else NEVER
    has_drain = recipe is not None and any(loop.drain for loop in recipe.loops)
    wet_at_power_up = make_and(FIRST_SCAN, scope.wet) if has_drain else NEVER
    return make_or(wet_at_power_up, make_and(make_or(*boost_bits, stopped), scope.running))


def _get_start_signal(scope: Scope, recipe: Recipe | None) -> Condition:
    if start_steps := get_start_steps(scope.plant, recipe):
        return make_or(*(get_step_bit(scope, step) for step in start_steps))
    if scope.plant.start is None:
        raise InputError(
            "nothing starts a cycle",
            'Under [plc], set start = "P0000", or name a recipe step in start_steps.',
            scope.plant.get_location("plc"),
            code=ErrorCode.MISSING_VALUE,
        )
    return scope.get_port("plc.start", "start of a cycle")


def _lower_epilogue(scope: Scope) -> Section:
    has_verdict_port = scope.plant.sensors and scope.plant.verdict
    verdict_port = scope.get_port("plc.verdict", "verdict", is_word=True)
    status_flags = FlagWord(scope.get_register("status"), tuple(map(scope.get_status_bit, Status)))
    body = (
        make_rung(
            negate(scope.bench_cycle) if has_verdict_port else NEVER,
            Move(verdict_port, scope.get_register("verdict")),
            comment="Output the verdict, except for bench cycles",
        ),
        make_rung(
            ALWAYS,
            Pack(status_flags),
            *map(Pack, scope.get_fault_flags()),
            Move(scope.get_register("command"), 0),
            comment="Update the status, and clear the executed commands",
        ),
    )
    return Section("Verdict and status", body)
