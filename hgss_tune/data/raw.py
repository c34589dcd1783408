"""A graph as a reader hands it over, before it is prepared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hgss_tune.errors import InputError

UNLABELLED = -1
MOST_CLASSES = 1_000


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


def check_classes(count: int, source: str) -> None:
    if count < 2:
        found = "only one class" if count else "no labelled node"
        raise InputError(f"{source} has {found}; classification needs at least two classes.")
    if count > MOST_CLASSES:
        raise InputError(
            f"{source} has {count:,} classes; the limit is {MOST_CLASSES:,}. Are these labels?"
        )
