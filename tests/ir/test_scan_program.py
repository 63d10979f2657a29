"""The validator rejects each kind of malformed scan program, and the printer shows every node."""

import pytest

from patterncc.ir.rules import Relation
from patterncc.ir.scan_printer import format_program
from patterncc.ir.scan_program import (
    ALWAYS,
    FIRST_SCAN,
    Break,
    Coil,
    Compare,
    Compute,
    Copy,
    CountedLoop,
    CountPeriods,
    Divide,
    DoubleWord,
    FlagWord,
    If,
    Move,
    Pack,
    Pulse,
    Section,
    Timer,
    TimerOn,
    Unpack,
    Variable,
    make_and,
    make_or,
    make_rung,
    negate,
)
from patterncc.ir.scan_validator import InvalidProgramError, validate_program

BIT = Variable("a")
OTHER_BIT = Variable("b")
INT = Variable("i", "int")
LONG = Variable("n", "long")
ARRAY = Variable("v", "int", 4)
TIMER = Timer("t", 500)


def make_unconditional_rung(*actions):
    return make_rung(ALWAYS, *actions)


VALID_SECTION = Section(
    "Example",
    (
        make_rung(
            make_and(FIRST_SCAN, make_or(negate(OTHER_BIT), TIMER)),
            Coil(BIT),
            Move(LONG, INT),
            comment="Begin",
        ),
        make_rung(BIT, TimerOn(TIMER)),
        make_rung(BIT, CountPeriods(ARRAY, Timer("u", 900), 300)),
        make_rung(BIT, Pulse(Variable("edge", machine="vessel"))),
        If(
            Compare(DoubleWord(ARRAY, 2), Relation.GT, 70_000),
            (
                CountedLoop(
                    2,
                    (
                        make_unconditional_rung(
                            Compute(LONG, INT, "*", -3), Divide(ARRAY[2], INT, 7)
                        ),
                        make_rung(negate(BIT), Copy(ARRAY[0], ARRAY[INT], 2), Break()),
                    ),
                ),
            ),
        ),
        make_unconditional_rung(
            Unpack(FlagWord(INT, (None, OTHER_BIT))), Pack(FlagWord(INT, (BIT,)))
        ),
    ),
)


def test_a_valid_program_is_accepted_and_printed():
    validate_program([VALID_SECTION])
    assert format_program([VALID_SECTION]).splitlines() == [
        "section Example:",
        "    # Begin",
        "    <first scan> and (not <b> or timer(<t>, 500 ms)) -> coil <a>; <n> := <i>",
        "    <a> -> run timer(<t>, 500 ms)",
        "    <a> -> <v>[0] := timer(<u>, 900 ms) / 300 ms",
        "    <a> -> pulse <vessel/edge>",
        "    if <v>[2..3] > 70000:",
        "        repeat 2:",
        "            always -> <n> := <i> * -3; <v>[2] := divmod(<i>, 7)",
        "            not <a> -> copy 2 from <v>[0 + <i>] to <v>[0]; break",
        "    always -> bits(-, <b>) := <i>; <i> := bits(<a>)",
    ]


@pytest.mark.parametrize(
    ("statement", "violation"),
    [
        (make_unconditional_rung(), "no action"),
        (make_unconditional_rung(Move(INT, 0), Coil(BIT)), "not the first action"),
        (make_unconditional_rung(Pulse(BIT), Move(INT, 0)), "not alone"),
        (If(BIT, (make_unconditional_rung(TimerOn(TIMER)),)), "can be skipped"),
        (If(BIT, (make_unconditional_rung(Break()),)), "outside every loop"),
        (CountedLoop(1, (make_unconditional_rung(Break()),)), "fewer than 2"),
        (make_unconditional_rung(Coil(FIRST_SCAN)), "system bit"),
        (make_unconditional_rung(Coil(INT)), "used as a bit"),
        (make_rung(negate(INT), Coil(BIT)), "used as a bit"),
        (make_unconditional_rung(Move(BIT, 1)), "used as an integer"),
        (make_unconditional_rung(Move(ARRAY, 1)), "used as an integer"),
        (make_unconditional_rung(Move(INT, 32768)), "overflows"),
        (make_rung(Compare(LONG, Relation.LT, 2**31), Coil(BIT)), "overflows"),
        (make_rung(Compare(LONG, Relation.LT, INT), Coil(BIT)), "widths differ"),
        (make_unconditional_rung(Compute(LONG, LONG, "+", INT)), "widths differ"),
        (make_unconditional_rung(Compute(INT, INT, "*", 2)), "not long"),
        (make_unconditional_rung(Move(INT, LONG)), "moved to an int"),
        (make_unconditional_rung(Move(DoubleWord(ARRAY, 0), LONG)), "moved to a double word"),
        (make_unconditional_rung(Compute(DoubleWord(ARRAY, 0), LONG, "+", 1)), "is computed"),
        (make_unconditional_rung(Compute(INT, ARRAY[INT], "+", 1)), "variable index"),
        (make_unconditional_rung(Move(ARRAY[4], 0)), "outside its array"),
        (make_unconditional_rung(Move(DoubleWord(ARRAY, 3), 0)), "outside its array"),
        (make_unconditional_rung(Copy(ARRAY[0], ARRAY[2], 3)), "outside its array"),
        (make_unconditional_rung(Divide(ARRAY[3], INT, 2)), "outside its array"),
        (make_unconditional_rung(Divide(ARRAY[0], INT, 0)), "divisor"),
    ],
)
def test_a_malformed_statement_is_rejected(statement, violation):
    with pytest.raises(InvalidProgramError, match=violation):
        validate_program([Section("Example", (statement,))])


@pytest.mark.parametrize("second_writer", [Coil(BIT), Pulse(BIT), Unpack(FlagWord(INT, (BIT,)))])
def test_a_second_writer_of_a_bit_is_rejected_with_both_rungs(second_writer):
    sections = [
        Section("First", (make_rung(OTHER_BIT, Coil(BIT)),)),
        Section("Second", (make_rung(TIMER, second_writer),)),
    ]
    with pytest.raises(InvalidProgramError, match="two writers: `<b> -> coil <a>` and `timer"):
        validate_program(sections)
