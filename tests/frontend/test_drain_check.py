"""Recipes that can leave a vessel wet are refused, whatever their steps are named."""

import shutil
from pathlib import Path

import pytest

from patterncc import InputError, compile_program, load_plant, load_recipe, verify_program

CASES = Path(__file__).parents[1] / "cases" / "runtime"
FILL = ("fill", ["inlet"])
DRAIN = ("empty", ["outlet"])


@pytest.fixture
def enter_case(tmp_path, monkeypatch):
    def copy_case(name):
        shutil.copytree(CASES / name, tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)

    return copy_case


@pytest.fixture
def compile_loop(tmp_path):
    """Compile one loop of (name, outputs, further keys...) steps, on a plant without sensors."""

    def compile_steps(steps, drain="empty", opposes=("inlet",), safe_on="", limits=""):
        plant = f"[limits]\n{limits}\n"
        for index, name in enumerate(["outlet", "inlet", "air", "pump"]):
            plant += f'[[output]]\nname = "{name}"\naddress = "P004{index}"\n'
            plant += f"opposes = {list(opposes) if name == 'outlet' else []}\n"
            plant += f'safe = "{"on" if name == safe_on else "off"}"\n'
        recipe = '[[stage]]\nname = "growth"\ndays = 1\n[[loop]]\nname = "round"\nevery = "3 h"\n'
        recipe += {None: "", False: "drain = false\n"}.get(drain, f'drain = "{drain}"\n')
        for name, outputs, *keys in steps:
            recipe += f'[[loop.step]]\nname = "{name}"\ntime = 60\non = {outputs}\n'
            recipe += "".join(f"{key}\n" for key in keys)
        (tmp_path / "plant.toml").write_text(plant)
        (tmp_path / "recipe.toml").write_text(recipe)
        return compile_program(None, tmp_path / "plant.toml", "k120s", tmp_path / "recipe.toml")

    return compile_steps


@pytest.mark.parametrize(
    ("plant", "recipe", "location", "message"),
    [
        ("p_drain.toml", "r_drain.toml", "r_drain.toml:2:8", "does not state its `drain`"),
        ("plant.toml", "r_noon.toml", "r_noon.toml:12:8", '"withdraw" turns on no output'),
        ("plant.toml", "r_first.toml", "r_first.toml:9:8", 'step "push" may fill the vessel'),
    ],
)
def test_a_misdeclared_drain_is_refused(cli, enter_case, plant, recipe, location, message):
    enter_case("drain-misdeclared")
    compiled = cli("compile", "a.rules", "--plant", plant, "--recipe", recipe, "-o", "b")
    uploaded = cli("upload", "--plant", plant, "--recipe", recipe, "--export", "list.csv")
    for outcome in (compiled, uploaded):
        assert outcome.status == 2
        assert message in outcome.stderr
        assert location in outcome.stderr
    assert not Path("b").exists()
    assert not Path("list.csv").exists()


@pytest.mark.parametrize(
    ("steps", "options", "message"),
    [
        ([FILL], {"drain": None}, '"inlet" opposes "outlet"'),
        ([FILL, DRAIN], {"drain": None, "opposes": ()}, 'the name "fill" suggests a vessel'),
        ([("a", ["air"]), ("drain", [])], {"drain": None}, 'the name "drain" suggests a vessel'),
        ([FILL, ("empty", ["air"])], {}, 'does not turn on "outlet"'),
        ([FILL, DRAIN, ("refill", ["air"])], {}, 'step "refill" may fill'),
        ([("blow", ["air"]), ("b", ["inlet"]), DRAIN], {"safe_on": "inlet"}, 'have safe = "on"'),
        ([("fill", ["pump"]), ("empty", ["pump", "outlet"])], {"safe_on": "pump"}, 'safe = "on"'),
        ([("a", ["air"], "fills = true")], {"drain": False}, "has no drain step"),
        ([FILL, DRAIN], {"drain": "fill"}, 'step "empty" may fill'),
        ([FILL, ("empty", ["inlet"])], {}, 'the same outputs as "fill"'),
        ([FILL, DRAIN, ("top up", ["inlet"])], {}, 'step "top up" may fill'),
        ([FILL, DRAIN, ("blow", ["air"])], {"opposes": ("inlet", "air")}, 'step "blow" may fill'),
        ([FILL, DRAIN, ("blow", ["air"])], {"opposes": ()}, 'step "blow" may fill'),
        ([FILL, DRAIN, ("blow", ["air"], "fills = true")], {}, 'step "blow" may fill'),
        ([DRAIN, ("feed", ["air"])], {}, 'step "feed" may fill'),
        (
            [("fill", ["pump"]), ("empty", ["pump", "outlet"]), ("again", ["pump"])],
            {},
            'step "again" may fill',
        ),
        ([FILL, DRAIN], {"safe_on": "inlet"}, 'have safe = "on"'),
    ],
)
def test_a_loop_that_can_end_with_a_filled_vessel_is_refused(compile_loop, steps, options, message):
    with pytest.raises(InputError, match=message):
        compile_loop(steps, **options)


@pytest.mark.parametrize(
    ("steps", "options"),
    [
        ([FILL, DRAIN, ("rest", []), ("blow", ["air"])], {}),
        ([FILL, DRAIN, ("blow", ["air"], "fills = false")], {"opposes": ()}),
        ([FILL, ("soak", ["air"]), DRAIN, ("blow", ["air"])], {}),
        ([("purge", ["outlet"]), FILL, DRAIN], {}),
        ([FILL, ("vent", ["air"]), DRAIN], {"safe_on": "air"}),
        ([FILL], {"drain": False}),
        ([("red", ["air"]), ("blue", ["pump"])], {"drain": None}),
    ],
)
def test_a_loop_that_ends_with_a_drained_vessel_is_proven(compile_loop, tmp_path, steps, options):
    compile_loop(steps, **options).save(tmp_path / "b")
    result = verify_program(None, tmp_path / "plant.toml", tmp_path / "b", tmp_path / "recipe.toml")
    assert result.proven, result.failure


def test_explicit_false_for_fills_and_drain_does_not_change_the_program(compile_loop):
    lamps = [("red", ["air"]), ("blue", ["pump"])]
    explicit_steps = [lamps[0], (*lamps[1], "fills = false")]
    assert compile_loop(explicit_steps, drain=False).files == compile_loop(lamps, drain=None).files


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ("push = [1, 59]\nempty = [1, 99]", '"fill" is 1 min, above the upper limit of 59 s'),
        ("push = [61, 99]\nempty = [1, 99]", '"fill" is 1 min, below the lower limit'),
        ("fill = [1, 99]\nempty = [1, 99]\ncycle = [600, 3600]", '"round" is 3 h, above'),
        ("cycle = [0, 3600]", '"round" is 3 h, above'),
    ],
)
def test_a_renamed_step_or_loop_keeps_its_limits(compile_loop, limits, message):
    with pytest.raises(InputError, match=message):
        compile_loop([FILL, DRAIN], limits=limits)


def test_a_step_with_explicit_limits_inherits_none(compile_loop):
    build = compile_loop([FILL, DRAIN], limits="fill = [1, 99]\nempty = [1, 99]\nsoak = [1, 5]")
    assert "Limits of fill: 1 to 99 s" in build.files["program.lst"]
    assert "Limits of round: 1 to 31536000 s" in build.files["program.lst"]


def test_a_renamed_push_step_inherits_its_limits_and_verifies(cli, enter_case):
    enter_case("verify-false-failure")
    files = ("--plant", "p_ns.toml", "--recipe")
    refused = cli("compile", "a.rules", *files, "r_fill.toml", "-o", "b")
    assert refused.status == 2
    assert '"fill" is 50 min, above the upper limit of 5 min that "push" has' in refused.stderr
    assert cli("compile", "a.rules", *files, "r_f.toml", "-o", "b").status == 0
    assert "Limits of fill: 30 to 300 s" in Path("b/program.lst").read_text()
    verified = cli("verify", "a.rules", "b", *files, "r_f.toml", "--json")
    assert (verified.status, verified.json["proven"]) == (0, True)


def test_a_stop_without_a_recipe_is_refused(cli, enter_case):
    enter_case("drain-misdeclared")
    outcome = cli("compile", "a.rules", "-o", "b")
    assert outcome.status == 2
    assert 'the stop of "leak" would stop nothing' in outcome.stderr
    assert "stop = true" in outcome.stderr


def test_a_recipe_that_never_starts_a_cycle_is_refused(enter_case):
    enter_case("drain-held-off")
    for name, old, new in (("p_vent.toml", '"30 s"', '"0 s"'), ("recipe.toml", '"1 min"', "0")):
        Path(name).write_text(Path(name).read_text().replace(old, new, 1))
    with pytest.raises(InputError, match="no cycle would ever start"):
        compile_program("a.rules", load_plant("p_vent.toml"), recipe=load_recipe("recipe.toml"))
