"""Pokec from its publisher's files. The features are this project's, not the benchmark's 65."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hgss_tune.errors import InputError
from hgss_tune.ingest.arrays import checked_edges, checked_labels, reading
from hgss_tune.ingest.columns import one_hot, side_by_side, standardised
from hgss_tune.ingest.raw_graph import RawGraph

if TYPE_CHECKING:
    import pandas as pd

_ATTRIBUTES = ("id", "public", "completion", "gender", "region", "login", "registration", "age")


def read_pokec_snap(relationships_path: Path, profiles_path: Path) -> RawGraph:
    """Node i is SNAP's user i + 1."""
    import pandas as pd

    with reading(relationships_path, "SNAP's pokec relationships"):
        arcs = pd.read_csv(relationships_path, sep="\t", header=None, dtype=np.int32).to_numpy()
    with reading(profiles_path, "SNAP's pokec profiles"):
        users = _profiles(profiles_path)
        dates = [pd.to_datetime(users[c], format="ISO8601") for c in ("login", "registration")]
    if not np.array_equal(users["id"], np.arange(1, len(users) + 1)):
        raise InputError(f"{profiles_path}: the user ids are not 1 to {len(users):,}.")

    age = users["age"].where(users["age"] > 0)  # 0 means not given
    days = [(date - date.min()).dt.days for date in dates]
    numbers = [users["public"], users["completion"], *days, age, age.isna()]
    features = [standardised(column.fillna(column.mean())) for column in numbers]
    features.append(one_hot(pd.factorize(users["region"], sort=True)[0]))
    return RawGraph(
        checked_edges(arcs.T - 1, len(users), str(relationships_path)),
        side_by_side(features),
        checked_labels(users["gender"].to_numpy(), f"{profiles_path}: gender")[0],
    )


def _profiles(path: Path) -> "pd.DataFrame":
    # The later columns are free text, with stray quotes, carriage returns and bytes.
    import pandas as pd

    table = pd.read_csv(
        path,
        sep="\t",
        header=None,
        usecols=range(len(_ATTRIBUTES)),
        quoting=csv.QUOTE_NONE,
        lineterminator="\n",
        na_values=["null"],
        encoding_errors="replace",
    )
    return table.set_axis(_ATTRIBUTES, axis="columns").sort_values("id")
