"""Prepares a compiled program for the report: its resource usage, its checks and its rungs."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar
from xml.etree import ElementTree


@dataclass(frozen=True)
class ProgramSection:
    target: str
    step_count: int | None
    files: Mapping[str, str]
    budget_lines: Sequence[str]
    notes: Sequence[str]
    status: str = "not checked"  # or "proven", "tested" or "failed"
    check_results: Sequence[str] = ()
    unchecked_items: Sequence[str] = ()
    assumptions: Sequence[str] = ()  # of the proof
    MAX_RUNGS: ClassVar[int] = 400

    @property
    def resource_usage(self) -> list[tuple[str, str, float | None]]:
        """The resource, the amount and the used fraction of the PLC's capacity, for each line."""
        parts = (line.rpartition(": ") for line in self.budget_lines)
        return [(name, amount, _parse_used_fraction(amount)) for name, _, amount in parts]

    @property
    def file_digests(self) -> dict[str, str]:
        """The SHA-256 of each file, as sha256sum or certutil prints it, for the sign-off."""
        return {
            name: hashlib.sha256(text.encode()).hexdigest() for name, text in self.files.items()
        }

    @property
    def rung_drawings(self) -> list[str]:
        """A separate SVG element for each rung, so that a page never breaks inside one.

        ElementTree escapes all text in them, so the template inserts them unescaped.
        """
        sources = [text for name, text in self.files.items() if name.endswith("ladder.svg")]
        if not sources:
            return []
        ladder = ElementTree.fromstring(sources[0])
        for element in ladder.iter():
            element.tag = element.tag.rpartition("}")[2]  # HTML takes no XML namespaces.
        rungs = ladder.findall("g")
        origins = [re.findall(r"[\d.]+", rung.attrib["transform"]) for rung in rungs]
        bottoms = [*(float(top) for _, top in origins[1:]), float(ladder.attrib["height"])]
        drawings: list[str] = []
        for rung, (rail_x, top), bottom in zip(rungs, origins, bottoms, strict=True):
            view_box = f"0 {top} {ladder.attrib['width']} {bottom - float(top):g}"
            svg = ElementTree.Element("svg", {"class": "ladder", "viewBox": view_box})
            svg.append(rung)
            if not drawings:  # One copy of the style sheet applies to the entire page.
                svg.extend(ladder.findall("style"))
            ElementTree.SubElement(
                svg, "path", d=f"M{rail_x} {top}V{bottom}", style="stroke-width:2"
            )
            drawings.append(ElementTree.tostring(svg, encoding="unicode"))
        return drawings[: self.MAX_RUNGS]


def _parse_used_fraction(amount: str) -> float | None:
    """Parse an `amount` such as "1,200 of 10,000", or return None if it states no capacity."""
    match = re.match(r"(\d+) of (\d+)", amount.replace(",", ""))
    return min(1, int(match[1]) / max(1, int(match[2]))) if match else None
