"""A new fault takes a spare code, and reaches a typed program by upload alone."""

import pytest

from patterncc import CheckError, compile_program, read_state
from tests.runtime.sites import (
    NEW_RULES,
    PLANT_TOML,
    PlantWorkspace,
    make_constant_cycle,
    run_cycle,
)


def make_plant_toml(*spares, blockage="blockage"):
    class_keys = f'"{blockage}"]\nspare_classes = {list(spares)}'
    return (
        PLANT_TOML.replace('"blockage"]', class_keys)
        + f'[[fault]]\nname = "{spares[0]}"\npriority = 1\n'
    )


def compile_instructions(workspace):
    compile_program(None, workspace.plant_path, "k120s", table=True).save(
        workspace.directory / "typed"
    )
    lines = (workspace.directory / "typed/program.lst").read_text(encoding="utf-8").splitlines()
    return [line.partition(";")[0].strip() for line in lines if line[:1].isdigit()]


def test_a_renamed_spare_needs_only_an_upload(tmp_path):
    workspace = PlantWorkspace(tmp_path)
    workspace.write_file("plant.toml", make_plant_toml("spare 1", "spare 2"))
    original_instructions = compile_instructions(workspace)
    with workspace.start_plc(speed=1, idle=True) as plc:
        workspace.write_file("plant.toml", make_plant_toml("burst", "spare 2"))
        assert compile_instructions(workspace) == original_instructions
        workspace.upload_settings(
            workspace.write_file("burst.rules", NEW_RULES + "IF Ps3 < 0 THEN burst WEIGHT 9\n"),
            plc.port,
        )
        assert run_cycle(plc, make_constant_cycle(-0.05)) == 4
        assert "burst (priority 1" in read_state(workspace.plant_path, plc.port).text()


@pytest.mark.parametrize(
    "changed_plant",
    [
        make_plant_toml("spare 1", "spare 2", "spare 3"),
        make_plant_toml("spare 1", "ok"),  # a normal class has no alarm rung
        make_plant_toml("spare 1", "spare 2", blockage="burst"),
    ],
    ids=["one more", "made normal", "not a spare"],
)
def test_any_other_change_of_classes_is_another_program(tmp_path, changed_plant):
    workspace = PlantWorkspace(tmp_path)
    workspace.write_file("plant.toml", make_plant_toml("spare 1", "spare 2"))
    with workspace.start_plc() as plc:
        workspace.write_file("plant.toml", changed_plant)
        with pytest.raises(CheckError, match="another program"):
            workspace.upload_settings(workspace.old_rules_path, plc.port)
