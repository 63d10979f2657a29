"""The ask-and-tell loop on a campaign file: plan a round of trials, and record their results."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from patterncc.recipes.campaigns.model import Campaign, Trial
from patterncc.recipes.campaigns.storage import edit_campaign, save_campaign
from patterncc.recipes.observations import MAX_BATCH_SIZE
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike
lazy from patterncc.data.tables.reader import DataTable, read_table
lazy from patterncc.recipes.campaigns.trial_results import compute_trial_updates
lazy from patterncc.recipes.campaigns.trial_sheet import (
    find_extra_columns,
    format_trial_sheet,
    read_trial_rows,
)
lazy from patterncc.support.csv_writer import save_csv


@dataclass(frozen=True)
class AskResult:
    trials: tuple[Trial, ...]  # empty once the circle has converged
    new: bool  # False if the trials were planned before, and are still pending
    sheet: Path | None

    def to_dict(self) -> dict[str, object]:
        return {
            "trials": [trial.to_dict() for trial in self.trials],
            "new": self.new,
            "sheet": self.sheet,
        }


@dataclass(frozen=True)
class TellResult:
    changed: tuple[Trial, ...]
    waiting: tuple[Trial, ...]  # the trials that are still pending

    def to_dict(self) -> dict[str, object]:
        return {
            "changed": [trial.to_dict() for trial in self.changed],
            "waiting": [trial.to_dict() for trial in self.waiting],
        }


def plan_round(
    campaign_path: PathLike,
    sheet_path: Path | None,
    *,
    count: int | None,
    ignore_pending: bool,
    decimal_comma: bool,
) -> AskResult:
    """Add a round of `count` trials to the campaign, and write them to `sheet_path`.

    If planned trials are pending, list those instead, unless `ignore_pending` is set.
    """
    if count is not None and not 1 <= count <= MAX_BATCH_SIZE:
        raise InputError(
            f"cannot plan a round of {count}",
            f"Ask for 1 to {MAX_BATCH_SIZE} trials.",
            code=ErrorCode.INVALID_VALUE,
            parameter="count",
        )
    with edit_campaign(campaign_path) as campaign:
        pending_trials: tuple[Trial, ...] = ()
        if not ignore_pending:
            pending_trials = tuple(trial for trial in campaign.pending_trials if trial.round_number)
        trials = pending_trials or campaign.plan_next_round(count or campaign.batch_size)
        if not trials:
            return AskResult(trials=(), new=False, sheet=None)
        if sheet_path is None:
            sheet_name = f"{Path(campaign_path).stem}-round-{trials[-1].round_number}.csv"
            sheet_path = Path(campaign_path).with_name(sheet_name)
        if _should_write_sheet(sheet_path, campaign, trials):
            # The campaign is saved first. A missing sheet can be written again, but the results
            # on a sheet of unsaved trials could never be recorded.
            save_campaign(campaign.with_trials(*trials), campaign_path)
            save_csv(sheet_path, format_trial_sheet(campaign, trials, decimal_comma))
    return AskResult(trials=trials, new=not pending_trials, sheet=sheet_path)


def record_results(
    campaign_path: PathLike, table: DataTable, allow_corrections: bool
) -> TellResult:
    """Record every row of `table`, or none if one has an error. This is idempotent."""
    with edit_campaign(campaign_path) as campaign:
        rows = read_trial_rows(campaign, table)
        changed_trials = compute_trial_updates(campaign, rows, allow_corrections)
        if changed_trials:
            campaign = save_campaign(campaign.with_trials(*changed_trials), campaign_path)
    return TellResult(changed=tuple(changed_trials), waiting=campaign.pending_trials)


def _should_write_sheet(sheet_path: Path, campaign: Campaign, trials: Sequence[Trial]) -> bool:
    """Return True if writing `sheet_path` loses nothing that a user has entered.

    Otherwise return False if the sheet lists `trials` and its results are recorded, or else raise
    InputError.
    """
    if sheet_path.suffix.lower() != ".csv":
        raise InputError(
            "a sheet is written as CSV",
            "End its name in .csv.",
            SourceLocation(str(sheet_path)),
            code=ErrorCode.INVALID_VALUE,
            parameter="sheet",
        )
    if not sheet_path.exists():
        return True
    with suppress(InputError):  # a file that is not a sheet of this campaign is refused below
        table = read_table(sheet_path)
        rows = read_trial_rows(campaign, table)
        if not compute_trial_updates(campaign, rows, allow_corrections=False):
            if len(rows) == len(table.frame) and not find_extra_columns(campaign, table):
                return True
            if {trial.number for trial in trials} <= {row.trial_number for row in rows}:
                return False
    raise InputError(
        "the file exists, and holds entries that the campaign does not",
        "Record new results with `optimize tell`, or write the sheet to another file.",
        SourceLocation(str(sheet_path)),
        code=ErrorCode.OVERWRITE_REFUSED,
        parameter="sheet",
    )
