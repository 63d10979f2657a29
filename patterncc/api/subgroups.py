"""Finds the subgroups of a table in which a target is highest or lowest."""

from collections.abc import Sequence

lazy import pandas as pd

from patterncc.api.inputs import load_table
from patterncc.recipes.subgroups.discovery import Subgroup, discover_subgroups
from patterncc.support.files import PathLike
from patterncc.support.progress import Progress, ignore_progress


def best_subgroup(
    data: PathLike | pd.DataFrame,
    target: str,
    a: float = 0.5,
    *,
    minimize: bool = False,
    min_size: int = 1,
    seconds: float = 60.0,
    use: Sequence[str] = (),
    ignore: Sequence[str] = (),
    encoding: str | None = None,
    progress: Progress = ignore_progress,
) -> Subgroup:
    """Find the subgroup that maximizes size^a x (mean - overall mean).

    If no subgroup is better than the overall mean, the result holds all rows.

    Args:
        data: The table, as a file or a data frame.
        target: The name of the column of results.
        a: The exponent of the size, from 0 to 1. A higher value gives a larger subgroup.
        minimize: Find low values of the target instead of high ones.
        min_size: The minimum number of rows in a subgroup.
        seconds: The timeout. When it expires, the best subgroup so far is returned with a bound.
        use: The only columns that may describe a subgroup. The default is all suitable columns.
        ignore: Columns that may not describe a subgroup.
        encoding: The text encoding of `data`. By default it is detected.
        progress: Called with the task's name, the completed amount and the total.
    """
    return best_subgroups(
        data,
        target,
        a,
        count=1,
        minimize=minimize,
        min_size=min_size,
        seconds=seconds,
        use=use,
        ignore=ignore,
        encoding=encoding,
        progress=progress,
    )[0]


def best_subgroups(
    data: PathLike | pd.DataFrame,
    target: str,
    a: float = 0.5,
    *,
    count: int = 3,
    minimize: bool = False,
    min_size: int = 1,
    seconds: float = 60.0,
    use: Sequence[str] = (),
    ignore: Sequence[str] = (),
    encoding: str | None = None,
    progress: Progress = ignore_progress,
) -> tuple[Subgroup, ...]:
    """Find up to `count` subgroups. Each is the best that shares no row with an earlier one.

    Args:
        data: The table, as a file or a data frame.
        target: The name of the column of results.
        a: The exponent of the size, from 0 to 1. A higher value gives a larger subgroup.
        count: The maximum number of subgroups.
        minimize: Find low values of the target instead of high ones.
        min_size: The minimum number of rows in a subgroup.
        seconds: The timeout. When it expires, the best subgroup so far is returned with a bound.
        use: The only columns that may describe a subgroup. The default is all suitable columns.
        ignore: Columns that may not describe a subgroup.
        encoding: The text encoding of `data`. By default it is detected.
        progress: Called with the task's name, the completed amount and the total.
    """
    return discover_subgroups(
        load_table(data, encoding),
        target,
        size_exponent=a,
        count=count,
        minimize=minimize,
        min_size=min_size,
        timeout=seconds,
        use=use,
        ignore=ignore,
        progress=progress,
    )
