"""The sequencer's proof holds for compiled code, and fails for code with each kind of fault."""

from pathlib import Path

import pytest

from patterncc import compile_program, load_plant, load_recipe, load_rules
from patterncc.simulator.build_directory import read_artifacts
from patterncc.verify.context import VerificationContext
from patterncc.verify.sequencer.prover import prove_sequencer
from patterncc.verify.symbolic.solver import SolverUnknownError

CASE_DIRECTORY = Path(__file__).parents[1] / "cases" / "runtime" / "drain-held-off"
RULES, PLANT, RECIPE = (CASE_DIRECTORY / name for name in ("a.rules", "p_vent.toml", "recipe.toml"))


@pytest.mark.parametrize("options", [["--target", "k120s"], ["--target", "plcopen", "--table"]])
def test_verify_reports_the_proof(cli, tmp_path, options):
    input_options = ("--plant", PLANT, "--recipe", RECIPE)
    assert cli("compile", RULES, *input_options, *options, "-o", tmp_path).status == 0
    result = cli("verify", RULES, tmp_path, *input_options, "--json").json
    assert (result["proven"], result["sequencer_proven"]) == (True, True)
    assert not any("sequencer" in note for note in result["not_checked"])


def test_without_a_proof_the_sequencer_is_listed_as_only_tested(cli, tmp_path):
    input_options = ("--plant", PLANT, "--recipe", RECIPE)
    cli("compile", RULES, *input_options, "-o", tmp_path)
    result = cli("verify", RULES, tmp_path, *input_options, "--json", "--no-proof").json
    assert (result["passed"], result["sequencer_proven"]) == (True, False)
    assert any("the sequencer is tested" in note for note in result["not_checked"])


@pytest.mark.parametrize(
    ("old", "new", "failed_claim"),
    [
        (" AND NOT xIoVent", "", "withdraw_valve and vent are never on together"),
        ("xRaise14 := xBlockedImmersion", "xRaise14 := FALSE", "raises an alarm while"),
        ("adiStepEnds[0] + 1;", "adiStepEnds[0];", "lasts its preset"),
        ("IF xBlockedImmersion THEN diDrained", "IF FALSE THEN diDrained", "runs whole"),
        ("diDrainedImmersion > ", "diDrainedImmersion >= ", "vessel of"),
        ("(xFirstScan OR xStopped)", "xFirstScan", "a stop or a power cut drains"),
        ("(xFirstScan OR xStopped)", "xStopped", "a stop or a power cut drains"),
        ("AND NOT xAgeKnown)", "AND FALSE)", "lost memory drains"),
        ("aiSteps[0] := 2;", "aiSteps[0] := 3;", "follow in order"),
        ("diAge := diAge + 1;", "diAge := diAge + 2;", "counts each second"),
        (" AND NOT xWet AND NOT xDraining", "", "raises an alarm while"),
        ("xSecond := xBlink", "xSecond := NOT xDraining AND xBlink", "rise of the heartbeat"),
        ("xHealthy := ", "xHealthy := TRUE OR ", "the healthy contact is off"),
        ("xLoaded := ", "aiLive[11] := 0; xLoaded := ", "keeps the presets|within"),
        (
            "IF xDrainingImmersion AND xSecond THEN",
            "IF xDraining THEN aiTimesOfImmersion[6] := 30; END_IF;"
            " IF xDrainingImmersion AND xSecond THEN",
            "keeps the presets",
        ),
        ("diAge := diSavedAge;", "diAge := 0;", "counts each second"),
    ],
)
def test_a_faulty_sequencer_is_not_proven(tmp_path, old, new, failed_claim):
    plant = load_plant(PLANT)
    recipe = load_recipe(RECIPE)
    rules = load_rules(RULES, plant)
    build = compile_program(rules, plant, "st", recipe)
    build.save(tmp_path)
    assert old in build.files["program.st"]
    (tmp_path / "program.st").write_text(build.files["program.st"].replace(old, new, 1))
    artifacts = read_artifacts(tmp_path, "st")
    context = VerificationContext(artifacts, artifacts.lift_program(plant), plant, rules, recipe)
    with pytest.raises(SolverUnknownError, match=failed_claim):
        prove_sequencer(context, build.symbols)
