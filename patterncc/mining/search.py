"""The default miner's search: forward selection, coordinate descent and backward elimination.

A pattern is selected by its efficiency, which is its decrease in loss divided by its cost.
"""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice, product
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import FloatArray
from patterncc.mining.candidate_pool import BinPredicate, CandidatePool
from patterncc.mining.size_limits import STEPS_PER_VOTE, estimate_predicate_steps
from patterncc.mining.weight_fitting import Objective, VoteModel

_MAX_PATTERN_LENGTH = 3  # in predicates
_PROBE_WEIGHTS = (0.2, 0.5, 1.0)  # small weights find broad patterns, and large ones pure patterns
_PROBES_PER_ADDITION = 2
_MAX_CONSECUTIVE_FAILURES = 4  # to add a pattern, before growth stops
_MAX_CACHED_CANDIDATES = 40
_MIN_GAIN = 0.1
_MIN_CYCLES_PER_PREDICATE = 30  # in the smallest class, for a perfect fit to be significant
_DUPLICATE_TOLERANCE = 0.05  # the fraction of cycles on which duplicate patterns may differ
# At or below the first number of available steps per predicate, cost follows the steps. At or above
# the second, every predicate costs 1.
_STEP_SCARCITY_RANGE = (12, 30)
_STEPS_PER_COST_UNIT = 16


class CandidatePattern(NamedTuple):
    predicates: tuple[BinPredicate, ...]
    label: int

    @property
    def column_indices(self) -> set[int]:
        return {predicate.column_index for predicate in self.predicates}


class PatternSearch:
    """The state of the search. `patterns` and the votes of `vote_model` have the same indices.

    The first patterns have no predicates, and are the class biases.
    """

    def __init__(
        self, pool: CandidatePool, objective: Objective, max_predicates: int, max_steps: float
    ) -> None:
        self.pool = pool
        self.objective = objective
        self.max_predicates = max_predicates
        self.max_steps = max_steps
        class_count, cycle_count = objective.one_hot_labels.shape
        self.patterns = [CandidatePattern((), label) for label in range(class_count)]
        self.vote_model = VoteModel(
            objective,
            match_matrix=np.ones((class_count, cycle_count), dtype=np.float32),
            labels=np.arange(class_count),
            weights=np.zeros(class_count),
        ).fit_weights()
        self._initial_loss = self.vote_model.loss
        self._column_steps = [estimate_predicate_steps(column) for column in pool.columns]
        self._column_costs = _compute_column_costs(
            np.array(self._column_steps), steps_per_predicate=max_steps / max(max_predicates, 1)
        )
        self._probe_directions = cycle(product(range(class_count), (1, -1)))  # label and sign
        self._cached_candidates: list[CandidatePattern] = []
        self._last_efficiency = 0.0  # of the last pattern added

    @property
    def predicate_count(self) -> int:
        return sum(len(pattern.predicates) for pattern in self.patterns)

    def estimate_steps(self, patterns: Sequence[CandidatePattern]) -> int:
        predicate_steps = sum(
            self._column_steps[predicate.column_index]
            for pattern in patterns
            for predicate in pattern.predicates
        )
        vote_count = sum(1 for pattern in patterns if pattern.predicates)
        return predicate_steps + STEPS_PER_VOTE * vote_count

    def grow_patterns(self, overshoot: float = 0) -> None:
        """Add patterns while they lower the loss, up to the limits times 1 + `overshoot`."""
        max_predicates: float = self.max_predicates
        if overshoot:
            max_predicates += max(overshoot * self.max_predicates, 2 * _MAX_PATTERN_LENGTH)
        failure_count = 0
        while (
            failure_count < _MAX_CONSECUTIVE_FAILURES
            and self.predicate_count < max_predicates
            and not self.is_solved()
        ):
            free_steps = self.max_steps * (1 + overshoot) - self.estimate_steps(self.patterns)
            if self._add_best_pattern(max_predicates - self.predicate_count, free_steps):
                failure_count = 0
            else:
                failure_count += 1

    def tune_patterns(self) -> None:
        """Optimize the predicates of every pattern, then remove duplicate patterns."""
        min_efficiency = max(self._last_efficiency, self._compute_min_gain())
        for index, pattern in enumerate(self.patterns):
            if pattern.predicates:
                self._tune_pattern(index, min_efficiency)
        for index in reversed(range(len(self.patterns))):
            if self._is_duplicate(index):
                del self.patterns[index]
                self.vote_model = self.vote_model.remove_vote(index)
        self.vote_model = self.vote_model.fit_weights()

    def prune_patterns(self) -> None:
        """Remove the least efficient patterns until the rest fit and justify their cost."""
        while self.predicate_count:
            index, efficiency = self._find_weakest_pattern()
            is_within_limits = (
                self.predicate_count <= self.max_predicates
                and self.estimate_steps(self.patterns) <= self.max_steps
            )
            if is_within_limits and efficiency >= self._compute_min_gain():
                return
            self._remove_pattern(index)

    def minimize_solution(self) -> None:
        """Reduce the patterns to a small subset that satisfies `is_solved`, if there is one."""
        best_state = list(self.patterns), self.vote_model
        while self.predicate_count and self.vote_model.is_error_free:
            if self.is_solved():
                best_state = list(self.patterns), self.vote_model
            index, _ = self._find_weakest_pattern()
            self._remove_pattern(index)
        self.patterns, self.vote_model = best_state

    def is_solved(self) -> bool:
        """Return whether every cycle is correct, with too few predicates for that to be chance."""
        class_sizes = self.objective.one_hot_labels.sum(axis=1)
        max_predicates = max(
            float(class_sizes.min()) / _MIN_CYCLES_PER_PREDICATE, len(class_sizes) - 1
        )
        return self.predicate_count <= max_predicates and self.vote_model.is_error_free

    def _find_weakest_pattern(self) -> tuple[int, float]:
        """Return the index and the efficiency of the least efficient pattern."""
        bias_count = self.objective.class_count
        removal_losses = self.vote_model.estimate_removal_losses()[bias_count:]
        efficiencies = removal_losses / self._compute_costs(self.patterns[bias_count:])
        return bias_count + int(efficiencies.argmin()), efficiencies.min()

    def _remove_pattern(self, index: int) -> None:
        self._cached_candidates.append(self.patterns.pop(index))
        self.vote_model = self.vote_model.remove_vote(index).fit_weights()

    def _compute_costs(self, patterns: Sequence[CandidatePattern]) -> FloatArray:
        costs = [
            sum(self._column_costs[predicate.column_index] for predicate in pattern.predicates)
            for pattern in patterns
        ]
        return np.array(costs)

    def _compute_min_gain(self) -> float:
        """Return the gain above which a predicate is not noise. The first few need almost none."""
        if self.predicate_count <= _MAX_PATTERN_LENGTH:
            return _MIN_GAIN / 10
        # The best of many uninformative predicates gains about log(columns) dispersions. Once the
        # rules explain most of the loss, another predicate tends to add useful redundancy, so the
        # threshold is lowered.
        unexplained_fraction = self.vote_model.loss / max(self._initial_loss, 1e-9)
        chance_factor = 1 + np.log(len(self.pool.columns)) * unexplained_fraction**2
        # With few cycles the ridge penalty shrinks every gain, including a chance gain.
        curvature = self.vote_model.curvatures.sum() / self.objective.class_count / 8
        chance_factor *= curvature / (curvature + self.objective.ridge_penalty)
        return max(_MIN_GAIN, float(chance_factor * self.vote_model.dispersion))

    def _add_best_pattern(self, max_predicates: float, max_steps: float) -> bool:
        """Add the most efficient candidate within these limits. Return whether one was added."""
        candidates = [
            candidate
            for candidate in self._generate_candidates()
            if len(candidate.predicates) <= max_predicates
            and self.estimate_steps([candidate]) <= max_steps
            and candidate not in self.patterns
        ]
        if not candidates:
            return False
        match_matrix = np.array(
            [self.pool.match_cycles(candidate.predicates) for candidate in candidates],
            dtype=np.float32,
        )
        labels = np.array([candidate.label for candidate in candidates])
        gains = self.vote_model.estimate_addition_gains(match_matrix, labels)
        efficiencies = gains / self._compute_costs(candidates)
        best_index, *other_indices = np.argsort(-efficiencies, kind="stable")
        self._cached_candidates = [
            candidates[index] for index in other_indices[:_MAX_CACHED_CANDIDATES]
        ]
        if efficiencies[best_index] < self._compute_min_gain():
            return False

        previous_model = self.vote_model
        pattern = candidates[best_index]
        pattern_index = len(self.patterns)
        self._last_efficiency = efficiencies[best_index]
        self.patterns.append(pattern)
        extended_model = previous_model.add_vote(match_matrix[best_index], pattern.label)
        self.vote_model = extended_model.fit_weights()
        self._tune_pattern(pattern_index, self._last_efficiency, allow_longer=False)
        if self._is_duplicate(pattern_index):
            self.patterns.pop()
            self.vote_model = previous_model
            return False
        self.vote_model = self.vote_model.fit_weights()
        return True

    def _generate_candidates(self) -> list[CandidatePattern]:
        """Return the cached candidates and new ones. With no cache, probe every class and sign."""
        candidates = list(self._cached_candidates)
        probe_count = _PROBES_PER_ADDITION if candidates else 2 * self.objective.class_count
        for label, sign in islice(self._probe_directions, probe_count):
            candidates += self._grow_candidates(label, sign)
        return list(dict.fromkeys(candidates))

    def _is_duplicate(self, index: int) -> bool:
        """Return whether an earlier pattern on the same columns matches nearly the same cycles.

        The ridge penalty favours a duplicate, which halves the weight, but it adds no information.
        """
        pattern = self.patterns[index]
        match_matrix = self.vote_model.match_matrix
        matches = match_matrix[index]
        is_binary = self.objective.class_count == 2
        for other, other_matches in zip(self.patterns[:index], match_matrix, strict=False):
            if not other.predicates or not (is_binary or other.label == pattern.label):
                continue
            if other.column_indices != pattern.column_indices:
                continue
            mismatch_count = np.abs(matches - other_matches).sum()
            distance = min(mismatch_count, len(matches) - mismatch_count)  # a negation counts too
            minority_count = min(matches.sum(), len(matches) - matches.sum())
            if distance <= _DUPLICATE_TOLERANCE * minority_count:
                return True
        return False

    def _grow_candidates(self, label: int, sign: int) -> Iterator[CandidatePattern]:
        """Yield greedy patterns of growing length, for `label` or, if `sign` is -1, against it."""
        probe_weight = sign * self.pool.rng.choice(_PROBE_WEIGHTS)
        cycle_gains = self.vote_model.compute_cycle_gains(label, probe_weight)
        penalties = self._column_costs * self._last_efficiency
        predicates: tuple[BinPredicate, ...] = ()
        while len(predicates) < _MAX_PATTERN_LENGTH:
            is_matched = self.pool.match_cycles(predicates)
            predicate, net_gain = self.pool.find_best_predicate(is_matched, cycle_gains, penalties)
            gross_gain = net_gain + penalties[predicate.column_index]
            if predicates and gross_gain <= cycle_gains @ is_matched:
                return
            predicates += (predicate,)
            yield CandidatePattern(predicates, label)

    def _tune_pattern(self, index: int, min_efficiency: float, allow_longer: bool = True) -> None:
        """Replace or drop each predicate of a pattern, with its weight and the others fixed."""
        predicates, label = self.patterns[index]
        weight = self.vote_model.weights[index]
        cycle_gains = self.vote_model.remove_vote(index).compute_cycle_gains(label, weight)
        penalties = self._column_costs * min_efficiency
        slot_columns = [predicate.column_index for predicate in predicates]
        if allow_longer and len(predicates) < _MAX_PATTERN_LENGTH:
            slot_columns.append(predicates[0].column_index)
        tuned_predicates: tuple[BinPredicate, ...] = ()
        for slot, column_index in enumerate(slot_columns):
            other_predicates = tuned_predicates + predicates[slot + 1 :]
            is_matched = self.pool.match_cycles(other_predicates)
            predicate, net_gain = self.pool.find_best_predicate(
                is_matched, cycle_gains, penalties, required_column=column_index
            )
            if not other_predicates or net_gain > cycle_gains @ is_matched:
                tuned_predicates += (predicate,)
        self.patterns[index] = CandidatePattern(tuned_predicates, label)
        is_matched = self.pool.match_cycles(tuned_predicates)
        self.vote_model = self.vote_model.replace_matches(index, is_matched)


def _compute_column_costs(column_steps: FloatArray, steps_per_predicate: float) -> FloatArray:
    """Return the cost of a predicate on each column: 1, or by its steps as steps become scarce."""
    scarcity = np.interp(steps_per_predicate, _STEP_SCARCITY_RANGE, (1, 0))
    step_costs = scarcity * (column_steps + STEPS_PER_VOTE / 2) / _STEPS_PER_COST_UNIT
    return np.asarray(1 - scarcity + step_costs)
