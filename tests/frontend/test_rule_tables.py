"""Tests the parsing of the paper's pattern tables, in each format that pasting can give."""

import pytest

from patterncc.frontend.rules.parser import parse_rules, read_rules
from patterncc.support.diagnostics import InputError

TABLE = (
    "Class\tContrast Pattern\tSupp\n"
    "fault 1\t[Pfv5 ≤ 0.02] ∧ [deltaPs70 > -0.02]\t85%\n"
    "normal\t[Ps(51) > 0.10]\t80%\n"
)
RULES = (
    'IF Pfv5 <= 0.02 AND deltaPs70 > -0.02 THEN "fault 1" WEIGHT 85\n'
    "IF Ps51 > 0.1 THEN normal WEIGHT 80\n"
)
MULTIPLE_DB_TABLE = (
    "DB\tContrast Pattern\tClass\tSupp\n"
    "Rig 1\t[Ps(1) ≤ 0.09]\tnormal\t88%\n"
    "\t[Ps(2) > 0.09]\tfault 2\t100%\n"
    "Rig 2\t[Ps(3) ≤ 0.11]\tnormal\t84%\n"
)
TABLE_VARIANTS = {
    "as is": TABLE,
    "spaces": TABLE.replace("\t", " "),
    "minus sign": TABLE.replace("-", "−"),
    "caption": f"Table 5. Examples of patterns\nfrom our database.\n\n{TABLE}",
    "title": f"Vessel 2, March\n{TABLE}",
    "no header": TABLE.partition("\n")[2],
    "smart quotes": TABLE.replace("fault 1", "“fault 1”"),
    "csv": TABLE.replace("\t", ","),
    "spanish excel": TABLE.replace("\t", ";").replace(".", ",").replace("%", " %") + ";;\n",
    "markdown": TABLE.replace("\t", " | ").replace("Supp\n", "Supp\n|---|---|---|\n"),
    "no-break space": TABLE.replace("fault 1", "fault\u00a01"),
    "other columns": "Supp;Note;Class;Pattern\n"
    "85%;new;fault 1;[Pfv5 ≤ 0.02] ∧ [deltaPs70 > -0.02]\n"
    "80%;;normal;[Ps(51) > 0.10]\n",
    "wrapped": TABLE.replace("∧ ", "∧\n"),
    "latex": TABLE.replace("≤", "\\le").replace("∧", "\\wedge").replace("\t[", "\t$\\left["),
}


@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_a_table_parses_to_the_equivalent_rules(variant):
    assert parse_rules(TABLE_VARIANTS[variant]) == parse_rules(RULES)


def test_a_table_mixes_with_ordinary_lines():
    before, after = "SENSORS Ps, Pfv\n", "ALARM IF [Ps10 ≤ 0.13] THEN leak\nDEFAULT normal\n"
    assert parse_rules(before + TABLE + after) == parse_rules(before + RULES + after)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[Pfv5", "Pfv5", "opening bracket"),
        ("0.10]", "0.10", "closing bracket"),
        ("[Pfv5 ≤ 0.02]", "Pfv5 ≤ 0.02", "no brackets"),
        ("∧ [deltaPs70 > -0.02]", "AND deltaPs70 > -0.02", "no brackets"),
        ("\t80%", "", "no support"),
        ("normal", "", "no class"),
        ("normal", "2\tnormal", "cell too many"),
        ("80%", "17\t80%", "cell too many"),
        ("[Ps(51)", "¬[Ps(51)", "no brackets"),
        ("80%", "<1%", "no support"),
    ],
)
def test_a_malformed_row_is_refused(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_rules(TABLE.replace(old, new))


def test_a_number_at_the_end_of_a_class_is_not_a_support():
    with pytest.raises(InputError, match="no support"):
        parse_rules(MULTIPLE_DB_TABLE.replace("\t100%", "\t"), db="Rig 1")


@pytest.mark.parametrize(("cell", "weight"), [("-85", "-85"), ("-85%", "-85"), ('"8,5%"', "8.5")])
def test_a_support_may_be_negative_or_have_a_decimal_comma(cell, weight):
    assert parse_rules(TABLE_VARIANTS["csv"].replace("85%", cell)) == parse_rules(
        RULES.replace("85", weight)
    )


def test_an_alarm_without_its_keywords_is_not_a_row():
    with pytest.raises(InputError, match="IF .* THEN"):
        parse_rules("ALARM [Ps10 ≤ 0.13] leak")


@pytest.mark.parametrize(
    "text",
    [
        *(MULTIPLE_DB_TABLE.replace("\t", separator) for separator in "\t ,;|"),
        MULTIPLE_DB_TABLE.partition("\n")[2],
    ],
)
def test_a_table_of_several_rule_sets_requires_db(cli, tmp_path, text):
    table, output = tmp_path / "table.tsv", tmp_path / "out.rules"
    table.write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match='import .*table.tsv --db "Rig 1"'):
        read_rules(table)
    assert '"Rig 2"' in cli("import", table, "--db", "Rig 3", "-o", output).stderr
    assert cli("import", table, "--db", "rig 1", "-o", output).status == 0
    expected = 'IF Ps1 <= 0.09 THEN normal WEIGHT 88\nIF Ps2 > 0.09 THEN "fault 2" WEIGHT 100'
    assert read_rules(output) == parse_rules(expected)


def test_the_published_tables_are_parsed(shared):
    table5_rules = read_rules(shared / "patterns" / "table5.tsv")
    assert [rule.votes[0].weight for rule in table5_rules.rules] == [85, 49, 39, 40, 44, 67, 80]
    assert table5_rules.test_count == 28
    for name, db, count in (("table6", "Pineapple", 8), ("table7", "Fault", 6)):
        text = (shared / "patterns" / f"{name}.tsv").read_text(encoding="utf-8")
        for number in range(1, count + 1):
            assert parse_rules(text, db=f"{db} {number}").classes == ("normal", "failure")
