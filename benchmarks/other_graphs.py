"""Generated graphs of kinds that the small real ones lack, which the defaults must serve too."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from hgss_tune.graph import adjacency_from_edges

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Features, edges as pairs, and labels."""


def dense(random: np.random.Generator) -> Arrays:
    """Half a million edges, ten dense features, and a class of one in five that hangs on both."""
    nodes = 12_000
    features = random.normal(size=(nodes, 10))
    activity = random.lognormal(0, 1.2, nodes)
    edges = random.choice(nodes, (500_000, 2), p=activity / activity.sum())
    ends = np.concatenate([edges, edges[:, ::-1]])
    adjacency = adjacency_from_edges(ends[:, 0], ends[:, 1], nodes)
    around = adjacency @ features / np.sqrt(np.maximum(adjacency.sum(axis=1), 1))[:, None]
    risk = features[:, 0] * features[:, 1] + around[:, 2] - abs(around[:, 3]) + np.log(activity) / 2
    risk += random.normal(size=nodes)
    return features, edges, risk > np.quantile(risk, 0.8)


def mines(random: np.random.Generator) -> Arrays:
    """A grid on which half of the cells show how many of their eight neighbours are mines."""
    cells = np.arange(100 * 100).reshape(100, 100)
    steps = [
        (cells[:, :-1], cells[:, 1:]),
        (cells[:-1], cells[1:]),
        (cells[:-1, :-1], cells[1:, 1:]),
        (cells[:-1, 1:], cells[1:, :-1]),
    ]
    edges = np.concatenate([np.stack([a.ravel(), b.ravel()], axis=1) for a, b in steps])
    mined = random.random(cells.size) < 0.2
    counts = np.bincount(edges.ravel(), mined[edges[:, ::-1].ravel()]).astype(int)
    return np.eye(10)[np.where(random.random(cells.size) < 0.5, counts, 9)], edges, mined


def featureless(random: np.random.Generator) -> Arrays:
    """Five classes. A fifth of the edges go to the next class, and later classes have more."""
    nodes, classes = 5000, 5
    labels = np.arange(nodes) % classes
    activity = random.lognormal(labels / 5, 0.6)
    sources = random.choice(nodes, 40_000, p=activity / activity.sum())
    targets = random.integers(nodes, size=len(sources))
    led = random.random(len(sources)) < 0.2
    targets[led] += (labels[sources[led]] + 1) % classes - labels[targets[led]]
    return np.ones((nodes, 1)), np.stack([sources, targets], axis=1), labels


GRAPHS: dict[str, tuple[Callable[[np.random.Generator], Arrays], str]] = {
    "dense": (dense, "roc-auc"),
    "mines": (mines, "roc-auc"),
    "featureless": (featureless, "accuracy"),
}


def written(name: str, folder: Path) -> list[str]:
    """The flags that name the graph, once it is in the folder."""
    generate, metric = GRAPHS[name]
    features, edges, labels = generate(np.random.default_rng(0))
    path = folder / f"{name}.npz"
    np.savez(path, node_features=features, edges=edges, node_labels=labels.astype(int))
    return ["--dataset", str(path), "--metric", metric]
