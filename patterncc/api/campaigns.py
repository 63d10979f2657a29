"""Runs campaigns of real trials: start one, ask for a round, tell the results, and get the best."""

from pathlib import Path

lazy import pandas as pd

from patterncc.api.inputs import load_table
from patterncc.ir.recipe import Recipe
from patterncc.recipes.campaigns.ask_tell import AskResult, TellResult, plan_round, record_results
from patterncc.recipes.campaigns.definition import create_campaign, get_example_path
from patterncc.recipes.campaigns.model import Campaign
from patterncc.recipes.campaigns.recipe_export import export_trial_recipe
from patterncc.recipes.campaigns.status import CampaignSummary, summarize_campaign
from patterncc.recipes.campaigns.storage import read_campaign, save_new_campaign
from patterncc.support.files import PathLike
from patterncc.support.progress import Progress, ignore_progress

__all__ = [
    "ask",
    "get_example_path",
    "new_campaign",
    "read_campaign",
    "summary",
    "tell",
    "trial_recipe",
]


def new_campaign(
    setup: PathLike,
    path: PathLike,
    plant: PathLike | None = None,
    *,
    batch: int | None = None,
    rounds: int | None = None,
    seed: int | None = None,
    method: str | None = None,
) -> Campaign:
    """Start a campaign: one file that holds the set-up and, later, every trial.

    Args:
        setup: The set-up file, which lists the settings, the targets and the constraints.
        path: The campaign file to create. It must not exist.
        plant: A plant file that replaces the set-up's.
        batch: The number of trials in a round. The default is the set-up's.
        rounds: The planned number of rounds. The default is the set-up's.
        seed: The seed of the optimizer. The default is the set-up's.
        method: "model" or "circle". The default is the set-up's.
    """
    overrides = {"batch": batch, "rounds": rounds, "seed": seed, "method": method}
    return save_new_campaign(create_campaign(Path(setup), plant, overrides), path)


def ask(
    path: PathLike,
    sheet: PathLike | None = None,
    count: int | None = None,
    more: bool = False,
    decimal_comma: bool = False,
) -> AskResult:
    """Plan the next round and write its sheet. Trials that still lack results are listed instead.

    Args:
        path: The campaign file.
        sheet: The CSV file to write. The default is `<campaign>-round-<number>.csv` beside `path`.
        count: The number of trials. The default is the campaign's `batch`.
        more: Plan a new round even if planned trials still lack results.
        decimal_comma: Write decimal commas, and separate the cells with semicolons.
    """
    sheet_path = Path(sheet) if sheet else None
    return plan_round(
        path, sheet_path, count=count, ignore_pending=more, decimal_comma=decimal_comma
    )


def tell(
    path: PathLike,
    results: PathLike | pd.DataFrame,
    correct: bool = False,
    encoding: str | None = None,
) -> TellResult:
    """Record all rows of a sheet, or none if one has an error. A second call changes nothing.

    Args:
        path: The campaign file.
        results: The sheet of results, as a CSV file, an Excel file or a data frame.
        correct: Let the sheet replace settings and results that are already recorded.
        encoding: The text encoding of `results`. By default it is detected.
    """
    return record_results(path, load_table(results, encoding), allow_corrections=correct)


def summary(path: PathLike, progress: Progress = ignore_progress) -> CampaignSummary:
    """Summarize each round, and find the best trial and whether it is better than the control.

    Args:
        path: The campaign file.
        progress: Called with the task's name, the completed amount and the total.
    """
    return summarize_campaign(read_campaign(path), progress)


def trial_recipe(path: PathLike, number: int, output: PathLike | None = None) -> Recipe:
    """Return the timer recipe of one trial.

    Args:
        path: The campaign file.
        number: The number of the trial.
        output: A recipe file to write. An existing file is replaced only if it is a recipe.
    """
    return export_trial_recipe(read_campaign(path), number, output)
