"""Models the devices that the PLC updates in each scan: system flags, clocks and timers."""

from typing import NamedTuple

from patterncc.simulator import machine_ir
from patterncc.simulator.lifters.lg.devices import DeviceMemory, DeviceReference
from patterncc.simulator.machine_ir import (
    BOOL,
    ELAPSED,
    INT,
    WORD,
    ArithmeticExpression,
    AssignStatement,
    CodeLine,
    CompareExpression,
    Expression,
    IfBranch,
    IntegerRange,
    MemoryCell,
    NotExpression,
    Statement,
    WrapExpression,
)


class _TimerCells(NamedTuple):
    coil: MemoryCell
    preset: MemoryCell
    line: CodeLine


class SystemDevices:
    def __init__(self, devices: DeviceMemory) -> None:
        self.devices = devices
        self.clock_periods: dict[int, int] = {}  # by the cell that holds the clock's phase
        self._timers: dict[int, _TimerCells] = {}
        self._flag_names = {
            devices.parse_address(address): name
            for name, address in devices.dialect.flag_addresses.items()
        }
        self._clock_flag_periods = {
            devices.parse_address(address): period
            for address, period in devices.dialect.clock_periods.items()
        }
        self._uses_toggle_flag = False
        for name in ("run", "on", "first"):
            devices.allocator.initial_values[devices.get_flag_cell(name).number] = 1

    def lift_contact(self, device: DeviceReference, line: CodeLine) -> Expression:
        if device in self._clock_flag_periods:
            period = self._clock_flag_periods[device]
            return CompareExpression(">=", self._ensure_phase_cell(period), period // 2)
        if device.area == "F":
            if device not in self._flag_names:
                raise line.create_error("this system flag is not modelled")
            flag_name = self._flag_names[device]
            if flag_name == "toggle":
                self._uses_toggle_flag = True
            if flag_name in ("on", "off"):
                return int(flag_name == "on")
        return self.devices.get_cell(device)

    def lift_timer(
        self, number: int, condition: Expression, preset: Expression, line: CodeLine
    ) -> list[Statement]:
        """Lift TON, which only sets a coil. The timer's value and contact change after END."""
        if number in self._timers:
            raise line.create_error(
                f"this timer is already driven on line {self._timers[number].line.number}"
            )
        timer = _TimerCells(
            coil=self.devices.allocator.allocate_variable(f"T{number} coil", BOOL),
            preset=self.devices.allocator.allocate_variable(f"T{number} preset", WORD),
            line=line,
        )
        self._timers[number] = timer
        return [
            AssignStatement(timer.coil, condition, line),
            AssignStatement(timer.preset, WrapExpression(preset, WORD), line),
        ]

    def build_end_of_scan(self, line: CodeLine) -> list[Statement]:
        """Build the updates of the timers, flags and clocks that follow END."""
        get_flag_cell = self.devices.get_flag_cell
        statements = [
            self._build_timer_update(number, timer) for number, timer in self._timers.items()
        ]
        statements.append(AssignStatement(get_flag_cell("first"), 0, line))
        statements.append(AssignStatement(get_flag_cell("later"), 1, line))
        if self._uses_toggle_flag:
            toggle_flag = get_flag_cell("toggle")
            statements.append(AssignStatement(toggle_flag, NotExpression(toggle_flag), line))
        for cell, period in self.clock_periods.items():
            phase = MemoryCell(cell)
            next_phase = WrapExpression(
                ArithmeticExpression("+", phase, ELAPSED), IntegerRange(0, period - 1)
            )
            statements.append(AssignStatement(phase, next_phase, line))
        return [*statements, machine_ir.build_time_update(line)]

    def _ensure_phase_cell(self, period: int) -> MemoryCell:
        """Return the phase of the clock with `period`, allocating it on first use."""
        for cell, clock_period in self.clock_periods.items():
            if clock_period == period:
                return MemoryCell(cell)
        phase_range = IntegerRange(0, period - 1)
        phase = self.devices.allocator.allocate_variable(f"{period} ms clock", phase_range)
        self.clock_periods[phase.number] = period
        return phase

    def _build_timer_update(self, number: int, timer: _TimerCells) -> Statement:
        """Count the ticks of one scan. Their clock runs freely, so the first may come early."""
        line = timer.line
        tick_table = self.devices.dialect.timer_tick_ms
        tick_ms = next(tick_table[numbers] for numbers in tick_table if number in numbers)
        value_cell = self.devices.get_cell(DeviceReference("T", number))
        contact_cell = self.devices.get_cell(DeviceReference("T", number, is_contact=True))
        next_phase = ArithmeticExpression("+", self._ensure_phase_cell(tick_ms), ELAPSED)
        tick_count = ArithmeticExpression("//", next_phase, tick_ms)
        next_value = ArithmeticExpression("+", WrapExpression(value_cell, WORD), tick_count)
        has_expired = CompareExpression(">=", next_value, timer.preset)

        def build_branch(condition: Expression, value: Expression, contact: int) -> IfBranch:
            body = (
                AssignStatement(value_cell, value, line),
                AssignStatement(contact_cell, contact, line),
            )
            return IfBranch(condition, body, line)

        branches = (
            build_branch(NotExpression(timer.coil), value=0, contact=0),
            build_branch(has_expired, value=WrapExpression(timer.preset, INT), contact=1),
            build_branch(1, value=WrapExpression(next_value, INT), contact=0),
        )
        return machine_ir.IfStatement(branches)
