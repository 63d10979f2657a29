"""Runs the full workflow on the built-in examples, with a simulated rig, crop and PLC."""

from collections.abc import Iterator
from importlib import resources
from importlib.util import find_spec
from pathlib import Path

from patterncc.abi.register_map import Command
from patterncc.api.compiling import compile_program
from patterncc.api.farming import run_farm
from patterncc.api.inputs import load_plant
from patterncc.api.mining import mine
from patterncc.api.monitoring import read_state
from patterncc.api.operating import acknowledge_alarms, begin_crop, reset_alarms
from patterncc.api.reporting import report_campaign, report_rules
from patterncc.api.simulating import simulate
from patterncc.api.softplc import start_softplc
from patterncc.api.uploading import upload
from patterncc.api.verifying import verify_program
from patterncc.conformance.result import VerificationResult
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, read_text, write_file
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.plc import Plc

_TARGET_NAMES = ("st", "k120s")
_LEAK_CLASS = "fault 6"
_SCAN_MS = 10


def run_demo(folder: PathLike, progress: Progress = ignore_progress) -> Iterator[str]:
    """Run the demo, and yield a line of text for each result. The work is done during iteration.

    Args:
        folder: The directory in which the examples and their results are written.
        progress: Called with the name, completed amount and total of each long task.
    """
    rig_directory = Path(folder) / "bioreactor"
    for name in ("plant.toml", "immersion.toml", "table5.rules"):
        _copy_example(name, rig_directory / name)
    yield "1. The bioreactor paper's table 5, compiled rule by rule"
    yield from _indent_lines(_run_paper_rules(rig_directory, progress))
    yield "2. Rules mined from a simulated rig, as a table program with the immersion recipe"
    yield from _indent_lines(_mine_rules(rig_directory, progress))
    yield "3. A recipe campaign on simulated crops"
    yield from _indent_lines(_run_campaign(Path(folder) / "farm", progress))
    yield "4. The mined rules, flashed over Modbus into the soft PLC"
    yield from _indent_lines(_upload_mined_rules(rig_directory))


def _indent_lines(texts: Iterator[str]) -> Iterator[str]:
    return (f"   {line}" for text in texts for line in text.splitlines())


def _copy_example(name: str, path: Path) -> None:
    text = (resources.files("patterncc.examples") / "bioreactor" / name).read_text("utf-8")
    if path.exists() and read_text(path) != text:
        raise InputError(
            "the demo would overwrite a file that differs from the built-in example",
            f"Give {format_parameter('folder')} another directory, or delete this one.",
            SourceLocation(str(path)),
            code=ErrorCode.OVERWRITE_REFUSED,
            parameter="folder",
        )
    write_file(path, text, path.suffix)


def _compile_and_verify(
    rules: Path,
    build_directory: Path,
    progress: Progress,
    recipe: Path | None = None,
    data: Path | None = None,
) -> tuple[VerificationResult, str]:
    """Return the result of `verify` and its summary. With a `recipe`, build a table program."""
    plant = rules.parent / "plant.toml"
    builds = {
        target: compile_program(rules, plant, target, recipe, table=recipe is not None)
        for target in _TARGET_NAMES
    }
    for build in builds.values():
        build.save(build_directory)
    verification = verify_program(rules, plant, build_directory, recipe, data, progress=progress)
    if verification.failure:
        raise verification.failure.error
    outcome = "verified, and proven for every cycle" if verification.proven else "verified by tests"
    summary = f"ST and K120S ({builds['k120s'].steps:,} steps) in {build_directory}: {outcome}"
    return verification, summary


def _run_paper_rules(directory: Path, progress: Progress) -> Iterator[str]:
    build_directory = directory / "table5"
    _, summary = _compile_and_verify(directory / "table5.rules", build_directory, progress)
    yield summary
    plant = load_plant(directory / "plant.toml")
    for target in _TARGET_NAMES:
        plc = Plc.load(build_directory, plant, target)
        plc.set_readings(
            sensor.scale.to_count(sensor.scale.range[1] / 3) for sensor in plant.sensors
        )
        plc.scan(_SCAN_MS)
        plc.send_command(Command.ACKNOWLEDGE | Command.RESET)  # a new PLC latches "memory lost"
        plc.set_input("plc.start", 1)
        start_ms = plc.time_ms
        while not plc.alarm_codes() and plc.time_ms < start_ms + 1000 * plant.sample_count:
            plc.scan(_SCAN_MS)
        names = [alarm.name for alarm in plc.manifest.alarms if alarm.code in plc.alarm_codes()]
        seconds = (plc.time_ms - start_ms) / 1000
        yield f'{target}: with Ps held at 0.1 bar, "{", ".join(names)}" rises at {seconds:.2f} s'


def _mine_rules(directory: Path, progress: Progress) -> Iterator[str]:
    plant = directory / "plant.toml"
    recipe = directory / "immersion.toml"
    rules = directory / "mined.rules"
    training_data = directory / "simulated-cycles.csv"
    simulate(training_data, cycles=640, runs=32)
    mined_rules = mine(
        training_data,
        rules,
        plant=plant,
        budget=40,
        false_alarms=0.01,
        trial=False,
        progress=progress,
    ).rules
    yield f"{len(mined_rules.rules)} rules of {mined_rules.test_count} tests in {rules}"

    verification, summary = _compile_and_verify(
        rules, directory / "mined", progress, recipe, training_data
    )
    yield summary

    test_data = directory / "simulated-later-cycles.csv"
    report_path = directory / "report.html"
    simulate(test_data, cycles=320, runs=16, seed=1)
    report_rules(
        rules,
        report_path,
        data=training_data,
        test=test_data,
        plant=plant,
        recipe=recipe,
        table=True,
        verify=verification,
        cycles_per_day=8,
        progress=progress,
    )
    yield f"report, scored on other simulated runs: {report_path}"


def _run_campaign(directory: Path, progress: Progress) -> Iterator[str]:
    if find_spec("pcse") is None:
        yield 'skipped: the crop model is an extra. Install patterncc with "[crop]" to see this.'
        return
    result = run_farm(directory, batch=15, rounds=3, seed=0, progress=progress)
    report_campaign(result.campaign, directory / "report.html")
    yield result.summary.conclusion
    yield f"its timers for {' and '.join(result.builds)}, verified, and a report: {directory}"


def _upload_mined_rules(directory: Path) -> Iterator[str]:
    plant = directory / "plant.toml"
    recipe = directory / "immersion.toml"
    with start_softplc(directory / "mined", idle=True, blank=True, target="k120s") as plc:
        result = upload(directory / "mined.rules", plant, plc.port, recipe, yes=True)
        yield f"settings version {result.version} is live, and was read back"
        begin_crop(plant, plc.port, yes=True)
        acknowledge_alarms(plant, plc.port)
        reset_alarms(plant, plc.port)
        yield f'injecting a simulated leak, "{_LEAK_CLASS}":'
        plc.inject(_LEAK_CLASS)
        state = read_state(plant, plc.port)
        yield state.text()
    if not state.alarms:
        raise CheckError("the soft PLC raised no alarm for the leak", code=ErrorCode.CHECK_FAILED)
