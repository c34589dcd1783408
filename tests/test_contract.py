"""What every registered backbone and method must do. A new one is tested by being registered."""

from dataclasses import replace
from functools import cache
from statistics import mean

import numpy as np
import pytest
import torch

from hgss_tune.backbones import BACKBONES
from hgss_tune.errors import InputError
from hgss_tune.graph import Graph
from hgss_tune.methods import METHODS
from hgss_tune.settings import Fidelity
from hgss_tune.spaces.builtin import builtin_space
from hgss_tune.training.config import RunConfig, declarations
from hgss_tune.training.loop import Training
from hgss_tune.training.task import Task
from tests.graphs import small_task
from tests.pairs import NETWORKS

BACKBONE_PAIRS = [(method, name) for name in NETWORKS for method in ("erm", "hei", "inpl")]
BACKBONE_PAIRS += [("erm", "trees")]
METHOD_PAIRS = [
    (name, backbone)
    for name, method in METHODS.items()
    for backbone in ([method.pinned_backbone] if method.pinned_backbone else ["linkx", "glognn++"])
]
every_pair = pytest.mark.parametrize(
    ("method", "backbone"), sorted({*BACKBONE_PAIRS, *METHOD_PAIRS})
)

# Narrow, and with schedules so short that a few epochs reach every phase of a method.
QUICK = {"backbone.hidden": 16, "method.warmup_epochs": 1, "method.refresh_epochs": 2}
QUICK |= {"backbone.least_leaf": 2}  # there are only thirty training nodes


@cache
def plain_task():
    return small_task()


@cache
def awkward_task():
    """Directed and sparse. It trains on isolated nodes and zero rows, and never on class 1."""
    task = small_task(directed=True, sparse=True)
    known = task.supervision
    nodes = np.union1d(known.train_nodes, [0, 1, 58, 59])
    nodes = nodes[nodes % 3 != 1]
    others = np.setdiff1d(np.arange(60), nodes)
    split = {"train_nodes": nodes, "train_labels": nodes % 3, "environments": nodes % 2}
    return Task(task.graph, replace(known, **split, val_nodes=others, val_labels=others % 3))


def train(method, backbone, values=None, task=None, epochs=3, seed=0, predict=True):
    """A finished training, and its curves."""
    declared = declarations(backbone, method)
    values = {key: value for key, value in QUICK.items() if key in declared} | (values or {})
    config = RunConfig.resolve(backbone, method, values, epochs)
    run = Training(task or plain_task(), config, seed, predict)
    return run, [epoch.curves for epoch in run]


def all_logits(run):
    with torch.no_grad():
        return run.method.predict(run.method.stem(), None)


def assert_finite(run, curves):
    assert np.isfinite([value for epoch in curves for value in epoch.values()]).all()
    assert all(parameter.isfinite().all() for parameter in run.method.parameters())
    assert run.snapshot.logits.shape == (60, 3)
    assert np.isfinite(run.snapshot.logits).all()


@pytest.mark.parametrize("component", [*BACKBONES.values(), *METHODS.values()])
def test_it_describes_itself(component):
    assert component.__doc__.splitlines()[0].endswith(".")
    assert component.fidelity in Fidelity
    assert all(field.description for field in component.Settings.model_fields.values())


@every_pair
def test_the_pair_is_accepted_and_its_defaults_lie_in_its_ranges(method, backbone):
    BACKBONES[backbone].check(plain_task().graph.arrays)
    METHODS[method].check(BACKBONES[backbone], plain_task().graph.arrays)
    defaults = RunConfig.resolve(backbone, method, {}, 1).values()
    space = builtin_space(backbone, method)
    assert [key for key, allowed in space.items() if not allowed.contains(defaults[key])] == []


@pytest.mark.parametrize(("method", "backbone"), METHOD_PAIRS)
def test_a_method_leaves_the_shared_ranges_alone(method, backbone):
    space = builtin_space(backbone, method)
    shared = {key: allowed for key, allowed in space.items() if not key.startswith("method.")}
    assert shared == builtin_space(backbone, "erm")


@every_pair
def test_it_learns(method, backbone):
    defaults = RunConfig.resolve(backbone, method, {}, 1).values()
    schedule = {key: defaults[key] for key in QUICK.keys() & defaults if key.startswith("method.")}
    run, curves = train(method, backbone, schedule, epochs=30, predict=False)
    losses = [epoch["loss"] for epoch in curves]
    assert mean(losses[-5:]) < 0.95 * mean(losses[:5])
    known = plain_task().supervision
    predicted = all_logits(run).argmax(dim=1).numpy()[known.train_nodes]
    assert (predicted == known.train_labels).mean() > np.bincount(known.train_labels).max() / 30


@every_pair
def test_the_seed_alone_decides_and_predicting_disturbs_nothing(method, backbone):
    predicting, curves = train(method, backbone)
    silent, same_curves = train(method, backbone, predict=False)
    assert curves == same_curves
    assert curves != train(method, backbone, seed=1, predict=False)[1]

    random_state, rows = torch.get_rng_state(), torch.tensor(plain_task().supervision.val_nodes)
    logits = all_logits(predicting)
    with torch.no_grad():
        some = predicting.method.predict(predicting.method.stem(), rows)
    torch.testing.assert_close(some, logits[rows])
    assert torch.equal(logits, all_logits(silent))
    assert torch.equal(torch.get_rng_state(), random_state)


@every_pair
def test_it_copes_with_an_awkward_graph(method, backbone):
    assert_finite(*train(method, backbone, task=awkward_task()))


@pytest.mark.parametrize("backbone", BACKBONES)
def test_any_other_pair_is_refused_or_runs(backbone):
    for name, method in METHODS.items():
        try:
            method.for_backbone(BACKBONES[backbone]).check(
                BACKBONES[backbone], awkward_task().graph.arrays
            )
        except InputError:
            continue
        if (name, backbone) not in BACKBONE_PAIRS + METHOD_PAIRS:
            assert_finite(*train(name, backbone, task=awkward_task(), epochs=1))


@every_pair
def test_the_corners_of_its_space_run(method, backbone):
    corners = {key: allowed.corners() for key, allowed in builtin_space(backbone, method).items()}
    # Of a long list of numbers, the ends are enough.
    for key, values in corners.items():
        if not isinstance(values[0], str):
            corners[key] = [min(values), max(values)]
    for index in range(max(map(len, corners.values()))):
        values = {key: options[index % len(options)] for key, options in corners.items()}
        RunConfig.resolve(backbone, method, values, 1)
        if "method.warmup_epochs" in values:
            values["method.warmup_epochs"] = min(values["method.warmup_epochs"], 1)
        norm, inputs = values["train.feature_norm"], values.get("train.inputs", "features")
        graph = Graph.from_arrays(plain_task().graph.arrays, feature_norm=norm, inputs=inputs)
        assert_finite(*train(method, backbone, values, replace(plain_task(), graph=graph), 2))


def other_values(key, method, backbone, current):
    """Values to try for a setting: its range's corners or, if it is not searched, a neighbour."""
    space = builtin_space(backbone, method)
    if key in QUICK:
        return [2 * current]
    if key in space and (others := [v for v in space[key].corners() if v != current]):
        return others
    if isinstance(current, str):
        return [v for v in declarations(backbone, method)[key].annotation.__args__ if v != current]
    if isinstance(current, bool):
        return [not current]
    return [current + 1 if isinstance(current, int) else current / 2 or 0.5]


@pytest.mark.parametrize(
    ("method", "backbone", "section"),
    [("erm", name, "backbone") for name in BACKBONES] + [(*p, "method") for p in METHOD_PAIRS],
)
def test_every_setting_changes_the_outcome(method, backbone, section):
    @cache
    def outcome(*items):
        return all_logits(train(method, backbone, dict(items), epochs=4, predict=False)[0])

    def matters(key, *context):
        current = QUICK.get(key, declared[key].default)
        return any(
            not torch.equal(outcome(*context), outcome(*context, (key, value)))
            for value in other_values(key, method, backbone, current)
        )

    declared = declarations(backbone, method)
    # With a single layer there may be nothing between layers, such as dropout.
    deeper = [("backbone.layers", 3)] if "backbone.layers" in declared else []
    keys = [key for key in declared if key.startswith(f"{section}.")]
    assert [key for key in keys if not (matters(key) or matters(key, *deeper))] == []
