"""A model's parts, and how they score a graph."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from hgss_tune.errors import InputError, say
from hgss_tune.estimators.base import Estimator, Needs, Weights
from hgss_tune.estimators.config import RunConfig
from hgss_tune.estimators.network import Network
from hgss_tune.estimators.process_state import borrowed, seed_generators
from hgss_tune.estimators.registry import ALL_BACKBONES, estimator_for, new_estimator
from hgss_tune.estimators.tables.residual import Residual
from hgss_tune.graph import Graph, GraphArrays
from hgss_tune.graph.features import Scaling
from hgss_tune.graph.patterns import blank_patterns
from hgss_tune.graph.positions import POSITIONS, carried
from hgss_tune.grouping import grouped
from hgss_tune.models import training_graph
from hgss_tune.models.inputs import NewGraph
from hgss_tune.models.record import Member, ModelRecord
from hgss_tune.models.training_graph import Overlap
from hgss_tune.settings import shared_values
from hgss_tune.tasks.target import Target
from hgss_tune.tasks.task import Supervision, Task
from hgss_tune.tasks.toy import toy_task, with_made_up_edges

SAMPLE, HELD_OUT, HELD_OUT_NODES = "edge sample", "held-out predictions", "held-out nodes"
_MOST_NODES_ON_ONE_THREAD = 10_000


def split_name(split: int) -> str:
    """Its rows are the training nodes, their labels and their environments, or the first few."""
    return f"split {split}"


def needs_of(member: Member) -> Needs | None:
    """None for a plugin that predicts in a way of its own."""
    method = member.method if member.needs_method else None
    needs = estimator_for(member.backbone).needs(method, member.settings)
    return needs and needs._replace(ids=needs.ids or member.weights_per_node)


class Laid(NamedTuple):
    """A graph as the members take it."""

    name: str
    arrays: GraphArrays
    overlap: Overlap
    order: np.ndarray | None
    """Where each node was in the graph that was given, unless none has moved."""
    labels: np.ndarray | None = None

    @property
    def threads(self) -> int:
        """On a busy machine, threads wait for each other far longer than a small graph takes."""
        return torch.get_num_threads() if self.arrays.num_nodes > _MOST_NODES_ON_ONE_THREAD else 1

    def as_given(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.order is None else rows[np.argsort(self.order)]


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
        """(nodes, outputs). It runs on the CPU."""
        laid, target, calibration = self.laid_out(new), self.record.target, self.record.calibration
        with borrowed("cpu", laid.threads):
            blended = laid.as_given(target.blended(self._outputs(laid)))
        return calibration.applied(target, blended) if calibration else blended

    def embedders(self) -> list[int]:
        """The places of its networks or, without any, of the members that read a table."""
        members = self.record.members
        kinds = [estimator_for(own.backbone) for own in members]
        places = [n for n, kind in enumerate(kinds) if issubclass(kind, Residual)]
        if Network in kinds or not (places or self.record.findings):
            return self.networks()
        return sorted(places or range(len(members)), key=lambda place: -members[place].weight)

    def networks(self) -> list[int]:
        """The places of the members that are networks, those with the largest share first."""
        members = self.record.members
        places = [n for n, own in enumerate(members) if estimator_for(own.backbone) is Network]
        if self.record.findings:
            raise InputError(
                "A model from fit has no torch modules. Search with a network for them."
            )
        if not places:
            raise InputError(
                f"This model has no network, as its backbone is {members[0].backbone}. Choose "
                "another study with --method, such as erm@gcn."
            )
        return sorted(places, key=lambda place: -members[place].weight)

    def reads_training_nodes(self, member: Member) -> bool:
        """Of a plugin that does not say, the export has kept them only if they matter."""
        if needs := needs_of(member):
            return needs.rows > 0
        return split_name(member.split) in self.arrays

    def embeddings(self, new: NewGraph, place: int) -> np.ndarray:
        """(nodes, width), of one member. Two members' dimensions have nothing in common."""
        laid, config = self.laid_out(new), _config(self.record.members[place])
        with borrowed("cpu", laid.threads), torch.no_grad():
            member = self._estimator(place, config, self._graph(laid, config), laid)
            return laid.as_given(member.embed(member.graph))

    def network(self, place: int, laid: Laid | None) -> Network:
        """For whole graphs. Only a member with weights for each node needs one to be built on."""
        member, inputs = self.record.members[place], self.record.inputs
        if laid is None:
            toy = toy_task(directed=inputs.directed, columns=inputs.width).graph.arrays
            toy = with_made_up_edges(toy, inputs.edges)
            laid = Laid("", toy, Overlap(np.full(self.record.home.nodes, -1), False), None)
        config = _config(member).with_batch_size("full")
        with borrowed("cpu", laid.threads):
            network = self._estimator(place, config, self._graph(laid, config), laid)
        assert isinstance(network, Network)
        return network

    def laid_out(self, new: NewGraph) -> Laid:
        """Its own graph is put in the order of training, so that it rounds alike."""
        arrays, overlap, order = new.arrays, self._overlap(new), None
        self._check(new, overlap)
        if overlap.same and (np.diff(overlap.places) < 0).any():
            order = overlap.places
            arrays = training_graph.in_order(arrays, order)
            overlap = Overlap(np.arange(len(order)), True)
        blank = replace(arrays, patterns=blank_patterns(arrays.num_nodes))
        blank.stored.update(arrays.stored)
        if POSITIONS in self.arrays:
            edges = arrays.undirected_adjacency()
            blank.stored[POSITIONS] = carried(self.arrays[POSITIONS], overlap.places, edges)
        labels = new.labels if order is None or new.labels is None else new.labels[order]
        return Laid(new.name, blank, overlap, order, labels)

    def _overlap(self, new: NewGraph) -> Overlap:
        own = self.record.home
        if self.node_ids is None:
            return Overlap(np.empty(0, np.int64), False)
        ids = training_graph.id_column(self.node_ids, own.nodes)
        sample = self.arrays.get(SAMPLE, np.empty((2, 0), np.int32))
        return training_graph.overlap(ids, own.edges, sample, new.ids, new.arrays.adjacency)

    def _check(self, new: NewGraph, overlap: Overlap) -> None:
        for member in self.record.members:
            if member.weights_per_node and not overlap.same:
                others = (name for name in ALL_BACKBONES if name != member.backbone)
                able = [name for name in others if not estimator_for(name).why_not_new_nodes(name)]
                raise InputError(
                    f"{member.backbone} has weights for each node, so this model scores only the "
                    f"{self.record.home.nodes:,} nodes and the edges of {self.record.home.name}, "
                    f"and {new.name} is another graph. These backbones can score any graph: "
                    f"{', '.join(able)}. Search with one of them."
                )
        for backbone in {member.backbone for member in self.record.members}:
            estimator_for(backbone).check(backbone, "erm", new.arrays)

    def _outputs(self, laid: Laid) -> Iterator[tuple[np.ndarray, float]]:
        """Each member's, with its weight. Members on the same inputs share one graph."""
        members, told = self.record.members, laid.overlap.same or laid.labels is not None
        configs = [*map(_config, members)]
        kinds = [(own.train.inputs, own.train.feature_norm, own.train.edge_view) for own in configs]
        for _, alike in sorted(grouped(range(len(members)), kinds.__getitem__).items()):
            graph = self._graph(laid, configs[alike[0]])
            for place in alike:
                estimator = self._estimator(place, configs[place], graph, laid)
                if estimator.without_labels and not told:
                    say(_news_of_labels(members[place].backbone, estimator, laid.name))
                    told = True
                with torch.no_grad():
                    outputs = estimator.known.target.restored(
                        estimator.predict(graph, None).float()
                    )
                del estimator  # before the next is built
                yield outputs.numpy(), members[place].weight

    def _graph(self, laid: Laid, config: RunConfig) -> Graph:
        scalings = {
            part: Scaling(*self.arrays[f"{part} scaling"])
            for part in ("features", "summary")
            if f"{part} scaling" in self.arrays
        }
        train = config.train
        return Graph.from_arrays(
            laid.arrays.viewed(train), "cpu", train.feature_norm, scalings, train.inputs
        )

    def _estimator(self, place: int, config: RunConfig, graph: Graph, laid: Laid) -> Estimator:
        """On its own graph it is built from what it has kept. The rest is made up."""
        member, overlap = self.record.members[place], laid.overlap
        target, own = self.record.target_of(member), self.record.home
        stored = self.split_parts(member.split) or [np.empty((1, 0), np.int64)]
        at_home = overlap.same and stored[0].size > 0
        kept = self._completed(stored, target)
        counted = np.arange(max(target.num_outputs, own.environments, 2)) % graph.num_nodes
        nodes, labels, codes = kept if at_home else self._completed([counted[None]], target)
        known = Supervision(nodes, labels, nodes, labels, target, self.record.metric)
        known = replace(known, environments=codes if own.environments else None)
        seed_generators(member.seed, graph.device)
        whole = graph.arrays if own.inductive else None
        estimator = new_estimator(Task(graph, known, whole=whole), config)
        if laid.labels is not None or not overlap.same:
            places = overlap.places[kept[0]]
            nodes, labels = places[places >= 0], kept[1][places >= 0]
            if laid.labels is not None and estimator.without_labels:
                nodes, labels = _joined(nodes, labels, laid.labels, target)
            estimator.find_training_nodes(nodes, labels)
            estimator.places = overlap.places
        estimator.load_weights(self.weights[place])
        return estimator

    def split_parts(self, split: int) -> list[np.ndarray]:
        """The rows of its training nodes, their labels and their environments, if they are kept."""
        rows = self.arrays.get(split_name(split), np.empty((0, 0)))
        width = math.prod(self.record.target.label_shape)
        return [part for part in np.split(rows, [1, 1 + width]) if len(part)]

    def _completed(self, parts: list[np.ndarray], target: Target) -> list[np.ndarray]:
        """A split's three parts. Made-up labels and environments take each value in turn."""
        count = parts[0].shape[1]
        made_up = [target.made_up(count), np.arange(count) % max(self.record.home.environments, 1)]
        nodes, labels, codes = [part.T for part in parts] + made_up[len(parts) - 1 :]
        labels = labels.reshape(count, *target.label_shape).astype(target.dtype)
        return [nodes.ravel().astype(np.int64), labels, codes.ravel().astype(np.int64)]


def _joined(
    nodes: np.ndarray, labels: np.ndarray, given: np.ndarray, target: Target
) -> tuple[np.ndarray, np.ndarray]:
    """The model's own labels, and those that were given for any node, which take their place."""
    joined, blank = given.copy(), target.strata(given[nodes]) < 0
    joined[nodes[blank]] = labels[blank]
    known = np.flatnonzero(target.strata(joined) >= 0)
    return known, joined[known]


def _config(member: Member) -> RunConfig:
    method = member.method if member.needs_method else "erm"
    values = member.settings if member.needs_method else shared_values(member.settings)
    return RunConfig.resolve(member.backbone, method, values, 1)


def _news_of_labels(backbone: str, estimator: Estimator, name: str) -> str:
    found = len(estimator.known.train_nodes)
    has = f"{found:,} of those nodes. Where none is near," if found else "none of those nodes. So"
    return (
        f"With {backbone}, a prediction reads the training labels near a node, and {name} has "
        f"{has} {estimator.without_labels}"
    )
