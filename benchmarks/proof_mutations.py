"""Makes seeded one-token edits of emitted code, and counts how `verify` decides them.

Each outcome is confirmed independently of the check. A refutation is replayed on PLCs
loaded from the files, and a proven edit is run beside the unedited code on other random inputs.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

from patterncc import CheckError, load_plant
from patterncc.abi.register_map import Command
from patterncc.api.inputs import load_recipe, load_rules
from patterncc.conformance.edited_code import create_environment
from patterncc.conformance.reference_build import compile_reference
from patterncc.simulator.build_directory import read_artifacts
from patterncc.verify.context import VerificationContext
from patterncc.verify.equivalence.decision import find_difference
from patterncc.verify.equivalence.events import (
    PowerCutEvent,
    PowerUpEvent,
    ScanEvent,
    SetInputEvent,
    WriteFieldEvent,
)
from patterncc.verify.proof.prover import prove_rules
from patterncc.verify.symbolic.solver import Deadline, SolverUnknownError
from patterncc.verify.testing.expected import CounterexampleError
from patterncc.verify.testing.runner import check_target
from patterncc.verify.testing.suite import build_suite
from tests.verify.mutations import (
    PROGRAM_KINDS,
    TARGETS,
    EditedBuild,
    apply_event,
    has_difference_after,
    read_signals,
)

BUILDS = [(kind, target) for kind in PROGRAM_KINDS for target in TARGETS]
REFUTED = "Refuted by a run beside a fresh compile, which was replayed"
REFUTED_BY_CYCLE = "Refuted by a cycle on which the code is not as the rules say"
PROVEN = "Proven equivalent, and a separate random run shows no change"
UNDECIDED = "Neither refuted nor proven, so `verify` fails"
NOT_REPLAYED = "Wrong: refuted, but the replay shows no change"
UNSOUND = "Wrong: proven, but a separate random run shows a change"
UNREADABLE = "Refused by the reader (not counted)"
OUTCOMES = (REFUTED, REFUTED_BY_CYCLE, PROVEN, UNDECIDED, NOT_REPLAYED, UNSOUND, UNREADABLE)


class CpuDeadline(Deadline):
    """Counts CPU time, so that the outcomes depend less on what else the machine runs."""

    def __init__(self, cpu_seconds):
        super().__init__(cpu_seconds)
        self._end_cpu_time = time.process_time() + cpu_seconds

    @property
    def remaining_seconds(self):
        return self._end_cpu_time - time.process_time()


class MutationStudy:
    def __init__(self, kind, target, directory, options):
        self.build = EditedBuild(directory, kind, target)
        self.options = options
        self.plant = load_plant(self.build.plant)
        self.rules = load_rules(self.build.rules, self.plant)
        self.recipe = self.build.recipe and load_recipe(self.build.recipe)
        self.suite = build_suite(self.rules, self.plant, None)
        self.reference = compile_reference(self._read_context(self.build.reference_directory))
        self.environment = create_environment(self.reference, self.suite)

    def classify_edit(self):
        """Return the outcome of the edit on disk, a message, and the edit check's CPU seconds."""
        start_time = time.process_time()
        try:
            context = self._read_context(self.build.edited_directory)
        except CheckError as error:
            return UNREADABLE, error.cause, 0
        deadline = CpuDeadline(self.options.time)
        undecided_reason = None
        counterexample = None
        try:
            counterexample = find_difference(
                self.reference.context, context, self.environment, deadline
            )
        except SolverUnknownError as error:
            undecided_reason = str(error)
        cpu_seconds = time.process_time() - start_time
        if counterexample:
            differs = has_difference_after(self.build.load_plcs(), counterexample.events)
            return REFUTED if differs else NOT_REPLAYED, counterexample.message, cpu_seconds
        if undecided_reason is None and not self._is_equal_on_random_run():
            return UNSOUND, "", cpu_seconds
        if message := self._find_failing_cycle(context, is_proven=undecided_reason is None):
            return REFUTED_BY_CYCLE, message, cpu_seconds
        if undecided_reason is not None:
            return UNDECIDED, undecided_reason, cpu_seconds
        return PROVEN, "", cpu_seconds

    def _read_context(self, directory):
        artifacts = read_artifacts(directory, self.build.target)
        return VerificationContext(
            artifacts, artifacts.lift_program(self.plant), self.plant, self.rules, self.recipe
        )

    def _find_failing_cycle(self, context, is_proven):
        """Run what `verify` runs before the edit check. It also tries the Detector block alone."""
        detector_path = self.build.edited_directory / "detector.st"
        has_edited_detector = (
            context.lifted_program.detector
            and detector_path.read_text() != self.build.code_files["detector.st"]
        )
        if is_proven and not has_edited_detector:
            return None
        try:
            check_target(context, self.suite)
            prove_rules(context, self.options.time)
        except CounterexampleError as error:
            return error.cause
        except CheckError, SolverUnknownError:
            pass
        return None

    def _is_equal_on_random_run(self):
        plcs = self.build.load_plcs()
        for event in self._generate_events(plcs[0], random.Random(self.options.seed)):
            for plc in plcs:
                apply_event(plc, event)
            if isinstance(event, ScanEvent) and (
                plcs[1].traps or read_signals(plcs[0]) != read_signals(plcs[1])
            ):
                return False
        return True

    def _generate_events(self, plc, rng):
        """Yield inputs that are drawn without the steering of the edit check's own generator."""
        switches = [
            name for name in plc.ports if name.endswith(("start", "begin", "acknowledge", "reset"))
        ]
        switches += ["output.2"] if self.recipe else []  # the vent, which the program only reads
        for index in range(self.options.scans):
            if index % 100 == 0:
                rate = rng.choice([0.003, 0.02, 0.1])
            if index % 1500 == 0:
                yield PowerUpEvent(rng.randrange(1000))
            elif rng.random() < rate / 5:
                yield PowerCutEvent(rng.randrange(1000))
            readings = tuple(rng.randint(-20, 4020) for _ in self.plant.sensors)
            yield from (
                SetInputEvent(f"sensor.{sensor_index}", value)
                for sensor_index, value in enumerate(readings)
            )
            yield from (SetInputEvent(name, rng.random() < rate) for name in switches)
            command = sum(flag for flag in Command if rng.random() < rate)
            if command & Command.COMMIT and self.environment.banks:
                yield self.environment.banks.generate_upload(rng, [], 0.2)
            if command & Command.TICK:
                yield WriteFieldEvent("readings", readings)
            yield WriteFieldEvent("new_age", (86_400 * rng.randrange(3) - rng.randrange(-2, 30),))
            yield WriteFieldEvent("command", (int(command),))
            yield ScanEvent(rng.choice([10, 300, 450, 499]))


def run_build(build, options, logged_records):
    """Return a record for each of `options.each` distinct readable edits, and the unreadable."""
    records = []
    descriptions = set()
    with tempfile.TemporaryDirectory() as directory:
        study = MutationStudy(*build, directory, options)
        for index in count():
            if sum(record["outcome"] != UNREADABLE for record in records) == options.each:
                break
            seed = f"{options.seed}/{'/'.join(build)}/{index}"
            if (description := study.build.apply_edit(seed)) in descriptions:
                continue
            descriptions.add(description)
            if (record := logged_records.get((seed, description))) is None:
                outcome, message, cpu_seconds = study.classify_edit()
                record = {
                    "seed": seed,
                    "edit": description,
                    "outcome": outcome,
                    "message": message,
                    "seconds": round(cpu_seconds, 2),
                }
                if options.log:
                    with options.log.open("a", encoding="utf-8") as log:
                        log.write(json.dumps(record) + "\n")
            if options.list:
                print(*record.values(), sep=" | ", flush=True)
            records.append(record)
    return records


def read_log(path):
    lines = path.read_text("utf-8").splitlines() if path and path.exists() else []
    return {(record["seed"], record["edit"]): record for record in map(json.loads, lines)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=125, help="readable edits of each build")
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--time", type=float, default=60, help="CPU seconds allowed for each edit")
    parser.add_argument("--scans", type=int, default=3000, help="of the run that confirms a proof")
    parser.add_argument("--jobs", type=int, default=1, help="builds to study at once")
    parser.add_argument("--log", type=Path, help="append each result here, and resume from it")
    parser.add_argument("--list", action="store_true", help="print each edit")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        study = partial(run_build, options=options, logged_records=read_log(options.log))
        columns = list(pool.map(study, BUILDS[::-1]))[::-1]  # the slowest first
    names = (f"{target}, {kind}" for kind, target in BUILDS)
    print(f"| Outcome | {' | '.join(names)} | All |\n|---|{'--:|' * (len(BUILDS) + 1)}")
    counts = [Counter(record["outcome"] for record in column) for column in columns]
    rows = {outcome: [counter[outcome] for counter in counts] for outcome in OUTCOMES}
    rows["CPU seconds of the edit check"] = [
        round(sum(record["seconds"] for record in column)) for column in columns
    ]
    for title, row in rows.items():
        print(f"| {title} | {' | '.join(map(str, row))} | {sum(row)} |")


if __name__ == "__main__":
    main()
