"""The cost model of a target, and an upper bound on the cost of one scan under it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from patterncc.ir.scan_program import (
    Action,
    And,
    Break,
    Coil,
    Condition,
    CountedLoop,
    Rung,
    Statement,
    Variable,
)
from patterncc.lowering.lowered_program import LoweredProgram


class Cost(NamedTuple):
    instruction_count: int = 0
    nanoseconds: int = 0

    @property
    def milliseconds(self) -> int:
        """The duration, rounded up."""
        return -(-self.nanoseconds // 10**6)

    def multiply_by(self, count: int) -> Cost:
        return Cost(self.instruction_count * count, self.nanoseconds * count)


def sum_costs(*costs: Cost) -> Cost:
    return Cost(*map(sum, zip(*costs, strict=True)))


@dataclass(frozen=True, kw_only=True)
class CostModel(ABC):
    """Upper bounds on what a back end emits for each part of a scan program."""

    watchdog_ms: int | None = None  # the PLC's default; None where the project must enable one

    @abstractmethod
    def describe_cost(self, cost: Cost) -> str:
        """Return `cost` as text, with the assumed instruction times."""

    @abstractmethod
    def get_condition_cost(self, condition: Condition) -> Cost:
        """Return the cost of evaluating all of `condition` and branching on it."""

    @abstractmethod
    def get_action_cost(self, action: Action) -> Cost:
        """Return the cost of `action` when its rung is true."""

    @abstractmethod
    def get_skipped_action_cost(self, action: Action) -> Cost:
        """Return the cost of `action` when its rung is false."""

    @abstractmethod
    def get_control_cost(self) -> Cost:
        """Return the cost of entering a loop or a skipped block, or of one loop iteration."""

    @abstractmethod
    def get_overhead_cost(self, program: LoweredProgram) -> Cost:
        """Return the cost of the code that the back end adds to the sections of `program`."""


class ScanKind(NamedTuple):
    """Facts that hold in one kind of scan."""

    # Bits that are off: system bits throughout the scan, and other bits from their coil on.
    off_bits: frozenset[Variable]
    # The most complete iterations of a loop, by the exit condition in its first rung.
    iteration_limits: Mapping[Condition, int]


def bound_scan_cost(program: LoweredProgram, cost_model: CostModel, scan_kind: ScanKind) -> Cost:
    """Return the cost if every rung is true and every loop completes, except by `scan_kind`."""
    analysis = _CostAnalysis(cost_model, scan_kind)
    section_costs = [analysis.bound_statements(section.body) for section in program.sections]
    return sum_costs(cost_model.get_overhead_cost(program), *section_costs)


class _CostAnalysis:
    """Visits statements in scan order, and propagates the bits that are known to be off."""

    def __init__(self, cost_model: CostModel, scan_kind: ScanKind) -> None:
        self._cost_model, self._scan_kind = cost_model, scan_kind
        self._off_bits = {bit for bit in scan_kind.off_bits if bit.area == "system"}

    def bound_statements(self, body: Iterable[Statement], is_nested: bool = False) -> Cost:
        costs = []
        for statement in body:
            if isinstance(statement, Rung):
                costs.append(self._bound_rung(statement, is_nested))
            elif isinstance(statement, CountedLoop):
                costs.append(self._bound_loop(statement))
            else:
                costs += [
                    self._cost_model.get_condition_cost(statement.condition),
                    self._cost_model.get_control_cost().multiply_by(2),
                    self.bound_statements(statement.body, is_nested=True),
                ]
        return sum_costs(*costs)

    def _bound_rung(self, rung: Rung, is_nested: bool) -> Cost:
        model, first_action = self._cost_model, rung.actions[0]
        coil_bit = first_action.target if isinstance(first_action, Coil) else None
        is_false = bool(self._off_bits) and self._is_false(rung.condition)
        # A nested coil can be skipped, and then keeps its state.
        if coil_bit and not is_nested and (is_false or coil_bit in self._scan_kind.off_bits):
            self._off_bits.add(coil_bit)
            is_false = True
        get_cost = model.get_skipped_action_cost if is_false else model.get_action_cost
        return sum_costs(model.get_condition_cost(rung.condition), *map(get_cost, rung.actions))

    def _bound_loop(self, loop: CountedLoop) -> Cost:
        control_cost = self._cost_model.get_control_cost()
        iteration_cost = sum_costs(control_cost, self.bound_statements(loop.body, is_nested=True))
        guard, limit = loop.body[0], loop.count
        if isinstance(guard, Rung) and guard.actions == (Break(),):
            limit = self._scan_kind.iteration_limits.get(guard.condition, limit)
        if limit >= loop.count:
            return sum_costs(control_cost, iteration_cost.multiply_by(loop.count))
        exit_cost = sum_costs(control_cost, self.bound_statements([guard], is_nested=True))
        return sum_costs(control_cost, iteration_cost.multiply_by(limit), exit_cost)

    def _is_false(self, condition: Condition) -> bool:
        if isinstance(condition, And):
            return any(map(self._is_false, condition.terms))
        return isinstance(condition, Variable) and condition in self._off_bits
