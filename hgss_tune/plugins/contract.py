"""What every backbone and method must do: the built-in ones, and a user's in their own tests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from operator import ne
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from hgss_tune.backbones import BACKBONES
from hgss_tune.errors import unknown
from hgss_tune.estimators.config import RunConfig, declarations
from hgss_tune.estimators.network import Network
from hgss_tune.estimators.process_state import borrowed
from hgss_tune.estimators.training import Training
from hgss_tune.graph import Graph
from hgss_tune.methods import METHODS
from hgss_tune.plugins import registry
from hgss_tune.plugins.first_steps import first_steps
from hgss_tune.settings import WARMUP, Value, of_method
from hgss_tune.spaces.builtin import builtin_space
from hgss_tune.tasks.task import Task
from hgss_tune.tasks.toy import toy_task

Curves = list[dict[str, float]]

# Narrow, and with schedules so short that a few epochs reach every phase of a method.
QUICK: dict[str, Value] = {
    "backbone.hidden": 16,
    WARMUP: 1,
    "method.refresh_epochs": 2,
    "method.fold_epochs": 2,
    "backbone.least_leaf": 2,  # there are only thirty training nodes
}


class Breach(Exception):
    """A clause does not hold."""


@dataclass(frozen=True)
class Pair:
    """A method on a backbone, with the training that several clauses look at."""

    method: str
    backbone: str

    def config(self, values: Mapping[str, Value] | None = None, epochs: int = 4) -> RunConfig:
        """A plugin's width stays its own, as it may have to divide by something."""
        declared = set(declarations(self.backbone, self.method))
        if registry.behind({self.backbone}):
            declared -= {"backbone.hidden"}
        quick = {key: value for key, value in QUICK.items() if key in declared}
        return RunConfig.resolve(self.backbone, self.method, {**quick, **(values or {})}, epochs)

    def train(
        self,
        values: Mapping[str, Value] | None = None,
        task: Task | None = None,
        epochs: int = 4,
        predict: bool = True,
    ) -> tuple[Training, Curves]:
        """A finished training, and its curves."""
        run = Training(task or plain_task(), self.config(values, epochs), 0, predict)
        return run, [epoch.curves for epoch in run]

    @cached_property
    def usual(self) -> tuple[Training, Curves]:
        """It predicts and keeps its weights, as a final run does."""
        run = Training(plain_task(), self.config(), 0, predict=True, weight_bytes=np.inf)
        return run, [epoch.curves for epoch in run]


def check(name: str) -> None:
    pairs = [Pair(method, name) for method in ("erm", "hei", "inpl") if name in BACKBONES]
    if name in METHODS:
        pairs.append(Pair(name, METHODS[name].pinned_backbone or "gcn"))
    if not pairs:
        raise unknown("backbone or method", name, [*BACKBONES, *METHODS])
    for pair in pairs:
        for clause in CLAUSES:
            subject = f"{pair.method}@{pair.backbone} fails the check that {clause.__name__}"
            with borrowed("cpu", threads=1), registry.blamed({name}, subject.replace("_", " ")):
                clause(pair)


def it_returns_what_the_loop_reads(pair: Pair) -> None:
    first_steps(plain_task(), pair.config(epochs=2))


def it_learns(pair: Pair) -> None:
    defaults = RunConfig.resolve(pair.backbone, pair.method, {}, 1).values()
    schedule = {key: defaults[key] for key in QUICK.keys() & defaults if of_method(key)}
    run, curves = pair.train(schedule, epochs=30, predict=False)
    losses = [epoch["loss"] for epoch in curves]
    _require(fmean(losses[-5:]) < 0.95 * fmean(losses[:5]), "The loss does not fall in 30 epochs.")
    known = plain_task().supervision
    right = all_logits(run).argmax(dim=1).numpy()[known.train_nodes] == known.train_labels
    chance = np.bincount(known.train_labels).max() / len(right)
    _require(right.mean() > chance, "It fits its training nodes no better than a constant does.")


def the_seed_alone_decides(pair: Pair) -> None:
    predicting, curves = pair.usual
    silent, same_curves = pair.train(predict=False)
    _require(curves == same_curves, "The same seed gives other curves when it also predicts.")
    other_seed = (epoch.curves for epoch in Training(plain_task(), pair.config(), seed=1))
    _require(any(map(ne, curves, other_seed)), "Another seed gives the same curves.")

    random_state, rows = torch.get_rng_state(), torch.tensor(plain_task().supervision.val_nodes)
    logits = all_logits(predicting)
    drew = not torch.equal(torch.get_rng_state(), random_state)
    _require(not drew, "It draws random numbers in evaluation mode. Does dropout get `training`?")
    _require(torch.equal(logits, all_logits(silent)), "The same seed gives other logits.")
    with torch.no_grad():
        some = predicting.estimator.predict(predicting.task.graph, rows)
    _require(_close(some, logits[rows]), "A node's logits depend on which others are asked for.")


def its_weights_are_all_that_it_learns(pair: Pair) -> None:
    run, _ = pair.usual
    fresh = Training(plain_task(), run.config, 0)
    weights = run.weights()
    assert weights and run.snapshot
    fresh.estimator.load_weights(weights)
    _require(
        _close(all_logits(fresh), torch.from_numpy(run.snapshot.logits)),
        "A saved model would predict otherwise. Keep what it learns in parameters or buffers.",
    )


def its_control_is_erm_if_it_says_so(pair: Pair) -> None:
    if not METHODS[pair.method].control_is_erm:
        return
    dropout = {"backbone.dropout": 0.5}
    shared = dropout if dropout.keys() <= declarations(pair.backbone, pair.method).keys() else {}
    erm, erm_curves = Pair("erm", pair.backbone).train(shared)
    run, curves = pair.train({**shared, **METHODS[pair.method].control})
    scores = ([epoch["validation"] for epoch in own] for own in (curves, erm_curves))
    _require(
        next(scores) == next(scores) and torch.equal(all_logits(run), all_logits(erm)),
        "With its control's settings it does not train bit for bit as ERM. Draw its own random "
        "numbers inside `with self.own_random`, reset no optimiser, and return self.erm_step(stem) "
        "if it would run the backbone in another way. Or else leave out control_is_erm.",
    )


def it_copes_with_an_awkward_graph(pair: Pair) -> None:
    require_finite(*pair.train(task=awkward_task()))


def the_corners_of_its_space_run(pair: Pair) -> None:
    space = builtin_space(pair.backbone, pair.method)
    corners = {key: allowed.corners() for key, allowed in space.items()}
    for key, options in corners.items():
        if not any(isinstance(option, str) for option in options):
            corners[key] = [min(options), max(options)]  # of numbers, the ends are enough
    for index in range(max(map(len, corners.values()))):
        values = {key: options[index % len(options)] for key, options in corners.items()}
        inputs = RunConfig.resolve(pair.backbone, pair.method, values, 1).train
        if WARMUP in values:
            values[WARMUP] = min(int(values[WARMUP]), 1)
        task = plain_task()
        graph = Graph.from_arrays(
            task.graph.arrays, "cpu", inputs.feature_norm, None, inputs.inputs
        )
        require_finite(*pair.train(values, replace(task, graph=graph), 3))


CLAUSES: tuple[Callable[[Pair], None], ...] = (
    it_returns_what_the_loop_reads,
    it_learns,
    the_seed_alone_decides,
    its_weights_are_all_that_it_learns,
    its_control_is_erm_if_it_says_so,
    it_copes_with_an_awkward_graph,
    the_corners_of_its_space_run,
)


@cache
def plain_task() -> Task:
    return toy_task()


@cache
def awkward_task() -> Task:
    """Directed and sparse. It trains on isolated nodes and zero rows, and never on class 1."""
    task = toy_task(directed=True, sparse=True)
    nodes = np.union1d(task.supervision.train_nodes, [0, 1, 58, 59])
    nodes = nodes[nodes % 3 != 1]
    others = np.setdiff1d(np.arange(60), nodes)
    known = replace(task.supervision, train_nodes=nodes, train_labels=nodes % 3)
    known = replace(known, val_nodes=others, val_labels=others % 3, environments=nodes % 2)
    return Task(task.graph, known)


@torch.no_grad()
def all_logits(run: Training) -> Tensor:
    return run.estimator.predict(run.task.graph, None)


def require_finite(run: Training, curves: Curves) -> None:
    assert run.snapshot
    logged = [value for epoch in curves for value in epoch.values()]
    _require(np.isfinite(logged).all(), "A logged value is not finite.")
    learned = run.estimator.method.parameters() if isinstance(run.estimator, Network) else ()
    _require(all(own.isfinite().all() for own in learned), "A weight is not finite.")
    _require(run.snapshot.logits.shape == (60, 3), "The logits are not (nodes, classes).")
    _require(np.isfinite(run.snapshot.logits).all(), "A logit is not finite.")


def _close(found: Tensor, expected: Tensor) -> bool:
    return torch.allclose(found, expected, rtol=1.3e-6, atol=1e-5)


def _require(holds: object, breach: str) -> None:
    if not holds:
        raise Breach(breach)
