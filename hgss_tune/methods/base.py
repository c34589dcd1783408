"""What the training loop asks of any method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hgss_tune import settings
from hgss_tune.backbones.base import Backbone, Stem
from hgss_tune.errors import InputError
from hgss_tune.graph import Graph, GraphArrays
from hgss_tune.graph.patterns import Similarity
from hgss_tune.graph.sparse import shared_tensor
from hgss_tune.methods.parts.adam import Adam
from hgss_tune.methods.parts.losses import node_losses
from hgss_tune.methods.parts.randomness import OwnRandom

Logs = dict[str, Tensor]
"""One step's curves. `loss` is required; a vector gives one curve per entry."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    graph: Graph
    nodes: Tensor
    labels: Tensor
    num_classes: int
    class_weights: Tensor | None = None
    environments: Tensor | None = None
    """If the dataset names them: a (K, training nodes) matrix that marks the members."""
    inductive: bool = False

    def losses(self, logits: Tensor, labels: Tensor | None = None) -> Tensor:
        """ℓ_v, weighted by class. The labels are the training nodes', unless others are given."""
        labels = self.labels if labels is None else labels
        return self.weighted(node_losses(logits, labels), labels)

    def weighted(self, per_node: Tensor, labels: Tensor | None = None) -> Tensor:
        if self.class_weights is None:
            return per_node
        return per_node * self.class_weights[self.labels if labels is None else labels]

    def patterns(self, similarity: Similarity) -> Tensor:
        """HEI's neighbour pattern z of each training node."""
        return shared_tensor(self.graph.arrays.patterns[similarity], self.graph.device)[self.nodes]

    def overlap(self, inferred: Tensor) -> dict[str, Tensor]:
        """To explain a method: the share of the nodes in each known and inferred environment."""
        if self.environments is None:
            return {}
        return {"env_overlap": self.environments @ inferred.T / len(self.nodes)}


class Pass(NamedTuple):
    """One forward pass over the training nodes."""

    embeddings: Tensor
    """What the head was given: those of `backbone.head_rows(training nodes)`."""
    logits: Tensor
    losses: Tensor
    """ℓ_v of each training node."""
    extra_loss: Tensor | float


class Weights(NamedTuple):
    """What a training has learned, as far as a prediction needs it."""

    arrays: dict[str, np.ndarray]
    trees: str = ""
    """In LightGBM's text format."""


class Method(nn.Module, ABC):
    """Owns its optimisers and its update step. Built as `Method(settings, backbone, data, optim)`.

    It is built with the graph's device as the default one. A step should not wait for that
    device: no `.item()`, and no shape that depends on values.

    The backbone starts from ERM's weights and gets ERM's dropout, as long as a step makes its own
    random draws inside `with self.own_random`. `__init__` may draw as it likes.
    """

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    fidelity: ClassVar[settings.Fidelity]
    pinned_backbone: ClassVar[str | None] = None
    """Used unless the request says METHOD@BACKBONE, or the task is one that it cannot do."""
    baselines: ClassVar[tuple[str, ...]] = ("erm",)
    """What it is compared with: each a METHOD, on the same backbone, or a METHOD@BACKBONE."""
    control: ClassVar[Mapping[str, settings.Value]] = {}
    """The dotted settings that switch its penalty or own mechanism off. Empty if none can."""
    control_is_erm: ClassVar[bool] = False
    """Whether, with those settings, it trains bit for bit as ERM. The contract checks that."""
    needs_environments: ClassVar[Mapping[str, settings.Value]] = {}
    """Each dotted setting with the value at which it reads `data.environments`."""

    warmup_epochs: int = 0
    """Epochs before its penalty or own mechanism sets in. They count like any others."""
    untraced_work: float = 0.0
    """What an epoch does outside torch, in the units of `estimators/work.py`."""

    def __init__(
        self,
        settings: settings.Settings,
        backbone: Backbone,
        data: TrainingSet,
        optim: settings.OptimSettings,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.data = data
        self.optimizer = new_optimizer(backbone.parameters(), optim)
        self.own_random = OwnRandom(data.graph.device)

    @classmethod
    def for_backbone(cls, backbone: type[Backbone]) -> type["Method"]:
        """The class that trains such a backbone in this method's name."""
        if not backbone.differentiable:
            raise InputError("The method needs gradients, and trees have none. Only erm fits them.")
        return cls

    @classmethod
    def check(cls, backbone: type[Backbone], graph: GraphArrays) -> None:
        """Raise InputError, before any training, if this pair cannot work on this graph."""

    @abstractmethod
    def step(self, stem: Stem, epoch: int) -> Logs:
        """Train for one epoch, counted from 0. `stem` is `self.stem()` at the current weights."""

    def stem(self) -> Stem:
        return self.backbone.stem(self.data.graph)

    def predict(self, stem: Stem, rows: Tensor | None) -> Tensor:
        """The logits of `rows`. Called in evaluation mode, without gradients."""
        return self.backbone(stem, self.data.graph, rows)

    def predict_on(self, graph: Graph, rows: Tensor | None) -> Tensor:
        """The same on a graph that it was not trained on. Meanwhile that is `data.graph`."""
        training, self.data = self.data, replace(self.data, graph=graph)
        try:
            return self.predict(self.stem(), rows)
        finally:
            self.data = training

    def explain(self) -> dict[str, Tensor]:
        """Small arrays that show what it has learned, if a final run is best after its warm-up."""
        return {}

    @classmethod
    def predicts_by_itself(cls) -> bool:
        """Otherwise its backbone is all that a trained model needs."""
        return cls.predict is not Method.predict or cls.stem is not Method.stem

    def marked_weights(self, most_bytes: float) -> Callable[[], Weights] | None:
        """What will later give the weights as they are now, unless they are larger than that."""
        state = self._predicting_state()
        if sum(tensor.nbytes for tensor in state.values()) > most_bytes:
            return None
        weights = Weights({name: _copied(tensor) for name, tensor in state.items()})
        return lambda: weights

    def load_weights(self, weights: Weights) -> None:
        state = self._predicting_state()
        for name in sorted(state.keys() | weights.arrays.keys()):
            shapes = (own[name].shape if name in own else None for own in (weights.arrays, state))
            stored, wanted = ("none" if shape is None else [*shape] for shape in shapes)
            if stored != wanted:
                raise InputError(f"The stored {name} is {stored}, and the code expects {wanted}.")
            state[name].copy_(torch.from_numpy(weights.arrays[name]))

    def _predicting_state(self) -> dict[str, Tensor]:
        state = (self if self.predicts_by_itself() else self.backbone).state_dict().items()
        return {k: v for k, v in state if isinstance(v, Tensor) and v.layout == torch.strided}

    def training_pass(self, stem: Stem, graph: Graph | None = None) -> Pass:
        """Run the backbone on the training nodes, of `graph` if the stem is an edited graph's."""
        graph, nodes = graph or self.data.graph, self.data.nodes
        embeddings, extra_loss = self.backbone.encode(stem, graph, self.backbone.head_rows(nodes))
        logits = self.backbone.head(embeddings, graph, nodes)
        if logits.requires_grad and embeddings.requires_grad:
            # A second use, even with a weight of 0, can transpose a gradient in memory. The
            # products that follow would then round otherwise than ERM's.
            embeddings.register_hook(Tensor.contiguous)
            logits.register_hook(lambda gradient: gradient.mT.contiguous().mT)
        return Pass(embeddings, logits, self.data.losses(logits), extra_loss)

    def erm_step(self, stem: Stem) -> Logs:
        """One step down the plain risk."""
        forward = self.training_pass(stem)
        risk = forward.losses.mean()
        descend(self.optimizer, risk + forward.extra_loss)
        return {"loss": risk}

    def training_rows(self, embeddings: Tensor) -> Tensor:
        """The training nodes' part of a pass's embeddings."""
        return embeddings[self.data.nodes] if self.backbone.couples_nodes else embeddings


def _copied(tensor: Tensor) -> np.ndarray:
    widened = tensor.float() if tensor.dtype == torch.bfloat16 else tensor  # NumPy lacks that type
    return widened.cpu().numpy().copy()


def new_optimizer(parameters: Iterable[nn.Parameter], optim: settings.OptimSettings) -> Adam:
    return Adam(parameters, optim.lr, optim.weight_decay, decoupled=optim.name == "adamw")


def descend(optimizer: Adam | torch.optim.Optimizer, loss: Tensor) -> None:
    """One step down `loss`. Parameters of other optimisers count as constants."""
    parameters = [p for group in optimizer.param_groups for p in group["params"] if p.requires_grad]
    loss.backward(inputs=parameters)
    optimizer.step()
    for parameter in parameters:
        parameter.grad = None
