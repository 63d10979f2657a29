"""A compiler from machine data to proven PLC programs.

The imports are lazy, so that `compile` never waits for scikit-learn or Numba.
"""

lazy from patterncc.api.campaigns import ask, new_campaign, summary, tell, trial_recipe
lazy from patterncc.api.capturing import capture
lazy from patterncc.api.checking import check_rules
lazy from patterncc.api.commissioning import commission
lazy from patterncc.api.comparing import compare_rules
lazy from patterncc.api.compiling import compile_program
lazy from patterncc.api.cycling import LogOptions, cut_cycles
lazy from patterncc.api.evaluating import evaluate
lazy from patterncc.api.explaining import explain
lazy from patterncc.api.farming import run_farm
lazy from patterncc.api.importing import import_model
lazy from patterncc.api.inputs import load_plant, load_recipe, load_rules
lazy from patterncc.api.mining import PatternClassifier, mine, shrink
lazy from patterncc.api.monitoring import monitor, read_state
lazy from patterncc.api.operating import acknowledge_alarms, begin_crop, reset_alarms
lazy from patterncc.api.optimizing import maximize
lazy from patterncc.api.predicting import predict
lazy from patterncc.api.reporting import report_campaign, report_rules
lazy from patterncc.api.simplifying import simplify_rules
lazy from patterncc.api.simulating import simulate
lazy from patterncc.api.softplc import start_softplc
lazy from patterncc.api.starting import init_plant
lazy from patterncc.api.subgroups import best_subgroup, best_subgroups
lazy from patterncc.api.testbench import write_testbench
lazy from patterncc.api.uploading import export_upload, rollback, upload
lazy from patterncc.api.verifying import verify_program
lazy from patterncc.demo import run_demo
lazy from patterncc.project import build_project
lazy from patterncc.support.diagnostics import CheckError, ErrorCode, InputError
lazy from patterncc.support.progress import CancelledError

__all__ = [
    "CancelledError",
    "CheckError",
    "ErrorCode",
    "InputError",
    "LogOptions",
    "PatternClassifier",
    "acknowledge_alarms",
    "ask",
    "begin_crop",
    "best_subgroup",
    "best_subgroups",
    "build_project",
    "capture",
    "check_rules",
    "commission",
    "compare_rules",
    "compile_program",
    "cut_cycles",
    "evaluate",
    "explain",
    "export_upload",
    "import_model",
    "init_plant",
    "load_plant",
    "load_recipe",
    "load_rules",
    "maximize",
    "mine",
    "monitor",
    "new_campaign",
    "predict",
    "read_state",
    "report_campaign",
    "report_rules",
    "reset_alarms",
    "rollback",
    "run_demo",
    "run_farm",
    "shrink",
    "simplify_rules",
    "simulate",
    "start_softplc",
    "summary",
    "tell",
    "trial_recipe",
    "upload",
    "verify_program",
    "write_testbench",
]
