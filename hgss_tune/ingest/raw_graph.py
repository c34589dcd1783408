"""A graph as a reader hands it over, before it is prepared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hgss_tune.errors import InputError
from hgss_tune.ingest.columns import Column, Headings
from hgss_tune.tasks.splits import UNLABELLED

MOST_CLASSES = 1_000


class Subgraph(NamedTuple):
    """Masks over a raw graph's nodes and over its edges."""

    nodes: np.ndarray
    edges: np.ndarray


class Grouping(NamedTuple):
    """Named sets of nodes."""

    names: Sequence[str]
    codes: np.ndarray
    """Each node's place in `names`, or -1."""


@dataclass(frozen=True, eq=False)
class RawGraph:
    edges: np.ndarray
    """(2, E) node numbers, as stored: repeats and self-loops included."""
    features: np.ndarray | sp.sparray
    labels: np.ndarray
    """Class numbers from 0, or `UNLABELLED`."""
    splits: np.ndarray | None = None
    """(splits, N): each node's `splits.Part`. None asks for seeded splits."""
    directed: bool = False
    node_ids: Sequence[str] | None = None
    class_names: Sequence[str] | None = None
    """In an inductive task, those that only test nodes have come last."""
    columns: Sequence[Column] | None = None
    """What a table's features were made from, in their order."""
    stages: Sequence[Subgraph] = ()
    """Of an inductive task: its training graph and, if that is another, its validation graph."""
    environments: Grouping | None = None
    test_graphs: Grouping | None = None
    headings: Headings | None = None
    warnings: Sequence[str] = ()
    """Sentences on what may make its scores untrustworthy. Every report repeats them."""


def check_classes(count: int, source: str) -> None:
    if count < 2:
        found = "only one class" if count else "no labelled node"
        raise InputError(f"{source} has {found}; classification needs at least two classes.")
    if count > MOST_CLASSES:
        raise InputError(
            f"{source} has {count:,} classes; the limit is {MOST_CLASSES:,}. Are these labels?"
        )


def year_classes(years: np.ndarray) -> np.ndarray:
    """LINKX's five classes: how many of the years' quintile cut points are at most this year."""
    classes = np.digitize(years, np.nanquantile(years, [0.2, 0.4, 0.6, 0.8]))
    return np.where(np.isnan(years), UNLABELLED, classes)
