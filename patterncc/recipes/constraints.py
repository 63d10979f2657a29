"""Compiles constraints such as "push + immerse <= 600" to functions on arrays of recipes.

The text is parsed as a Python expression, but it is never executed.
"""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import FloatArray
from patterncc.recipes.search_space import MAX_MAGNITUDE, Constraint
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation, suggest_name
from patterncc.support.names import normalize_setting_name

MAX_CONSTRAINT_LENGTH = 400

_MAX_QUOTED_LENGTH = 80
_RELATIVE_TOLERANCE = 1e-12  # makes 0.1 + 0.2 <= 0.3 hold
_ABSOLUTE_TOLERANCE = 1e-300  # makes 0 < 0 fail
_OPERATOR_TRANSLATION = str.maketrans({"≤": "<=", "≥": ">=", "×": "*", "−": "-", "^": "**"})
_EQUALS_SIGN = re.compile(r"(?<![<>!=])==?(?![<>=])")
_BINARY_OPERATIONS: Mapping[type[ast.operator], np.ufunc] = frozendict(
    {
        ast.Add: np.add,
        ast.Sub: np.subtract,
        ast.Mult: np.multiply,
        ast.Div: np.divide,
        ast.Pow: np.power,
    }
)
_SYNTAX_HINT = 'Compare settings and numbers with <= or >=, as in "push + 2 * immerse <= 600".'

# Returns a row for each recipe, with one column or with a column for each stage.
type TermEvaluator = Callable[[FloatArray], FloatArray]
type _ColumnsByName = Mapping[str, list[int]]


class _Inequality(NamedTuple):
    evaluate_lower: TermEvaluator
    evaluate_upper: TermEvaluator
    is_strict: bool


def parse_constraint(
    text: str, columns: Mapping[str, Sequence[int]], location: SourceLocation | None = None
) -> Constraint:
    """Parse `text`. `columns` maps each setting name to its column indices in a recipe.

    A name with one column for each stage makes the constraint hold in every stage.
    """
    columns_by_name = {
        normalize_setting_name(name): list(indices) for name, indices in columns.items()
    }
    expression = text.translate(_OPERATOR_TRANSLATION).strip()
    try:
        inequalities = _parse_inequalities(expression, columns_by_name)
    except InputError as error:
        raise InputError(
            f'the constraint "{text[:_MAX_QUOTED_LENGTH]}" {error.cause}',
            error.remedy,
            location,
            code=error.code,
            parameter="constraints" if location is None else None,
        ) from None

    def compute_violation(recipes: FloatArray) -> FloatArray:
        max_violations = np.full(len(recipes), -np.inf)
        with np.errstate(all="ignore"):
            for inequality in inequalities:
                lower = inequality.evaluate_lower(recipes)
                upper = inequality.evaluate_upper(recipes)
                margin = _RELATIVE_TOLERANCE * (np.abs(lower) + np.abs(upper)) + _ABSOLUTE_TOLERANCE
                violations = lower - upper + (margin if inequality.is_strict else -margin)
                # A division by 0, for example, violates the constraint.
                violations = np.where(np.isfinite(violations), violations, MAX_MAGNITUDE)
                max_violations = np.maximum(max_violations, violations.max(axis=1))
        return max_violations

    return Constraint(f'"{text}"', compute_violation, location)


def _parse_inequalities(expression: str, columns_by_name: _ColumnsByName) -> list[_Inequality]:
    """Parse a chain of comparisons. The message of an error lacks its subject."""
    if len(expression) > MAX_CONSTRAINT_LENGTH:
        raise InputError(
            "is too long",
            f"Keep it to {MAX_CONSTRAINT_LENGTH} characters.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    if _EQUALS_SIGN.search(expression):
        raise InputError(
            "is an equation",
            'For a fixed total, leave one setting out and write, for example, "a + b <= 100".',
            code=ErrorCode.UNSUPPORTED,
        )
    try:
        tree = ast.parse(expression, mode="eval").body
    except SyntaxError, ValueError:
        raise _create_syntax_error() from None
    if not isinstance(tree, ast.Compare):
        raise InputError("is not one comparison", _SYNTAX_HINT, code=ErrorCode.SYNTAX)
    terms = [_compile_term(node, columns_by_name) for node in (tree.left, *tree.comparators)]
    inequalities = []
    for operator, (left, right) in zip(tree.ops, pairwise(terms), strict=True):
        is_strict = isinstance(operator, ast.Lt | ast.Gt)
        match operator:
            case ast.Lt() | ast.LtE():
                inequalities.append(_Inequality(left, right, is_strict))
            case ast.Gt() | ast.GtE():
                inequalities.append(_Inequality(right, left, is_strict))
            case _:
                raise _create_syntax_error()
    return inequalities


def _compile_term(node: ast.expr, columns_by_name: _ColumnsByName) -> TermEvaluator:
    match node:
        case ast.Constant(int() | float() as number) if abs(number) <= MAX_MAGNITUDE:
            return lambda recipes: np.full((len(recipes), 1), float(number))
        case ast.Name(name):
            column_indices = columns_by_name.get(normalize_setting_name(name))
            if column_indices is None:
                raise InputError(
                    f'names "{name}", but there is no setting of that name',
                    suggest_name(name, columns_by_name),
                    code=ErrorCode.UNKNOWN_NAME,
                )
            return lambda recipes: recipes[:, column_indices]
        case ast.UnaryOp(ast.USub(), operand):
            evaluate_operand = _compile_term(operand, columns_by_name)
            return lambda recipes: -evaluate_operand(recipes)
        case ast.BinOp(left, operator, right) if type(operator) in _BINARY_OPERATIONS:
            operation = _BINARY_OPERATIONS[type(operator)]
            evaluate_left = _compile_term(left, columns_by_name)
            evaluate_right = _compile_term(right, columns_by_name)
            return lambda recipes: operation(evaluate_left(recipes), evaluate_right(recipes))
    raise _create_syntax_error()


def _create_syntax_error() -> InputError:
    return InputError("cannot be read", _SYNTAX_HINT, code=ErrorCode.SYNTAX)
