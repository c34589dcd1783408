"""The columns of a new graph, checked against those of training and encoded as they were."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from hgss_tune.datasets.dataset import Dataset
from hgss_tune.datasets.stored_columns import stored_columns
from hgss_tune.errors import InputError, quoted, say
from hgss_tune.graph.matrices import FeatureMatrix
from hgss_tune.ingest.columns import (
    Categories,
    Column,
    Matrix,
    Numbers,
    PlainColumn,
    TypeRows,
    Words,
    by_type,
    flat,
    side_by_side,
    types_of,
)
from hgss_tune.ingest.node_types import say_of_new_types
from hgss_tune.ingest.tables.features import say_of_gaps
from hgss_tune.ingest.tables.numbers import is_gap, whole_numbers
from hgss_tune.ingest.tables.table import TEXT, name_key
from hgss_tune.ingest.tables.vectors import vector_name
from hgss_tune.models.record import Inputs

_FAR = 20  # standard deviations
_EXPECTED_VALUES = 10  # then chance leaves none in under 1 of 20,000 graphs


def encoded_again(dataset: Dataset, inputs: Inputs) -> FeatureMatrix:
    """An import encodes its table by itself. Now the model's scales and categories decide."""
    rows, stored = stored_columns(dataset)

    def blocks(kind: str, known: Sequence[PlainColumn]) -> Iterator[FeatureMatrix]:
        require_columns(known, stored[kind], dataset.name)
        none = np.empty((len(rows[kind]), 0))
        for column in (column for column in known if column.width):
            theirs, values, given = stored[kind].get(name_key(column.name), (None, None, none))
            if isinstance(column, Matrix):
                given = values() if values and isinstance(theirs, Matrix) else given
                yield encode_unnamed(column, given, inputs, dataset.name)
            elif theirs == column:
                yield given
            elif isinstance(column, Numbers) and not given.shape[1]:  # it is empty there
                yield encode_numbers(column, np.full(given.shape[0], np.nan))
            elif not values or isinstance(column, Numbers) != isinstance(theirs, Numbers):
                raise InputError(
                    f"The column {column.name!r} held {column.kind} in training, and does not in "
                    f"{dataset.name}. Give its tables instead, with --nodes and --edges."
                )
            else:
                yield (
                    encode_numbers(column, values())
                    if isinstance(column, Numbers)
                    else encode_text(column, values())
                )

    return joined_features(
        inputs, dataset.name, rows if types_of(dataset.columns) else None, blocks
    )


def joined_features(
    inputs: Inputs,
    source: object,
    rows: TypeRows | None,
    blocks: Callable[[str, Sequence[PlainColumn]], Iterable[FeatureMatrix]],
) -> FeatureMatrix:
    """`blocks` encodes the nodes of one type by its columns. `rows` is None without types."""
    columns, types = by_type(recorded_columns(inputs)), types_of(inputs.columns)
    if not (types or rows):
        return side_by_side([*blocks("", columns[""])])
    if not types:
        raise InputError(f"{source} has node types, and the model was trained without any.")
    if not (rows and (present := [kind for kind in columns if len(rows.get(kind, ()))])):
        raise InputError(f"{source} has no node of the model's types: {quoted(columns)}.")
    say_of_new_types(source, rows, columns)
    return types.encode(rows, {kind: [*blocks(kind, columns[kind])] for kind in present})


def recorded_columns(inputs: Inputs) -> Sequence[Column]:
    if inputs.columns is None:
        raise InputError(
            "An earlier release imported this model's graph, and kept no column names to match. "
            "Import its tables again, and then export the model again."
        )
    return inputs.columns


def used_columns(inputs: Inputs) -> list[PlainColumn]:
    """Of all types, without those that were empty in training."""
    return [column for column in flat(recorded_columns(inputs)) if column.width]


def with_names(columns: Iterable[PlainColumn]) -> list[PlainColumn]:
    return [column for column in columns if column.width and column.name]


def column_names(columns: Collection[PlainColumn]) -> str:
    return quoted({column.name: None for column in columns})


def require_columns(columns: Sequence[PlainColumn], keys: Iterable[str], source: object) -> None:
    present, needed = set(keys), {name_key(own.name): own for own in with_names(columns)}
    if missing := [own for key, own in needed.items() if key not in present]:
        raise InputError(
            f"{source} lacks the column(s) {column_names(missing)}, which the model needs."
        )
    known = {name_key(own.name) for own in columns}
    for vector in {vector_name(key) for key in present - known if key != vector_name(key)}:
        if f"{vector}[0]" in needed:
            raise InputError(f"The vectors {vector!r} of {source} are longer than in training.")


def encode_unnamed(
    column: PlainColumn, given: FeatureMatrix, inputs: Inputs, source: object
) -> FeatureMatrix:
    if inputs.featureless:
        return np.ones((given.shape[0], 1), np.float32)
    if given.shape[1] != column.width:
        raise InputError(
            f"{source} has {given.shape[1]:,} features without names, and the model was trained "
            f"on {column.width:,}."
        )
    if given.min() == given.max() == 0:
        say(f"Warning: the features of {source} are all 0. That can change the classes.")
    return column.encode(given)


def _check_filled(column: Column, blank: np.ndarray) -> None:
    """A column without a value is as good as missing, unless chance can explain that."""
    if blank.all():
        news = f"column {column.name!r} is wholly blank, and it had values in training"
        if column.filled * len(blank) >= _EXPECTED_VALUES:
            raise InputError(f"The {news}. Fill it, or train a model without it (--ignore).")
        say(f"Warning: the {news}. That can change the classes.")


def encode_numbers(column: Numbers, values: np.ndarray) -> FeatureMatrix:
    _check_filled(column, np.isnan(values))
    say_of_gaps(column, int(np.isnan(values).sum()))
    far = np.abs(values - column.mean) > _FAR * column.spread
    if column.spread and not column.dates and 2 * far.sum() > len(far):
        say(
            f"Warning: most of the column {column.name!r} lies far from training's mean of "
            f"{column.mean:g}, such as {values[far][0]:g}. Check its unit, and --decimal."
        )
    return column.encode(values)


def encode_text(column: Categories | Words, values: np.ndarray) -> FeatureMatrix:
    if isinstance(column, Categories):
        return _one_hot(column, values)
    _check_filled(column, is_gap(pd.Series(values, dtype=TEXT)))
    block, stated = column.encode(values), values != ""
    if 2 * (lost := np.sum(stated & (block.sum(axis=1) == 0))) > stated.sum():
        say(
            f"Warning: in the column {column.name!r}, {lost:,} of {stated.sum():,} texts have no "
            "word that the model knows. They count as blank."
        )
    return block


def _one_hot(column: Categories, values: np.ndarray) -> FeatureMatrix:
    if len(unseen := column.unseen(values)):
        values = _respelt(values, column.values)
        unseen = column.unseen(values)
    cells = pd.Series(values, dtype=TEXT)
    _check_filled(column, is_gap(cells) & ~cells.isin(column.values).to_numpy(bool))
    if len(unseen):
        wholly = len(unseen) == int(np.sum(values != ""))
        say(
            f"Warning: in the column {column.name!r}, {len(unseen):,} node(s) have a category that "
            f"training never saw: {quoted(pd.unique(unseen), 5)}. It counts as blank."
            + f" No node has one of training's ({quoted(column.values, 5)}), so the whole column "
            "is lost. That can change the classes." * wholly
        )
    return column.encode(values)


def _respelt(values: np.ndarray, known: Sequence[str]) -> np.ndarray:
    """Other programs write True as true, and 1001 as 1001.0."""
    given, theirs = (pd.Series(own, dtype=TEXT) for own in (values, known))
    keys, their_keys = (whole_numbers(own).str.lower() for own in (given, theirs))
    spelling = theirs.set_axis(their_keys)[~their_keys.duplicated(keep=False).to_numpy()]
    return keys.map(spelling).fillna(given).to_numpy(object)
