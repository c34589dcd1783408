"""The other columns of the node table as features: numbers and dates standardised, text one-hot."""

import re
from collections.abc import Container, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hgss_tune.errors import InputError, listed, quoted, say
from hgss_tune.graph.features import FeatureMatrix
from hgss_tune.ingest.arrays import checked_features, reading
from hgss_tune.ingest.columns import Categories, Column, Numbers
from hgss_tune.ingest.tables.dates import Times, are_dates, read_times
from hgss_tune.ingest.tables.numbers import are_numbers, is_gap, plain_numbers, read_numbers
from hgss_tune.ingest.tables.table import Table
from hgss_tune.ingest.tables.vectors import vector_name

MOST_ONE_HOT_COLUMNS = 20_000
_FEWEST_FOR_ID = 20


def fitted_columns(
    table: Table, sample: np.ndarray, categorical: Container[str]
) -> list[tuple[Numbers | Categories, np.ndarray]]:
    """With their values. `sample` marks the rows that decide a column's kind, scale and words."""
    fitted = [
        _fitted(table, place, sample, name in categorical) for place, name in enumerate(table.names)
    ]
    columns = [column for column, _ in fitted]
    check_width(table.path, columns)
    for heading, dates in (("Numbers, standardised", False), ("Dates, as numbers", True)):
        if names := [c.name for c in columns if isinstance(c, Numbers) and c.dates == dates]:
            say(f"{heading}: {quoted(names)}.")
    if texts := [own for own in columns if isinstance(own, Categories) and own.width]:
        say(f"Text, one-hot: {listed([f'{own.name!r} ({own.width:,} values)' for own in texts])}.")
    for column, values in fitted:
        if isinstance(column, Numbers):
            say_of_gaps(column, values)
        if len(values) >= _FEWEST_FOR_ID and _is_an_id(column, values):
            say(
                f"Warning: the column {column.name!r} looks like one more id. If so, leave it out "
                f"with --ignore {vector_name(column.name)!r}."
            )
    return fitted


def _is_an_id(column: Numbers | Categories, values: np.ndarray) -> bool:
    if isinstance(column, Categories):
        return column.width > 0.9 * len(values)
    if column.dates or (values != values.round()).any() or not pd.Index(values).is_unique:
        return False
    named = re.search(r"(?i:(^|[ _-])(id|key|no|number|index))$|[a-z]I[dD]$", column.name)
    return bool(named or np.ptp(values) < 2 * len(values) or (np.diff(values) > 0).all())


def numbers_of(table: Table, place: int, column: Numbers) -> np.ndarray:
    """Of a new table, in a column that is known."""
    if column.dates:
        return _dates(table, place, column.day_first).values
    return read_numbers(table, place)


def say_of_gaps(column: Numbers, values: np.ndarray) -> None:
    if gaps := int(np.isnan(values).sum()):
        marked = "and marked by a column of its own" if column.marks_gaps else "which had no gap"
        say(
            f"Column {column.name!r}: filled {gaps:,} gap(s) with the training graph's mean, "
            f"{marked}."
        )


def _fitted(
    table: Table, place: int, sample: np.ndarray, as_text: bool
) -> tuple[Numbers | Categories, np.ndarray]:
    name, cells = table.names[place], table.columns[place]
    if not as_text and (plain := plain_numbers(table, place)) is not None:
        return Numbers.fitted(name, plain[sample]), plain
    stated = cells[sample & ~is_gap(cells)]
    if stated.empty and not as_text:
        where = "" if is_gap(cells).all() else ": it is so in the training graph"
        say(f"{table.path}: ignored the empty column {name!r}{where}.")
        # It keeps its name, as a graph that it is combined with may have values there.
        return Categories(name=name, values=()), np.full(len(cells), "", object)
    if not as_text and are_dates(stated.iloc[:100]) and are_dates(stated):
        try:
            seconds, _, day_first = _dates(table, place)
            dates = {"dates": True, "day_first": day_first}
            return Numbers.fitted(name, seconds[sample]).model_copy(update=dates), seconds
        except InputError as error:
            say(f"Warning: {error} Until then, the column counts as text.")
    elif not as_text and are_numbers(stated):
        numbers = read_numbers(table, place)
        return Numbers.fitted(name, numbers[sample]), numbers
    words = cells.to_numpy(object)
    return Categories.fitted(name, words[sample]), words


def _dates(table: Table, place: int, day_first: bool | None = None) -> Times:
    """Seconds since 1970, and NaN in a gap."""
    cells = table.columns[place]
    distinct = cells[~is_gap(cells)].drop_duplicates()

    def refuse(bad: pd.Series, problem: str) -> None:
        table.refuse(place, cells.isin(distinct[bad]), problem)

    times = (
        read_times(distinct, refuse, True, day_first) if len(distinct) else Times(np.empty(0), True)
    )
    places = pd.Index(distinct).get_indexer(cells)
    return times._replace(values=np.append(times.values, np.nan)[places])


def check_width(source: object, columns: Sequence[Column]) -> None:
    texts = [column for column in columns if isinstance(column, Categories)]
    if sum(column.width for column in texts) > MOST_ONE_HOT_COLUMNS:
        widest = max(texts, key=lambda column: column.width)
        raise InputError(
            f"{source}: the text column {widest.name!r} has {widest.width:,} different values, "
            f"and the limit is {MOST_ONE_HOT_COLUMNS:,} one-hot features in all. Name it "
            "with --ignore, or encode it yourself and pass --features."
        )


def read_feature_file(path: Path, nodes: int) -> FeatureMatrix:
    with reading(path, "a NumPy .npy or a SciPy sparse .npz file"), path.open("rb") as file:
        if path.suffix.lower() != ".npz":
            return checked_features(np.lib.format.read_array(file), nodes, str(path))
        matrix = sp.load_npz(file)
        if matrix.format in ("csr", "csc", "bsr"):
            matrix.check_format()
        return checked_features(matrix, nodes, str(path))
