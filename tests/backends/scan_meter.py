"""A simulated PLC that measures the instructions that each scan executes."""

import re
from dataclasses import replace

from patterncc.simulator import machine_ir
from patterncc.simulator.build_directory import read_artifacts
from patterncc.verify.plc import Plc

# The instruction times of docs/guide/compile.md, in nanoseconds.
BIT_NS = 500
WORD_NS = 10_000
COPIED_WORD_NS = 2000
OPERATION_NS = {"st": 1000, "xec": 1000, "plcopen": 200, "codesys": 200}
BIT_OUTPUT_MNEMONICS = ("OUT", "D", "OUTP", "JMP", "JME", "LABEL", "FOR", "NEXT", "BREAK", "END")


class MeteredPlc(Plc):
    """`max_instruction_count` and `max_scan_ns` are those of the longest scan so far."""

    def __init__(self, build_directory, plant, target):
        artifacts = read_artifacts(build_directory, target)
        program = artifacts.lift_program(plant).program
        self.counters = (
            machine_ir.MemoryCell(program.cell_count),
            machine_ir.MemoryCell(program.cell_count + 1),
        )
        self.max_instruction_count = self.max_scan_ns = 0
        if target in OPERATION_NS:
            body = self.instrument_st(program.body, OPERATION_NS[target])
        else:
            self.pending_instructions = parse_listing(artifacts.sources[0].text)
            body = self.instrument_listing(program.body)
        counters = machine_ir.MachineVariable(
            "counters", program.cell_count, 2, machine_ir.MILLISECONDS
        )
        variables = (*program.variables, counters)
        super().__init__(artifacts, replace(program, body=body, variables=variables))

    def scan(self, ms=10):
        self.memory[-2:] = [0, 0]
        super().scan(ms)
        self.max_instruction_count = max(self.max_instruction_count, self.memory[-2])
        self.max_scan_ns = max(self.max_scan_ns, self.memory[-1])

    def add_cost(self, count, nanoseconds):
        """Return the statements that add `count` and `nanoseconds` to the counters."""
        return tuple(
            machine_ir.AssignStatement(
                cell,
                machine_ir.ArithmeticExpression("+", cell, amount),
                machine_ir.CodeLine("", 0, ""),
            )
            for cell, amount in zip(self.counters, (count, nanoseconds), strict=True)
        )

    def instrument_listing(self, block):
        """Instrument `block`. A contact has no statement, so it is counted before the next one."""
        instrumented = []
        for statement in block:
            line = (
                statement.branches[0].line
                if isinstance(statement, machine_ir.IfStatement)
                else statement.line
            )
            while self.pending_instructions and self.pending_instructions[-1][0] <= line.number:
                mnemonic = self.pending_instructions.pop()[1]
                is_word = mnemonic == "TON" or re.search("[<=>]", mnemonic)
                instrumented += self.add_cost(1, WORD_NS if is_word else BIT_NS)
            if isinstance(statement, machine_ir.LoopStatement):
                body = (*self.add_cost(1, BIT_NS), *self.instrument_listing(statement.body))
                statement = replace(statement, body=body)
            elif isinstance(statement, machine_ir.IfStatement):
                statement = self.instrument_output(statement, *line.text.split()[1:])
            instrumented.append(statement)
        return tuple(instrumented)

    def instrument_output(self, statement, mnemonic, *operands):
        if mnemonic == "TON":  # the update after END
            return statement
        (branch,) = statement.branches
        if mnemonic in BIT_OUTPUT_MNEMONICS:
            body = self.instrument_listing(branch.body)
        else:
            copied_count = int(operands[-1]) if mnemonic == "GMOV" else 0
            body = (
                *self.add_cost(0, WORD_NS - BIT_NS + copied_count * COPIED_WORD_NS),
                *branch.body,
            )
        return machine_ir.IfStatement((replace(branch, body=body),))

    def instrument_st(self, block, operation_ns):
        instrumented = []
        for statement in block:
            count = 1
            if isinstance(statement, machine_ir.AssignStatement):
                count += count_operators(statement.target) + count_operators(statement.value)
            elif isinstance(statement, machine_ir.LoopStatement):
                body = self.instrument_st(statement.body, operation_ns)
                statement = replace(statement, body=body)  # the body steps the counter
            elif isinstance(statement, machine_ir.IfStatement):
                count += sum(count_operators(branch.condition) for branch in statement.branches)
                branches = (
                    replace(branch, body=self.instrument_st(branch.body, operation_ns))
                    for branch in statement.branches
                )
                statement = machine_ir.IfStatement(tuple(branches))
            instrumented += [*self.add_cost(count, count * operation_ns), statement]
        return tuple(instrumented)


def parse_listing(text):
    """Return the line number and mnemonic of each instruction except NEXT, in reverse order."""
    lines = enumerate(text.split("\n"), 1)
    instructions = [(number, line.split()[1]) for number, line in lines if line[:1].isdigit()]
    return [instruction for instruction in reversed(instructions) if instruction[1] != "NEXT"]


def count_operators(value):
    match value:
        case machine_ir.ArithmeticExpression(_, left, right) | machine_ir.CompareExpression(
            _, left, right
        ):
            return 1 + count_operators(left) + count_operators(right)
        case machine_ir.LogicExpression(_, terms):
            return len(terms) - 1 + sum(map(count_operators, terms))
        case machine_ir.NotExpression(operand) | machine_ir.IndexedCell(_, _, operand):
            return 1 + count_operators(operand)
        case machine_ir.WrapExpression(operand):
            return count_operators(operand)
    return 0
