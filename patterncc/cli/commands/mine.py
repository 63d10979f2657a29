"""The `mine` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from patterncc.cli import options
from patterncc.cli.console import open_progress_bar, print_message, print_result
lazy from patterncc.api.mining import MiningResult, mine

_ACCURACY_DROP_WARNING = 0.1  # from the mined cycles to the later ones


def parse_rate(text: str) -> float:
    """Parse a fraction or a percentage, with a decimal point or a decimal comma."""
    try:
        number = float(text.rstrip("%").replace(",", "."))
    except ValueError:
        raise BadParameter("give a fraction, such as 0.01 or 1%") from None
    return number / 100 if text.endswith("%") else number


MethodOption = Annotated[str, Option(help="compact, pbc4cip, hedex or one-class.")]
BudgetOption = Annotated[
    int | None, Option(metavar="TESTS", help="The maximum number of tests; 100 by default.")
]
StepsOption = Annotated[
    int | None, Option(help="The maximum number of steps on an LG/LS PLC; 1500 by default.")
]
SharedRecipeOption = Annotated[
    Path | None, Option(help="The recipe that shares the PLC's steps or bank.")
]
DecideByOption = Annotated[
    float | None, Option(metavar="SECOND", help="The time by which the verdict must be ready.")
]
FalseAlarmsOption = Annotated[
    float | None,
    Option(
        metavar="RATE",
        parser=parse_rate,
        help="The fraction of normal cycles that may raise an alarm.",
    ),
]
NormalClassOption = Annotated[
    str | None, Option(metavar="CLASS", help="The class that is not a fault.")
]
KeepOption = Annotated[
    Path | None, Option(metavar="RULES", help="Rules to keep; mined rules are added to them.")
]
UnknownOption = Annotated[
    bool, Option("--unknown", help='Add the verdict "unknown fault" to the named ones.')
]
FilterOption = Annotated[
    str, Option(help="The pattern filter for pbc4cip and hedex: none, general or cover.")
]


def command(
    data: options.DataArgument,
    output: options.OutputOption,
    label: options.LabelOption = None,
    method: MethodOption = "compact",
    budget: BudgetOption = None,
    plant: options.OptionalPlantOption = None,
    steps: StepsOption = None,
    recipe: SharedRecipeOption = None,
    decide_by: DecideByOption = None,
    false_alarms: FalseAlarmsOption = None,
    normal: NormalClassOption = None,
    keep: KeepOption = None,
    unknown: UnknownOption = False,
    trees: Annotated[int, Option(help="The number of trees for pbc4cip and hedex.")] = 100,
    filter: FilterOption = "none",
    trial: Annotated[bool, Option(help="Mine once more, to score on later cycles.")] = True,
    seed: options.SeedOption = 0,
    encoding: options.EncodingOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Mine rules from labelled cycles."""
    with open_progress_bar() as progress:
        result = mine(
            data,
            output,
            label=label,
            plant=plant,
            encoding=encoding,
            trial=trial,
            progress=progress,
            method=method.lower(),
            budget=budget,
            steps=steps,
            recipe=recipe,
            decide_by=decide_by,
            false_alarms=false_alarms,
            normal=normal,
            keep=keep,
            unknown=unknown,
            trees=trees,
            filter=filter.lower(),
            seed=seed,
        )
    print_mining_notes(result)
    print_result("\n".join(describe_mining_result(result, output)), result.to_dict(), as_json)


def print_mining_notes(result: MiningResult) -> None:
    if result.unlabelled:
        print_message(f"Left out {result.unlabelled} cycles with no label.")
    for note in result.notes:
        print_message(note)


def describe_mining_result(result: MiningResult, output: Path | None) -> Iterator[str]:
    """Yield the size, then the holdout scores, and last the optimistic training score."""
    destination = f"Wrote {output}" if output else "Without -o, nothing is written"
    steps = "" if result.steps is None else f", {result.steps} steps"
    yield f"{destination}: {result.rule_count} rules, {result.rules.test_count} tests{steps}."
    holdout = result.trial
    if holdout:
        yield (
            f"Balanced accuracy on the last {holdout.cycle_count} cycles, when mined without them: "
            f"{holdout.accuracy:.1%}."
        )
    if result.operating_point:
        false_alarm_rate, detection_rate = result.operating_point
        if false_alarm_rate is not None:
            yield f"On those cycles, this operating point gave {false_alarm_rate:.1%} false alarms."
        if detection_rate is not None:
            yield f"On those cycles, it caught {detection_rate:.1%} of the faults."
    yield f"On the {result.cycles} mined cycles, which is optimistic: {result.accuracy:.1%}."
    if result.not_judged:
        yield f"No score counts the {result.not_judged} cycles with a blank or a sensor fault."
    if holdout and holdout.accuracy < result.accuracy - _ACCURACY_DROP_WARNING:
        yield "Later cycles differ from earlier ones. Run `evaluate` before you trust these."
