"""A model's parts, and how they score a graph."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import torch

from hgss_tune.backbones import BACKBONES, backbone_named
from hgss_tune.errors import InputError, say
from hgss_tune.estimators.config import RunConfig, as_stored
from hgss_tune.estimators.network import build_method
from hgss_tune.estimators.portability import has_weights_per_node
from hgss_tune.estimators.process_state import borrowed, seed_generators
from hgss_tune.graph import Graph, GraphArrays
from hgss_tune.graph.features import Scaling
from hgss_tune.graph.patterns import blank_patterns
from hgss_tune.methods.base import Method, Weights
from hgss_tune.methods.boosting import Boosting
from hgss_tune.models import training_graph
from hgss_tune.models.inputs import NewGraph
from hgss_tune.models.record import Member, ModelRecord
from hgss_tune.models.training_graph import Overlap
from hgss_tune.settings import shared_values
from hgss_tune.tasks.task import Supervision, Task

SAMPLE = "edge sample"


def split_name(split: int) -> str:
    """Its rows are the training nodes, their labels and their environments, or the first few."""
    return f"split {split}"


@dataclass(frozen=True, eq=False)
class FittedModel:
    record: ModelRecord
    weights: Sequence[Weights]
    """Of each member."""
    arrays: Mapping[str, np.ndarray]
    """The fitted scalings, and such edges and splits as `contents.trimmed` leaves."""
    node_ids: Sequence[str] | None = None
    """Of its own graph: empty if that only numbers its nodes, and None if no member needs them."""

    @property
    def components(self) -> set[str]:
        """The backbones and methods whose code it needs."""
        return {name for member in self.record.members for name in member.components}

    def probabilities(self, new: NewGraph) -> np.ndarray:
        """(nodes, classes). It runs on the CPU."""
        arrays, overlap = new.arrays, self._overlap(new)
        self._check(new, overlap)
        order = overlap.places if overlap.same else np.arange(arrays.num_nodes)
        if (order != np.arange(len(order))).any():  # as in training, so that it rounds alike
            ordered = training_graph.reordered(arrays.adjacency, order)
            arrays = GraphArrays(ordered, arrays.features[order], arrays.directed)
            overlap = Overlap(np.arange(len(order)), True)
        total = np.zeros((arrays.num_nodes, len(self.record.classes)))
        with borrowed("cpu", torch.get_num_threads()):
            for member, logits in self._logits(arrays, overlap, new.name):
                shares = logits.double().softmax(dim=1).numpy()
                total[order, : shares.shape[1]] += member.weight * shares
        return total

    def _overlap(self, new: NewGraph) -> Overlap:
        own = self.record.home
        if self.node_ids is None:
            return Overlap(np.empty(0, np.int64), False)
        ids = self.node_ids or [*map(str, range(own.nodes))]
        sample = self.arrays.get(SAMPLE, np.empty((2, 0), np.int32))
        return training_graph.overlap(ids, own.edges, sample, new.ids, new.arrays.adjacency)

    def _check(self, new: NewGraph, overlap: Overlap) -> None:
        for member in self.record.members:
            if member.weights_per_node and not overlap.same:
                others = {name: own for name, own in BACKBONES.items() if name != member.backbone}
                able = [name for name, own in others.items() if not has_weights_per_node(own)]
                raise InputError(
                    f"{member.backbone} has weights for each node, so this model scores only the "
                    f"{self.record.home.nodes:,} nodes and the edges of {self.record.home.name}, "
                    f"and {new.name} is another graph. These backbones can score any graph: "
                    f"{', '.join(able)}. Search with one of them."
                )
        for backbone in {member.backbone for member in self.record.members}:
            backbone_named(backbone).check(new.arrays)

    def _logits(
        self, arrays: GraphArrays, overlap: Overlap, name: str
    ) -> Iterator[tuple[Member, torch.Tensor]]:
        """Members on the same inputs share one graph."""
        parts = [
            ((config.train.inputs, config.train.feature_norm), config, member, weights)
            for member, weights in zip(self.record.members, self.weights, strict=True)
            for config in [_config(member)]
        ]
        told = overlap.same
        for (inputs, norm), alike in groupby(sorted(parts, key=lambda p: p[0]), lambda p: p[0]):
            graph = Graph.from_arrays(arrays, "cpu", norm, self._scalings(), inputs)
            for _, config, member, weights in alike:
                method = self._method(member, config, graph, overlap)
                method.load_weights(weights)
                if isinstance(method, Boosting) and method.reads_labels and not told:
                    say(_news_of_labels(len(method.data.nodes), name))
                    told = True
                with torch.no_grad():
                    logits = method.eval().predict(method.stem(), None)
                yield member, logits

    def _scalings(self) -> dict[str, Scaling]:
        return {
            part: Scaling(*self.arrays[f"{part} scaling"])
            for part in ("features", "summary")
            if f"{part} scaling" in self.arrays
        }

    def _method(self, member: Member, config: RunConfig, graph: Graph, overlap: Overlap) -> Method:
        """On its own graph it is built from what it has kept. The rest is made up."""
        classes, own = self.record.known_classes, self.record.home
        stored = self.arrays.get(split_name(member.split), np.empty((1, 0), np.int64))
        at_home = overlap.same and stored.size > 0
        kept = self._completed(stored)
        counted = np.arange(max(classes, own.environments)) % graph.num_nodes
        nodes, labels, codes = kept if at_home else self._completed(counted[None])
        known = Supervision(nodes, labels, nodes, labels, classes, self.record.metric)
        known = replace(known, environments=codes if own.environments else None)
        patterns = blank_patterns(graph.num_nodes)
        built_on = replace(graph, arrays=replace(graph.arrays, patterns=patterns))
        seed_generators(member.seed, graph.device)
        whole = graph.arrays if own.inductive else None
        method = build_method(Task(built_on, known, whole=whole), config)
        if not overlap.same:
            places = overlap.places[kept[0]]
            found, theirs = (torch.from_numpy(row[places >= 0]) for row in (places, kept[1]))
            method.data = replace(method.data, graph=graph, nodes=found, labels=theirs)
        return method

    def _completed(self, rows: np.ndarray) -> list[np.ndarray]:
        """A split's three rows. Made-up labels and environments take each value in turn."""
        counts = self.record.known_classes, max(self.record.home.environments, 1)
        return [*rows, *(np.arange(rows.shape[1]) % count for count in counts[len(rows) - 1 :])]


def _config(member: Member) -> RunConfig:
    method = member.method if member.needs_method else "erm"
    values = member.settings if member.needs_method else shared_values(member.settings)
    return RunConfig.resolve(member.backbone, method, as_stored(member.backbone, method, values), 1)


def _news_of_labels(found: int, name: str) -> str:
    news = "The trees read the training labels near a node"
    if found:
        news += f", and {name} has {found:,} of those nodes. Where none is within two hops"
    else:
        news += f", and {name} has none of those nodes. So"
    return (
        f"{news} the shares count as missing, and the other columns decide, which is less exact. "
        "For graphs without such labels, search with --set backbone.label_shares=false."
    )
