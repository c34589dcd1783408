"""The .mat files of the LINKX benchmark."""

from pathlib import Path

import numpy as np
import scipy

from hgss_tune.datasets.formats.ogb import year_classes
from hgss_tune.ingest.arrays import checked_edges, checked_features, checked_labels, reading
from hgss_tune.ingest.columns import one_hot, side_by_side
from hgss_tune.ingest.raw_graph import RawGraph

_GENDER = 1


def read_linkx_mat(path: Path) -> RawGraph:
    """pokec and genius, which hold a `label`, and snap-patents, which holds `years`."""
    with reading(path, "a LINKX graph"):
        arrays = (
            _as_gli_has_it(path)
            if path.suffix == ".npz"
            else scipy.io.loadmat(path, appendmat=False)
        )
        values = year_classes(arrays["years"].ravel()) if "years" in arrays else arrays["label"]
        edges, features = arrays["edge_index"], arrays["node_feat"]
    labels, _ = checked_labels(values, f"{path}: label")
    return RawGraph(
        checked_edges(edges, len(labels), f"{path}: edge_index"),
        checked_features(features, len(labels), f"{path}: node_feat"),
        labels,
    )


def _as_gli_has_it(path: Path) -> dict[str, np.ndarray]:
    """The Graph Learning Indexer's copy lists its edges in rows, and has classes for years."""
    with np.load(path) as arrays:
        edges, features, labels = (arrays[key] for key in ("edge", "node_feats", "node_class"))
    return {"edge_index": edges.T, "node_feat": features, "label": labels}


def read_facebook100(path: Path) -> RawGraph:
    """The label is the gender, where 0 means not given; the other attributes are one-hot."""
    with reading(path, "a Facebook100 .mat file"):
        arrays = scipy.io.loadmat(path, appendmat=False)
        edges, attributes = np.stack(arrays["A"].nonzero()), arrays["local_info"].astype(np.int64)
    others = np.delete(attributes, _GENDER, axis=1).T
    features = side_by_side([one_hot(np.unique(row, return_inverse=True)[1]) for row in others])
    return RawGraph(edges, features, attributes[:, _GENDER] - 1)
