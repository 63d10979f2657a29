"""Imports the models of other tools as rules."""

import os
from collections.abc import Sequence

lazy import pandas as pd

from patterncc.api.inputs import load_table
from patterncc.frontend.importers.conversion import ImportResult, import_rules
from patterncc.frontend.importers.registry import read_model_file
from patterncc.frontend.importers.scikit_learn import read_fitted_estimator
from patterncc.support.files import PathLike


def import_model(
    model: PathLike | object,
    data: PathLike | pd.DataFrame | None = None,
    *,
    label: str | None = None,
    db: str | None = None,
    feature_names: Sequence[str] | None = None,
    encoding: str | None = None,
) -> ImportResult:
    """Convert `model` to rules.

    Args:
        model: A file of a tool's printed output, or a fitted scikit-learn tree or forest.
        data: The training table. It gives the sensors' names, and the digits of the thresholds
            that were lost in printing.
        label: The column of `data` that holds the classes. The default is the last column.
        db: The rule set to import from a pattern table that has several.
        feature_names: The column names for an estimator that was fitted on an array.
        encoding: The text encoding of `data`. The default is to detect it.
    """
    if isinstance(model, str | os.PathLike):
        source = read_model_file(model)
    else:
        source = read_fitted_estimator(model, feature_names)
    table = None if data is None else load_table(data, encoding)
    return import_rules(source, table, label=label, db=db)
