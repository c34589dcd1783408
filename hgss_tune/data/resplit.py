"""The splits of a ranked shift, made when first used.

Like preparing a graph, it sorts all labels into those that a split may know and the rest.
"""

from pathlib import Path

import numpy as np

from hgss_tune.data import cache
from hgss_tune.data.raw import UNLABELLED
from hgss_tune.data.shifts import RANKINGS, ranked_splits
from hgss_tune.data.splits import split_files
from hgss_tune.graph import GraphArrays


def shift_folder(fingerprint: str, graph: GraphArrays, shift: str, num_splits: int) -> Path:
    folder = cache.cache_dir() / "shifts" / fingerprint / shift
    done = folder / "shift.json"
    with cache.missing(folder, done.is_file) as missing:
        if missing:
            labels = cache.map_array(cache.graph_folder(fingerprint) / cache.TEST_LABELS)
            scores = RANKINGS[shift](graph.undirected_adjacency())
            splits = ranked_splits(scores, np.flatnonzero(labels != UNLABELLED), num_splits)
            cache.write_arrays(folder, split_files(splits, labels))
            cache.write_record(done, {"splits": num_splits})
    return folder
