"""Tests the ST simulator against results derived by hand from IEC 61131-3."""

import pytest
from hypothesis import given, settings, strategies

from patterncc.support.diagnostics import CheckError
from tests.simulator.programs import load_st_program

VARIABLES = (
    "i, n : INT; d : DINT; w : WORD; b : BOOL; t : TIME; a : ARRAY[0..3] OF INT := [5, 2(7)];"
)
ADDER = """TYPE Row : ARRAY[0..3] OF INT; END_TYPE
FUNCTION_BLOCK Adder
VAR_INPUT More : INT; END_VAR VAR_OUTPUT Total : INT; END_VAR VAR_IN_OUT Cells : Row; END_VAR
VAR RETAIN Calls : INT; END_VAR VAR CONSTANT Last : INT := 3; END_VAR
Total := Total + More; Cells[Last] := Total; Calls := Calls + 1;
END_FUNCTION_BLOCK"""


@pytest.mark.parametrize(
    ("body", "name", "expected"),
    [
        ("n := -7; n := n / 2;", "n", -3),
        ("n := -7; n := n MOD 2;", "n", -1),
        ("N := 2 + A[0] * 3 - a[1] - a[3]; (* a (note) *)", "n", 10),
        ("n := -32768;", "n", -32768),
        ("d := INT_TO_DINT(a[0]) * 100000;", "d", 500_000),
        ("w := NOT INT_TO_WORD(-2) OR 16#F0 AND w XOR 16#0100;", "w", 0x101),
        ("w := 16#FFFF; n := WORD_TO_INT(w); d := WORD_TO_DINT(w) + INT_TO_DINT(n);", "d", 65534),
        ("b := TRUE OR FALSE AND FALSE; n := BOOL_TO_INT(b XOR n > 0);", "n", 1),
        ("t := T#1m1s500ms - t#2S * 3;", "t", 55_500),
        ("FOR i := 0 TO 3 DO IF a[i] = 0 THEN EXIT; END_IF; n := n + a[i]; END_FOR;", "n", 19),
        ("if n > 0 then n := 1; elsif n = 0 then n := 2; else n := 3; end_if;", "n", 2),
    ],
)
def test_statements_give_the_standards_results(body, name, expected):
    plc = load_st_program(VARIABLES, body).scan_with_inputs()
    assert (plc[name], plc.traps) == (expected, {})


def test_a_long_chain_takes_its_first_true_branch():
    chain = "".join(f"ELSIF i <= {index} THEN n := {index};\n" for index in range(1500))
    plc = load_st_program(VARIABLES, f"IF b THEN n := -1; {chain} END_IF;")
    assert plc.scan_with_inputs(i=1234)["n"] == 1234


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("n := 32767; n := n + 1 - 1;", "overflow"),
        ("d := 40000; n := DINT_TO_INT(d);", "overflow"),
        ("i := 4; b := i < 4 AND a[i] > 0;", "index 4"),
        ("i := -1; a[i] := 0;", "index -1"),
        ("n := 1 / n;", "by zero"),
    ],
)
def test_runtime_errors_are_reported_with_their_line(body, message):
    with pytest.raises(CheckError, match=rf"{message}(.|\n)*program.st:4"):
        load_st_program(VARIABLES, body).scan_with_inputs().raise_first_trap()


def test_instances_have_separate_state_and_retain_survives_a_power_cut():
    body = "x(More := 2, Cells := a); y(Cells := a, More := x.Total, Total => n);"
    plc = load_st_program("x, y : Adder; a : Row; n : INT := 9;", body, ADDER)
    plc.scan()
    plc.scan()
    assert (plc["x.Total"], plc["n"], plc["a[3]"]) == (4, 6, 6)
    plc.simulate_power_cut()
    assert (plc["x.Total"], plc["n"], plc["x.Calls"]) == (0, 9, 2)


def test_a_timer_stops_at_its_preset_and_restarts_within_a_scan():
    plc = load_st_program(
        "t : TON; b : BOOL;", "IF b THEN t(IN := FALSE); END_IF; t(IN := TRUE, PT := T#25ms);"
    )
    outputs = [(plc.scan_with_inputs(b=b)["t.ET"], plc["t.Q"]) for b in (0, 0, 0, 0, 0, 1, 0)]
    assert outputs == [(0, 0), (10, 0), (20, 0), (25, 1), (25, 1), (0, 0), (10, 0)]


@pytest.mark.parametrize(
    ("variables", "body", "message"),
    [
        ("", "d := n;", "INT where DINT"),
        ("", "n := 32768;", "does not fit"),
        ("", "w := w + 1;", "cannot take WORD"),
        ("", "n := n AND 1;", "cannot take INT"),
        ("", "IF n THEN b := TRUE; END_IF;", "where BOOL"),
        ("", "b := 1;", "where BOOL"),
        ("", "t := 5;", "where TIME"),
        ("", "n := m;", "not declared"),
        ("", "a[4] := 0;", "outside 0 to 3"),
        ("", "n := a;", "needs an index"),
        ("", "EXIT;", "outside any FOR"),
        ("", "FOR i := 1 TO 1 DO n := 0; END_FOR;", "twice or more"),
        ("", "FOR i := 1 TO n DO n := 0; END_FOR;", "constant"),
        ("", "FOR i := 1 TO 2 DO i := 0; END_FOR;", "may not be written"),
        ("", "IF b THEN n := 0; END_IF", "not allowed"),
        ("", "(* a (* b *) *)", "not allowed"),
        ("", "n := " + "(1 + " * 2000 + "n" + ")" * 2000 + ";", "too deeply"),
        ("N : BOOL;", "", "declared twice"),
        ("Step : INT;", "", "reserved"),
        ("a__b : INT;", "", "reserved"),
        ("then : INT;", "", "not allowed"),
        ("r : REAL;", "", "not a type"),
        ("z : ARRAY[1..2] OF INT;", "", "start at 0"),
        ("z AT %IX0.0 : INT;", "", "cannot hold"),
        ("x : Adder;", "x(More := 1);", "leaves out"),
        ("x : Adder;", "n := x.Calls;", "has no"),
        ("x : Adder;", "x.Total := 1;", "has no"),
    ],
    ids=lambda text: text[:30],
)
def test_code_outside_the_portable_subset_is_rejected(variables, body, message):
    with pytest.raises(CheckError, match=message):
        load_st_program(VARIABLES + variables, body, ADDER)


ATOMS = strategies.sampled_from(
    ["n", "d", "w", "b", "t", "a", "a[n]", "0", "32767", "TRUE", "T#1s", "x.Q"]
)
OPERATORS = strategies.sampled_from(
    ["+", "-", "*", "/", "MOD", "AND", "XOR", "<", "=", ",", ":=", ""]
)
FUNCTIONS = strategies.sampled_from(["NOT", "-", "INT_TO_WORD", "x"])
EXPRESSIONS = strategies.recursive(
    ATOMS,
    lambda operands: (
        strategies.builds("({} {} {})".format, operands, OPERATORS, operands)
        | strategies.builds("{}({})".format, FUNCTIONS, operands)
    ),
    max_leaves=3,
)


def test_a_random_assignment_is_rejected_or_keeps_memory_in_range():
    accepted_statements = []

    @given(ATOMS, EXPRESSIONS | strategies.text(max_size=8))
    @settings(max_examples=200)
    def check_assignment(target, expression):
        statement = f"{target} := {expression};"
        try:
            plc = load_st_program(VARIABLES + "x : TON;", statement).scan_with_inputs(n=3)
        except CheckError:
            return
        assert plc.list_variables_out_of_range() == []
        accepted_statements.append(statement)

    check_assignment()
    assert accepted_statements
