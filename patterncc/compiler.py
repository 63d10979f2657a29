"""The compiler driver: check the inputs, run the passes, lower, validate and emit."""

from dataclasses import replace
from functools import partial

from patterncc.abi.register_map import RegisterMap, plan_register_map
from patterncc.abi.targets import DEFAULT_IEC_TARGET, DEFAULT_TARGET, TARGET_SPECS
from patterncc.backends.companion_lists import render_companion_lists
from patterncc.backends.link_limits import check_link_settings
from patterncc.backends.ports import list_signals
from patterncc.backends.registry import find_target
from patterncc.backends.scan_budget import add_timing_notes, check_scan_time, describe_timing
from patterncc.backends.target import Target
from patterncc.build import Build
from patterncc.frontend.config.drain_check import check_stop_actions
from patterncc.frontend.config.plant_notes import collect_plant_notes
from patterncc.frontend.config.recipe_check import check_recipe, check_start_steps
from patterncc.ir.cpus import XGB_CPU_HINT
from patterncc.ir.plant import INT_MAX, Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.ir.scan_validator import validate_program
from patterncc.lowering.assembly import lower_program
from patterncc.lowering.scan_timing import TimedProgram, fit_program
from patterncc.lowering.scope import Scope
from patterncc.passes.constant_predicates import describe_constant_predicates
from patterncc.passes.pipeline import run_passes
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.parameters import format_parameter


def compile_build(
    source_rules: RuleSet | None,
    plant: Plant,
    target: Target,
    recipe: Recipe | None = None,
    *,
    table_mode: bool = False,
) -> Build:
    """Compile `source_rules` and `recipe` for `target`. Raise InputError if they do not fit it."""
    optimized_rules = run_passes(source_rules, plant) if source_rules else None
    _check_cpu_is_stated(plant, target)
    check_link_settings(plant, target.link_limits)

    lower_for_plant = partial(
        lower_for_target,
        source_rules,
        optimized_rules,
        recipe,
        target=target,
        table_mode=table_mode or plant.table_mode,
    )
    timed_program = lower_for_plant(plant)
    program = timed_program.program
    code = add_timing_notes(target.emit_program(program), timed_program)

    check_scan_time(timed_program, lower_for_plant)
    check_stop_actions(recipe, plant)
    if recipe:
        check_start_steps(recipe, plant)

    notes = list(collect_plant_notes(plant, source_rules, recipe))
    rule_count = predicate_count = 0
    if source_rules and optimized_rules:
        notes += describe_constant_predicates(source_rules, optimized_rules, plant)
        rule_count = len(optimized_rules.rules) + len(optimized_rules.alarms)
        predicate_count = optimized_rules.test_count
    return Build(
        target=target.name,
        files={**code.files, **render_companion_lists(target, program, code, source_rules)},
        rules=rule_count,
        tests=predicate_count,
        steps=code.step_count,
        budget=(*code.budget_lines, *describe_timing(timed_program, target.cost_model)),
        notes=(*notes, *_describe_unused_cpu(plant, target), *code.notes),
        symbols=code.symbols,
    )


def lower_for_target(
    source_rules: RuleSet | None,
    optimized_rules: RuleSet | None,
    recipe: Recipe | None,
    plant: Plant,
    target: Target,
    table_mode: bool,
) -> TimedProgram:
    """Lower and validate a program whose engine is sized for `target`, whatever its scan time.

    `optimized_rules` is the result of `run_passes` on `source_rules`, which give the fingerprint.
    """
    _check_inputs(source_rules, recipe, plant, table_mode)
    retained_words = target.count_retained_words(plant)
    register_map = plan_register_map(plant, source_rules, recipe, table_mode, retained_words)
    _check_history_size(register_map)
    program_id = register_map.compute_program_id(source_rules)
    scope = Scope(register_map)
    lower_with_plan = partial(lower_program, optimized_rules, recipe, scope, program_id)
    timed_program = fit_program(register_map, target.cost_model, lower_with_plan)
    validate_program(timed_program.program.sections)
    return timed_program


def resolve_target(plant: Plant, target_name: str | None) -> Target:
    """Return the target `target_name`, or else the plant's. Raise InputError if there is none."""
    if name := target_name or plant.target:
        return find_target(name)
    raise InputError(
        "no target is chosen",
        f"Give {format_parameter('target', 'st')} or {format_parameter('target', 'k120s')}, "
        'or set target = "k120s" under [plc].',
        plant.get_location("plc"),
        code=ErrorCode.MISSING_VALUE,
        parameter="target",
    )


def infer_target(plant: Plant) -> Target:
    """Return the plant's target. If it names none, its addresses choose `st` or `k120s`."""
    signals = list_signals(plant)
    has_iec_addresses = any(signal.address.startswith("%") for signal in signals)
    default_spec = DEFAULT_IEC_TARGET if has_iec_addresses else DEFAULT_TARGET
    return find_target(plant.target or default_spec.name)


def find_table_compile_error(
    source_rules: RuleSet, plant: Plant, recipe: Recipe | None
) -> InputError | None:
    """Return the error that keeps `source_rules` out of the plant's table program, if any."""
    target = infer_target(plant)
    if recipe is None:  # a stop action requires a recipe, but does not change the table
        faults = tuple(replace(fault, stops_recipe=False) for fault in plant.faults)
        plant = replace(plant, faults=faults)
    # Without plc.cpu, the installed program has the default CPU's addresses.
    target = replace(target, spec=target.spec._replace(requires_cpu=False))
    try:
        compile_build(source_rules, plant, target, recipe, table_mode=True)
    except InputError as error:
        return error
    return None


def _check_inputs(
    source_rules: RuleSet | None, recipe: Recipe | None, plant: Plant, table_mode: bool
) -> None:
    if source_rules is None and recipe is None and not (table_mode and plant.sensors):
        raise InputError(
            "there is nothing to compile",
            f"Give a rule file, or {format_parameter('recipe')}.",
            code=ErrorCode.MISSING_VALUE,
            parameter="rules",
        )
    if source_rules and not plant.sensors:
        raise InputError(
            "the plant has no sensors",
            "Add a [[sensor]] for each one that the rules use.",
            plant.get_location(""),
            code=ErrorCode.MISSING_VALUE,
        )
    if table_mode and plant.sensors and not plant.classes:
        raise InputError(
            "a table program needs its verdict codes pinned, so that new rules never change them",
            'Under [plc], list every class that you may ever use: classes = ["normal", "leak"].',
            plant.get_location("plc"),
            code=ErrorCode.MISSING_VALUE,
        )
    if recipe:
        check_recipe(recipe, plant)


def _check_history_size(register_map: RegisterMap) -> None:
    if register_map.history_words > INT_MAX:
        reading_count = register_map.history_words - 1
        raise InputError(
            f"a cycle holds {reading_count:,} readings, too many for a 16-bit index",
            f"Keep sensors x samples below {INT_MAX:,}.",
            register_map.plant.get_location("cycle.samples"),
            code=ErrorCode.LIMIT_EXCEEDED,
        )


def _check_cpu_is_stated(plant: Plant, target: Target) -> None:
    if target.spec.requires_cpu and plant.cpu is None:
        raise InputError(
            f"the target {target.name} needs plc.cpu, since timers and addresses differ by CPU",
            XGB_CPU_HINT,
            plant.get_location("plc"),
            code=ErrorCode.MISSING_VALUE,
        )


def _describe_unused_cpu(plant: Plant, target: Target) -> list[str]:
    """One plant file can serve several targets, so an unused `plc.cpu` is not an error."""
    if plant.cpu is None or target.spec.requires_cpu:
        return []
    names = " or ".join(spec.name for spec in TARGET_SPECS.values() if spec.requires_cpu)
    return [
        f'cpu = "{plant.cpu}" is ignored: only the target {names} has a choice of CPU, '
        f"and this program is for {target.name}."
    ]
