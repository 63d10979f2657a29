"""Writes an offline HTML report of rules or of a campaign, for an engineer to review and sign."""

import os
import re
from pathlib import Path

import pandas as pd

from patterncc.api.campaigns import summary
from patterncc.api.inputs import load_plant, load_recipe, load_rules, load_table
from patterncc.conformance.result import VerificationResult
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.mining.labelled_table import LabelledTable, read_labelled_table
from patterncc.mining.options import MiningOptions
from patterncc.report.campaign_page import render_campaign_page
from patterncc.report.program_review import ProgramRequest
from patterncc.report.rendering import check_html_path
from patterncc.report.rules_review import ReportResult, ScoringRequest, write_rules_report
from patterncc.support.files import PathLike, read_text, write_file
from patterncc.support.progress import Progress, ignore_progress

# A TOML table header of a campaign file, which is not valid in a rule file.
_CAMPAIGN_TABLE_PATTERN = re.compile(r"^\s*\[\[\s*(setting|target|trial)\s*\]\]", re.MULTILINE)


def report_rules(
    rules: PathLike | RuleSet,
    output: PathLike,
    *,
    data: PathLike | pd.DataFrame | None = None,
    test: PathLike | pd.DataFrame | None = None,
    plant: PathLike | Plant | None = None,
    target: str | None = None,
    recipe: PathLike | Recipe | None = None,
    table: bool = False,
    verify: bool | VerificationResult = True,
    curves: bool = True,
    label: str | None = None,
    normal: str | None = None,
    cycles_per_day: float | None = None,
    seed: int = 0,
    encoding: str | None = None,
    date_order: str | None = None,
    progress: Progress = ignore_progress,
) -> ReportResult:
    """Write a report of `rules`. With a plant and a target, it includes the compiled program.

    Args:
        rules: The rules to report on.
        output: The HTML file to write.
        data: The cycles that the rules were mined from.
        test: Later cycles, to score the rules on.
        plant: The plant. Rules are then evaluated on the PLC's counts.
        target: The name of the PLC target. The default is `plc.target` in the plant.
        recipe: The timer recipe to compile into the program.
        table: Show the table program.
        verify: Whether to verify the program, or the finished verification of that same program.
        curves: Plot accuracy against size and decision time, which mines about eight more times.
        label: The class column. The default is to infer it.
        normal: The class that is not a fault, if its name does not show that.
        cycles_per_day: The cycle rate. The default is to estimate it from the start times.
        seed: The random seed for cross-validation and for the curves.
        encoding: The text encoding of the `data` and `test` files. The default is to detect it.
        date_order: "dmy", "mdy" or "ymd", if the start times are ambiguous.
        progress: The function that receives progress reports.
    """
    check_html_path(output)
    loaded_plant = None if plant is None else load_plant(plant)

    def load_labelled_table(source: PathLike | pd.DataFrame) -> LabelledTable:
        return read_labelled_table(
            load_table(source, encoding),
            loaded_plant,
            label=label,
            date_order=date_order,
            default_label=normal,
        )

    scoring = ScoringRequest(
        training_table=None if data is None else load_labelled_table(data),
        test_table=None if test is None else load_labelled_table(test),
        options=MiningOptions(plant=loaded_plant, normal=normal, seed=seed),
        include_curves=curves,
        cycles_per_day=cycles_per_day,
    )
    scored_table = scoring.test_table or scoring.training_table
    loaded_rules = load_rules(rules, loaded_plant, scored_table.cycles if scored_table else None)
    rules_name = Path(rules).name if isinstance(rules, str | os.PathLike) else "the rules"
    program_request = ProgramRequest(
        target_name=target,
        recipe=None if recipe is None else load_recipe(recipe),
        table_mode=table,
        verification=verify,
    )
    return write_rules_report(output, loaded_rules, rules_name, scoring, program_request, progress)


def report_campaign(campaign: PathLike, output: PathLike) -> None:
    """Write a report of the trials and the best settings in `campaign`.

    Args:
        campaign: The campaign file.
        output: The HTML file to write.
    """
    check_html_path(output)
    write_file(output, render_campaign_page(summary(campaign), Path(campaign).name))


def is_campaign_file(path: PathLike) -> bool:
    """Return whether `path` is a campaign file and not a rule file.

    Args:
        path: The file to inspect.
    """
    return _CAMPAIGN_TABLE_PATTERN.search(read_text(path)) is not None
