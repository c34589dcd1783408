"""The Twitch graphs. All predict whether a channel streams mature content."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import scipy.sparse as sp

from hgss_tune.errors import InputError
from hgss_tune.ingest.arrays import checked_edges, reading
from hgss_tune.ingest.columns import side_by_side, standardised
from hgss_tune.ingest.raw_graph import RawGraph
from hgss_tune.ingest.several_graphs import joined
from hgss_tune.tasks.splits import Part

_FEATURES = 3_170


def read_twitch_language(edges_path: Path, target_path: Path, features_path: Path) -> RawGraph:
    """One language's graph. Features that no node has are dropped."""
    raw = _region(edges_path, target_path, features_path)
    return replace(raw, features=raw.features[:, np.unique(raw.features.nonzero()[1])])


def read_twitch_regions(parts: Mapping[str, Part], *paths: Path) -> RawGraph:
    """From three files for each region. All features are kept, so that the regions share them."""
    regions = {name: _region(*paths[3 * n : 3 * n + 3]) for n, name in enumerate(parts)}
    return joined(regions, parts)


def _region(edges_path: Path, target_path: Path, features_path: Path) -> RawGraph:
    import pandas as pd

    targets = pd.read_csv(target_path).drop_duplicates("new_id")  # FR lists two nodes twice
    labels = targets.sort_values("new_id")["mature"].to_numpy(np.int64)
    listed = json.loads(features_path.read_bytes())
    pairs = {(int(node), index) for node, indices in listed.items() for index in indices}
    rows, columns = np.array(list(pairs)).T
    features = sp.csr_array((np.ones(len(rows)), (rows, columns)), (len(labels), _FEATURES))
    return RawGraph(pd.read_csv(edges_path).to_numpy().T, features, labels)


def read_twitch_gamers(path: Path) -> RawGraph:
    import pandas as pd

    with reading(path, "SNAP's twitch_gamers.zip"), ZipFile(path) as archive:
        members = {Path(name).name: name for name in archive.namelist()}
        edges, users = (
            pd.read_csv(archive.open(members[f"large_twitch_{part}.csv"]))
            for part in ("edges", "features")
        )
        # The official splits refer to row positions, and the edges to numeric_id.
        if not np.array_equal(users.pop("numeric_id"), np.arange(len(users))):
            raise InputError(f"{path}: the users are not in the order of their numeric_id.")
        labels = users.pop("mature").to_numpy(np.int64)
        for date in ("created_at", "updated_at"):
            users[date] = users[date].str.replace("-", "").astype(np.int64)
        users["language"] = pd.factorize(users["language"])[0]
        features = side_by_side([standardised(users[column]) for column in users])
    return RawGraph(checked_edges(edges.to_numpy().T, len(labels), str(path)), features, labels)
