"""Measures every command and its API function on simulated data, at 1x and 10x the usual size."""

import shlex
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.tree import DecisionTreeClassifier, export_text

import patterncc
from benchmarks.compiler import write_random_rules
from benchmarks.logs import write_simulated_log
from benchmarks.processes import format_cli_call, measure_process
from tests.recipes.tables import make_recipe_table

EXAMPLE_DIRECTORY = Path(__file__).parents[1] / "examples" / "bioreactor"
PLANT_LITERAL = "'plant.toml'"
# The input that scales, the command line, and the equivalent API call. {n} is the scale: 1 or 10.
JOBS = [
    ("", "--help", ""),
    ("cycles", "simulate --cycles {n}000 -o s.csv", "simulate('s.csv', cycles={n}000)"),
    ("cycles", "init --from data.csv -o p.toml --force", "init_plant('data.csv')"),
    (
        "days",
        "cycles log.csv --plant plant.toml --start Ps --threshold 0.05 -o c.csv",
        "cut_cycles('log.csv', 'plant.toml', p.LogOptions('Ps', 0.05), output='c.csv')",
    ),
    ("cycles", "import tree.txt -o t.rules", "import_model('tree.txt')"),
    (
        "cycles",
        "mine data.csv --plant plant.toml -o m.rules",
        f"mine('data.csv', plant={PLANT_LITERAL})",
    ),
    (
        "cycles",
        "shrink t.rules data.csv --budget 50 -o s.rules",
        "shrink('t.rules', 'data.csv', budget=50)",
    ),
    ("cycles", "evaluate data.csv", "evaluate('data.csv')"),
    (
        "cycles",
        "report m.rules --data data.csv --plant plant.toml -o r.html",
        f"report_rules('m.rules', 'r.html', data='data.csv', plant={PLANT_LITERAL})",
    ),
    ("both", "predict a.rules data.csv -o v.csv", "predict('a.rules', 'data.csv')"),
    ("both", "explain a.rules data.csv --cycle 5", "explain('a.rules', 'data.csv', 5)"),
    (
        "tests",
        "simplify a.rules --plant plant.toml -o b.rules",
        f"simplify_rules('a.rules', {PLANT_LITERAL})",
    ),
    ("tests", "check a.rules --plant plant.toml", f"check_rules('a.rules', {PLANT_LITERAL})"),
    ("tests", "diff a.rules b.rules", f"compare_rules('a.rules', 'b.rules', {PLANT_LITERAL})"),
    ("tests", "compile a.rules -o plc", f"compile_program('a.rules', {PLANT_LITERAL})"),
    (
        "both",
        "verify a.rules plc --data data.csv",
        f"verify_program('a.rules', {PLANT_LITERAL}, 'plc', data='data.csv')",
    ),
    ("tests", "testbench a.rules -o b.st", f"write_testbench('a.rules', {PLANT_LITERAL}, 'b.st')"),
    (
        "trials",
        "subgroup trials.csv --target shoots",
        "best_subgroup('trials.csv', target='shoots')",
    ),
    ("trials", "optimize ask c.toml --more -o sheet.csv", "ask('c.toml', 'sheet.csv', more=True)"),
    ("trials", "optimize best c.toml", "summary('c.toml')"),
    (
        "",
        "upload m.rules --port {port} --yes",
        f"upload('m.rules', {PLANT_LITERAL}, '{{port}}', yes=True)",
    ),
    ("", "monitor --port {port} --once", f"read_state({PLANT_LITERAL}, '{{port}}')"),
]


def write_inputs(directory, scale):
    for name in ("plant.toml", "immersion.toml", "campaign.toml"):
        (directory / name).write_bytes((EXAMPLE_DIRECTORY / name).read_bytes())
    frame = patterncc.simulate(directory / "data.csv", cycles=1000 * scale, seed=7)
    readings = frame.drop(columns=["run", "label"])
    tree = DecisionTreeClassifier(random_state=0).fit(readings, frame["label"])
    text = export_text(tree, feature_names=list(readings), max_depth=1000, decimals=5)
    (directory / "tree.txt").write_text(text)
    write_simulated_log(directory / "log.csv", 2 * scale)
    write_random_rules(directory / "a.rules", 25 * scale)
    settings, shoots = make_recipe_table(20 * scale, 0.2)
    normalized_settings = settings[:, :2] / settings[:, :2].max(axis=0)
    trials = {
        "immerse": 1 + (normalized_settings[:, 0] * 8).round() / 2,
        "interval": 2 + (normalized_settings[:, 1] * 10).round(),
    }
    pd.DataFrame(trials | {"shoots": shoots}).to_csv(directory / "trials.csv", index=False)
    patterncc.new_campaign(directory / "campaign.toml", directory / "c.toml")
    patterncc.tell(directory / "c.toml", directory / "trials.csv")
    patterncc.compile_program(None, directory / "plant.toml", table=True).save(directory / "engine")


def measure_job(command_line, api_call, directory, scale, port):
    """Return the table cells of one job: CLI seconds, API seconds and megabytes."""
    arguments = shlex.split(command_line.format(n=scale, port=port))
    api_code = api_call and f"import patterncc as p; p.{api_call.format(n=scale, port=port)}"
    cli_seconds, megabytes, api_seconds = measure_process(
        format_cli_call(*arguments), api_code, working_directory=directory
    )
    api_cell = f"{api_seconds:.2f}" if api_call else ""
    return f"{cli_seconds:.2f} | {api_cell} | {megabytes:.0f}"


def measure_jobs(scale, command_names):
    """Yield the command line and the cells of each job. Empty `command_names` selects all."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_inputs(directory, scale)
        with patterncc.start_softplc(directory / "engine", idle=True, blank=True) as plc:
            for scaled_input, command_line, api_call in JOBS:
                is_selected = not command_names or command_line.split()[0] in command_names
                if is_selected and (scale == 1 or scaled_input):
                    cells = measure_job(command_line, api_call, directory, scale, plc.port)
                    yield command_line, cells


def main(command_names):
    usual_cells = dict(measure_jobs(1, command_names))
    large_cells = dict(measure_jobs(10, command_names))
    print("| Command | Grows with | CLI, s | API, s | MB | 10x: CLI, s | API, s | MB |")
    print("|---" * 8 + "|")
    for scaled_input, command_line, _ in JOBS:
        if command_line not in usual_cells:
            continue
        name = " ".join(command_line.split()[: 2 if command_line.startswith("optimize") else 1])
        cells = f"{usual_cells[command_line]} | {large_cells.get(command_line, '| |')}"
        print(f"| `{name}` | {scaled_input} | {cells} |")


if __name__ == "__main__":
    main(sys.argv[1:])
