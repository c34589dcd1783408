"""A model's parts, and how they score a graph."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import torch

from hgss_tune.backbones import BACKBONES, backbone_named
from hgss_tune.errors import InputError, say
from hgss_tune.graph import Graph, GraphArrays
from hgss_tune.graph.features import Scaling
from hgss_tune.graph.patterns import neighbour_patterns
from hgss_tune.methods.base import Method, Weights
from hgss_tune.methods.boosting import Boosting
from hgss_tune.models import home
from hgss_tune.models.home import Overlap
from hgss_tune.models.inputs import NewGraph
from hgss_tune.models.record import Member, ModelRecord
from hgss_tune.training.config import RunConfig, as_stored
from hgss_tune.training.loop import build_method
from hgss_tune.training.portability import has_weights_per_node
from hgss_tune.training.process_state import borrowed, seed_generators
from hgss_tune.training.task import Supervision, Task
from hgss_tune.training.toy import toy_task

SAMPLE = "edge sample"


@dataclass(frozen=True, eq=False)
class FittedModel:
    record: ModelRecord
    weights: Sequence[Weights]
    """Of each member."""
    arrays: Mapping[str, np.ndarray]
    """The fitted scalings and, if any member depends on them, its own edges and labels."""
    node_ids: Sequence[str] = ()
    """Of its own graph, if that names its nodes and any member depends on them."""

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
            ordered = home.reordered(arrays.adjacency, order)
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
        if SAMPLE not in self.arrays:
            return Overlap(np.empty(0, np.int64), False)
        ids = self.node_ids or [*map(str, range(own.nodes))]
        return home.overlap(ids, own.edges, self.arrays[SAMPLE], new.ids, new.arrays.adjacency)

    def _check(self, new: NewGraph, overlap: Overlap) -> None:
        for member in self.record.members:
            if member.weights_per_node and not overlap.same:
                able = [name for name, own in BACKBONES.items() if not has_weights_per_node(own)]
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
        """Built as in training on its own graph, and otherwise on a toy. Then it gets `graph`."""
        classes, own = self.record.known_classes, self.record.home
        nodes, labels, codes = self.arrays.get(f"split {member.split}", np.empty((3, 0), np.int64))
        if overlap.same:
            known = Supervision(nodes, labels, nodes, labels, classes, self.record.metric)
            task = Task(graph, replace(known, environments=codes if own.environments else None))
            if member.needs_method and backbone_named(member.backbone).differentiable:
                patterned = replace(graph.arrays, patterns=neighbour_patterns(graph.arrays))
                task = replace(task, graph=(graph := replace(graph, arrays=patterned)))
        else:
            size = max(60, 4 * classes, 2 * own.environments)
            task = toy_task(
                0, size, classes, columns=self.record.inputs.width, environments=own.environments
            )
            toy = task.graph.arrays
            whole = toy if own.inductive else None
            task = Task(Graph.from_arrays(toy, inputs=graph.inputs), task.supervision, whole=whole)
        seed_generators(member.seed, graph.device)
        method = build_method(task, config)
        found = overlap.places[nodes] >= 0
        present = torch.from_numpy(overlap.places[nodes[found]]), torch.from_numpy(labels[found])
        method.data = replace(method.data, graph=graph, nodes=present[0], labels=present[1])
        return method


def _config(member: Member) -> RunConfig:
    method = member.method if member.needs_method else "erm"
    values = {
        key: value
        for key, value in member.settings.items()
        if member.needs_method or not key.startswith("method.")
    }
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
