"""A mutated listing, ST file, project, variable list or manifest runs, or gives a clear error."""

from pathlib import Path

import pytest

from patterncc import CheckError, InputError, compile_program, load_plant
from patterncc.verify.plc import Plc
from tests.fuzz.mutation import allow_actionable_errors, make_fuzz_test, mutate_text

CASE = Path(__file__).parents[2] / "golden" / "targets"


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("k120s", "program.lst"),
        ("xgb", "xgb-program.lst"),
        ("st", "detector.st"),
        ("st", "program.st"),
        ("plcopen", "plcopen.xml"),
        ("xec", "xec-body.st"),
        ("xec", "xec-variables.csv"),
        ("k120s", "k120s.json"),
    ],
)
def test_a_mutated_program_runs_or_is_refused(target, name, tmp_path):
    plant = load_plant(CASE / ("iec.toml" if target in ("plcopen", "xec") else "plant.toml"))
    build = compile_program(CASE / "leaks.rules", plant, target)
    build.save(tmp_path)

    def check_program(text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        plc = Plc.load(tmp_path, plant, target)
        plc.set_readings([1000, 3500])
        plc.scan()
        plc.set_input("plc.start", 1)
        plc.run(5000, scan=250)
        plc.raise_first_trap()
        assert -(2**15) <= plc.read("verdict") < 2**15

    @make_fuzz_test(12)
    def check_mutated_program(rng):
        with allow_actionable_errors(CheckError, InputError):
            check_program(mutate_text(rng, build.files[name], comment_prefix=(";", "(*")))

    check_program(build.files[name])
    check_mutated_program()
