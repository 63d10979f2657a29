"""Runs every test on one target's emitted files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from patterncc.ir.recipe import SECONDS_PER_DAY
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.context import VerificationContext
from patterncc.verify.plc import Plc
from patterncc.verify.testing import scenarios
from patterncc.verify.testing.drivers import (
    BenchModeDriver,
    DetectorDriver,
    TestDriver,
    WiredInputDriver,
)
from patterncc.verify.testing.expected import CycleTestCase
from patterncc.verify.testing.sequencer_tester import (
    CropStatistics,
    SequencerTester,
    has_start_step,
)
from patterncc.verify.testing.suite import CycleTestSuite, select_representative_cases
from patterncc.verify.testing.vectors import get_faulty_count

# If the Detector block has run every threshold case, the whole program repeats only this many.
_MAX_REPEATED_THRESHOLD_CASES = 300
_CASES_PER_PROGRESS_REPORT = 50


@dataclass(frozen=True)
class TargetStatistics:
    target: str
    table: bool
    steps: int | None  # the length of a listing
    cycles: int
    scans: int
    situations: list[str]  # the names of the scenarios that passed
    crop: CropStatistics | None
    not_checked: list[str]

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields of the statistics."""
        return {
            "target": self.target,
            "table": self.table,
            "steps": self.steps,
            "cycles": self.cycles,
            "scans": self.scans,
            "situations": self.situations,
            "crop": self.crop.to_dict() if self.crop else None,
            "not_checked": self.not_checked,
        }


def check_target(
    context: VerificationContext, suite: CycleTestSuite, progress: Progress = ignore_progress
) -> TargetStatistics:
    """Run `suite` and the scenarios on the program of `context`. Raise CheckError on a failure."""
    return _TargetChecker(context, suite, progress).run_checks()


class _TargetChecker:
    def __init__(
        self, context: VerificationContext, suite: CycleTestSuite, progress: Progress
    ) -> None:
        self.context = context
        self.suite = suite
        self.progress = progress
        self.plant = context.plant
        self.target = context.artifacts.manifest_path.stem
        self.plc = Plc(context.artifacts, context.lifted_program.program)
        self.drivers: set[TestDriver] = set()  # those that have run
        self.scenario_names: list[str] = []
        self.not_checked: list[str] = []
        # An action changes the cycle that triggers it, so such cycles run in bench mode.
        self.faults_with_actions = {
            fault.name for fault in self.plant.faults if fault.stops_recipe or fault.boost
        }

    def run_checks(self) -> TargetStatistics:
        plc = self.plc
        plc.scan()
        self.context.check_manifest(plc)
        sequencer_tester = self._create_sequencer_tester()
        if self.context.rules and self.plant.sensors:
            self._check_detector_block()
            self._check_program(sequencer_tester)
        elif self.plant.sensors:
            self.not_checked.append("verdicts and alarms: give RULES")
        crop_statistics = self._check_crop(sequencer_tester) if sequencer_tester else None
        machines = {plc, *(driver.machine for driver in self.drivers)}
        return TargetStatistics(
            target=self.target,
            table=plc.manifest.table,
            steps=plc.program.step_count,
            cycles=sum(driver.cycle_count for driver in self.drivers),
            scans=sum(machine.scan_count for machine in machines),
            situations=list(dict.fromkeys(self.scenario_names)),
            crop=crop_statistics,
            not_checked=self.not_checked,
        )

    def _filter_cases_without_action(self, cases: Sequence[CycleTestCase]) -> list[CycleTestCase]:
        return [
            case
            for case in cases
            if self.faults_with_actions.isdisjoint(name for _, name in case.alarm_samples)
        ]

    def _create_sequencer_tester(self) -> SequencerTester | None:
        recipe = self.context.recipe
        if recipe is None:
            if self.plc.read("recipe_id"):
                self.not_checked.append(f"the sequencer: give {format_parameter('recipe')}")
            return None
        steady_cases = self._filter_cases_without_action(self.suite.steady_cases)
        if steady_cases:
            readings = steady_cases[0].counts[:, 0].tolist()
        elif self.suite.steady_cases:
            self.not_checked.append("the sequencer: every steady reading tried triggers an action")
            return None
        else:
            readings = [sensor.midpoint_count for sensor in self.plant.sensors]
        return SequencerTester(self.plc, self.plant, recipe, readings)

    def _check_crop(self, sequencer_tester: SequencerTester) -> CropStatistics:
        statistics = sequencer_tester.check_crop(self.progress)
        if statistics.days * SECONDS_PER_DAY < sequencer_tester.recipe.duration_seconds:
            self.not_checked.append(
                f"the crop after {statistics.days:g} days: it is too seldom idle"
            )
        return statistics

    def _run_cases(self, driver: TestDriver, cases: Sequence[CycleTestCase]) -> None:
        """Run `cases` back to back, then the restart scenario."""
        self.drivers.add(driver)
        task = f"{self.target}: playing cycles into {driver.description}"
        for index, case in enumerate(cases):
            if index % _CASES_PER_PROGRESS_REPORT == 0:
                self.progress(task, index, len(cases))
            driver.run_case(case)
        representative_cases = select_representative_cases(self.suite.all_cases)
        stress_cases = select_representative_cases(self.suite.stress_cases)
        for aborted_case in (*representative_cases, *stress_cases):
            first_alarm_sample = min(aborted_case.alarm_samples.values(), default=1)
            for next_case in representative_cases:
                for sample_count in (max(1, first_alarm_sample - 1), self.plant.sample_count - 1):
                    scenarios.check_restart(driver, aborted_case, next_case, sample_count)
        self.scenario_names += ["back-to-back cycles", "a restart in mid-cycle"]

    def _check_detector_block(self) -> None:
        detector = self.context.lifted_program.detector
        rules = self.context.rules
        if detector is None or rules is None:
            return
        driver = DetectorDriver(self.context.artifacts, detector, self.plant, rules)
        self._run_cases(driver, self.suite.all_cases)
        faulty_readings = [get_faulty_count(sensor) for sensor in self.plant.sensors]
        for case in select_representative_cases(self.suite.all_cases):
            scenarios.check_idle_calls(driver, case, faulty_readings)
        self.scenario_names.append("the Detector block alone")

    def _reset_plc(self) -> None:
        if "plc.start" in self.plc.ports:
            self.plc.set_input("plc.start", 0)
        self.plc.initialize_plc(sensor.midpoint_count for sensor in self.plant.sensors)

    def _check_program(self, sequencer_tester: SequencerTester | None) -> None:
        suite = self.suite
        if self.context.recipe:
            uses_start_input = not has_start_step(self.context.recipe, self.plant)
        else:
            uses_start_input = "plc.start" in self.plc.ports
        stride = 1
        if self.drivers:
            stride += len(suite.threshold_cases) // _MAX_REPEATED_THRESHOLD_CASES
        cases = [
            *suite.data_cases,
            *suite.threshold_cases[::stride],
            *suite.stress_cases,
            *suite.steady_cases,
        ]
        wired_driver = WiredInputDriver(self.plc, self.plant)
        bench_driver = BenchModeDriver(self.plc, self.plant)
        if uses_start_input and not self.faults_with_actions:
            self._reset_plc()
            self._run_cases(wired_driver, cases)
            cases = select_representative_cases(suite.all_cases)
        self._reset_plc()
        self._run_cases(bench_driver, cases)
        self.scenario_names.append("bench mode")

        timed_cases = select_representative_cases(
            self._filter_cases_without_action(suite.all_cases)
        )
        if timed_cases and uses_start_input:
            self._check_timing(wired_driver, timed_cases, sequencer_tester=None)
        elif timed_cases and sequencer_tester and sequencer_tester.start_runs:
            self._check_timing(wired_driver, timed_cases, sequencer_tester)
        else:
            self.not_checked.append("the timing of samples: cycles ran only on the bench")

    def _check_timing(
        self,
        driver: WiredInputDriver,
        cases: Sequence[CycleTestCase],
        sequencer_tester: SequencerTester | None,
    ) -> None:
        """Run the real-time scenarios. `sequencer_tester` is given if recipe steps start cycles."""
        self.drivers.add(driver)
        self._reset_plc()
        start_cycle = partial((sequencer_tester or driver).start_cycle, scenarios.FINE_SCAN_MS)
        history_offsets = self.context.register_map.history_offsets
        for case in cases:
            scenarios.check_sample_timing(driver, case, start_cycle, history_offsets)
        self.scenario_names.append("sample timing")
        if sequencer_tester is None:
            scenarios.check_verdict_hold(driver, cases[0])
            for sample_count in (self.plant.sample_count // 2, self.plant.sample_count):
                scenarios.check_power_up(driver, cases[0], sample_count)
            self.scenario_names += ["a verdict held for hours", "power-up with the start input on"]
