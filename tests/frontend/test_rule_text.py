"""Tests the rule language: valid syntax, errors, and round trips through the formatter."""

import subprocess
import sys
from fractions import Fraction

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from patterncc.api.inputs import load_cycles, load_rules
from patterncc.frontend.rules.parser import parse_rules, read_rules
from patterncc.ir.features import (
    LAST_SAMPLE,
    MeanDifference,
    Window,
    WindowMean,
    make_delta_feature,
    make_sample_feature,
    make_scalar_feature,
)
from patterncc.ir.interpreter import evaluate_rules
from patterncc.ir.plant import Plant, Scale, Sensor
from patterncc.ir.rules import Predicate, Relation, Rule, RuleSet, Vote
from patterncc.support.diagnostics import InputError


def make_sensor(name, unit="bar", max_count=4000, **fields):
    scale = Scale((Fraction(0), Fraction(1)), (0, max_count))
    return Sensor(name, unit, scale, valid_counts=(1, max_count - 1), address="", **fields)


PLANT = Plant(
    sample_count=70,
    sensors=(
        make_sensor("Ps"),
        make_sensor("Pfv"),
        make_sensor("Coarse", max_count=100),
        make_sensor("air temp", unit="C"),
        make_sensor("mode", is_scalar=True, nominal_values=("push", "rest")),
    ),
    classes=("leak", "normal", "none"),
)


def parse_feature(text, directives="", **context):
    rules = parse_rules(f"{directives}\nIF {text} > 0 THEN leak", **context)
    return rules.rules[0].predicates[0].feature


def make_cycles(*columns):
    return load_cycles(pd.DataFrame({column: [1.0] for column in columns}))


def test_every_statement_is_read():
    rules = parse_rules(
        "# Vessel 2\n#\n"
        'sensors Ps, Pfv\nCLASSES "fault 6", normal\nDefault normal\nDECIDE AT 20\n'
        'ALARM IF Ps30 ≤ 0.13 THEN "line leak"\n'
        'IF Pfv8 != −0,5 THEN "fault 6" WEIGHT 67, normal WEIGHT -0.25 # support 80.0%, old\n'
        "# between\nIF TRUE THEN normal\n"
    )
    votes = Vote("fault 6", Fraction(67)), Vote("normal", Fraction(-1, 4))
    assert rules == RuleSet(
        rules=(
            Rule((Predicate(make_sample_feature("Pfv", 8), Relation.NE, Fraction(-1, 2)),), votes),
            Rule((), (Vote("normal"),)),
        ),
        classes=("fault 6", "normal"),
        sensors=("Ps", "Pfv"),
        alarms=(
            Rule(
                (Predicate(make_sample_feature("Ps", 30), Relation.LE, Fraction(13, 100)),),
                alarm="line leak",
            ),
        ),
        default="normal",
        decide_at=20,
    )
    first = rules.rules[0]
    assert (rules.heading, first.number, first.support, first.note) == ("Vessel 2\n", 2, 0.8, "old")
    assert (first.predicates[0].location.line, first.predicates[0].location.column) == (8, 4)


@pytest.mark.parametrize(
    "context", [{}, {"plant": PLANT}, {"cycles": make_cycles("Ps1", "Ps2", "Ps48")}]
)
@pytest.mark.parametrize("text", ["Ps48", "Ps(48)", "Ps[48]", "Ps_48", '"Ps"(48)', "Ps048"])
def test_each_sample_syntax_gives_the_same_feature(text, context):
    assert parse_feature(text, **context) == make_sample_feature("Ps", 48)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pS48", make_sample_feature("Ps", 48)),
        ("DELTAps48", make_delta_feature("Ps", 48)),
        ("Δps(48)", make_delta_feature("Ps", 48)),
        ("“Air Temp”(3)", make_sample_feature("air temp", 3)),
        ("air_temp3", make_sample_feature("air temp", 3)),
        ("deltaPfv1", MeanDifference(Window("Pfv", 1, 1), Window("Ps", 70, 70))),
        ("Ps10 - Ps5", MeanDifference(Window("Ps", 10, 10), Window("Ps", 5, 5))),
        ("mean(Ps1..64)", WindowMean(Window("Ps", 1, 64))),
        ("mean(Ps1..2) - mean(Pfv(3..4))", MeanDifference(Window("Ps", 1, 2), Window("Pfv", 3, 4))),
    ],
)
def test_names_resolve_to_the_plants_sensor_names(text, expected):
    assert parse_feature(text, plant=PLANT) == expected


def test_the_previous_sensor_comes_from_sensors_or_else_the_table():
    cycles = make_cycles(*(f"{name}{index}" for name in "abc" for index in (1, 2, 3)))
    assert parse_feature("deltac1", cycles=cycles).right == Window("b", 3, 3)
    assert parse_feature("deltac1", "SENSORS a, c", cycles=cycles).right == Window("a", 3, 3)
    assert parse_feature("deltac1", "SENSORS a, c").right == Window("a", LAST_SAMPLE, LAST_SAMPLE)
    assert parse_rules("IF c2 > 0 AND a1 > 0 THEN x", cycles=cycles).sensors == ("a", "c")


def test_an_exact_name_has_priority_and_an_ambiguous_name_is_an_error():
    assert parse_feature("co2", "SENSORS co, co2") == make_scalar_feature("co2")
    assert parse_feature("PS1_48", "SENSORS PS, PS1") == make_sample_feature("PS1", 48)
    cycles = make_cycles("P1", "P2", "P12", "P1_1", "P1_2", "P1_3")
    assert parse_feature("P12", cycles=cycles) == make_sample_feature("P", 12)
    with pytest.raises(InputError, match=r"P\(12\) or as P1\(2\)"):
        parse_feature("P12", "SENSORS P, P1")


def test_rules_on_a_series_run_on_a_table_with_only_the_columns_that_they_use():
    cycles = load_cycles(pd.DataFrame({"PS1_48": [1.0, 3.0], "other": [None, None]}))
    rules = load_rules(parse_rules("IF PS1_48 > 2 THEN high"), cycles=cycles)
    assert evaluate_rules(rules, cycles).verdict_names == ["none", "high"]


def test_a_rule_set_is_bound_to_the_plant_and_keeps_its_numbers():
    unresolved_rules = parse_rules(
        "SENSORS PS, PFV\nALARM IF ps1 > 0 THEN a\nIF deltapfv1 > 0 THEN leak"
    )
    (rule,) = load_rules(unresolved_rules, PLANT).rules
    assert (rule.number, rule.predicates[0].feature.right) == (2, Window("Ps", 70, 70))


def test_default_none_is_the_verdict_unless_a_class_has_that_name():
    assert parse_rules("DEFAULT none\nIF a > 1 THEN b").default is None
    assert parse_rules("DEFAULT none\nIF a > 1 THEN none").default == "none"
    assert parse_rules("IF a > 1 THEN b\nDEFAULT c\nIF a > 2 THEN d").classes == ("b", "c", "d")


def test_a_rule_continues_over_lines_but_not_after_a_comment():
    (rule,) = parse_rules("IF a > 1 AND\n b > 2\n AND c > 3\n THEN x").rules
    assert len(rule.predicates) == 3
    assert len(parse_rules("IF a > 1 THEN x # this AND\nIF b > 1 THEN y").rules) == 2


@pytest.mark.parametrize(
    ("text", "marked_text", "message"),
    [
        ("IF Pvf8 > 0 THEN leak", "Pvf8", 'Did you mean "Pfv"'),
        ("IF Ps80 > 0 THEN leak", "Ps80", "sample 80 is past the end"),
        ("IF mean(Ps68..71) > 0 THEN leak", "mean(Ps68..71)", "sample 71 is past the end"),
        ("IF Ps0 > 0 THEN leak", "Ps0", "no sample 0"),
        ("IF Ps > 0 THEN leak", "Ps", "which one"),
        ("DECIDE AT 71", "71", "past the end"),
        ("DECIDE AT 9\nIF Ps10 > 0 THEN leak", "Ps10 > 0", "after DECIDE AT 9"),
        ("DECIDE AT 9\nIF deltaPfv1 > 0 THEN leak", "deltaPfv1 > 0", "sample 70 comes after"),
        ("IF deltaPs1 > 0 THEN leak", "deltaPs1", "is the first"),
        ("IF deltaCoarse1 > 0 THEN leak", "deltaCoarse1", "unit or count size"),
        ('IF Ps1 - "air temp"(1) > 0 THEN leak', 'Ps1 - "air temp"(1) > 0', "unit or count size"),
        ("IF mean(Ps1..3) - Ps9 > 0 THEN leak", "mean(Ps1..3) - Ps9 > 0", "3 and 1 samples"),
        ("IF mean(Ps1..65) > 0 THEN leak", "mean(Ps1..65)", "at most 64"),
        ("IF Ps1..3 > 0 THEN leak", "Ps1..3", "needs mean"),
        ("IF mode > 0 THEN leak", "mode > 0", "holds words"),
        ('IF mode < "push" THEN leak', 'mode < "push"', "by = or <>"),
        ('IF mode = "psuh" THEN leak', 'mode = "psuh"', 'Did you mean "push"'),
        ('IF Ps1 = "low" THEN leak', 'Ps1 = "low"', "holds numbers"),
        ("CLASSES leak\nIF TRUE THEN Leak", "Leak", 'Did you mean "leak"'),
        ("CLASSES leak, leak", "leak", "twice"),
        ("IF TRUE THEN clog", "clog", "gives no code"),
        ("ORDERED\nIF TRUE THEN leak, normal", "normal", "names one class"),
        ("IF [Ps1 > 0 THEN leak", "THEN", "closing bracket"),
        ("IF Ps1 > 0] THEN leak", "]", "opening bracket"),
        ("IF Ps(1 > 0 THEN leak", ">", "closing bracket"),
        ('IF Ps1 > 0 THEN "leak', '"', "never closed"),
        ("IF Ps1 > 0 OR Ps2 > 0 THEN leak", "OR", "one rule for each"),
        ("IF (Ps1 > 0 OR Ps2 > 0) THEN leak", "OR", "one rule for each"),
        ("IF (Ps1 > 0 AND Ps2 > 0 THEN leak", "THEN", "closing bracket"),
        ("IF NOT Ps1 > 0 THEN leak", "Ps1", "Invert the comparison"),
        ("IF Ps1 > 0 THEN leak ELSE normal", "ELSE", "DEFAULT"),
        ("IF Ps1 => 0 THEN leak", ">", "reversed"),
        ("IF 0 < Ps1 THEN leak", "0", "begins with its sensor"),
        ("IF Ps1 > 0 THEN fault 1", "1", "in quotes"),
        ("IF Ps1 > 1,000 THEN leak", "1,000", "decimals or thousands"),
        ("IF Ps1 > 0 THEN leak WEIGHT 10,5", "10", "point for decimals"),
        ("IF Ps1 > 1e999999999 THEN leak", "1e999999999", "too long or too large"),
        pytest.param(f"IF Ps({'9' * 5000}) > 0 THEN leak", "9" * 5000, "too long", id="digits"),
        ("DEFALT leak\nClass\tPattern\tSupp", "DEFALT", 'Did you mean "DEFAULT"'),
    ],
)
def test_an_error_marks_the_invalid_text(text, marked_text, message):
    with pytest.raises(InputError, match=message) as raised:
        parse_rules(text, "leaks.rules", PLANT)
    location = raised.value.place
    assert (
        text.split("\n")[location.line - 1][location.column - 1 :][: location.length] == marked_text
    )


def test_predicates_can_be_grouped_in_parentheses():
    grouped = parse_rules("IF ((Ps1 > 0) AND (Ps2 > 1 AND [Ps3 > 2])) THEN leak")
    assert grouped == parse_rules("IF Ps1 > 0 AND Ps2 > 1 AND Ps3 > 2 THEN leak")


@pytest.mark.parametrize(
    ("text", "context", "message"),
    [
        ("IF deltaPfv1 > 0 THEN x", {}, "SENSORS"),
        ("IF a > 0 AND a3 > 0 THEN x", {}, "only one sample"),
        ("DEFAULT a\nDEFAULT b", {}, "already given on line 1"),
        ("# nothing", {}, "no rules"),
        ("IF a4 > 0 THEN x", {"cycles": make_cycles("a1", "a2", "a3")}, "no column for sample 4"),
        ("SENSORS a, b", {"cycles": make_cycles("a")}, 'unknown sensor "b"'),
        ("SENSORS a\nIF b > 0 THEN x", {"cycles": make_cycles("a", "b")}, "not in SENSORS"),
        pytest.param("IF TRUE THEN x\n" * 100_001, {}, "more than 100,000", id="rules"),
        pytest.param("IF " + "[" * 200_000, {}, "longer than", id="line"),
    ],
)
def test_an_invalid_file_is_refused(text, context, message):
    with pytest.raises(InputError, match=message):
        parse_rules(text, **context)


def test_an_alarm_can_test_samples_after_the_verdict_and_have_many_predicates():
    condition = " AND ".join(f"Ps{index % 70 + 1} > {index}" for index in range(200))
    assert parse_rules(f"DECIDE AT 5\nALARM IF {condition} THEN a", plant=PLANT).test_count == 200


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    text = 'IF presión3 <= 1 THEN "fuga pequeña"\n'
    (tmp_path / "a.rules").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_rules(tmp_path / "a.rules") == parse_rules(text)


def test_reading_rules_loads_no_array_library():
    code = (
        "import sys, patterncc.api.inputs, patterncc.frontend.rules.parser as text\n"
        "text.parse_rules('IF a > 1 THEN b'); print({'numpy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


AMBIGUOUS_NAMES = [
    "Ps",
    "Ps1",
    "Ps_",
    "PS12",
    "deltaPs",
    "delta",
    "mean",
    "if",
    "a b",
    "x(3)",
    "7",
    "é",
]
SPECIAL_TEXT = st.text("ab1 _\"\\\n\r#,[]<=>$'“∧\t", min_size=1, max_size=6)
NAMES = st.one_of(st.sampled_from([*AMBIGUOUS_NAMES, "none", "THEN", "[a>1] 5%"]), SPECIAL_TEXT)
NUMBERS = st.decimals(-1000, 1000, places=4).map(Fraction)


def normalize_name(name):
    return name.casefold().replace(" ", "_")


@st.composite
def generate_rule_set(draw):
    sensors = draw(st.lists(NAMES, min_size=2, max_size=5, unique_by=normalize_name))
    classes = draw(st.lists(NAMES, min_size=1, max_size=3, unique=True))
    nominal, *series = sensors
    is_ordered = draw(st.booleans())

    def draw_window(length):
        first = draw(st.integers(1, 130))
        return Window(draw(st.sampled_from(series)), first, first + length - 1)

    def draw_predicate():
        length = draw(st.sampled_from([1, 1, 5]))
        window = draw_window(length)
        features = [
            WindowMean(window),
            MeanDifference(window, draw_window(length)),
            make_delta_feature(window.sensor, window.last + 1),
        ]
        numeric = Predicate(
            draw(st.sampled_from(features)), draw(st.sampled_from(Relation)), draw(NUMBERS)
        )
        if draw(st.integers(0, 3)):
            return numeric
        return Predicate(make_scalar_feature(nominal), Relation.NE, draw(NAMES))

    def draw_rule(**outcome):
        predicates = tuple(draw_predicate() for _ in range(draw(st.integers(0, 3))))
        return Rule(predicates, note=draw(SPECIAL_TEXT), **outcome)

    vote = st.builds(Vote, st.sampled_from(classes), NUMBERS)
    votes = st.lists(vote, min_size=1, max_size=1 if is_ordered else 3).map(tuple)
    return RuleSet(
        rules=tuple(draw_rule(votes=draw(votes)) for _ in range(draw(st.integers(0, 3)))),
        classes=tuple(classes),
        sensors=tuple(sensors),
        alarms=(draw_rule(alarm=draw(NAMES)),),
        default=draw(st.sampled_from([None, *classes])),
        is_ordered=is_ordered,
        heading=draw(SPECIAL_TEXT),
    )


@settings(max_examples=250)
@given(generate_rule_set())
def test_formatted_rules_round_trip(rules):
    assert parse_rules(rules.format_source()) == rules


WORDS = """IF THEN AND ALARM WEIGHT SENSORS CLASSES DEFAULT ORDERED DECIDE AT TRUE mean( ) ( [ ] , -
.. <= = ∧ Ps1 Ps deltaPfv1 mode "push" " 0 1e5 0,5 85% # $ \\le DB Pattern Class Supp leak"""
FRAGMENTS = [*WORDS.split(), "\n", "\t", "IF Ps1 >", "[Ps1 > 0]", "0 THEN leak"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS)))
@example(["IF Ps1 >", "0 THEN leak"])  # the two examples guarantee that both branches run
@example(["IF Ps1 >"])
def test_any_text_gives_an_error_with_a_hint_or_rules_that_round_trip(fragments):
    for plant in (None, PLANT):
        try:
            rules = parse_rules(" ".join(fragments), plant=plant)
        except InputError as error:
            assert error.place and error.remedy
        else:
            assert rules.rules == parse_rules(rules.format_source(), plant=plant).rules
