"""`simplify` removes redundant predicates and rules, and nothing else."""

import pytest

from tests.random_rules import PLANT


@pytest.mark.parametrize(
    ("rules", "expected_rules", "reason"),
    [
        ("IF A1 <= 1 AND A1 < 1 AND A1 <> 2 THEN leak", ["IF A1 < 1 THEN leak"], "implies it"),
        ("IF A1 > 1 AND A1 <= 1 THEN leak", [], "no valid reading"),
        ('IF t = "x" AND t <> "y" THEN leak', ['IF t = "x" THEN leak'], "implies it"),
        (
            "IF A1 > 1 AND A2 > 1 THEN leak\nIF A2 > 1 AND A1 > 1 THEN leak WEIGHT 2, block",
            ["IF A1 > 1 AND A2 > 1 THEN leak WEIGHT 3, block"],
            "R1 has the same tests",
        ),
        (
            "DEFAULT block\nIF A1 > 1 THEN leak\nIF A1 > 1 THEN leak WEIGHT -1",
            ["IF A1 > 1 THEN leak WEIGHT 0"],
            "same tests",
        ),
        (
            "IF A1 > 1 THEN leak\nIF A1 > 2 THEN leak",
            ["IF A1 > 1 THEN leak", "IF A1 > 2 THEN leak"],
            "rules: 2 -> 2",
        ),
        (
            "ORDERED\nIF A1 > 1 THEN leak\nIF A1 > 2 AND A2 > 0 THEN block",
            ["IF A1 > 1 THEN leak"],
            "R1 always matches first",
        ),
    ],
)
def test_simplify_reports_what_it_removed(rules, expected_rules, reason, cli, tmp_path):
    (tmp_path / "a.rules").write_text(rules)
    result = cli("simplify", tmp_path / "a.rules", "-o", tmp_path / "b.rules")
    lines = (tmp_path / "b.rules").read_text().splitlines()
    assert [line for line in lines if line.startswith("IF")] == expected_rules
    assert reason in result.stdout
    assert [line.split()[0] for line in lines[:2]] == ["SENSORS", "CLASSES"]


def test_the_range_decides_a_vote_but_never_moves_an_alarm_to_an_earlier_second(cli, tmp_path):
    condition = "A1 <= 0.0 AND B5 <= 9"
    (tmp_path / "a.rules").write_text(f"IF {condition} THEN leak\nALARM IF {condition} THEN low")
    (tmp_path / "plant.toml").write_text(PLANT)
    cli("simplify", tmp_path / "a.rules", "--plant", tmp_path / "plant.toml", "-o", tmp_path / "b")
    assert (tmp_path / "b").read_text().splitlines()[-2:] == [
        "IF A1 <= 0 THEN leak",
        "ALARM IF A1 <= 0 AND B5 <= 9 THEN low",
    ]
