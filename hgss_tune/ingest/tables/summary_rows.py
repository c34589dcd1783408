"""Rows of sums or means below a spreadsheet, which must not become nodes."""

import numpy as np
import pandas as pd

from hgss_tune.errors import say
from hgss_tune.ingest.tables.table import Table

_SUM = r"(grand |sub)?totals?|sum|summe|gesamt"
_STATISTIC = r"average|avg\.?|mean|median|std|stdev|count|overall|min(imum)?|max(imum)?"
_STATISTICS = ["sum", "mean", "median", "std", "min", "max", "count"]


def refuse_summary_rows(table: Table, column: int, ends: np.ndarray, labels: np.ndarray) -> None:
    """Such a row has no edge. Its name alone proves little, as a graph's nodes may be words."""
    ids = table.columns[column]
    sums, named = (
        ids.str.fullmatch(rf"(?i:{words}):?( \(.*\))?").to_numpy(bool)
        for words in (_SUM, f"{_SUM}|{_STATISTIC}")
    )
    numbered = ids.str.fullmatch(r"\d+").to_numpy(bool)
    suspects = named.copy()
    suspects[-1] |= len(ids) > 10 and numbered[:-1].all() and not numbered[-1]
    for node in np.flatnonzero(suspects).tolist():
        if node in ends:
            continue
        classless = labels[node] < 0 or (labels == labels[node]).sum() == 1
        odd = (sums[node] and classless) or (named[node] and numbered[~suspects].all())
        if odd or _summarises(table, column, node, ~suspects):
            problem = "looks like a row of sums or means, not a node; remove it"
            table.refuse(column, ids == ids.iloc[node], problem)
        say(
            f"Warning: {table.path}, row {ids.index[node]}: {ids.iloc[node]!r} has no edge. "
            "If it is a row of sums or means, remove it."
        )


def _summarises(table: Table, ids: int, node: int, others: np.ndarray) -> bool:
    """Whether one statistic of the other rows gives each number in this one, as it is rounded."""
    matches = []
    for cells in table.columns[:ids] + table.columns[ids + 1 :]:
        cell = cells.iloc[node].replace(",", ".")
        if np.isfinite(stated := pd.to_numeric(cell, errors="coerce")):
            values = pd.to_numeric(cells[others].str.replace(",", "."), errors="coerce")
            exact = values.astype(np.float64).agg(_STATISTICS)
            matches.append((exact - stated).abs() <= 0.51 * 10.0 ** -len(cell.partition(".")[2]))
    return bool(matches) and bool(np.all(matches, axis=0).any())
