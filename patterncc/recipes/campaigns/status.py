"""Summarizes a campaign: its rounds, its best trial, and the comparison with the control."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from patterncc.ir.recipe import Recipe
from patterncc.recipes.campaigns.control_comparison import GainEstimate, estimate_gain
from patterncc.recipes.campaigns.model import Campaign, CampaignTarget, Trial
from patterncc.recipes.campaigns.round_summary import RoundSummary, summarize_rounds
from patterncc.recipes.search_space import TunableSetting
from patterncc.support.progress import Progress, ignore_progress

# One round does not show how much results vary. Trials from before the campaign do not count,
# since they may have run in other seasons than their controls.
MIN_CONTROLLED_ROUNDS = 2


@dataclass(frozen=True)
class CampaignSummary:
    settings: tuple[TunableSetting, ...]
    targets: tuple[CampaignTarget, ...]
    is_simulated: bool
    trials: tuple[Trial, ...]
    rounds: tuple[RoundSummary, ...]
    conclusion: str  # one sentence
    # The control's trial, until another is significantly better. None if there are no results.
    recommended_trial: Trial | None
    leading_trial: Trial | None  # the best trial, even if it is not significantly better
    gain: GainEstimate | None  # of `leading_trial` over the control, once it can be estimated
    pareto_front: tuple[Trial, ...]  # only with two targets; the best on the first comes first
    active_constraints: tuple[str, ...]  # the ranges and constraints that limit `leading_trial`
    recipe: Recipe | None  # that of `recommended_trial`, if the campaign has a recipe file

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that describe the state of the campaign."""
        best = self.recommended_trial
        return {
            "conclusion": self.conclusion,
            "simulated": self.is_simulated,
            "trial": best.number if best else None,
            "best": best.settings if best else None,
            "value": best.results[self.targets[0].name] if best else None,
            "leader": self.leading_trial.to_dict() if self.leading_trial else None,
            "better_than_control": self.gain.is_significant if self.gain else None,
            "gain": self.gain.to_dict() if self.gain else None,
            "front": [trial.to_dict() for trial in self.pareto_front],
            "binding": self.active_constraints,
            "rounds": [round_summary.to_dict() for round_summary in self.rounds],
        }


def summarize_campaign(campaign: Campaign, progress: Progress = ignore_progress) -> CampaignSummary:
    space = campaign.space
    history = campaign.history
    best_rows = campaign.optimizer.find_best_rows(space, history)
    best_trials = tuple(campaign.trials[row] for row in best_rows)
    leader = best_trials[0] if best_trials else None
    completed_trials = list(compress(campaign.trials, history.completed_mask))
    controls = [trial for trial in completed_trials if trial.settings == campaign.control_settings]
    control = controls[-1] if controls else None

    gain = None
    controlled_rounds = {trial.round_number for trial in controls if trial.round_number}
    if leader and control and len(controlled_rounds) >= MIN_CONTROLLED_ROUNDS:
        gain = estimate_gain(
            space,
            history,
            recipe=campaign.to_setting_vector(leader.settings),
            control=campaign.to_setting_vector(control.settings),
        )
    is_leader_recommended = not campaign.control_settings or (gain and gain.is_significant)
    recommended_trial = leader if is_leader_recommended else control

    recipe = None
    if campaign.recipe_template and recommended_trial:
        values = campaign.to_setting_vector(recommended_trial.settings)
        recipe = campaign.recipe_template.build_recipe(values)
    return CampaignSummary(
        settings=space.settings,
        targets=campaign.targets,
        is_simulated=campaign.weather_columns is not None,
        trials=campaign.trials,
        rounds=summarize_rounds(space, history, campaign.targets[0].sign, progress),
        conclusion=_format_conclusion(campaign, completed_trials, leader, gain),
        recommended_trial=recommended_trial,
        leading_trial=leader,
        gain=gain,
        pareto_front=best_trials if len(campaign.targets) > 1 else (),
        active_constraints=tuple(campaign.describe_active_constraints(leader)) if leader else (),
        recipe=recipe,
    )


def _format_conclusion(
    campaign: Campaign,
    completed_trials: Sequence[Trial],
    leader: Trial | None,
    gain: GainEstimate | None,
) -> str:
    target = campaign.targets[0]
    if leader is None:
        return "No trial within the ranges and constraints has a result yet."
    distinct_results = {trial.results[target.name] for trial in completed_trials}
    if len(completed_trials) > 1 and len(distinct_results) == 1:
        return f"Every trial gave the same {target.name}, so no recipe is better than another."
    if not campaign.control_settings:
        return f"Trial {leader.number} has the best recipe for {target.name} so far."
    if gain is None:
        return "No better than the control, so far: that takes two rounds with a control to judge."
    if leader.settings == campaign.control_settings:
        return "No better than the control: the control is the best recipe so far."
    estimate = f"about {gain.estimate:.3g} {target.unit}".strip()
    margin = f"{estimate} (98% interval {gain.low:.3g} to {gain.high:.3g})"
    if gain.is_significant:
        return f"Trial {leader.number} is better than the control in {target.name}, by {margin}."
    if gain.low > 0:
        margin = f"{estimate}, but noise alone gives such results {gain.p_value:.0%} of the time"
    return f"No better than the control, so far: trial {leader.number} leads by {margin}."
