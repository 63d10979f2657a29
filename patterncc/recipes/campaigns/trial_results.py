"""Matches each row of a trial sheet to a trial, and computes the changes to that trial."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from patterncc.recipes.campaigns.model import Campaign, Trial
from patterncc.recipes.campaigns.trial_sheet import TrialSheetRow
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.parameters import format_parameter

_SPREADSHEET_TOLERANCE = 1e-13  # relative; a spreadsheet keeps 15 significant digits


def compute_trial_updates(
    campaign: Campaign, rows: Sequence[TrialSheetRow], allow_corrections: bool
) -> list[Trial]:
    """Return the trials that `rows` add or change.

    Raise InputError if a row contradicts `campaign`, unless `allow_corrections` is set.
    """
    trials_by_row = _match_numbered_rows(campaign, rows)
    # A lab may have its own round numbers, so only 0 and those of numbered rows are recognized.
    round_numbers = {0, *(trial.round_number for trial in trials_by_row.values())}
    rounds_by_text = {str(number): number for number in round_numbers}
    unnumbered_rounds = {
        index: rounds_by_text.get(row.round_text)
        for index, row in enumerate(rows)
        if index not in trials_by_row
    }
    trials_by_row |= _match_unnumbered_rows(campaign, rows, trials_by_row, unnumbered_rounds)
    _check_unambiguous(rows, trials_by_row, unnumbered_rounds)

    unmatched_indices = sorted(unnumbered_rounds.keys() - trials_by_row.keys())
    for number, index in enumerate(unmatched_indices, campaign.next_trial_number):
        trials_by_row[index] = Trial(number, unnumbered_rounds[index] or 0, settings={})
    changed_trials = []
    for index, row in enumerate(rows):
        trial = _apply_row(campaign, trials_by_row[index], row, allow_corrections)
        if trial != trials_by_row[index]:
            changed_trials.append(trial)
    return changed_trials


def _match_numbered_rows(campaign: Campaign, rows: Sequence[TrialSheetRow]) -> dict[int, Trial]:
    """Return the trial of each of `rows` that has a trial number, by row index."""
    trials_by_row = {}
    first_locations: dict[float, SourceLocation] = {}
    for index, row in enumerate(rows):
        number = row.trial_number
        if number is None:
            continue
        if number in first_locations:
            raise InputError(
                f"trial {number:g} is given twice",
                f"It is first at {first_locations[number]}. Leave a repeat's number empty.",
                row.location,
                code=ErrorCode.CONFLICT,
            )
        first_locations[number] = row.location
        try:
            trials_by_row[index] = campaign.get_trial(number)
        except InputError as error:
            raise InputError(
                error.cause,
                f"{error.remedy} For a trial that it did not plan, leave the number empty.",
                row.location,
                code=error.code,
                parameter=error.parameter,
            ) from None
    return trials_by_row


def _match_unnumbered_rows(
    campaign: Campaign,
    rows: Sequence[TrialSheetRow],
    numbered_trials: Mapping[int, Trial],
    unnumbered_rounds: Mapping[int, int | None],
) -> dict[int, Trial]:
    """Match rows by their settings. `unnumbered_rounds` has each one's round, or None if unknown.

    A row matches a trial that agrees with it: a recorded one, or else a pending one. In a sheet
    that was already recorded, a changed result is a correction, and not another repeat.
    """
    matched_numbers = {trial.number for trial in numbered_trials.values()}
    candidates_by_key: dict[tuple[str, ...], list[Trial]] = defaultdict(list)
    for trial in sorted(campaign.trials, key=_count_recorded_outcomes, reverse=True):
        if trial.number not in matched_numbers:
            key = _get_recipe_key(campaign, trial.settings, campaign.location)
            candidates_by_key[key].append(trial)
    trials_by_row: dict[int, Trial] = {}

    def match_remaining_rows(is_match: Callable[[Trial, TrialSheetRow], bool]) -> None:
        for index in sorted(unnumbered_rounds.keys() - trials_by_row.keys()):
            row = rows[index]
            candidates = candidates_by_key[_get_recipe_key(campaign, row.settings, row.location)]
            for trial in candidates:
                if unnumbered_rounds[index] in (None, trial.round_number) and is_match(trial, row):
                    trials_by_row[index] = trial
                    candidates.remove(trial)
                    break

    match_remaining_rows(lambda trial, row: _describe_conflict(trial, row) is None)
    recorded_rounds = {
        trial.round_number
        for trial in (*numbered_trials.values(), *trials_by_row.values())
        if _count_recorded_outcomes(trial)
    }
    match_remaining_rows(lambda trial, row: trial.round_number in recorded_rounds)
    return trials_by_row


def _count_recorded_outcomes(trial: Trial) -> int:
    return len(trial.results) + int(trial.has_failed)


def _check_unambiguous(
    rows: Sequence[TrialSheetRow],
    trials_by_row: Mapping[int, Trial],
    unnumbered_rounds: Mapping[int, int | None],
) -> None:
    """Raise InputError if a row matches a planned trial, but may be a trial from before it.

    That is so if the row has neither a number nor a round, and another such row is a new trial.
    The control is the usual case.
    """
    indices = [index for index, round_number in unnumbered_rounds.items() if round_number is None]
    if all(index in trials_by_row for index in indices):
        return
    for index in indices:
        trial = trials_by_row.get(index)
        if trial and trial.round_number:
            raise InputError(
                f"this row could be trial {trial.number}, "
                "or an earlier trial with the same settings",
                f'Put {trial.number} in a column "trial", '
                'or for an earlier trial 0 in a column "round".',
                rows[index].location,
                code=ErrorCode.AMBIGUOUS_INPUT,
            )


def _get_recipe_key(
    campaign: Campaign, settings: Mapping[str, float], location: SourceLocation
) -> tuple[str, ...]:
    for name in campaign.space.setting_names:
        if name not in settings:
            raise InputError(
                f'this row has no trial number and no "{name}"',
                "Give the trial's number, or else every one of its settings.",
                location,
                code=ErrorCode.MISSING_VALUE,
            )
    # Adding 0.0 turns -0.0 into 0.0.
    return tuple(f"{settings[name] + 0.0:.12g}" for name in campaign.space.setting_names)


def _describe_conflict(trial: Trial, row: TrialSheetRow) -> str | None:
    recorded_values = {**trial.settings, **trial.results}
    for name, value in {**row.settings, **row.results}.items():
        if name not in recorded_values:
            continue
        recorded_value = recorded_values[name]
        if not math.isclose(recorded_value, value, rel_tol=_SPREADSHEET_TOLERANCE):
            return f"has {name} = {recorded_value:.15g} in the campaign, but {value:.15g} here"
    if trial.has_failed and row.results:
        return "failed, but has a result here"
    if trial.results and row.has_failed:
        return "has a result, but failed here"
    return None


def _apply_row(
    campaign: Campaign, trial: Trial, row: TrialSheetRow, allow_corrections: bool
) -> Trial:
    conflict = _describe_conflict(trial, row)
    if conflict and not allow_corrections:
        raise InputError(
            f"trial {trial.number} {conflict}",
            "Check that the sheet belongs to this campaign. "
            f"If it is right, add {format_parameter('correct', True)}.",
            row.location,
            code=ErrorCode.CONFLICT,
            parameter="correct",
        )
    if conflict:
        settings = {**trial.settings, **row.settings}
        results = {**trial.results, **row.results}
    else:  # the recorded values may have more digits than the sheet's
        settings = {**row.settings, **trial.settings}
        results = {**row.results, **trial.results}

    for setting in campaign.space.settings:
        value = settings[setting.name]
        margin = (setting.high - setting.low) or abs(setting.high)
        is_plausible = setting.low - margin <= value <= setting.high + margin
        if not is_plausible and value != trial.settings.get(setting.name):
            raise InputError(
                f"{setting.name} = {value:g} is far outside {setting.low:g} to {setting.high:g}",
                "Check its unit, or leave the trial out.",
                row.location,
                code=ErrorCode.INVALID_VALUE,
            )
    has_failed = row.has_failed or (trial.has_failed and not row.results)
    return replace(
        trial,
        settings=campaign.space.to_settings_dict(campaign.to_setting_vector(settings)),
        results={} if has_failed else results,
        has_failed=has_failed,
        note=row.note or trial.note,
    )
