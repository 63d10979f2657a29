"""Tests the listing simulator against results derived by hand from the instruction manual."""

import itertools

import pytest
from hypothesis import given, settings, strategies

from patterncc.ir.plant import MemoryConfig, Output, Plant
from patterncc.simulator.lifters.lg.dialects import K120S
from patterncc.support.diagnostics import CheckError
from tests.simulator.programs import add_step_numbers, load_listing, load_raw_listing

ALWAYS = "LOAD F0010 | "


def test_blocks_and_branches_follow_their_truth_table():
    plc = load_listing(
        "LOAD P0000 | OR NOT P0001 | LOAD P0002 | OR P0003 | AND LOAD | MPUSH | AND P0001"
        "| OUT M0000 | MLOAD | NOT | OUT M0001 | MPOP | OUT M0002 | AND NOT P0003 | OUT M0003"
    )
    for a, b, c, d in itertools.product((0, 1), repeat=4):
        plc.scan_with_inputs(P0000=a, P0001=b, P0002=c, P0003=d)
        rung = (a or not b) and (c or d)
        expected = [rung and b, not rung, rung, rung and not d]
        assert [plc[f"M000{index}"] for index in range(4)] == expected


def test_a_rung_keeps_its_result_when_an_output_changes_its_contacts():
    plc = load_listing("LOAD= D0000 00000 | INC D0000 | INC D0001").scan_with_inputs()
    assert (plc["D0000"], plc["D0001"]) == (1, 1)


@pytest.mark.parametrize(
    ("instructions", "expected_words"),
    [
        ("SUB 00005 00007 D0000", [-2]),
        ("MULS hFFFE 20000 D0000", [25536, -1]),  # -40000 is hFFFF63C0
        ("DIVS hFFF9 00003 D0000", [-2]),
        ("DIV hFFF9 00003 D0000", [21843, 0]),
        ("MOV hFFFF D0000 | DINC D0000", [0, 1]),
        ("MOV 00001 D0003 | MOV 00001 D0004 | DSUB D0002 D0004 D0000", [-1, 0]),
        ("WAND h0F0F h00FF D0000 | WOR h8000 00001 D0001 | WXOR 5 3 D0002", [15, -32767, 6]),
        ("MOV 00007 D0000 | GMOV D0000 D0001 00002", [7, 7, 7, 0]),
        ("MOV 00007 D0009 | MOV 00002 D0008 | FMOV D0009 D0001 D0008", [0, 7, 7, 0]),
        ("MOV 00002 D0009 | FILW D0000 D0009 D0009 | FILR D0000 D0001 D0009", [0, 2, 2]),
        ("MOV 00002 D0009 | MOV 00005 #D0009 | ADD #D0009 #D0009 D0000", [10, 0, 5]),
        ("SET M0100 | SET M010F | MOV M010 D0000", [-32767]),
        ("MOV h0402 M010 | AND M010A | AND M0101 | AND NOT M0100 | INC D0000", [1]),
        ("AND< hFFFF 00000 | INC D0000", [1]),
    ],
)
def test_word_instructions_give_the_manuals_results(instructions, expected_words):
    plc = load_listing(ALWAYS + instructions).scan_with_inputs()
    assert [plc[f"D{index:04}"] for index in range(len(expected_words))] == expected_words
    assert not plc.traps


def test_a_32_bit_constant_takes_two_more_steps():
    plc = load_raw_listing(
        "0000 LOAD F0010\n0001 DMOV 70000 D0000\n0008 ANDD> D0000 69999\n0015 OUT M0000\n0016 END"
    ).scan_with_inputs()
    assert (plc["D0000"], plc["D0001"], plc["M0000"], plc.program.step_count) == (4464, 1, 1, 17)


def test_an_overflow_wraps_and_is_reported_with_its_line():
    plc = load_listing(ALWAYS + "ADD 32767 00001 D0000").scan_with_inputs()
    assert plc["D0000"] == -32768
    with pytest.raises(CheckError, match=r"overflow(.|\n)*program.lst:2"):
        plc.raise_first_trap()


def test_a_pointer_past_the_end_does_nothing_but_set_the_error_flag():
    plc = load_listing(ALWAYS + "MOV #D0001 D0000").scan_with_inputs(D0000=9, D0001=5000)
    assert (plc["D0000"], plc["F0110"], len(plc.traps)) == (9, 1, 1)


def test_pulses_last_one_scan():
    plc = load_listing("LOAD P0000 | D M0000 | D NOT M0001")
    outputs = [
        (plc.scan_with_inputs(P0000=level)["M0000"], plc["M0001"]) for level in (0, 1, 1, 0, 0)
    ]
    assert outputs == [(0, 0), (1, 0), (0, 0), (0, 1), (0, 0)]


@pytest.mark.parametrize(("timer", "scan_count"), [("T000", 30), ("T192", 3), ("T251", 1)])
def test_a_timer_ticks_by_its_number_and_expires_one_scan_later(timer, scan_count):
    plc = load_listing(f"LOAD P0000 | TON {timer} 00003 | LOAD {timer} | OUT M0000")
    outputs = [plc.scan_with_inputs(P0000=1)["M0000"] for _ in range(scan_count + 2)]
    assert outputs == [0] * scan_count + [1, 1]
    assert plc[timer] == 3
    assert [plc.scan_with_inputs(P0000=0)["M0000"] for _ in range(2)] == [1, 0]


def test_jumps_may_share_a_label_and_cross():
    plc = load_listing(
        f"LOAD P0000 | JMP 1 | {ALWAYS} INC D0000 | LOAD P0001 | JMP 2 | LOAD P0002 | JMP 1"
        f"| {ALWAYS} INC D0001 | JME 1 | FOR 2 | {ALWAYS} INC D0002 | NEXT"
        f"| JME 2 | {ALWAYS} INC D0003"
    )
    for a, b, c in itertools.product((0, 1), repeat=3):
        plc.reset_memory()
        plc.scan_with_inputs(P0000=a, P0001=b, P0002=c)
        expected = [not a, not (a or b or c), 2 * (a or not b), 1]
        assert [plc[f"D000{index}"] for index in range(4)] == expected


def test_break_exits_only_the_inner_loop():
    plc = load_listing(
        f"FOR 3 | {ALWAYS} MOV 0 D0001 | FOR 9 | LOAD= D0001 2 | BREAK | {ALWAYS} INC D0001"
        "| INC D0000 | NEXT | NEXT"
    )
    assert plc.scan_with_inputs()["D0000"] == 6


def test_a_power_cut_keeps_only_latched_devices():
    plant = Plant(memory=MemoryConfig(retained=("D0100", "D0101")))
    plc = (
        load_listing("LOAD F0012 | INC D0000 | INC D0101 | SET K0000", plant)
        .scan_with_inputs()
        .scan_with_inputs()
    )
    plc["D3500"] = plc["M0000"] = 1
    plc.simulate_power_cut()
    addresses = ("D0000", "D0101", "D3500", "K0000", "M0000")
    assert [plc[address] for address in addresses] == [0, 1, 1, 1, 0]
    assert plc.scan_with_inputs()["D0101"] == 2
    plc.reset_memory()
    assert plc["D3500"] == 0


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (ALWAYS + "MOV 1 D5000", "not a word"),
        (ALWAYS + "DMOV D0000 D4999", "not a word"),
        (ALWAYS + "MOV 1 F001", "can be written"),
        (ALWAYS + "MOV 65536 D0000", "not a word or a constant"),
        (ALWAYS + "FMOV 0 D0000 5", "not a word"),
        (ALWAYS + "GMOV D4990 D0000 11", "past the end"),
        (ALWAYS + "MOV 1 D4600", "does not reserve"),
        (ALWAYS + "OUT P0040", "does not reserve"),
        (ALWAYS + "OUT D0000", "coil"),
        (ALWAYS + "OUT M0000 | D M0000", "dual coil"),
        (ALWAYS + "TON T000 1 | TON T000 2", "already driven"),
        (ALWAYS + "BMOV D0000 D0001 h0001", "not among"),
        (ALWAYS + "MOV D0000", "takes 2 operands"),
        (ALWAYS * 9 + "OUT M0000", "more than 8 blocks"),
        (ALWAYS * 2 + "OUT M0000", "not merged"),
        (ALWAYS + "MPUSH | " * 9 + "OUT M0000", "deeper than 8"),
        (ALWAYS + "MPUSH | OUT M0000", "without its MPOP"),
        (ALWAYS + "JMP 1", "no JME"),
        (ALWAYS + "JMP 1 | JME 1 | " + ALWAYS + "JMP 1", "jumps back"),
        (ALWAYS + "JMP 1 | FOR 2 | JME 1 | NEXT", "no JMP"),
        ("FOR 2 | " * 6 + "NEXT", "deeper than 5"),
        ("FOR 2", "no NEXT"),
        (ALWAYS + "BREAK", "outside"),
        ("OUT M0000", "needs a condition"),
        ("LOAD M0000", "drives nothing"),
        ("END | " + ALWAYS + "OUT M0000", "before the last line"),
        (ALWAYS + "ADD 1 1 D0000 | " * 1463 + "OUT M0000", "only 10240 steps"),
    ],
    ids=lambda text: text[-30:],
)
def test_an_invalid_listing_is_rejected_with_its_line(program, message):
    with pytest.raises(CheckError, match=message) as error:
        load_listing(program)
    assert error.value.place.line


def test_an_incorrect_step_number_or_a_missing_end_is_rejected():
    with pytest.raises(CheckError, match="end at 0006"):
        load_raw_listing("0000 LOAD F0010\n0001 MOV 1 D0000 ; note\n0005 END")
    with pytest.raises(CheckError, match="finish with END"):
        load_raw_listing("0000 LOAD F0010\n0001 OUT M0000")


def test_filw_takes_no_constant_as_its_value():
    with pytest.raises(CheckError, match="00044 is not a word"):
        load_listing(ALWAYS + "FILW D0000 00044 D0009")


def test_a_fragment_stays_within_what_the_plant_reserves():
    memory = MemoryConfig(
        words=("D0100", "D0109"),
        bits=("M0100", "M010F"),
        timers=("T010", "T011"),
        labels=(5, 6),
        max_steps=20,
        first_step=300,
    )
    plant = Plant(memory=memory, outputs=(Output("valve", "P0040"),))
    allowed = ALWAYS + "OUT P0040 | OUT M010F | TON T011 5 | FILW D0100 D0108 D0109"
    plc = load_raw_listing(add_step_numbers(allowed, 300), plant)
    assert not plc.scan_with_inputs(D0109=8).traps
    assert "writes D0110" in str(plc.scan_with_inputs(D0109=10).traps)
    for instruction in (
        "INC D0110",
        "DINC D0109",
        "OUT M0110",
        "TON T012 5",
        "JMP 7 | JME 7",
        "END",
    ):
        with pytest.raises(CheckError, match="reserve|has no END"):
            load_raw_listing(add_step_numbers(ALWAYS + instruction, 300), plant)


OPERANDS = ["D0000", "#D0001", "D4999", "M000", "M0001", "T000", "F0093", "K031", "00002", "hFFFF"]


def test_random_instructions_are_rejected_or_keep_memory_in_range():
    mnemonics = list(K120S.mnemonics)[40:]  # mostly outputs and word instructions
    accepted_programs = []

    @given(strategies.data())
    @settings(max_examples=150)
    def check_random_program(data):
        instructions = []
        for name in data.draw(strategies.lists(strategies.sampled_from(mnemonics), max_size=3)):
            operand_kinds = K120S.mnemonics[name].operand_kinds
            operands = [data.draw(strategies.sampled_from(OPERANDS)) for _ in operand_kinds]
            instructions.append(" ".join([name, *operands]))
        program = " | ".join(["LOAD F0010", *instructions, "OUT M0100"])
        try:
            plc = load_listing(program).scan_with_inputs().scan_with_inputs()
        except CheckError:
            return
        assert plc.list_variables_out_of_range() == []
        accepted_programs.append(instructions)

    check_random_program()
    assert any(accepted_programs)


@given(strategies.text(max_size=30))
@settings(max_examples=150)
def test_random_text_is_rejected(text):
    with pytest.raises(CheckError):
        load_raw_listing(text)
