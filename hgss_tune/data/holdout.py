"""The only reader of test labels: groups of test nodes, and their scores."""

import math
from functools import cached_property
from statistics import fmean

import numpy as np
import torch

from hgss_tune.data import cache
from hgss_tune.data.dataset import Dataset
from hgss_tune.data.homophily import node_homophily
from hgss_tune.data.shifts import homophily_halves
from hgss_tune.data.splits import Part
from hgss_tune.training.metrics import ACCURACY, score

WORST = "worst"

_FIFTHS = (0.2, 0.4, 0.6, 0.8)


def group_metric(group: str, metric: str) -> str:
    """The nodes of one class are scored by the share of them that is found, whatever the metric."""
    return ACCURACY.name if group.startswith("class:") else metric


class Holdout:
    def __init__(self, dataset: Dataset, shift: str = "none") -> None:
        self.dataset = dataset.under(shift)
        self.labels = cache.map_array(dataset.folder / cache.TEST_LABELS).astype(np.int64)
        """Of all nodes; -1 is unlabelled."""

    @cached_property
    def homophily(self) -> np.ndarray:
        """Of all nodes; NaN where the node, or each of its neighbours, is unlabelled."""
        return node_homophily(self.dataset.graph.undirected_adjacency(), self.labels)

    @property
    def graph_groups(self) -> dict[str, str]:
        """From each test graph's name to its group, in a task that has such graphs."""
        graphs = self.dataset.test_graphs
        return {name: f"graph:{name}" for name in graphs.names} if graphs else {}

    def test_nodes(self, split: int) -> np.ndarray:
        return self.dataset.nodes(split, Part.TEST)

    def groups(self, split: int, seen: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Node indices by group; some may be empty. `seen` lists nodes that selection scored."""
        test = self.test_nodes(split)
        high, low = homophily_halves(test, self.homophily)
        groups = {"full": test, "high": high, "low": low}
        if seen is not None:
            groups["unseen"] = np.setdiff1d(test, seen)

        defined, degree = np.union1d(high, low), self.dataset.degree[test]
        # Nodes of equal degree share a quintile, so quintiles differ in size.
        quintiles = np.quantile(degree, _FIFTHS) if len(test) else np.empty(0)
        breakdowns = {
            "homophily": (defined, np.digitize(self.homophily[defined], _FIFTHS), 5),
            "class": (test, self.labels[test], self.dataset.num_classes),
            "degree": (test, np.searchsorted(quintiles, degree), 5),
        }
        for name, (nodes, bins, count) in breakdowns.items():
            groups |= {f"{name}:{index}": nodes[bins == index] for index in range(count)}
        if graphs := self.dataset.test_graphs:
            codes = graphs.codes[test]
            groups |= {own: test[codes == n] for n, own in enumerate(self.graph_groups.values())}
            groups[WORST] = test
        return groups

    def sizes(self, split: int, seen: np.ndarray | None = None) -> dict[str, int]:
        return {name: len(nodes) for name, nodes in self.groups(split, seen).items()}

    def scores(
        self, logits: np.ndarray, split: int, metric: str, seen: np.ndarray | None = None
    ) -> dict[str, float]:
        """In percent, from the logits of all nodes, for each group where the score is defined.

        Each test graph is scored by itself, and a group's score is their mean.
        """
        logits, graphs = self.dataset.widened(logits, -np.inf), self.dataset.test_graphs
        positive, scores = self.dataset.positive, {}
        for name, nodes in self.groups(split, seen).items():
            codes = graphs.codes[nodes] if graphs else np.zeros(len(nodes), bool)
            by_graph = (nodes[codes == code] for code in np.unique(codes))
            tensors = (map(torch.from_numpy, (logits[own], self.labels[own])) for own in by_graph)
            found = (score(group_metric(name, metric), x, y, positive).item() for x, y in tensors)
            if defined := [value for value in found if math.isfinite(value)]:
                scores[name] = min(defined) if name == WORST else fmean(defined)
        return scores
