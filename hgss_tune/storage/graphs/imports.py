"""A user's graph becomes a dataset: it is split, prepared and checked, with notes."""

import hashlib
import re
from dataclasses import replace
from itertools import chain

import numpy as np
import scipy.sparse as sp

from hgss_tune.datasets.dataset import Dataset
from hgss_tune.datasets.prepare import prepare
from hgss_tune.datasets.stored_columns import write_cells
from hgss_tune.errors import quoted, say
from hgss_tune.ingest.label_leaks import import_warnings
from hgss_tune.ingest.raw_graph import Grouping, RawGraph, warn_of_few_edges
from hgss_tune.storage.graphs.library import check_import_name, say_of_task
from hgss_tune.storage.graphs.names import record_import
from hgss_tune.tasks.metrics import metric_named
from hgss_tune.tasks.splits import PARTS, seeded_splits


def imported_name(raw: RawGraph, called: object, metric: str | None, tested: bool) -> str:
    """Imports it under a name that its content decides, so that the same call again resumes."""
    features = sp.csr_array(raw.features) if sp.issparse(raw.features) else raw.features
    parts = [features] if isinstance(features, np.ndarray) else [features.data, *features.nonzero()]
    digest = hashlib.sha256(repr([features.shape, raw.class_names]).encode())
    for array in (raw.edges, raw.labels, *parts, *([] if raw.splits is None else [raw.splits])):
        digest.update(np.ascontiguousarray(array).data)
    if raw.directed or raw.node_ids:  # an undirected Data keeps the name of earlier releases
        groups = raw.environments or Grouping((), np.empty(0))
        digest.update(repr([raw.directed, raw.node_ids, raw.columns, groups.names]).encode())
        for array in (groups.codes, *chain(*raw.stages)):
            digest.update(array.tobytes())
    if raw.weights is not None or raw.relations:
        _, weights, codes, names = raw.given_edges
        digest.update(repr(names).encode())
        for array in (own for own in (weights, codes) if own is not None):
            digest.update(array.tobytes())
    stem = re.sub(r"[\W_]+", "-", called.lower()).strip("-")[:40] if isinstance(called, str) else ""
    name = f"{stem or 'data'}-{digest.hexdigest()[:8]}"
    say(f"This graph is called {name}.")
    add_import(name, raw, metric and metric_named(metric).name, True, tested)
    return name


def add_import(
    name: str, raw: RawGraph, metric: str | None, unnamed: bool = False, tested: bool = True
) -> Dataset:
    """`unnamed` says that the name is made up, which keeps it out of `data list`."""
    check_import_name(name)
    splits = seeded_splits(raw.strata) if raw.splits is None else raw.splits
    fingerprint = prepare(replace(raw, splits=splits), kept=True, patterns=not unnamed)
    dataset = Dataset(name, fingerprint, metric, False, raw.columns)
    parts = [raw.labels[dataset.nodes(0, part)] for part in PARTS]
    say_of_task(dataset)
    for note in dataset.target.import_notes(dataset.class_names(), parts, dataset.metric):
        say(note)
    for split in range(dataset.num_splits):
        dataset.supervision(
            split, tested=tested
        )  # refuses empty parts, and a metric that cannot work
    raw = replace(raw, warnings=import_warnings(raw, splits))
    if raw.splits is None:
        say(f"No split was given: made {len(splits)} seeded 50/25/25 splits with one test set.")
    _say_of_edges(dataset, raw)
    write_cells(dataset, raw.cells)
    record_import(dataset, raw, unnamed)
    return dataset


def _say_of_edges(dataset: Dataset, raw: RawGraph) -> None:
    graph, loop = dataset.graph, raw.edges[0] == raw.edges[1]
    kinds, loops = graph.kinds, int(loop.sum())
    zeros = 0 if raw.weights is None else int(((raw.weights == 0) & ~loop).sum())
    directed = raw.directed if kinds.plain else kinds.oriented
    kept = len(graph.edges.targets) if graph.edges and not kinds.plain else graph.adjacency.nnz
    duplicates = len(loop) - loops - zeros - kept // (1 if directed else 2)
    reverses = "" if directed else " (an edge and its reverse are one edge)"
    say(f"Dropped {duplicates:,} duplicate edges{reverses} and {loops:,} self-loops.")
    if kinds.unit:
        say(
            f"Weights: an edge has the sum of its repeats', and the mean is {kinds.unit:.4g}. "
            f"Dropped {zeros:,} edges of weight 0."
        )
    if kinds.relations:
        say(f"Relations: {quoted(kinds.relations)}.")
    if unseen := [name for name in raw.given_edges.names if name not in kinds.relations]:
        say(f"Warning: no training edge has the relation {quoted(unseen)}, so it counts as none.")
    if "direction" in dataset.traits:
        say("Edges count in both directions. Their own is kept, for fit or --backbone auto to try.")
    if isolated := int((dataset.degree == 0).sum()):
        say(f"Nodes without an edge: {isolated:,}.")
    warn_of_few_edges(dataset.degree, dataset.name)
    for name, known in zip(("training", "validation"), raw.stages, strict=False):
        say(f"The {name} graph has {known.nodes.sum():,} nodes and {known.edges.sum():,} edges.")
