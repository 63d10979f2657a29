"""Measures how often `optimize best` reports "better than the control" in simulated campaigns.

Each round has five trials and a random offset. Each result has noise of standard deviation 1.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.markdown import print_header, print_row
from patterncc.recipes.campaigns.definition import create_campaign, get_example_path
from patterncc.recipes.campaigns.status import summarize_campaign

CAMPAIGN_COUNT = 100
BATCH_SIZE = 5
ROUND_COUNT = 4
PEAK_WIDTH = 4


class Scenario(NamedTuple):
    """The true response is a Gaussian peak."""

    peak_height: float
    optimum: tuple[float, float]  # the settings "immerse" and "interval"
    drift_std: float


SCENARIOS = frozendict(
    {
        "No setting matters": Scenario(0, (6, 6), drift_std=1),
        "The control is the best recipe": Scenario(2, (2, 3), drift_std=1),
        "The same, with five times the drift": Scenario(2, (2, 3), drift_std=5),
        "The best recipe gains 2": Scenario(2.5, (6, 6), drift_std=1),
        "The best recipe gains 4": Scenario(5, (6, 6), drift_std=1),
    }
)


def simulate_campaign(campaign, scenario):
    """Return whether the gain is significant after the second round, and after the fourth."""
    rng = np.random.default_rng([campaign.seed, 0, 1])
    verdicts = []
    for round_number in range(1, ROUND_COUNT + 1):
        offset = scenario.drift_std * rng.normal()
        for trial in campaign.plan_next_round(BATCH_SIZE):
            displacement = campaign.to_setting_vector(trial.settings) - scenario.optimum
            distance = np.hypot(*displacement) / PEAK_WIDTH
            shoots = scenario.peak_height * np.exp(-(distance**2)) + offset + rng.normal()
            campaign = campaign.with_trials(replace(trial, results={"shoots": shoots}))
        if round_number % 2 == 0:
            verdicts.append(summarize_campaign(campaign).gain.is_significant)
    return verdicts


def main():
    campaign = create_campaign(get_example_path("bioreactor"), plant_path=None, overrides={})
    print_header("The truth", '"Better" after 2 rounds', "After 4 rounds")
    for name, scenario in SCENARIOS.items():
        verdicts = [
            simulate_campaign(replace(campaign, seed=seed), scenario)
            for seed in range(CAMPAIGN_COUNT)
        ]
        print_row(name, *(f"{fraction:.0%}" for fraction in np.mean(verdicts, axis=0)))


if __name__ == "__main__":
    main()
