"""The official splits that come in files of their own."""

from pathlib import Path

import numpy as np

from hgss_tune.datasets.formats.pickles import load_object_npy
from hgss_tune.ingest.arrays import reading
from hgss_tune.tasks.splits import splits_from_masks


def read_geom_gcn_splits(nodes: int, *paths: Path) -> np.ndarray:
    """One .npz of three masks per split."""
    masks = {key: np.zeros((len(paths), nodes), bool) for key in ("train", "val", "test")}
    for split, path in enumerate(paths):
        with reading(path, f"masks of {nodes:,} nodes"), np.load(path) as archive:
            for key, mask in masks.items():
                mask[split] = archive[f"{key}_mask"]
    return splits_from_masks(masks, str(paths[0].parent))


def read_linkx_splits(nodes: int, path: Path) -> np.ndarray:
    """One pickled .npy of node lists for all splits."""
    with reading(path, f"splits of {nodes:,} nodes"), path.open("rb") as file:
        splits = load_object_npy(file)
        masks = {key: np.zeros((len(splits), nodes), bool) for key in ("train", "valid", "test")}
        for key, mask in masks.items():
            for number, split in enumerate(splits):
                mask[number, np.asarray(split[key], np.int64)] = True
    return splits_from_masks(masks, str(path))
