"""Measures the share of random typos that `commission` detects, on the simulated K120S."""

import argparse
import itertools
import math
import re
import tempfile
from collections import Counter
from contextlib import suppress
from importlib.resources import files
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

from patterncc.abi.register_map import Status
from patterncc.api.compiling import compile_program
from patterncc.api.inputs import load_plant, load_rules
from patterncc.ir.plant import ModbusConfig
from patterncc.runtime.commissioning import differential_tester
from patterncc.runtime.commissioning.bench_test import run_bench_test
from patterncc.runtime.commissioning.fault_localization import (
    DETECTOR_SECTION_TITLE,
    parse_listing_blocks,
)
from patterncc.runtime.modbus import heartbeat, plc_client
from patterncc.runtime.modbus.ports import compute_transmission_seconds, get_max_frame_words
from patterncc.runtime.softplc.controller import SoftPlc
from patterncc.simulator.build_directory import read_artifacts
from patterncc.simulator.lifters.lg.listing import lift_listing
from patterncc.simulator.lifters.parsing import SourceFile
from patterncc.support.diagnostics import PatternccError
from patterncc.verify.plc import Plc

EXAMPLE_DIRECTORY = files("patterncc.examples") / "bioreactor"
MAX_DRAIN_SCANS = 1400
# The characters of a request and its reply in RTU, apart from the data.
READ_OVERHEAD_CHARACTERS = 20
WRITE_OVERHEAD_CHARACTERS = 24
# Mnemonics of the same length in steps, so that the step numbers do not reveal the typo.
MNEMONIC_SUBSTITUTIONS = [
    (r"<=", "<"),
    (r">=", ">"),
    (r">(?= )", ">="),
    (r"<(?= )", "<="),
    (r"<>", "="),
    (r"(?<=[DR])=", ">="),
    (r" NOT", ""),
    (r"\b(LOAD|AND|OR)(?= +[PMFT]\d)", r"\1 NOT"),
    (r"\bAND", "OR"),
    (r"\bOR", "AND"),
    (r"ADD", "SUB"),
    (r"SUB", "ADD"),
    (r"OUT", "SET"),
    (r"INC", "DEC"),
    (r"WOR", "WAND"),
    (r"WAND", "WOR"),
]


def inject_typo(line, random):
    """Return `line` with one digit changed, two digits swapped, or a similar mnemonic."""
    step, text = line.split(" ", 1)
    digit_indexes = [match.start() for match in re.finditer(r"\d", text)]
    kind = random.choice(["digit", "digit", "swap", "mnemonic"]) if digit_indexes else "mnemonic"
    if kind == "mnemonic":
        variants = [re.sub(old, new, text, count=1) for old, new in MNEMONIC_SUBSTITUTIONS]
        changed_variants = [variant for variant in variants if variant != text]
        return f"{step} {random.choice(changed_variants or [text])}"
    index = random.choice(digit_indexes)
    if kind == "digit":
        return f"{step} {text[:index]}{random.randrange(10)}{text[index + 1 :]}"
    if index + 1 in digit_indexes:
        text = text[:index] + text[index + 1] + text[index] + text[index + 2 :]
    return f"{step} {text}"


def generate_mutant_plcs(artifacts, plant, random):
    """Yield PLCs with one typo, and its line number. Skip typos that an editor would refuse."""
    lines = artifacts.sources[0].text.split("\n")
    instruction_indexes = [index for index, line in enumerate(lines) if line[:1].isdigit()]
    while True:
        index = random.choice(instruction_indexes)
        if (mutant_line := inject_typo(lines[index], random)) == lines[index]:
            continue
        text = "\n".join([*lines[:index], mutant_line, *lines[index + 1 :]])
        try:
            program = lift_listing(SourceFile("typed", text), plant)
        except PatternccError:
            continue
        yield Plc(artifacts, program), index + 1


class MutantPlcAccess:
    """Register access to a program with a typo, which may not even set its fingerprints."""

    def __init__(self, plc, reference_plc):
        self.plc = plc
        self.address_map = reference_plc.address_map
        self.character_count = 0

    get_word = SoftPlc.get_word

    def read_words(self, address, count):
        self.count_characters(count, READ_OVERHEAD_CHARACTERS)
        return SoftPlc.read_words(self, address, count)

    def write_words(self, address, words, repeatable=True):
        self.count_characters(len(words), WRITE_OVERHEAD_CHARACTERS)
        SoftPlc.write_words(self, address, words)

    def count_characters(self, word_count, frame_overhead):
        frame_count = math.ceil(word_count / get_max_frame_words(ModbusConfig()))
        self.character_count += 2 * word_count + frame_overhead * frame_count

    def set_word(self, word, value):
        self.plc.write_cells(word.cells, value)


def run_commissioning(plc, reference_program, plant, rules):
    """Upload the settings to `plc`, wait for its drain, and run the bench test.

    Return whether all of that passed, the blocks to recheck, and the test's line time in seconds.
    """
    reference_plc = SoftPlc(Plc(plc.artifacts, reference_program), plant)
    access = MutantPlcAccess(plc, reference_plc)
    plc.set_readings(sensor.midpoint_count for sensor in plant.sensors)
    plc.scan()
    with suppress(PatternccError):
        plc.load_settings()
    is_uploaded = not plc.manifest.settings or plc.read_array("live") == plc.manifest.settings
    try:
        for _ in range(MAX_DRAIN_SCANS):
            if Status.DRAINING not in plc.status:
                break
            plc.scan(250)
        result = run_bench_test(access, reference_plc, rules, timeout=0)
    except PatternccError:
        return False, (), 0
    seconds = compute_transmission_seconds(ModbusConfig(), access.character_count)
    return is_uploaded and result.has_passed, result.suspect_blocks, seconds


def measure_detection_rate(table, recipe, typo_count, seed):
    plant = load_plant(EXAMPLE_DIRECTORY / "plant.toml")
    rules = load_rules(EXAMPLE_DIRECTORY / "table5.rules", plant)
    with tempfile.TemporaryDirectory() as directory:
        build = compile_program(rules, plant, "k120s", recipe, table)
        build.save(directory)
        artifacts = read_artifacts(directory)
    program = artifacts.lift_program(plant).program
    has_passed, _, seconds = run_commissioning(Plc(artifacts, program), program, plant, rules)
    assert has_passed, "the correct program fails"
    blocks = parse_listing_blocks(artifacts.sources[0].text)
    sections_by_line = {number: block.section for block in blocks for number in block.line_numbers}
    counts = Counter()
    mutants = generate_mutant_plcs(artifacts, plant, Random(seed))
    for plc, line_number in itertools.islice(mutants, typo_count):
        has_passed, suspect_blocks, _ = run_commissioning(plc, program, plant, rules)
        is_in_detector = sections_by_line[line_number] == DETECTOR_SECTION_TITLE
        for part in ("all", "detector" if is_in_detector else "rest"):
            counts[part, "injected"] += 1
            counts[part, "detected"] += not has_passed
        counts["located"] += any(line_number in block.line_numbers for block in suspect_blocks)
    return build.steps, seconds, counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--typos", type=int, default=200, help="the number for each program")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    # This clock advances with each poll, so a busy computer cannot make a correct program fail.
    clock = SimpleNamespace(monotonic=itertools.count(step=0.01).__next__, sleep=lambda _: None)
    print("| Program | Steps | Line time | Caught | In the detector | Elsewhere | Rung named |")
    print("|---|---|---|---|---|---|---|")
    for name, table, recipe in (
        ("inline", False, None),
        ("table", True, None),
        ("table with a recipe", True, EXAMPLE_DIRECTORY / "immersion.toml"),
    ):
        with (
            patch.object(plc_client, "time", clock),
            patch.object(differential_tester, "time", clock),
            patch.object(heartbeat, "time", clock),
        ):
            steps, seconds, counts = measure_detection_rate(
                table, recipe, arguments.typos, arguments.seed
            )
        parts = ("all", "detector", "rest")
        ratios = [(counts[part, "detected"], counts[part, "injected"]) for part in parts]
        ratios.append((counts["located"], counts["all", "detected"]))
        cells = (f"{count} of {total} ({count / max(1, total):.0%})" for count, total in ratios)
        print(f"| {name} | {steps:,} | {seconds:.0f} s | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
