"""ERM for the backbone `trees`: each epoch is one round of LightGBM's gradient boosting."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hgss_tune.backbones.base import Backbone
from hgss_tune.backbones.trees import Trees
from hgss_tune.graph import Graph
from hgss_tune.methods.base import Logs, Method, TrainingSet, Weights
from hgss_tune.settings import OptimSettings, Settings

if TYPE_CHECKING:
    import lightgbm  # it takes seconds, and most runs have no trees

_WORK_PER_CELL, _WORK_PER_COLUMN, _WORK_PER_LEAF = 2, 1000, 15_000
_FOLDS = 5


class Boosting(Method):
    def __init__(
        self, settings: Settings, backbone: Backbone, data: TrainingSet, optim: OptimSettings
    ) -> None:
        super().__init__(settings, backbone, data, optim)
        self.trees = cast(Trees, backbone)
        trees = self.trees.settings
        # A graph that comes later or elsewhere has other training labels around it, or none.
        self.reads_labels = trees.label_shares and not data.inductive
        self._lightgbm_settings = {
            "objective": "multiclass",
            "num_class": data.num_classes,
            "learning_rate": optim.lr,
            "lambda_l2": optim.weight_decay,
            "num_leaves": trees.leaves,
            "min_data_in_leaf": trees.least_leaf,
            "feature_fraction": trees.column_share,
            "bagging_fraction": trees.node_share,
            "bagging_freq": 1,
            "extra_trees": trees.random_cuts,
            "max_bin": 63,
            "feature_pre_filter": False,  # or a tiny graph could be left without any column
            "seed": int(torch.randint(2**31 - 1, (), device="cpu")),
            "deterministic": True,
            "force_col_wise": True,  # or it would choose by the clock
            "num_threads": torch.get_num_threads(),
            "verbosity": -1,
        }
        self._sums: dict[tuple[Graph, int], _RunningSum] = {}

    @cached_property
    def booster(self) -> "lightgbm.Booster":
        import lightgbm

        data, trees, parameters = self.data, self.trees.settings, self._lightgbm_settings
        weights = data.weighted(torch.ones_like(data.labels, dtype=torch.float32)).cpu().numpy()
        table = self._table(self.stem(), data.nodes)
        leaves = min(trees.leaves, len(table) / trees.least_leaf / 2)
        tree = _WORK_PER_CELL * table.size + _WORK_PER_COLUMN * table.shape[1]
        self.untraced_work = data.num_classes * (tree + _WORK_PER_LEAF * leaves)
        labels = data.labels.cpu().numpy()
        examples = lightgbm.Dataset(table, labels, weight=weights, params=parameters)
        return lightgbm.Booster(parameters, examples)

    def step(self, stem: Tensor, epoch: int) -> Logs:
        self.booster.update()
        loss = self.booster.eval_train()[0][2]
        return {"loss": torch.tensor(loss, device=self.data.graph.device)}

    def predict(self, stem: Tensor, rows: Tensor | None) -> Tensor:
        """Rows that recur only go through the trees that are new."""
        key = self.data.graph, id(rows)
        if key not in self._sums:
            self._sums[key] = _RunningSum(rows, self._table(stem, rows), self.data.num_classes)
        own, grown = self._sums[key], self.booster.current_iteration()
        if grown > own.rounds:
            new, threads = (own.rounds, grown - own.rounds), torch.get_num_threads()
            own.logits += self.booster.predict(own.table, *new, raw_score=True, num_threads=threads)
            own.rounds = grown
        return torch.tensor(own.logits, dtype=torch.float32, device=self.data.graph.device)

    def marked_weights(self, most_bytes: float) -> Callable[[], Weights]:
        """Trees only grow, so they are written out once, at the end."""
        rounds = self.booster.current_iteration()
        arrays = {name: np.ascontiguousarray(own) for name, own in self.trees.projection.items()}
        return lambda: Weights(arrays, self.booster.model_to_string(rounds))

    def load_weights(self, weights: Weights) -> None:
        import lightgbm

        self.trees.projection = weights.arrays
        self.booster = lightgbm.Booster(model_str=weights.trees)

    @cached_property
    def _shares(self) -> Tensor:
        data = self.data
        known = data.nodes.cpu().numpy(), data.labels.cpu().numpy(), data.num_classes
        return torch.from_numpy(label_shares(data.graph.arrays.undirected_adjacency(), *known))

    def _table(self, stem: Tensor, rows: Tensor | None) -> np.ndarray:
        columns = self.backbone.encode(stem, self.data.graph, rows).embeddings
        if self.reads_labels:
            shares = self._shares if rows is None else self._shares[rows.cpu()]
            columns = torch.cat([columns, shares], dim=1)
        return columns.numpy()


class _RunningSum:
    def __init__(self, rows: Tensor | None, table: np.ndarray, num_classes: int) -> None:
        self.rows = rows  # kept alive, as it is known by its id
        self.table, self.logits, self.rounds = table, np.zeros((len(table), num_classes)), 0


def label_shares(
    adjacency: sp.csr_array, nodes: np.ndarray, labels: np.ndarray, num_classes: int
) -> np.ndarray:
    """Each class's share of the training labels one hop away, and two. NaN where there is none.

    A node's own label returns to it over two hops. Leaving out that one alone would still betray
    it, by a slightly lower share than the others around its hub have. So its whole fold goes.
    """
    known = np.zeros((adjacency.shape[0], num_classes))
    known[nodes, labels] = 1
    one_hop = adjacency @ known
    two_hops = adjacency @ one_hop
    for fold in (nodes[first::_FOLDS] for first in range(_FOLDS)):
        rows = adjacency[fold]
        two_hops[fold] -= rows @ (rows.T @ known[fold])  # counts are exact, so no trace is left
    with np.errstate(invalid="ignore"):
        shares = [counts / counts.sum(axis=1, keepdims=True) for counts in (one_hop, two_hops)]
    return np.hstack(shares, dtype=np.float32)
