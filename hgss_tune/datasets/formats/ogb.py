"""OGB's arxiv.zip, labelled by year as in the LINKX benchmark."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np

from hgss_tune.ingest.arrays import reading
from hgss_tune.ingest.raw_graph import RawGraph
from hgss_tune.tasks.splits import UNLABELLED


def read_arxiv_year(path: Path) -> RawGraph:
    import pandas as pd

    with reading(path, "OGB's arxiv.zip"), ZipFile(path) as archive:

        def table(name: str, dtype: type) -> np.ndarray:
            with archive.open(f"arxiv/raw/{name}.csv.gz") as file:
                return pd.read_csv(file, header=None, compression="gzip", dtype=dtype).to_numpy()

        labels = year_classes(table("node_year", np.int64).ravel())
        return RawGraph(table("edge", np.int64).T, table("node-feat", np.float32), labels)


def year_classes(years: np.ndarray) -> np.ndarray:
    """LINKX's five classes: how many of the years' quintile cut points are at most this year."""
    classes = np.digitize(years, np.nanquantile(years, [0.2, 0.4, 0.6, 0.8]))
    return np.where(np.isnan(years), UNLABELLED, classes)
