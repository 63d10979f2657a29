"""Skipping idle time gives the same state as executing every scan."""

import random

import pytest

from tests.simulator.programs import load_listing, load_st_program

EVERY_SECOND = "LOAD F0093 | D M0000 | LOAD M0000 | "


def compare_with_full_run(create_machine, duration_ms, scan_ms, watched_names):
    """Assert that skipping changes no result, and return the fraction of the scans executed."""
    machine = create_machine()
    reference = create_machine()
    cells = [machine.program.locate_cells(name)[0] for name in watched_names]
    expected_changes = reference.run(duration_ms, scan_ms, cells, skip_idle=False)
    assert machine.run(duration_ms, scan_ms, cells) == expected_changes
    assert machine.memory == reference.memory
    assert machine.time_ms == reference.time_ms
    assert machine.traps == reference.traps
    return machine.scan_count / reference.scan_count


def test_a_32_bit_second_counter_runs_for_weeks_in_few_scans():
    plc = load_listing(EVERY_SECOND + "DINC D0000")
    plc.run(42 * 86_400_000, scan=100)
    assert (plc["D0001"], plc["D0000"] & 0xFFFF) == divmod(42 * 86_400, 2**16)
    assert plc.scan_count < 20_000


@pytest.mark.parametrize("seed", range(25))
def test_random_counters_reach_the_same_state_with_and_without_skipping(seed):
    rng = random.Random(seed)

    def draw_word():
        return f"D{rng.randrange(0, 8, 2):04}"

    def draw_source():
        return rng.choice([draw_word(), draw_word(), str(rng.randrange(1, 300))])

    rungs = [EVERY_SECOND + f"INC D0000 | ADD D0002 {rng.randrange(200)} D0002"]
    for coil in range(1, 4):
        mnemonic = rng.choice(["ADD", "SUB", "MULS", "DIVS", "WAND", "FILW"])
        if mnemonic == "FILW":
            instruction = "FILW D0020 D0002 D0000"
        else:
            instruction = f"{mnemonic} {draw_source()} {draw_source()} {draw_word()}"
        relation = rng.choice(["<", "=", ">=", "<>"])
        comparison = f"LOAD{relation} {draw_word()} {draw_source()}"
        rungs.append(f"{comparison} | OUT M000{coil} | AND M0000 | {instruction}")
    rungs.append(f"LOAD M0001 | TON T000 {rng.randrange(900)} | LOAD T000 | OUT M0004")
    compare_with_full_run(lambda: load_listing(" | ".join(rungs)), 400_000, 250, ["M0002", "M0004"])


def test_a_watched_output_that_toggles_is_never_skipped():
    program = "LOAD F0093 | OUT M0000"
    assert compare_with_full_run(lambda: load_listing(program), 60_000, 100, ["M0000"]) == 1


def test_a_self_restarting_st_timer_is_skipped_with_a_scan_that_does_not_divide_it():
    body = """t(IN := TRUE, PT := T#1h);
    IF t.ET >= due THEN
        due := due + T#1s - t.ET; t(IN := FALSE); t(IN := TRUE); n := n + 1; flip := NOT flip;
    END_IF; late := n > 700;"""
    variables = "t : TON; due : TIME := T#1s; n : DINT; flip, late : BOOL;"
    scan_fraction = compare_with_full_run(
        lambda: load_st_program(variables, body), 3_000_000, 300, ["late"]
    )
    assert scan_fraction < 0.2
