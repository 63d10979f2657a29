"""The miner as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from patterncc.data.tables.groups import compute_group_codes
from patterncc.data.tables.identifier_columns import describe_counter_columns, find_counter_columns
from patterncc.data.tables.reader import to_data_table
from patterncc.data.tables.sensor_columns import to_cycles
from patterncc.frontend.loading import coerce_plant
from patterncc.ir.cycles import FloatArray, IntArray
from patterncc.ir.interpreter import EvaluationResult, evaluate_rules
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.mining.keywords import DEFAULT_NORMAL_LABEL, MiningKeywords, build_mining_options
from patterncc.mining.miner import mine_model
from patterncc.mining.preprocessing import (
    build_training_set,
    check_normal_cycles_labelled,
    check_plant_verdict_coverage,
)
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.files import PathLike
from patterncc.support.progress import Progress, ignore_progress

_TIE_BREAK_LOGIT = 1e-6
_SEED_COUNT = 2**31


class PatternClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Mines a few weighted rules that a PLC can run. After `fit`, they are in `rules_`.

    Columns such as Ps1, Ps2, Ps3 are the samples of one sensor. A test on a blank is false.
    Counters, ids and time stamps are not mined. `notes_` lists them, and any class that is missed.

    Args:
        budget: The maximum number of tests. See `MiningKeywords` for this and the other options.
        method: "compact", "pbc4cip", "hedex" or "one-class".
        plant: A plant or its file. Rules are then mined and evaluated on the PLC's counts.
        steps: The maximum number of program steps on an LG/LS target.
        recipe: The recipe that shares the PLC's steps or bank.
        decide_by: The time in seconds by which the verdict is ready.
        false_alarms: The fraction of normal cycles that may be classified as a fault.
        normal: The class that is not a fault.
        keep: Rules to keep, or their file.
        unknown: Also give the verdict "unknown fault".
        trees: The number of trees for "pbc4cip" and "hedex".
        filter: The pattern filter for those methods.
        random_state: The random seed, or a generator to draw it from.
    """

    def __init__(
        self,
        budget: int | None = None,
        *,
        method: str = "compact",
        plant: PathLike | Plant | None = None,
        steps: int | None = None,
        recipe: PathLike | Recipe | None = None,
        decide_by: float | None = None,
        false_alarms: float | None = None,
        normal: object = None,
        keep: PathLike | RuleSet | None = None,
        unknown: bool = False,
        trees: int = 100,
        filter: str = "none",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.budget = budget
        self.method = method
        self.plant = plant
        self.steps = steps
        self.recipe = recipe
        self.decide_by = decide_by
        self.false_alarms = false_alarms
        self.normal = normal
        self.keep = keep
        self.unknown = unknown
        self.trees = trees
        self.filter = filter
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None, *, progress: Progress = ignore_progress) -> Self:
        """Mine rules from the rows that have a label.

        Args:
            X: A data frame or an array, with one cycle in each row.
            y: The class of each row. The one-class method does not need it.
            progress: The function that receives progress reports.
        """
        self.plant_ = None if self.plant is None else coerce_plant(self.plant)
        table = to_data_table(self._to_frame(X, is_fitting=True))
        cycles = to_cycles(table, self.plant_)
        self._nominal_columns = [series.name for series in cycles.series if series.nominal_values]
        if y is None and self.method == "one-class":
            y = np.full(cycles.count, DEFAULT_NORMAL_LABEL if self.normal is None else self.normal)
        classes, class_indices = _encode_targets(y)
        check_consistent_length(X, class_indices)
        class_names = [_format_label(label) for label in classes]
        labels = np.array([*class_names, ""])[class_indices].tolist()

        options = build_mining_options(cycles, self.plant_, self._build_keywords())
        check_normal_cycles_labelled(labels, options)
        notes = check_plant_verdict_coverage(cycles, labels, options, table.file_name)
        counters = find_counter_columns(table, cycles, labels, self.plant_)
        ignored_columns = frozenset(counter.name for counter in counters)
        if len(counters) >= len(cycles.series):  # the caller chose these columns; a note warns
            ignored_columns = frozenset()
        training_set = build_training_set(
            cycles, labels, options, compute_group_codes(table), ignored_columns
        )
        model = mine_model(training_set, options, progress)
        notes += describe_counter_columns(table, cycles, counters, model.rules)

        self.rules_ = model.rules
        self.notes_ = (*model.notes, *notes)
        self._logit_scale = model.logit_scale
        added_names = [name for name in model.rules.classes if name not in class_names]
        self.classes_ = np.array([*classes, *added_names], dtype=object) if added_names else classes
        all_names = class_names + added_names
        # The index in `classes_` of each class of `rules_`.
        self._class_indices = np.array([all_names.index(name) for name in model.rules.classes])
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the verdict of `rules_` on each row.

        Args:
            X: Cycles with the same columns as in `fit`.
        """
        verdicts = self._evaluate_rules(X).verdicts
        return np.asarray(self.classes_[self._class_indices[verdicts]])

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the softmax of the vote totals, which assumes equal class priors.

        Args:
            X: Cycles with the same columns as in `fit`.
        """
        result = self._evaluate_rules(X)
        row_count = len(result.verdicts)
        logits = np.full((row_count, len(self.classes_)), -np.inf)
        totals = result.totals.T * float(result.vote_unit)
        logits[:, self._class_indices] = totals / self._logit_scale
        # After a tie or no match, the verdict must still be the most probable class.
        logits[np.arange(row_count), self._class_indices[result.verdicts]] += _TIE_BREAK_LOGIT
        return np.asarray(softmax(logits, axis=1))

    def _build_keywords(self) -> MiningKeywords:
        if isinstance(self.random_state, int):
            seed = self.random_state
        else:
            seed = check_random_state(self.random_state).randint(_SEED_COUNT)
        return MiningKeywords(
            budget=self.budget,
            method=self.method,
            steps=self.steps,
            recipe=self.recipe,
            decide_by=self.decide_by,
            false_alarms=self.false_alarms,
            normal=None if self.normal is None else _format_label(self.normal),
            keep=self.keep,
            unknown=self.unknown,
            trees=self.trees,
            filter=self.filter,
            seed=seed,
        )

    def _evaluate_rules(self, X: Any) -> EvaluationResult:
        check_is_fitted(self, "rules_")
        frame = self._to_frame(X, is_fitting=False)
        # A few rows of a nominal column may all look numeric.
        frame = frame.astype({name: "category" for name in self._nominal_columns if name in frame})
        cycles = to_cycles(frame, self.plant_)
        return evaluate_rules(self.rules_, cycles, self.plant_, ignore_faults=True)

    def _to_frame(self, X: Any, is_fitting: bool) -> pd.DataFrame:
        """Validate `X`, and return it with the column names from `fit`."""
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=is_fitting, skip_check_array=True)
        else:
            array = validate_data(self, X, reset=is_fitting, ensure_all_finite="allow-nan")
            X = pd.DataFrame(array)
        # The trailing underscore keeps an array's columns from being read as one sensor's samples.
        default_names = [f"x{index}_" for index in range(X.shape[1])]
        frame: pd.DataFrame = X.set_axis(getattr(self, "feature_names_in_", default_names), axis=1)
        return frame


def _encode_targets(y: Any) -> tuple[NDArray[Any], IntArray]:
    """Return the sorted classes, and each row's index into them or -1 if it has no label."""
    if y is None:
        raise InputError(
            "PatternClassifier requires y to be passed, but the target y is None",
            code=ErrorCode.MISSING_VALUE,
            parameter="y",
        )
    y = column_or_1d(y, warn=True)
    is_labelled = ~pd.isna(y)
    if np.issubdtype(y.dtype, np.floating) and np.isinf(y).any():
        raise InputError(
            "a label is infinity",
            "Give each row a class.",
            code=ErrorCode.INVALID_VALUE,
            parameter="y",
        )
    check_classification_targets(np.array(y[is_labelled].tolist()))
    classes, labelled_indices = np.unique(y[is_labelled], return_inverse=True)
    class_indices = np.full(len(y), -1)
    class_indices[is_labelled] = labelled_indices
    return classes, class_indices


def _format_label(label: object) -> str:
    """Return `label` as text in a table, where 100.0 is written as 100."""
    is_integer = isinstance(label, float | np.floating) and float(label).is_integer()
    return f"{label:.0f}" if is_integer else str(label)
