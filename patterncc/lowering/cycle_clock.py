"""Generates the start of a cycle and its sample ticks, from the plant or from bench commands."""

from patterncc.abi.register_map import BENCH_TIMEOUT, Command
from patterncc.ir.rules import Relation
from patterncc.ir.scan_program import (
    FIRST_SCAN,
    Coil,
    Compare,
    Condition,
    CountPeriods,
    Move,
    Pulse,
    Rung,
    Section,
    TimerOn,
    Variable,
    make_and,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.scope import Scope
from patterncc.lowering.table_engine_lag import report_overrun


def lower_clock(
    scope: Scope, start_signal: Condition, interruption: Condition, can_lag: bool
) -> Section:
    """Start a cycle when `start_signal` rises, and abort it on `interruption`.

    `can_lag` says that a table engine can be more than one period behind the samples.
    """
    start_edge = scope.declare_bit("start edge")
    bench_start = make_and(scope.get_command_bit(Command.START), scope.bench)
    body = [
        make_rung(
            start_signal,
            Pulse(start_edge),
            comment="A signal that is on at power-up starts no cycle",
        ),
        *_lower_bench_mode(scope, start_edge),
        make_rung(
            make_and(make_or(bench_start, start_edge), negate(FIRST_SCAN)), Coil(scope.start)
        ),
    ]
    if can_lag:
        body.append(report_overrun(scope))
    is_bench_cycle = make_and(make_or(scope.start, scope.bench_cycle), negate(start_edge))
    is_bench_cycle_orphaned = make_and(scope.bench_cycle, negate(scope.bench))
    body += [
        make_rung(is_bench_cycle, Coil(scope.bench_cycle)),
        make_rung(make_or(is_bench_cycle_orphaned, interruption), Coil(scope.abort)),
        *_lower_sample_tick(scope),
    ]
    return Section("Start and sample clock", tuple(body))


def _lower_bench_mode(scope: Scope, start_edge: Variable) -> list[Rung]:
    bench_command = scope.get_command_bit(Command.BENCH)
    timer = scope.declare_timer("bench silence", BENCH_TIMEOUT * 1000)
    is_idle = make_and(scope.between_cycles, negate(scope.wet), negate(scope.draining))
    is_requested = make_or(make_and(bench_command, is_idle), scope.bench)
    should_leave = make_or(timer, scope.get_command_bit(Command.LEAVE))
    # While the engine evaluates rows, a bench verdict is pending, and it must not be latched.
    may_stay = make_and(make_or(negate(should_leave), scope.evaluating), negate(start_edge))
    readings = scope.get_register("readings")
    read_inputs = (
        Move(readings[index], scope.get_port(f"sensor.{index}", sensor.name, is_word=True))
        for index, sensor in enumerate(scope.plant.sensors)
    )
    return [
        make_rung(
            make_and(is_requested, may_stay),
            Coil(scope.bench),
            comment="In bench mode, a tool supplies the sensor readings",
        ),
        make_rung(make_and(scope.bench, negate(bench_command)), TimerOn(timer)),
        make_rung(negate(scope.bench), *read_inputs),
    ]


def _lower_sample_tick(scope: Scope) -> list[Rung]:
    period_ms = int(scope.plant.period * 1000)
    timer = scope.declare_timer("cycle time", scope.plant.sample_count * period_ms)
    elapsed_periods = scope.declare_variable(
        "periods", "int", 2, description="whole periods since the start"
    )
    is_sample_due = Compare(elapsed_periods[0], Relation.GT, scope.get_register("sample"))
    timer_tick = make_and(is_sample_due, negate(scope.bench))
    bench_tick = make_and(scope.get_command_bit(Command.TICK), scope.bench)
    return [
        make_rung(
            make_and(scope.running, negate(scope.start)),
            CountPeriods(elapsed_periods, timer, period_ms),
            comment="One timer runs through the whole cycle, so that samples cannot drift",
        ),
        make_rung(make_or(timer_tick, bench_tick), Coil(scope.tick)),
    ]
