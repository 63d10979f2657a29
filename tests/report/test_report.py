"""Tests the content of the reports, and their layout in a real browser."""

import hashlib
import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from patterncc import ErrorCode
from patterncc.api import campaigns
from patterncc.api.evaluating import evaluate
from patterncc.api.explaining import explain
from patterncc.api.reporting import report_campaign, report_rules
from patterncc.api.simulating import simulate
from patterncc.conformance.result import VerificationFailure, VerificationResult
from patterncc.ir.formatting import quote_text
from patterncc.support.diagnostics import CheckError
from tests.report.examples import PLANT_PATH, make_cycle_table, write_input_file

MARKUP = "</title><img src=x onerror=alert(1)><b>&amp; $x^2$ {{7*7}} \"'"
FORMULA = "=SUM(A1:A9)"
RULES = f"""DEFAULT normal
IF Ps10 <= 0.13 AND mean(Pfv5..8) - mean(Ps5..8) > -0.07 THEN {quote_text(MARKUP)} WEIGHT 5
IF Pfv38 > 0.11 THEN blockage
ALARM IF Ps10 <= 0.1 THEN "central line leak"
"""


def parse_page(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def get_text(element):
    return " ".join(element.get_text(" ").split())


def create_campaign(directory):
    for name in ("campaign.toml", "plant.toml", "immersion.toml"):
        shutil.copy(PLANT_PATH.parent / name, directory)
    with (directory / "campaign.toml").open("a", encoding="utf-8") as setup:
        setup.write(f'\n[[target]]\nname = "air"\nunit = {json.dumps(MARKUP)}\ngoal = "min"\n')
    campaigns.new_campaign(directory / "campaign.toml", path := directory / "trials.campaign")
    return path


@pytest.fixture(scope="module")
def page_directory(tmp_path_factory):
    """Write each kind of page, with HTML markup in a name, and return their directory."""
    page_directory = tmp_path_factory.mktemp("pages")
    plant = PLANT_PATH.read_text(encoding="utf-8").replace('"fault 6"', json.dumps(MARKUP))
    plant, rules = (
        write_input_file(page_directory, plant, "rig.toml"),
        write_input_file(page_directory, RULES),
    )
    data = simulate(cycles=140).replace({"label": {"fault 6": MARKUP}})
    report_rules(rules, page_directory / "rules.html", data=data, plant=plant, curves=False)
    explain(rules, data, int(data["Ps10"].idxmin()) + 1, plant, page_directory / "explanation.html")
    escaped_labels_table = make_cycle_table(levels={"normal": 0.5, MARKUP: 0.2, FORMULA: 0.8})
    verdicts_path = page_directory / "verdicts.csv"
    evaluate(
        escaped_labels_table,
        page_directory / "evaluation.html",
        folds=2,
        unseen=True,
        verdicts=verdicts_path,
    )
    path = create_campaign(page_directory)
    for _ in range(2):
        trials = campaigns.ask(path).trials
        numbers = [trial.number for trial in trials]
        times = [trial.settings["immerse"] for trial in trials]
        shoots = [30 - (time - 5) ** 2 for time in times]
        results = {"trial": numbers, "shoots": shoots, "air": times}
        campaigns.tell(path, pd.DataFrame(results))
    report_campaign(path, page_directory / "campaign.html")
    return page_directory


PAGES = ["rules", "explanation", "evaluation", "campaign"]


def test_the_report_describes_each_rule_and_draws_each_predicate(page_directory):
    report = parse_page(page_directory / "rules.html")
    text = get_text(report)
    assert "Ps at 10 s is at most 0.13 bar" in text and "Simulated data" in text
    assert "mean Pfv over 5 to 8 s minus mean Ps over 5 to 8 s is above -0.07 bar" in text
    assert [marker.title.text[:2] for marker in report.select("path.test")] == [
        "R1",
        "R1",
        "R2",
        "R3",
    ]
    assert len(report.select("svg.ladder")) > 20 and "MEMORY MAP" in text
    proven, _, tested = text.partition("The proof assumes")[2].partition(" Tested ")
    assert "simulated PLC" in tested and "simulated PLC" not in proven
    assert "Not checked" in text and "A real PLC" in text


def test_a_predicate_marker_is_drawn_at_its_time_and_threshold(page_directory):
    marker = parse_page(page_directory / "rules.html").select_one("path.test")
    ticks = {tick.text: tick for tick in marker.parent.select("text.tick")}
    start, height, end = map(float, re.findall(r"[\d.]+", marker["d"])[:3])
    assert (start + end) / 2 == pytest.approx(float(ticks["10"]["x"]), abs=0.2)
    low, high = (float(ticks[level]["y"]) - 3.5 for level in ("0.10", "0.14"))
    assert height == pytest.approx(low + 0.75 * (high - low), abs=0.3)


def test_the_signed_digests_are_those_of_the_files_that_compile_writes(
    cli, page_directory, tmp_path
):
    cli(
        "compile",
        page_directory / "own.rules",
        "--plant",
        page_directory / "rig.toml",
        "-o",
        tmp_path,
    )
    text = get_text(parse_page(page_directory / "rules.html"))
    assert hashlib.sha256((tmp_path / "program.lst").read_bytes()).hexdigest() in text


def test_the_other_pages_hold_their_charts(page_directory):
    def get_chart_titles(name):
        return {
            svg["aria-label"] for svg in parse_page(page_directory / f"{name}.html").select("svg")
        }

    assert {"ROC", "sample of the verdict", "P"} <= get_chart_titles("evaluation")
    assert {
        "Results by round",
        "Pareto front",
        "immerse",
        "Timing of immersion",
    } <= get_chart_titles("campaign")
    assert get_chart_titles("explanation") == {"Ps", "Pfv", "Pfll"}


def test_rules_are_never_scored_on_the_cycles_that_they_were_mined_from(cli, tmp_path):
    data, rules = (
        write_input_file(tmp_path, make_cycle_table(90, noise=0.25)),
        tmp_path / "mined.rules",
    )
    training_accuracy = cli("mine", data, "-o", rules, "--no-trial", "--json").json["accuracy"]
    result = cli("report", rules, "--data", data, "-o", tmp_path / "a.html", "--json").json
    assert result["balanced_accuracy"] < training_accuracy
    text = get_text(parse_page(tmp_path / "a.html"))
    assert "cannot score them" in text and "Accuracy against decision time" in text


def test_newer_cycles_give_the_scores_and_the_drift(cli, tmp_path):
    rules = write_input_file(
        tmp_path, "DEFAULT normal\nIF P5 < 0.35 THEN leak\nIF P5 > 0.65 THEN blockage"
    )
    old, new = (
        make_cycle_table(),
        make_cycle_table(levels={"normal": 0.5, "leak": 0.4, "blockage": 0.8}),
    )
    files = (
        "--data",
        write_input_file(tmp_path, old),
        "--test",
        write_input_file(tmp_path, new, "new.csv"),
    )
    result = cli("report", rules, *files, "--no-curves", "-o", tmp_path / "a.html", "--json").json
    assert result["caught"] == 0.5
    assert re.search(
        "0.0% was 100.0% .{,30} support fell", get_text(parse_page(tmp_path / "a.html"))
    )


def test_the_same_input_gives_the_same_bytes_in_any_directory(cli, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        data = write_input_file(tmp_path / name, make_cycle_table(noise=0.1))
        cli("evaluate", data, "--folds", 2, "-o", tmp_path / name / "r.html")
    assert (tmp_path / "a/r.html").read_bytes() == (tmp_path / "b/r.html").read_bytes()


def test_the_program_status_reflects_its_verification_result(tmp_path):
    rules, output = (
        write_input_file(tmp_path, 'IF Ps10 <= 0.13 THEN "fault 6"'),
        tmp_path / "a.html",
    )
    assert report_rules(rules, output, plant=PLANT_PATH, verify=False).program == "not checked"
    assert "Nothing was checked" in get_text(parse_page(output))
    failed = VerificationResult(
        failure=VerificationFailure(
            "k120s", CheckError("the verdict is wrong", code=ErrorCode.CHECK_FAILED)
        )
    )
    assert report_rules(rules, output, plant=PLANT_PATH, verify=failed).program == "failed"
    assert "Do not use it" in get_text(parse_page(output))


def test_a_campaign_without_results_and_rules_without_data_still_get_a_report(cli, tmp_path):
    assert cli("report", create_campaign(tmp_path), "-o", tmp_path / "a.html").status == 0
    assert "has a result yet" in get_text(parse_page(tmp_path / "a.html"))
    assert cli("report", write_input_file(tmp_path, RULES), "-o", tmp_path / "a.html").status == 0
    assert "Ps at sample 10 is at most 0.13" in get_text(parse_page(tmp_path / "a.html"))


def test_nominal_constant_and_blank_columns_are_reported(cli, tmp_path):
    frame = make_cycle_table(kind=["steel", "glass"] * 30, flat=0.0).assign(P6=0.0)
    frame.loc[0, "P2"] = None
    rules = 'IF kind = "glass" AND flat <= 0 THEN leak\nIF deltaP6 = 0 THEN "never seen"'
    files = (write_input_file(tmp_path, rules), "--data", write_input_file(tmp_path, frame))
    assert cli("report", *files, "--no-curves", "-o", tmp_path / "a.html").status == 0
    assert 'kind is "glass"' in get_text(parse_page(tmp_path / "a.html"))
    assert not re.search(r"\b(nan|inf|None)\b", (tmp_path / "a.html").read_text(encoding="utf-8"))


def test_a_typo_in_the_output_path_cannot_overwrite_the_rules(cli, tmp_path):
    rules = write_input_file(tmp_path, RULES)
    assert cli("report", rules, "-o", rules).status == 2
    assert rules.read_text(encoding="utf-8") == RULES


def test_a_formula_in_a_class_name_is_escaped_in_the_verdict_table(page_directory):
    assert set(pd.read_csv(page_directory / "verdicts.csv")["verdict"]) == {
        "normal",
        MARKUP,
        f"'{FORMULA}",
    }


@pytest.mark.parametrize("name", PAGES)
def test_a_page_has_no_external_references(page_directory, name):
    report = parse_page(page_directory / f"{name}.html")
    assert not report.select("script, img, iframe, object, image, use, [src]")
    assert all(tag["href"].startswith(("#", "data:")) for tag in report.select("[href]"))
    assert not re.search(r"url\(|@import", str(report))


@pytest.fixture(scope="module")
def chromium(page_directory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not on the PATH")
    disabled_features = ["background-networking", "component-update", "sync", "gpu", "quic"]
    flags = [
        "--headless",
        "--no-first-run",
        *(f"--disable-{feature}" for feature in disabled_features),
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    flags += [f"--user-data-dir={page_directory / 'profile'}", "--allow-file-access-from-files"]

    def run_chromium(path, *options):
        command = [program, *flags, *options, path.as_uri()]
        return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout

    return run_chromium


# The pages allow no script, so a wrapper page measures them in iframes.
MEASUREMENT_PAGE = """<meta charset="utf-8"><pre></pre>%s<script>
const outside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1;
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentWindow: w, contentDocument: d}) => ({
    text: d.body.textContent,
    requests: w.performance.getEntriesByType("resource").length,
    overflow: d.documentElement.scrollWidth - d.documentElement.clientWidth,
    tallest_row: Math.max(...[...d.querySelectorAll("tr")].map(row => row.offsetHeight)),
    clipped: [...d.querySelectorAll(".chart text")].filter(text =>
      outside(text.getBoundingClientRect(), text.ownerSVGElement.getBoundingClientRect())
    ).map(text => text.textContent),
  })));
</script>"""


@pytest.fixture(scope="module")
def measurements(page_directory, chromium):
    frames = "".join(f'<iframe src="{name}.html" width="1280"></iframe>' for name in PAGES)
    dumped = chromium(
        write_input_file(page_directory, MEASUREMENT_PAGE % frames, "measure.html"), "--dump-dom"
    )
    result = json.loads(BeautifulSoup(dumped, "html.parser").pre.text)
    return dict(zip(PAGES, result, strict=True))


@pytest.mark.parametrize("name", PAGES)
def test_a_browser_shows_markup_as_text_with_no_requests_or_overflow(measurements, name):
    measurement = measurements[name]
    assert MARKUP in measurement["text"] and measurement["requests"] == 0
    assert (
        measurement["overflow"] == 0
        and measurement["tallest_row"] < 200
        and measurement["clipped"] == []
    )


def test_the_report_prints_on_a4(page_directory, chromium):
    chromium(page_directory / "rules.html", f"--print-to-pdf={page_directory / 'rules.pdf'}")
    sizes = re.findall(
        rb"/MediaBox \[0 0 (\d+)[\d.]* (\d+)", (page_directory / "rules.pdf").read_bytes()
    )
    assert set(sizes) == {(b"594", b"841")} and 6 <= len(sizes) <= 16
