"""Inputs that several test modules compile."""

from pathlib import Path

GOLDEN_DIRECTORY = Path(__file__).parents[2] / "golden"
TABLE5_PLANT = (GOLDEN_DIRECTORY / "table5" / "plant.toml").read_text(encoding="utf-8")
TABLE5_RULES = (GOLDEN_DIRECTORY / "table5" / "table5.rules").read_text(encoding="utf-8")
# Class names that collide as identifiers, or that look like code, markup or a formula.
EDGE_CASE_NAMES = [
    *("END_IF", "Verdict", "leak", "Leak", "le-ak", "le ak", "fuga válvula", "漏れ", "詰まり"),
    *("*) Verdict := 9; (*", "a\n0001  OUT P0040", "{pragma}", "// x /* y */", "<b>&amp;'\""),
    *("=1+1", "1", "__", "x" * 300, "none", "T#1s", "\\"),
]
