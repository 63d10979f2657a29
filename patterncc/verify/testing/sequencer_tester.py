"""Runs a sequencer for a whole crop and through power cuts, and compares it with the schedule."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from patterncc.abi.register_map import Command, Status
from patterncc.ir.plant import NOT_JUDGED_CODE, Output, Plant
from patterncc.ir.recipe import SECONDS_PER_DAY, Loop, Recipe, StepRun, iterate_schedule
from patterncc.simulator.machine import WatchedChange
from patterncc.support.diagnostics import CheckError, ErrorCode
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.plc import Plc
from patterncc.verify.testing.output_comparison import (
    Waveform,
    apply_interlock,
    build_expected_waveform,
    build_waveform,
    find_first_mismatch,
    get_safe_level,
)

MAX_SCANS = 2_000_000  # limits the simulation of a recipe that is seldom idle
_LONG_SCAN_MS = 400  # does not divide a second, so a clock that drops remainders drifts
_SHORT_SCAN_MS = 50
# How far an edge may be from its scheduled second.
_EARLY_TOLERANCE_MS = 2 * _SHORT_SCAN_MS
_LATE_TOLERANCE_MS = 2 * _LONG_SCAN_MS
_WAIT_TIMEOUT_MS = 2000
_SECONDS_AFTER_CROP = 60  # simulated to check that the outputs stay in their safe state
_POWER_UP_PHASE_MS = 370  # of the clock flags
_CYCLE_COUNT_COLUMN = -1  # the watched cells are the outputs, and then the cycle counter


@dataclass(frozen=True)
class CropStatistics:
    days: float  # simulated
    runs: dict[str, int]  # the run count of each step
    edges: int
    cycles: int  # started by the steps
    worst_ms: int  # the largest distance of an edge from its scheduled second
    power_cuts: int

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields of the statistics."""
        return {
            "days": self.days,
            "runs": self.runs,
            "edges": self.edges,
            "cycles": self.cycles,
            "worst_ms": self.worst_ms,
            "power_cuts": self.power_cuts,
        }


def has_start_step(recipe: Recipe, plant: Plant) -> bool:
    """Return whether a step of `recipe` starts a cycle."""
    return any(step.name in plant.start_steps for loop in recipe.loops for step in loop.steps)


class SequencerTester:
    """Tests `recipe` on `plc`, with the sensors constant at `readings`."""

    def __init__(self, plc: Plc, plant: Plant, recipe: Recipe, readings: Sequence[int]) -> None:
        self.plc = plc
        self.plant = plant
        self.recipe = recipe
        self.readings = readings
        self.runs_by_loop = {loop: list(iterate_schedule(recipe, loop)) for loop in recipe.loops}
        self._all_runs = sorted(
            chain.from_iterable(self.runs_by_loop.values()), key=lambda run: run.start
        )
        self.start_runs = [run for run in self._all_runs if run.step.name in plant.start_steps]
        self._end_second = max([recipe.duration_seconds, *(run.end for run in self._all_runs)])
        used_names = set(recipe.setpoints).union(*map(_get_output_names, recipe.loops))
        ports = {output: f"output.{index}" for index, output in enumerate(plant.outputs)}
        self.outputs = [output for output in plant.outputs if output.name in used_names]
        self._watched_cells = [plc.get_port_cells(ports[output])[0] for output in self.outputs]
        self._watched_cells += plc.get_field_elements("cycles")[0]
        self._starts_cycles = "sensor.0" in plc.ports and has_start_step(recipe, plant)
        self._changes: list[WatchedChange] = []  # begins with the initial values
        self._previous_memory: list[int] = []  # before the last scan of `_wait_until`
        self._crop_start_ms = 0  # the machine's time at crop age 0

    def check_crop(self, progress: Progress = ignore_progress) -> CropStatistics:
        """Run one crop, then a power cut in each step. Raise CheckError on a difference."""
        self.begin_crop()
        scan_limit = self.plc.scan_count + MAX_SCANS
        last_second = self._end_second + _SECONDS_AFTER_CROP
        day_ms = 1000 * SECONDS_PER_DAY
        while self._age_ms < 1000 * last_second and self.plc.scan_count < scan_limit:
            progress("Running the crop", self._age_ms // day_ms, last_second // SECONDS_PER_DAY)
            self._run_for(min(day_ms, 1000 * last_second - self._age_ms), _LONG_SCAN_MS)
        final_age_ms = self._age_ms
        self._check_outputs(self.outputs, self._all_runs, start_ms=-1000)
        cycle_count = self._check_cycle_starts(final_age_ms)
        edge_times = [
            time_ms for output in self.outputs for time_ms, _ in self._get_waveform(output)[1:]
        ]
        edge_errors = [
            abs((time_ms + _EARLY_TOLERANCE_MS) % 1000 - _EARLY_TOLERANCE_MS)
            for time_ms in edge_times
            if time_ms > 0
        ]
        finished_runs = [run for run in self._all_runs if 1000 * run.end <= final_age_ms]
        power_cuts = [
            (loop, cut_ms) for loop, cut_ms in self._iter_power_cuts() if cut_ms < final_age_ms
        ]
        for loop, cut_ms in power_cuts:
            self._check_power_cut(loop, cut_ms)
        return CropStatistics(
            days=min(final_age_ms / 1000, self.recipe.duration_seconds) / SECONDS_PER_DAY,
            runs=dict(Counter(run.step.name for run in finished_runs)),
            edges=len(edge_times),
            cycles=cycle_count,
            worst_ms=max(edge_errors, default=0),
            power_cuts=len(power_cuts),
        )

    def begin_crop(self, load_settings: bool = False, scan_ms: int = _SHORT_SCAN_MS) -> None:
        """Begin a crop on a new PLC, and scan until its second 0."""
        self._reset_plc(load_settings)
        self._restart_recording()
        if self.plant.begin and not load_settings:
            self.plc.set_input("plc.begin", 1)
        else:
            self.plc.write_field("command", Command.BEGIN)
        self._wait_until(lambda: self.plc.read("age") == 1, "the crop does not begin", scan_ms)
        self._crop_start_ms = self.plc.time_ms - scan_ms
        if self.plant.begin:
            self.plc.set_input("plc.begin", 0)

    def start_cycle(self, scan_ms: int) -> list[int]:
        """Begin a crop and scan until a cycle starts. Return the memory before that scan."""
        first_run = self.start_runs[0]
        self.begin_crop(load_settings=True, scan_ms=scan_ms)
        self._run_to_age(1000 * first_run.start - 1000, _LONG_SCAN_MS)
        initial_count = self._changes[0].values[_CYCLE_COUNT_COLUMN]
        message = f"the step {first_run.step.name} starts no cycle"
        self._wait_until(lambda: self.plc.read("cycles") != initial_count, message, scan_ms)
        return self._previous_memory

    @property
    def _age_ms(self) -> int:
        return self.plc.time_ms - self._crop_start_ms

    def _reset_plc(self, load_settings: bool) -> None:
        """Start as a new PLC, finish draining, and check the safe state of the outputs."""
        plc = self.plc
        plc.reset_memory()
        plc.set_readings(self.readings)
        plc.scan()
        if load_settings or plc.manifest.table:
            plc.load_settings()
        plc.finish_draining()
        self._restart_recording()
        self._run_for(1000, _SHORT_SCAN_MS)
        for output, level in zip(self.outputs, self._changes[-1].values, strict=False):
            if level != get_safe_level(output):
                raise self._create_error(f"before any crop, {output.name} is not in its safe state")

    def _create_error(self, message: str) -> CheckError:
        """Return an error with `message`. Raise any earlier trap instead, as the likely cause."""
        self.plc.raise_first_trap()
        return CheckError(message, code=ErrorCode.CHECK_FAILED)

    def _restart_recording(self) -> None:
        values = tuple(self.plc.memory[cell] for cell in self._watched_cells)
        self._changes = [WatchedChange(self.plc.time_ms, values)]

    def _run_for(self, duration_ms: int, scan_ms: int) -> None:
        self._changes += self.plc.run(duration_ms, scan_ms, self._watched_cells)

    def _run_to_age(self, age_ms: int, scan_ms: int) -> None:
        self._run_for(age_ms - self._age_ms, scan_ms)

    def _wait_until(
        self, condition: Callable[[], object], timeout_message: str, scan_ms: int = _SHORT_SCAN_MS
    ) -> None:
        deadline_ms = self.plc.time_ms + _WAIT_TIMEOUT_MS
        while not condition():
            if self.plc.time_ms > deadline_ms:
                raise self._create_error(timeout_message)
            self._previous_memory = self.plc.memory.copy()
            self._run_for(scan_ms, scan_ms)

    def _get_waveform(self, output: Output) -> Waveform:
        return self._get_column_waveform(self.outputs.index(output))

    def _get_column_waveform(self, column: int) -> Waveform:
        initial, *changes = self._changes
        samples = ((time_ms - self._crop_start_ms, values[column]) for time_ms, values in changes)
        return build_waveform(initial.values[column], samples)

    def _check_outputs(
        self,
        outputs: Sequence[Output],
        runs: Sequence[StepRun],
        start_ms: int,
        message_prefix: str = "",
    ) -> None:
        """Compare the recorded `outputs` with the step `runs`, from the crop age `start_ms` on."""
        self._check_interlocks()
        for output in outputs:
            expected = build_expected_waveform(output, self.recipe, runs, self._end_second)
            for other in self._list_opposers_in_other_loops(output):
                expected = apply_interlock(expected, self._get_waveform(other))
            mismatch = find_first_mismatch(
                self._get_waveform(output),
                expected,
                # An output may leave its safe state at the begin command, before second 0.
                start_ms=max(start_ms, 0) if output.scale or output.safe_state else start_ms,
                end_ms=self._age_ms,
                early_tolerance_ms=_EARLY_TOLERANCE_MS,
                late_tolerance_ms=_LATE_TOLERANCE_MS,
            )
            if mismatch:
                raise self._create_error(
                    f"{message_prefix}{output.name} is {mismatch.actual} at "
                    f"{_format_crop_age(mismatch.time_ms)}, "
                    f"but the recipe gives {mismatch.expected}"
                )
        self.plc.raise_first_trap()

    def _list_opposers_in_other_loops(self, output: Output) -> list[Output]:
        """Return the outputs that can block `output`.

        Loops run concurrently, so their steps can collide. The output that was on first stays on.
        """
        names_by_loop = map(_get_output_names, self.runs_by_loop)
        same_loop_names = next((names for names in names_by_loop if output.name in names), set())
        opposer_names = set(output.opposes) - same_loop_names
        return [other for other in self.outputs if other.name in opposer_names]

    def _check_interlocks(self) -> None:
        for _, values in self._changes:
            levels = zip(self.outputs, values, strict=False)
            active_outputs = {output.name: output for output, level in levels if level}
            for output in active_outputs.values():
                for other_name in active_outputs.keys() & output.opposes:
                    raise self._create_error(f"{output.name} and {other_name} are on together")

    def _check_cycle_starts(self, final_age_ms: int) -> int:
        """Check the second at which each cycle started, and return the cycle count."""
        if not self._starts_cycles:
            return 0
        counter_changes = self._get_column_waveform(_CYCLE_COUNT_COLUMN)[1:]
        start_seconds = [(time_ms + _EARLY_TOLERANCE_MS) // 1000 for time_ms, _ in counter_changes]
        required_seconds, allowed_seconds = self._list_start_seconds()
        missing_seconds = required_seconds.difference(start_seconds)
        unexpected_seconds = set(start_seconds).difference(allowed_seconds)
        for second in sorted(missing_seconds | unexpected_seconds):
            if 1000 * (second + 1) < final_age_ms:
                is_missing = second in missing_seconds
                problem = "no cycle starts" if is_missing else "a cycle starts for no reason"
                raise self._create_error(f"{problem} at {_format_crop_age(1000 * second)}")
        return len(start_seconds)

    def _list_start_seconds(self) -> tuple[set[int], set[int]]:
        """Return the seconds at which a cycle must start, and those at which one may.

        A start step begins no cycle while another is under way. If the other has just ended, that
        depends on the scan in which it begins.
        """
        required_seconds, allowed_seconds = set(), set()
        busy_until = -1
        for run in self.start_runs:
            if run.start > busy_until:
                required_seconds.add(run.start)
            if run.start >= busy_until:
                allowed_seconds.add(run.start)
            busy_until = max(busy_until, run.end)
        return required_seconds, allowed_seconds

    def _iter_power_cuts(self) -> Iterator[tuple[Loop, int]]:
        """Yield the crop age in ms halfway through each step's first run and each first rest."""
        for loop, runs in self.runs_by_loop.items():
            first_spans = {run.step: (run.start, run.end) for run in reversed(runs)}
            rest_spans = [
                (run.end, next_run.start)
                for run, next_run in pairwise(runs)
                if run.end < next_run.start
            ]
            for start, end in [*first_spans.values(), *rest_spans[:1]]:
                yield loop, 1000 * ((start + end - 1) // 2) + 500

    def _get_round_bounds(self, loop: Loop, second: int) -> tuple[int, int]:
        """Return the start and the end of the round of `loop` that contains `second`."""
        start = end = 0
        while end <= second and (stage := self.recipe.get_stage_at(end)):
            start = end
            end += stage.times[loop.name]
        return start, end

    def _get_drain_ms(self, loop: Loop, second: int) -> int:
        """Return how long `loop` must drain after a power cut in `second`."""
        runs = self.runs_by_loop[loop]
        if not loop.drain or not any(run.start <= second < run.end for run in runs):
            return 0
        round_start, _ = self._get_round_bounds(loop, second)
        stage = self.recipe.get_stage_at(round_start) or self.recipe.stages[-1]
        return 1000 * stage.times[loop.drain]

    def _check_power_cut(self, loop: Loop, cut_ms: int) -> None:
        """Cut the power at the crop age `cut_ms`, and check `loop` to the end of its next round."""
        plc = self.plc
        cut_second = cut_ms // 1000
        prefix = f"after a power cut at {_format_crop_age(cut_ms)}, "
        self.begin_crop(load_settings=True)
        self._run_to_age(cut_ms - 1000, _LONG_SCAN_MS)
        self._run_to_age(cut_ms, _SHORT_SCAN_MS)
        plc.simulate_power_cut(phase=_POWER_UP_PHASE_MS)
        self._restart_recording()

        drain_times = [self._get_drain_ms(other, cut_second) for other in self.runs_by_loop]
        self._run_for(max(_SHORT_SCAN_MS, *drain_times), _SHORT_SCAN_MS)
        self._wait_until(lambda: not plc.status & Status.DRAINING, f"{prefix}it drains too long")
        output_names = _get_output_names(loop)
        outputs = [output for output in self.outputs if output.name in output_names]
        runs = self.runs_by_loop[loop]
        _, round_end = self._get_round_bounds(loop, cut_second)
        if drain_ms := self._get_drain_ms(loop, cut_second):
            self._check_drain(loop, drain_ms, outputs, prefix)
            runs = [run for run in runs if run.start >= round_end]

        # The age register reads 1 during second 0.
        resume_time_ms = plc.time_ms
        self._wait_until(
            lambda: plc.read("age") != cut_second + 1, f"{prefix}the crop age does not advance"
        )
        if plc.read("age") != cut_second + 2:
            raise self._create_error(f"{prefix}the crop age has changed to {plc.read('age')} s")
        self._crop_start_ms = plc.time_ms - _SHORT_SCAN_MS - 1000 * (cut_second + 1)

        _, next_round_end = self._get_round_bounds(loop, round_end)
        last_second = max([round_end, *(run.end for run in runs if run.start < next_round_end)])
        self._run_to_age(1000 * last_second + 2000, _LONG_SCAN_MS)
        resume_age_ms = resume_time_ms - self._crop_start_ms
        start_ms = max(resume_age_ms + _SHORT_SCAN_MS, 1000 * cut_second)
        self._check_outputs(outputs, runs, start_ms, prefix)

    def _check_drain(
        self, loop: Loop, drain_ms: int, outputs: Sequence[Output], message_prefix: str
    ) -> None:
        """Check that only the drain step runs, from the first scans after a cut for `drain_ms`."""
        drain_step = next(step for step in loop.steps if step.name == loop.drain)
        cut_ms = self._changes[0].time_ms - self._crop_start_ms
        for output in outputs:
            mismatch = find_first_mismatch(
                self._get_waveform(output),
                expected=[(cut_ms, int(output.name in drain_step.outputs))],
                start_ms=cut_ms + 2 * _SHORT_SCAN_MS,
                end_ms=cut_ms + drain_ms,
            )
            if mismatch:
                elapsed_seconds = (mismatch.time_ms - cut_ms) / 1000
                raise self._create_error(
                    f"{message_prefix}{output.name} is {mismatch.actual} "
                    f"{elapsed_seconds:g} s into the {drain_step.name} step"
                )
        if self._starts_cycles and self.plc.read("verdict") != NOT_JUDGED_CODE:
            raise self._create_error(f'{message_prefix}the verdict is not "not judged"')


def _get_output_names(loop: Loop) -> set[str]:
    return {name for step in loop.steps for name in step.outputs}


def _format_crop_age(age_ms: int) -> str:
    days, seconds = divmod(max(age_ms, 0) // 1000, SECONDS_PER_DAY)
    return f"day {days + 1}, {seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
