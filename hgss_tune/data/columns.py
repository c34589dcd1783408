"""Node attributes as feature columns and labels."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from hgss_tune.data.raw import UNLABELLED
from hgss_tune.graph.features import FeatureMatrix


def standardised(values: np.ndarray) -> np.ndarray:
    """One column with mean 0 and sample standard deviation 1; all zero if it is constant."""
    values = np.asarray(values, np.float64)
    if values.min() == values.max():
        return np.zeros((len(values), 1), np.float32)
    values = np.ldexp(values, -np.frexp(np.abs(values).max())[1])  # exact; no square underflows
    return ((values - values.mean()) / values.std(ddof=1)).astype(np.float32)[:, None]


def one_hot(codes: np.ndarray) -> sp.csr_array:
    """One column per code from 0; a negative code gives a row of zeros."""
    rows = np.flatnonzero(codes >= 0)
    entries = np.ones(len(rows), np.float32), (rows, codes[rows])
    return sp.csr_array(entries, shape=(len(codes), int(codes.max()) + 1))


def side_by_side(blocks: Sequence[FeatureMatrix]) -> FeatureMatrix:
    if any(map(sp.issparse, blocks)):
        return sp.hstack([sp.csr_array(block) for block in blocks], format="csr")
    return np.hstack(blocks)


def year_classes(years: np.ndarray) -> np.ndarray:
    """LINKX's five classes: how many of the years' quintile cut points are at most this year."""
    classes = np.digitize(years, np.nanquantile(years, [0.2, 0.4, 0.6, 0.8]))
    return np.where(np.isnan(years), UNLABELLED, classes)
