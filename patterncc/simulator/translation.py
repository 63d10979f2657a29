"""Translates the machine IR to a Python function, so that a scan needs no interpreter loop.

The generated source holds only numbers and fixed identifiers, never text from the emitted file.
In that source, `m` is the memory and `t` is a temporary value.
"""

from collections.abc import Callable, Iterator
from typing import TypedDict, cast

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import Block, CodeLine, Expression
from patterncc.support.diagnostics import CheckError, ErrorCode

type ScanFunction = Callable[[list[int]], None]

_MAX_ELIF_CHAIN = 40  # Python compiles `elif` by recursion, so a longer chain uses a flag
_PYTHON_RELATIONS = frozendict({"=": "==", "<>": "!="})


class ScanCallbacks(TypedDict):
    """The functions that the generated source calls. Each that can trap takes its site last."""

    record_trap: Callable[[int], int]
    wrap_overflow: Callable[[int, int, int, int], int]
    reject_index: Callable[[int, int, int], int]
    store_element: Callable[[int, int, int, int, int], None]
    compute_quotient: Callable[[int, int, int], int]
    compute_remainder: Callable[[int, int, int], int]
    # Only a traced translation calls these, which append to the lists of a `ScanTrace`.
    trace_sign: Callable[[int], None]
    trace_exact: Callable[[int], None]
    trace_quotient: Callable[[tuple[int, int]], None]


class PythonTranslation:
    """The compiled code of one scan.

    A site is an index into `trap_sites`, which holds the line and the default message of each
    operation that can trap. With `is_traced`, the code reports every value that decides a
    nonlinear operation.
    """

    def __init__(self, body: Block, is_traced: bool = False) -> None:
        self.is_traced = is_traced
        self.trap_sites: list[tuple[CodeLine, str]] = []
        self._current_line = CodeLine("", 0, "")
        try:
            source = "\n".join(["def scan(m):", *self._emit_block(body, " ")])
            self._code = compile(source, "<scan>", "exec")
        except RecursionError, SyntaxError, MemoryError:
            raise CheckError(
                "the program nests too deeply to be run",
                "Compile again.",
                code=ErrorCode.LIMIT_EXCEEDED,
            ) from None

    def bind_callbacks(self, callbacks: ScanCallbacks) -> ScanFunction:
        """Return a scan function that calls `callbacks`."""
        namespace: dict[str, object] = dict(callbacks)
        exec(self._code, namespace)
        return cast(ScanFunction, namespace["scan"])

    def _add_trap_site(self, message: str = "") -> int:
        self.trap_sites.append((self._current_line, message))
        return len(self.trap_sites) - 1

    def _emit_block(self, block: Block, indent: str) -> Iterator[str]:
        if not block:
            yield f"{indent}pass"
        for statement in block:
            if isinstance(statement, machine_ir.IfStatement):
                yield from self._emit_branches(statement.branches, indent)
                continue
            self._current_line = statement.line
            match statement:
                case machine_ir.AssignStatement(machine_ir.MemoryCell(number), value):
                    yield f"{indent}m[{number}] = {self._emit_expression(value)}"
                case machine_ir.AssignStatement(machine_ir.IndexedCell() as target, value):
                    element = (
                        f"{target.first_cell}, {target.size}, {self._emit_exact(target.index)}"
                    )
                    code = self._emit_expression(value)
                    yield f"{indent}store_element({element}, {code}, {self._add_trap_site()})"
                case machine_ir.LoopStatement(iteration_count, body):
                    yield f"{indent}for _ in range({iteration_count}):"
                    yield from self._emit_block(body, indent + " ")
                case machine_ir.BreakStatement():
                    yield f"{indent}break"
                case machine_ir.TrapStatement(message):
                    yield f"{indent}record_trap({self._add_trap_site(message)})"

    def _emit_branches(
        self, branches: tuple[machine_ir.IfBranch, ...], indent: str
    ) -> Iterator[str]:
        flag = f"unmatched{len(indent)}" if len(branches) > _MAX_ELIF_CHAIN else ""
        if flag:
            yield f"{indent}{flag} = True"
        for index, branch in enumerate(branches):
            self._current_line = branch.line
            condition = self._emit_expression(branch.condition)
            if flag:
                yield f"{indent}if {flag} and {condition}:\n{indent} {flag} = False"
            else:
                yield f"{indent}{'elif' if index else 'if'} {condition}:"
            yield from self._emit_block(branch.body, indent + " ")

    def _emit_exact(self, expression: Expression) -> str:
        """Emit `expression`. A traced scan records its exact value, unless it is a constant."""
        code = self._emit_expression(expression)
        if self.is_traced and not isinstance(expression, int):
            return f"(trace_exact(t := {code}) or t)"
        return code

    def _emit_expression(self, expression: Expression) -> str:
        match expression:
            case int():
                return str(expression)
            case machine_ir.MemoryCell(number):
                return f"m[{number}]"
            case machine_ir.CompareExpression(relation, left, right):
                symbol = _PYTHON_RELATIONS.get(relation, relation)
                left_code = self._emit_expression(left)
                right_code = self._emit_expression(right)
                if self.is_traced:
                    return f"((trace_sign(t := {left_code} - {right_code}) or t) {symbol} 0)"
                return f"({left_code} {symbol} {right_code})"
            case machine_ir.LogicExpression(operator, terms):
                site_count = len(self.trap_sites)
                term_codes = [self._emit_expression(term) for term in terms]
                if len(self.trap_sites) == site_count:
                    # No term can trap, so short-circuit evaluation hides nothing.
                    return f"({f' {operator} '.join(term_codes)})"
                function = "all" if operator == "and" else "any"
                return f"{function}(({', '.join(term_codes)},))"
            case machine_ir.NotExpression(term):
                return f"(not {self._emit_expression(term)})"
            case machine_ir.IndexedCell(first_cell, size, index):
                bounds_check = f"0 <= (t := {self._emit_exact(index)}) < {size}"
                fallback = f"reject_index(t, {size}, {self._add_trap_site()})"
                return f"(m[{first_cell} + t] if {bounds_check} else {fallback})"
            case machine_ir.WrapExpression():
                return self._emit_wrap(expression)
            case machine_ir.ArithmeticExpression():
                return self._emit_arithmetic(expression)

    def _emit_wrap(self, expression: machine_ir.WrapExpression) -> str:
        low, high = expression.value_range
        modulus = high - low + 1
        code = self._emit_expression(expression.value)
        if self.is_traced:
            code = _add_quotient_trace(code, low, modulus)
        if not expression.traps_on_overflow:
            return f"(({code} - {low}) % {modulus} + {low})"
        fallback = f"wrap_overflow(t, {low}, {high}, {self._add_trap_site()})"
        return f"(t if {low} <= (t := {code}) <= {high} else {fallback})"

    def _emit_arithmetic(self, expression: machine_ir.ArithmeticExpression) -> str:
        operator = expression.operator
        left, right = expression.left, expression.right
        if operator in ("+", "-") or (operator == "*" and isinstance(left, int)):
            return f"({self._emit_expression(left)} {operator} {self._emit_expression(right)})"
        if operator == "*":
            return f"({self._emit_expression(left)} * {self._emit_exact(right)})"
        if operator == "//":
            code = self._emit_expression(left)
            if self.is_traced:
                code = _add_quotient_trace(code, 0, right)
            return f"({code} // {right})"
        if operator in ("/", "mod"):
            function = "compute_quotient" if operator == "/" else "compute_remainder"
            operands = f"{self._emit_expression(left)}, {self._emit_exact(right)}"
            return f"{function}({operands}, {self._add_trap_site()})"
        return f"({self._emit_exact(left)} {operator} {self._emit_exact(right)})"


def _add_quotient_trace(code: str, origin: int, divisor: Expression) -> str:
    """Return code with the value of `code` that also traces `(value - origin) // divisor`."""
    return f"(trace_quotient(((t := {code}) - {origin}, {divisor})) or t)"
