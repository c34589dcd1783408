"""Features that would give a confident and wrong verdict: a copy of the label, or one more id."""

import re

import numpy as np
import pandas as pd

from hgss_tune.data.columns import Categories, Numbers
from hgss_tune.errors import say

_FEWEST_NODES, _MOST_NODES = 20, 50_000
# Of the label changes that chance would give, and of the nodes.
_TELLING, _NEARLY_ALL = 0.1, 0.9


def warn_of(
    fitted: list[tuple[Numbers | Categories, np.ndarray]], labels: np.ndarray, may_train: np.ndarray
) -> None:
    """Only the labels of nodes that may train are read."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(may_train))[:_MOST_NODES]
    for column, values in fitted if len(rows) >= _FEWEST_NODES else ():
        advice = f"If so, leave it out with --ignore {column.name!r}."
        if _is_an_id(column, values):
            say(f"Warning: the column {column.name!r} looks like one more id. {advice}")
        if column.width and _gives_away(values[rows], labels[rows], isinstance(column, Numbers)):
            say(
                f"Warning: the column {column.name!r} all but gives the label away. Is it made "
                f"from the label, or known only afterwards? {advice}"
            )


def _is_an_id(column: Numbers | Categories, values: np.ndarray) -> bool:
    if isinstance(column, Categories):
        return len(values) >= _FEWEST_NODES and column.width > _NEARLY_ALL * len(values)
    if column.dates or (values != values.round()).any() or not pd.Index(values).is_unique:
        return False
    named = re.search(r"(?i:(^|[ _-])(id|key|no|number|index))$|[a-z]I[dD]$", column.name)
    return bool(named or np.ptp(values) < 2 * len(values) or (np.diff(values) > 0).all())


def _gives_away(values: np.ndarray, labels: np.ndarray, ordered: bool) -> bool:
    """With the nodes sorted by the column, a node's label is almost always the next one's."""
    codes = pd.factorize(values, sort=ordered, use_na_sentinel=False)[0]
    order = np.argsort(codes, kind="stable")
    changes, alike = np.diff(labels[order]) != 0, np.diff(codes[order]) == 0
    shares = np.bincount(labels) / len(labels)
    by_chance = 1 - shares @ shares
    if alike.mean() >= 0.5:
        found, compared = changes[alike].sum(), alike.sum()
    else:  # some changes must lie between the classes
        found, compared = changes.sum() - np.count_nonzero(shares) + 1, len(changes) * ordered
    return compared * by_chance >= 8 and found <= _TELLING * by_chance * compared
