"""Renders the report of a campaign: progress, the best subgroup, the Pareto front and timing."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from patterncc.frontend.config.durations import format_duration
from patterncc.ir.recipe import SECONDS_PER_DAY, Loop, Recipe, Stage, iterate_schedule
from patterncc.recipes.campaigns.model import CampaignTarget, Trial
from patterncc.recipes.campaigns.round_summary import RoundSubgroup
from patterncc.recipes.campaigns.status import CampaignSummary
from patterncc.recipes.search_space import TunableSetting
from patterncc.report.charts import PAGE_WIDTH, Chart, ChartAxis, OccupiedArea, build_axis
from patterncc.report.rendering import render_report_template

_RESULT_CHART_HEIGHT = 260
_MAX_ROUND_TICKS = 15
_GOLDEN_RATIO_FRACTION = 0.618  # its multiples, modulo 1, are evenly distributed
_JITTER_WIDTH = 0.25  # in rounds
_MAX_CHARTED_REPETITIONS = 100  # of the fastest loop, in one chart
_MAX_OUTPUT_NAME_LENGTH = 30
_MIN_UNITS_PER_AXIS = 5


class StageTiming(NamedTuple):
    heading: str
    description: str
    charts: list[Chart]


def render_campaign_page(summary: CampaignSummary, name: str) -> str:
    target_name = summary.targets[0].name
    trials = [
        trial for trial in summary.trials if target_name in trial.results and not trial.has_failed
    ]
    subgroups = (round_summary.subgroup for round_summary in reversed(summary.rounds))
    subgroup = next(filter(None, subgroups), None)
    charted_settings = summary.settings if trials else ()
    return render_report_template(
        "campaign",
        name=name,
        summary=summary,
        completed_trials=trials,
        subgroup=subgroup,
        progress_chart=_build_progress_chart(summary, trials) if trials else None,
        pareto_chart=_build_pareto_chart(summary, trials) if summary.pareto_front else None,
        setting_charts=[
            _build_setting_chart(setting, summary, trials, subgroup) for setting in charted_settings
        ],
        stage_timings=list(_build_stage_timings(summary.recipe)) if summary.recipe else [],
    )


def _format_axis_title(quantity: CampaignTarget | TunableSetting) -> str:
    return f"{quantity.name} ({quantity.unit})" if quantity.unit else quantity.name


def _build_result_axis(target: CampaignTarget, trials: list[Trial]) -> ChartAxis:
    results = (trial.results[target.name] for trial in trials if target.name in trial.results)
    return build_axis(results, _format_axis_title(target), max_intervals=7, padding=0.08)


def _build_progress_chart(summary: CampaignSummary, trials: list[Trial]) -> Chart:
    target = summary.targets[0]
    numbers = [round_summary.number for round_summary in summary.rounds]
    tick_stride = len(numbers) // _MAX_ROUND_TICKS + 1
    ticks = tuple((number, str(number)) for number in numbers[::tick_stride])
    chart = Chart(
        "Results by round",
        x_axis=ChartAxis(numbers[0] - 0.5, numbers[-1] + 0.5, "round", ticks),
        y_axis=_build_result_axis(target, trials),
        width=PAGE_WIDTH // 2 if summary.pareto_front else PAGE_WIDTH,
        height=_RESULT_CHART_HEIGHT,
    )
    best_by_round = {
        round_summary.number: round_summary.cumulative_best
        for round_summary in summary.rounds
        if round_summary.cumulative_best is not None
    }
    chart.draw_line(list(best_by_round), list(best_by_round.values()), "own")
    for trial in trials:
        # The jitter keeps equal results from hiding each other.
        jitter = (trial.number * _GOLDEN_RATIO_FRACTION % 1 - 0.5) * _JITTER_WIDTH
        style = "chosen" if trial == summary.recommended_trial else "faint"
        chart.draw_point(
            trial.round_number + jitter, trial.results[target.name], style, f"trial {trial.number}"
        )
    return chart


def _build_pareto_chart(summary: CampaignSummary, trials: list[Trial]) -> Chart:
    y_target, x_target = summary.targets[:2]
    front = summary.pareto_front
    chart = Chart(
        "Pareto front",
        x_axis=_build_result_axis(x_target, trials),
        y_axis=_build_result_axis(y_target, trials),
        width=PAGE_WIDTH // 2,
        height=_RESULT_CHART_HEIGHT,
    )
    xs = [trial.results[x_target.name] for trial in front]
    ys = [trial.results[y_target.name] for trial in front]
    chart.draw_line(xs, ys, "own")

    def get_drawing_order(trial: Trial) -> tuple[bool, bool]:
        return trial == summary.recommended_trial, trial in front

    for trial in sorted(trials, key=get_drawing_order):
        if x_target.name in trial.results:
            style = "own" if trial in front else "faint"
            if trial == summary.recommended_trial:
                style = "chosen"
            x, y = trial.results[x_target.name], trial.results[y_target.name]
            chart.draw_point(x, y, style, f"trial {trial.number}")
    chart.occupied_areas += [
        OccupiedArea(chart.to_pixel_x(x), chart.to_pixel_y(y), half_width=3)
        for x, y in zip(xs, ys, strict=True)
    ]
    for trial, x, y in zip(front, xs, ys, strict=True):
        chart.draw_label(x, y, str(trial.number), offset=-12)
    return chart


def _build_setting_chart(
    setting: TunableSetting,
    summary: CampaignSummary,
    trials: list[Trial],
    subgroup: RoundSubgroup | None,
) -> Chart:
    """Plot the results of `trials` against `setting`, and shade the interval of `subgroup`."""
    target = summary.targets[0]
    values = [trial.settings[setting.name] for trial in trials]
    x_axis = build_axis(
        [setting.low, setting.high, *values], _format_axis_title(setting), max_intervals=6
    )
    y_axis = _build_result_axis(target, trials)._replace(title="")
    chart = Chart(setting.name, x_axis, y_axis, width=320, height=160)
    if subgroup:
        interval = subgroup.intervals[setting.name]
        chart.draw_band(interval, [y_axis.low] * 2, [y_axis.high] * 2, "own box")
    for trial, value in zip(trials, values, strict=True):
        style = "own" if subgroup and _is_in_subgroup(trial, subgroup) else "faint"
        result = trial.results[target.name]
        chart.draw_point(value, result, style, f"trial {trial.number}", radius=2.4)
    if recommended := summary.recommended_trial:
        chart.draw_point(
            recommended.settings[setting.name], recommended.results[target.name], "chosen"
        )
    return chart


def _is_in_subgroup(trial: Trial, subgroup: RoundSubgroup) -> bool:
    intervals = subgroup.intervals.items()
    return all(low <= trial.settings[name] <= high for name, (low, high) in intervals)


def _build_stage_timings(recipe: Recipe) -> Iterator[StageTiming]:
    for stage in recipe.stages:
        periods = [stage.times[loop.name] for loop in recipe.loops]
        duration = min(max(periods), _MAX_CHARTED_REPETITIONS * min(periods))
        charts = [_build_timing_chart(recipe.loops, stage, duration)]
        for loop in recipe.loops:
            active_seconds = sum(stage.times[step.name] for step in loop.steps)
            # Steps that are too short to read in the overview get a separate chart.
            if len(loop.steps) > 1 and 0 < active_seconds < duration / 4:
                chart = _build_timing_chart([loop], stage, active_seconds * 1.05, label_steps=True)
                charts.append(chart)
        yield StageTiming(
            heading=f"{stage.name}, for {format_duration(stage.days * SECONDS_PER_DAY)}",
            description=" ".join(_describe_loop(loop, stage) for loop in recipe.loops),
            charts=charts,
        )


def _describe_loop(loop: Loop, stage: Stage) -> str:
    steps = (f"{step.name} {format_duration(stage.times[step.name])}" for step in loop.steps)
    return f"Every {format_duration(stage.times[loop.name])}: {', '.join(steps)}."


def _select_time_unit(duration: float) -> tuple[str, int]:
    """Return the name and the seconds of the unit for an axis of `duration` seconds."""
    for name, seconds in (("hours", 3600), ("minutes", 60)):
        if duration > _MIN_UNITS_PER_AXIS * seconds:
            return name, seconds
    return "seconds", 1


def _build_timing_chart(
    loops: Sequence[Loop], stage: Stage, duration: float, label_steps: bool = False
) -> Chart:
    """Plot each output for `duration` seconds, from a time at which all `loops` start together.

    The bar of the output with index `i` spans the y values from `-i` to `0.5 - i`.
    """
    unit_name, unit_seconds = _select_time_unit(duration)
    steps = [step for loop in loops for step in loop.steps]
    outputs = list(dict.fromkeys(output for step in steps for output in step.outputs))
    ticks = tuple((0.25 - row, name[:_MAX_OUTPUT_NAME_LENGTH]) for row, name in enumerate(outputs))
    y_axis = ChartAxis(0.75 - max(1, len(outputs)), 1.3 if label_steps else 0.75, ticks=ticks)
    margin_height = 60 if label_steps else 44
    chart = Chart(
        f"Timing of {', '.join(loop.name for loop in loops)}",
        x_axis=build_axis([0, duration / unit_seconds], unit_name, max_intervals=12, padding=0),
        y_axis=y_axis,
        width=PAGE_WIDTH,
        height=margin_height + 26 * len(outputs),
    )
    for loop in loops:
        schedule = iterate_schedule(Recipe((loop,), (stage,)), loop)
        for step, start, end in takewhile(lambda run: run.start < duration, schedule):
            xs = [start / unit_seconds, end / unit_seconds]
            if label_steps:
                chart.draw_line([xs[1]] * 2, y_axis.bounds, "grid")
                chart.draw_label(sum(xs) / 2, 1, step.name, offset=0)
            for row in map(outputs.index, step.outputs):
                chart.draw_band(xs, [-row] * 2, [0.5 - row] * 2, "own solid")
    return chart
