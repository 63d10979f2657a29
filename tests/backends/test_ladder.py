"""The ladder drawings show the same instructions as the listing."""

import re
import xml.etree.ElementTree as ElementTree
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from patterncc.api.compiling import compile_program
from patterncc.api.inputs import load_plant
from patterncc.backends.ladder.drawing import draw_networks, render_ladder_text
from patterncc.backends.ladder.network import ContactGroup, LadderCoil, LadderContact, LadderNetwork

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples" / "bioreactor"
CONTACT = re.compile(r"(?:LOAD|AND|OR)( NOT|D?[<=>]+)? (.*)")


@pytest.fixture(scope="module", params=[("k120s", False), ("k120s", True), ("xgb", True)], ids=str)
def files(request):
    target, table = request.param
    rules, plant, recipe = (
        EXAMPLE_DIRECTORY / name for name in ("table5.rules", "plant.toml", "immersion.toml")
    )
    build = compile_program(rules, replace(load_plant(plant), cpu="XBC-H"), target, recipe, table)
    return {name.removeprefix("xgb-"): text for name, text in build.files.items()}


def list_symbols(listing):
    """Yield the step of each instruction of `listing`, with its shape and label in a ladder."""
    for step, *tokens in (line.split() for line in listing.splitlines() if line[:1].isdigit()):
        text = " ".join(tokens)
        if text in ("AND LOAD", "OR LOAD"):
            continue
        if tokens[0] == "OUT":
            yield int(step), "coil", tokens[1]
        elif not (contact := CONTACT.fullmatch(text)):
            yield int(step), "box", text
        elif shape := {None: "open", " NOT": "closed"}.get(contact[1]):
            yield int(step), shape, contact[2]
        else:
            yield int(step), "box", f"{contact[1]} {contact[2]}"


def count_symbols_by_rung(listing, steps):
    """Return the symbols of each rung of `listing`. The rungs start at `steps`."""
    rungs = {step: Counter() for step in steps}
    for step, shape, label in list_symbols(listing):
        rungs[max(first for first in steps if first <= step)][shape, label] += 1
    return rungs


def get_shape(element):
    if element.tag.endswith("rect"):
        return "box"
    path_commands = element.get("d")
    if "q" in path_commands:
        return "coil"
    return "closed" if "l" in path_commands else "open"


def test_each_rung_of_the_svg_holds_its_instructions(files):
    drawn_symbols = {}
    for group in ElementTree.fromstring(files["ladder.svg"]).findall("{*}g"):
        drawn_symbols[int(group.find("{*}text[@class='step']").text)] = Counter(
            (get_shape(shape_element), text.text)
            for shape_element, text in zip(group, group[1:], strict=False)
            if text.tag.endswith("text") and not text.get("class")
        )
    assert drawn_symbols == count_symbols_by_rung(files["program.lst"], list(drawn_symbols))


def test_each_rung_of_the_text_holds_its_instructions(files):
    shape_patterns = {
        "open": r"\| (\w+) \|",
        "closed": r"\|/(\w+) \|",
        "coil": r"\( (\w+) \)",
        "box": r"\[(.*?)\]",
    }
    drawn_symbols = {}
    for step, row in re.findall(r"(?m)^(\d+|    ) \|(?! \S| {3}\w)(.+)", files["ladder.txt"]):
        if step.strip():
            rung = drawn_symbols[int(step)] = Counter()
        for shape, pattern in shape_patterns.items():
            rung.update((shape, label) for label in re.findall(pattern, row))
    assert drawn_symbols == count_symbols_by_rung(files["program.lst"], list(drawn_symbols))


def test_each_incoming_arrow_follows_an_outgoing_arrow(files):
    arrows = re.findall(r"(?m)(^[\d ]{5}\|  >>)|->>$", files["ladder.txt"])
    assert arrows and [bool(incoming_arrow) for incoming_arrow in arrows] == [False, True] * (
        len(arrows) // 2
    )


def test_a_network_is_drawn_without_any_vendor_instruction():
    seal_in = ContactGroup(True, (LadderContact("Start"), LadderContact("Pump")))
    network = LadderNetwork(
        step_number=7,
        contacts=ContactGroup(False, (seal_in, LadderContact("Stop", is_normally_closed=True))),
        outputs=(LadderCoil("Pump"),),
    )
    lines = render_ladder_text(draw_networks([network]), []).splitlines()
    assert [re.sub("-+", "-", line) for line in lines[-2:]] == [
        "0007 |-| Start |-+-|/Stop |-( Pump )",
        "     |-| Pump |-+",
    ]
