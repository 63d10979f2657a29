"""`patterncc optimize`"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from subprocess import list2cmdline
from typing import Annotated, Literal

from typer import Argument, BadParameter, Exit, Option, Typer

from patterncc.cli import options
from patterncc.cli.console import open_progress_bar, print_message, print_result
lazy from patterncc.api import campaigns
lazy from patterncc.api.farming import run_farm
lazy from patterncc.recipes.campaigns.ask_tell import AskResult
lazy from patterncc.recipes.campaigns.model import Trial
lazy from patterncc.recipes.campaigns.round_summary import RoundSummary
lazy from patterncc.recipes.campaigns.status import CampaignSummary

command = Typer(help="Find a better recipe in a few rounds of trials.", no_args_is_help=True)

CampaignArgument = Annotated[Path, Argument(metavar="CAMPAIGN", help="The campaign file.")]
PlantOverrideOption = Annotated[
    Path | None, Option("--plant", help="A plant file that replaces the set-up's.")
]
BatchOption = Annotated[int | None, Option(min=1, max=200, help="The number of trials in a round.")]
RoundsOption = Annotated[int | None, Option(min=1, max=2000, help="The total number of rounds.")]
SeedOption = Annotated[int | None, Option(min=0, help="The same seed gives the same trials.")]
MethodOption = Annotated[
    Literal["model", "circle"] | None, Option(help="The optimizer. The default is model.")
]


@command.command("new")
def start_campaign(
    output: options.OutputOption,
    setup: Annotated[Path | None, Argument(metavar="[SETUP]", help="A set-up file.")] = None,
    example: Annotated[
        Literal["bioreactor", "farm"] | None, Option(help="Start from a built-in set-up.")
    ] = None,
    plant: PlantOverrideOption = None,
    batch: BatchOption = None,
    rounds: RoundsOption = None,
    seed: SeedOption = None,
    method: MethodOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Start a campaign: one file that holds the set-up and, later, every trial."""
    if (setup is None) == (example is None):
        raise BadParameter("name a set-up file, or else give --example bioreactor to edit one")
    setup_path = setup or campaigns.get_example_path(str(example))
    campaign = campaigns.new_campaign(
        setup_path, output, plant, batch=batch, rounds=rounds, seed=seed, method=method
    )
    setting_names = ", ".join(campaign.space.setting_names)
    target_names = " and ".join(target.name for target in campaign.targets)
    text = (
        f"Started {output}: tuning {setting_names} for {target_names}, "
        f"in rounds of {campaign.batch_size}.\nNext: {_format_command_line('ask', output)}"
    )
    print_result(text, {"campaign": output, **campaign.to_dict()}, as_json)


@command.command("ask")
def ask_for_trials(
    campaign: CampaignArgument,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The sheet to write, a CSV file.")
    ] = None,
    batch: BatchOption = None,
    more: Annotated[
        bool, Option("--more", help="Plan a new round even if trials still wait for results.")
    ] = False,
    decimal_comma: Annotated[
        bool,
        Option("--decimal-comma", help="Write 2,5 and semicolons, if your Excel expects them."),
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Plan the next round, and write a sheet of its trials to fill in."""
    result = campaigns.ask(
        campaign, sheet=output, count=batch, more=more, decimal_comma=decimal_comma
    )
    print_result("\n".join(_format_ask_result(result, campaign)), result.to_dict(), as_json)


@command.command("tell")
def tell_results(
    campaign: CampaignArgument,
    sheet: Annotated[Path, Argument(metavar="SHEET", help="The results, as CSV or Excel.")],
    correct: Annotated[
        bool, Option("--correct", help="Let the sheet replace recorded values.")
    ] = False,
    encoding: options.EncodingOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Record results: some or all of a round, failures, or trials from before the campaign."""
    result = campaigns.tell(campaign, sheet, correct, encoding)
    if result.changed:
        lines = ["Recorded:", *_format_trials(result.changed)]
    else:
        lines = ["Nothing was recorded: the sheet holds no results that are new."]
    if result.waiting:
        numbers = ", ".join(str(trial.number) for trial in result.waiting)
        lines.append(f"Still waiting for trial {numbers}.")
    print_result("\n".join(lines), result.to_dict(), as_json)


@command.command("best")
def show_best_trial(
    campaign: CampaignArgument,
    output: Annotated[Path | None, Option("--output", "-o", help="Write a recipe file.")] = None,
    trial_number: Annotated[
        int | None, Option("--trial", help="Take this trial instead of the best.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Show the best recipe and its uncertainty, or write it or any trial as a recipe file."""
    if trial_number is None:
        with open_progress_bar() as progress:
            summary = campaigns.summary(campaign, progress)
        trial = summary.recommended_trial
        lines = _format_summary(summary)
        fields = summary.to_dict()
    else:
        trial = campaigns.read_campaign(campaign).get_trial(trial_number)
        lines = _format_trials([trial])
        fields = trial.to_dict()
    if output and trial:
        campaigns.trial_recipe(campaign, trial.number, output)
        print_message(f"Wrote the recipe of trial {trial.number} to {output}.")
    print_result("\n".join(lines), fields, as_json)
    if trial is None:
        print_message("There is no recipe to recommend yet.")
        raise Exit(1)


@command.command("run")
def run_simulation(
    output: options.OutputOption,
    setup: Annotated[
        Path | None,
        Argument(
            metavar="[SETUP]", help="A set-up or a campaign. The default is the example farm."
        ),
    ] = None,
    plant: PlantOverrideOption = None,
    batch: BatchOption = None,
    rounds: RoundsOption = None,
    seed: SeedOption = None,
    method: MethodOption = None,
    workers: Annotated[
        int | None, Option(min=1, max=60, help="The number of crops to simulate in parallel.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Run a campaign on the PCSE crop model, then compile and verify the best recipe's timers."""
    with open_progress_bar() as progress:
        result = run_farm(
            output,
            setup,
            plant,
            batch=batch,
            rounds=rounds,
            seed=seed,
            method=method,
            workers=workers,
            progress=progress,
        )
    lines = [
        *_format_summary(result.summary),
        "",
        f"Campaign: {result.campaign}",
        f"Recipe: {result.recipe}",
    ]
    for target, build_directory in result.builds.items():
        lines.append(f"Verified {target} timers: {build_directory}")
    if not result.builds:
        lines.append("No PLC code was written: that needs --plant.")
    print_result("\n".join(lines), result.to_dict(), as_json)


def _format_command_line(*arguments: object) -> str:
    """Put double quotes, which every shell accepts, around those `arguments` that have spaces."""
    return list2cmdline(["patterncc", "optimize", *map(str, arguments)])


def _format_values(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.10g}" for name, value in values.items())


def _format_trials(trials: Iterable[Trial]) -> Iterator[str]:
    for trial in trials:
        outcome = "failed" if trial.has_failed else _format_values(trial.results)
        suffix = "" if trial.round_number else " (earlier)"
        line = f"  trial {trial.number}{suffix}: {_format_values(trial.settings)}"
        yield f"{line} -> {outcome}" if outcome else line


def _format_ask_result(result: AskResult, campaign_path: Path) -> Iterator[str]:
    if not result.trials:
        yield "The circle has converged, so there is nothing more to try. See `optimize best`."
        return
    if result.new:
        yield f"Round {result.trials[0].round_number}:"
    else:
        yield "These trials still wait for results (--more plans a new round all the same):"
    yield from _format_trials(result.trials)
    next_command = _format_command_line("tell", campaign_path, result.sheet)
    yield f"Fill in {result.sheet}, then: {next_command}"


def _format_round(summary: RoundSummary) -> Iterator[str]:
    title = f"Round {summary.number}" if summary.number else "Earlier trials"
    line = f"{title}: {summary.completed_count} of {summary.trial_count} done"
    if summary.failed_count:
        line += f", {summary.failed_count} failed"
    if summary.cumulative_best is not None:
        line += f"; best so far {summary.cumulative_best:g}"
    yield line
    if subgroup := summary.subgroup:
        yield (
            f"  {subgroup.size} of {subgroup.overall_size} trials average {subgroup.mean:g}, "
            f"against {subgroup.overall_mean:g}: {subgroup.description}"
        )


def _format_summary(summary: CampaignSummary) -> Iterator[str]:
    if summary.is_simulated:
        yield "These crops are simulated."
    for round_summary in summary.rounds:
        yield from _format_round(round_summary)
    yield summary.conclusion
    if summary.leading_trial:
        yield from _format_trials([summary.leading_trial])
    if summary.active_constraints:
        yield f"  It is at {'; '.join(summary.active_constraints)}."
    if summary.recommended_trial and summary.recommended_trial != summary.leading_trial:
        yield "Keep the control:"
        yield from _format_trials([summary.recommended_trial])
    if summary.pareto_front:
        yield "The Pareto front:"
        yield from _format_trials(summary.pareto_front)
