"""Two machines that are lowered in separate scopes share only the controller's variables."""

import pytest

from patterncc.abi.register_map import plan_register_map
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.config.recipe_file import parse_recipe
from patterncc.frontend.rules.parser import parse_rules
from patterncc.ir.scan_program import collect_variables
from patterncc.ir.scan_validator import InvalidProgramError, validate_program
from patterncc.lowering.assembly import lower_program
from patterncc.lowering.scope import Scope
from patterncc.lowering.table_engine import EnginePlan
from patterncc.passes.pipeline import run_passes
from tests.lowering.test_alarms import PLANT, RECIPE, RULES
from tests.lowering.test_fault_injection import FAULT_ACTIONS

CONTROLLER_VARIABLES = {
    "first scan",
    "blink",
    "layout_id",
    "program_id",
    "recipe_id",
    "preset_words",
}


def lower_machine(machine_name, engine_plan):
    confirmation = '[[fault]]\nname = "leak"\nconfirm = [2, 3]\n'
    plant = parse_plant(PLANT + FAULT_ACTIONS + confirmation)
    rules = parse_rules(RULES + "IF mean(P2..3) - mean(P1..2) > 9 THEN leak", "a.rules", plant)
    recipe = parse_recipe(RECIPE + '[[stage]]\nname = "rooting"\ndays = 2\n', "recipe.toml")
    register_map = plan_register_map(plant, rules, recipe, engine_plan is not None, 1000)
    scope = Scope(register_map, machine_name)
    return lower_program(run_passes(rules, plant), recipe, scope, 1, engine_plan).sections


@pytest.mark.parametrize("engine_plan", [None, EnginePlan(8), EnginePlan(2, can_lag=True)])
def test_two_machines_share_only_the_controller_variables(engine_plan):
    first, second = (lower_machine(name, engine_plan) for name in ("vessel 1", "vessel 2"))
    shared_variables = collect_variables(first).keys() & collect_variables(second).keys()
    assert {variable.name for variable in shared_variables} == CONTROLLER_VARIABLES
    validate_program(first + second)
    with pytest.raises(InvalidProgramError, match="two writers"):
        validate_program(first + first)
