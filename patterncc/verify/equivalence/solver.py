"""An incremental z3 solver for terms. Each is a bit-vector wide enough that nothing wraps."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, cast

import z3

from patterncc.verify.equivalence.terms import (
    IntegerTerm,
    TermBuilder,
    TermNode,
    TermValuation,
    get_bounds,
    sort_nodes,
)
from patterncc.verify.symbolic.solver import Deadline, SolverUnknownError

type Z3Ast = (
    Any  # a pointer of z3's C interface, which is several times faster than its Python classes
)
_MODULAR_OPERATIONS = frozendict(
    {
        "+": z3.Z3_mk_bvadd,
        "-": z3.Z3_mk_bvsub,
        "*": z3.Z3_mk_bvmul,
        "&": z3.Z3_mk_bvand,
        "|": z3.Z3_mk_bvor,
        "^": z3.Z3_mk_bvxor,
    }
)


def _get_width(term: IntegerTerm) -> int:
    """Return the bits that `term` needs in two's complement."""
    return 1 + max((bound if bound >= 0 else ~bound).bit_length() for bound in get_bounds(term))


def _is_boolean(node: TermNode) -> bool:
    is_bit = (node.low, node.high) == (0, 1)
    return is_bit and node.kind in ("variable", "if", "and", "not", "<=", "=")


class BitVectorSolver:
    def __init__(self, builder: TermBuilder, deadline: Deadline, max_conflicts: int) -> None:
        """`max_conflicts` limits each query; unlike a timeout, it is the same on every machine."""
        self._builder = builder
        self._deadline = deadline
        self._context = z3.Context()
        # Unlike z3's SAT-based solver, this one has congruence closure, which a product needs.
        self._solver = z3.SimpleSolver(ctx=self._context)
        self._solver.set("max_conflicts", max_conflicts)
        self._asts: dict[TermNode, Z3Ast] = {}
        self._vectors: dict[tuple[IntegerTerm, int], Z3Ast] = {}
        self._literals: dict[IntegerTerm, z3.BoolRef] = {}
        self._results: dict[Hashable, list[TermNode]] = defaultdict(list)
        self._references: list[z3.AstRef] = []  # they keep every pointer alive

    def solve_conjunction(
        self, conditions: Sequence[IntegerTerm]
    ) -> TermValuation | set[IntegerTerm]:
        """Return a model of all `conditions`, or else a subset of them that has none."""
        if 0 in conditions:
            return {0}
        self._deadline.check_timeout()
        literals = {
            condition: self._get_literal(condition) for condition in conditions if condition != 1
        }
        self._solver.set("timeout", self._deadline.z3_timeout_ms)
        array = (z3.Ast * len(literals))(*(literal.ast for literal in literals.values()))
        context = self._context.ref()
        answer = z3.Z3_solver_check_assumptions(context, self._solver.solver, len(array), array)
        if answer == z3.Z3_L_FALSE:
            core = {literal.ast.value for literal in self._solver.unsat_core()}
            return {
                condition for condition, literal in literals.items() if literal.ast.value in core
            }
        if answer != z3.Z3_L_TRUE:
            self._deadline.check_timeout()
            raise SolverUnknownError(f"the solver gave up ({self._solver.reason_unknown()})")
        model = self._solver.model()
        return TermValuation(lambda variable: self._read_variable(model, variable))

    def _read_variable(self, model: z3.ModelRef, variable: TermNode) -> int:
        default = min(max(0, variable.low), variable.high)
        if variable not in self._asts:
            return default
        context = self._context.ref()
        declaration = z3.Z3_get_app_decl(context, self._asts[variable])
        value = z3.Z3_model_get_const_interp(context, model.model, declaration)
        if not value:
            return default
        if _is_boolean(variable):
            return int(z3.Z3_get_bool_value(context, value) == z3.Z3_L_TRUE)
        sign_bit = 1 << _get_width(variable) - 1
        return (int(z3.Z3_get_numeral_string(context, value)) ^ sign_bit) - sign_bit

    def _get_literal(self, condition: IntegerTerm) -> z3.BoolRef:
        if condition not in self._literals:
            self._translate_term(condition)
            literal = self._literals[condition] = z3.Bool(f"a{len(self._literals)}", self._context)
            self._assert_ast(
                self._call_z3(z3.Z3_mk_implies, literal.ast, self._get_boolean(condition))
            )
        return self._literals[condition]

    def _call_z3(self, function: Any, *arguments: object) -> Z3Ast:
        ast = function(self._context.ref(), *arguments)
        self._references.append(z3.AstRef(ast, self._context))
        return ast

    def _assert_ast(self, ast: Z3Ast) -> None:
        z3.Z3_solver_assert(self._context.ref(), self._solver.solver, ast)

    def _translate_term(self, term: IntegerTerm) -> None:
        new_nodes = sort_nodes([term], self._asts)
        for node in new_nodes:
            self._asts[node] = self._translate_node(node)
        for node in new_nodes:
            if node in self._builder.functions:
                self._assert_congruence(node)
            elif node.kind == "/":
                self._assert_quotient(node)

    def _assert_quotient(self, quotient: TermNode) -> None:
        """Define a quotient by the range of its remainder, which needs no divider circuit."""
        builder = self._builder
        dividend, divisor = quotient.operands
        remainder = builder.apply_operator(
            "-", dividend, builder.apply_operator("*", quotient, divisor)
        )
        largest = abs(cast(int, divisor)) - 1
        definition = builder.make_choice(
            builder.is_at_most(0, dividend),
            builder.is_within(remainder, 0, largest),
            builder.is_within(remainder, -largest, 0),
        )
        self._translate_term(definition)
        self._assert_ast(self._get_boolean(definition))

    def _assert_congruence(self, result: TermNode) -> None:
        """Ackermann's reduction: equal arguments of one function give equal results."""
        builder = self._builder
        name, arguments = builder.functions[result]
        earlier_results = list(self._results[name])
        self._results[name].append(result)
        for other in earlier_results:
            are_arguments_equal = builder.make_and(
                *map(builder.is_equal, arguments, builder.functions[other][1], strict=False)
            )
            congruence = builder.make_implication(
                are_arguments_equal, builder.is_equal(result, other)
            )
            self._translate_term(congruence)
            self._assert_ast(self._get_boolean(congruence))

    def _translate_node(self, node: TermNode) -> Z3Ast:
        kind = node.kind
        operands = node.operands
        width = _get_width(node)
        if kind in ("variable", "/"):
            return self._declare_variable(node)
        if kind == "not":
            return self._call_z3(z3.Z3_mk_not, self._get_boolean(operands[0]))
        if kind == "and":
            array = (z3.Ast * len(operands))(*map(self._get_boolean, operands))
            return self._call_z3(z3.Z3_mk_and, len(operands), array)
        if kind == "if":
            branches = [
                self._get_boolean(operand)
                if _is_boolean(node)
                else self._get_vector(operand, width)
                for operand in operands[1:]
            ]
            return self._call_z3(z3.Z3_mk_ite, self._get_boolean(operands[0]), *branches)
        if (
            kind in _MODULAR_OPERATIONS
        ):  # the low bits of the result depend only on those of the operands
            return self._call_z3(
                _MODULAR_OPERATIONS[kind],
                *(self._get_vector(operand, width) for operand in operands),
            )
        if kind in ("<=", "="):
            common_width = max(map(_get_width, operands))
            vectors = (self._get_vector(operand, common_width) for operand in operands)
            return self._call_z3(z3.Z3_mk_bvsle if kind == "<=" else z3.Z3_mk_eq, *vectors)
        return self._translate_division(node)

    def _translate_division(self, node: TermNode) -> Z3Ast:
        """Translate `//` or `wrap`, whose divisor or size is a constant."""
        dividend = node.operands[0]
        divisor = cast(int, node.operands[-1])
        width = 2 + max(map(_get_width, (*node.operands, node)))
        vector = self._get_vector(dividend, width)
        divisor_vector = self._get_vector(divisor, width)
        bit_count = divisor.bit_length() - 1
        is_power_of_two = divisor == 1 << bit_count
        if node.kind == "wrap" and is_power_of_two and node.low in (0, -divisor // 2):
            low_bits = self._call_z3(z3.Z3_mk_extract, bit_count - 1, 0, vector)
            return low_bits if node.low else self._call_z3(z3.Z3_mk_zero_ext, 1, low_bits)
        if node.kind == "wrap":
            low = self._get_vector(node.low, width)
            offset = self._call_z3(z3.Z3_mk_bvsub, vector, low)
            remainder = self._call_z3(z3.Z3_mk_bvsmod, offset, divisor_vector)
            result = self._call_z3(z3.Z3_mk_bvadd, remainder, low)
        elif is_power_of_two:
            result = self._call_z3(z3.Z3_mk_bvashr, vector, self._get_vector(bit_count, width))
        else:
            remainder = self._call_z3(z3.Z3_mk_bvsmod, vector, divisor_vector)
            multiple = self._call_z3(z3.Z3_mk_bvsub, vector, remainder)
            result = self._call_z3(z3.Z3_mk_bvsdiv, multiple, divisor_vector)
        return self._call_z3(z3.Z3_mk_extract, _get_width(node) - 1, 0, result)

    def _declare_variable(self, variable: TermNode) -> Z3Ast:
        name = f"v{variable.serial}"
        width = _get_width(variable)
        if _is_boolean(variable):
            self._references.append(z3.Bool(name, self._context))
            return self._references[-1].ast
        vector = z3.BitVec(name, width, self._context)
        self._references.append(vector)
        if (variable.low, variable.high) != (-(1 << width - 1), (1 << width - 1) - 1):
            self._solver.add(variable.low <= vector, vector <= variable.high)
        return vector.ast

    def _get_boolean(self, term: IntegerTerm) -> Z3Ast:
        if isinstance(term, int):
            return self._call_z3(z3.Z3_mk_true if term else z3.Z3_mk_false)
        if _is_boolean(term):
            return self._asts[term]
        return self._call_z3(z3.Z3_mk_eq, self._get_vector(term, 2), self._get_vector(1, 2))

    def _get_vector(self, term: IntegerTerm, width: int) -> Z3Ast:
        """Return `term` sign-extended or truncated to `width` bits."""
        if (term, width) not in self._vectors:
            self._vectors[term, width] = self._resize_vector(term, width)
        return self._vectors[term, width]

    def _resize_vector(self, term: IntegerTerm, width: int) -> Z3Ast:
        if isinstance(term, int):
            self._references.append(z3.BitVecVal(term % (1 << width), width, self._context))
            return self._references[-1].ast
        ast = self._asts[term]
        extra_bits = width - _get_width(term)
        if _is_boolean(term):
            branches = (self._get_vector(value, width) for value in (1, 0))
            return self._call_z3(z3.Z3_mk_ite, ast, *branches)
        if extra_bits < 0:
            return self._call_z3(z3.Z3_mk_extract, width - 1, 0, ast)
        return self._call_z3(z3.Z3_mk_sign_ext, extra_bits, ast) if extra_bits else ast
