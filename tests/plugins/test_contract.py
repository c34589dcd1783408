"""What every registered backbone and method must do. A new one is tested by being registered."""

from functools import cache

import pytest
import torch

from hgss_tune.errors import InputError
from hgss_tune.estimators.config import RunConfig, declarations
from hgss_tune.estimators.registry import ALL_BACKBONES, estimator_for
from hgss_tune.methods import METHODS
from hgss_tune.plugins.contract import (
    CLAUSES,
    QUICK,
    all_logits,
    awkward_task,
    plain_task,
    require_finite,
    train,
)
from hgss_tune.settings import Fidelity
from hgss_tune.spaces.builtin import builtin_space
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


@pytest.mark.parametrize("component", [*ALL_BACKBONES.values(), *METHODS.values()])
def test_it_describes_itself(component):
    assert component.__doc__.splitlines()[0].endswith(".")
    assert component.fidelity in Fidelity
    assert all(field.description for field in component.Settings.model_fields.values())


@every_pair
def test_the_pair_is_accepted_and_its_defaults_lie_in_its_ranges(method, backbone):
    estimator_for(backbone).check(backbone, method, plain_task().graph.arrays)
    defaults = RunConfig.resolve(backbone, method, {}, 1).values()
    space = builtin_space(backbone, method)
    assert [key for key, allowed in space.items() if not allowed.contains(defaults[key])] == []


@pytest.mark.parametrize(("method", "backbone"), METHOD_PAIRS)
def test_a_method_leaves_the_shared_ranges_alone(method, backbone):
    space = builtin_space(backbone, method)
    shared = {key: allowed for key, allowed in space.items() if not key.startswith("method.")}
    assert shared == builtin_space(backbone, "erm")


@every_pair
@pytest.mark.parametrize("clause", CLAUSES, ids=lambda clause: clause.__name__)
def test_it_keeps_the_contract(method, backbone, clause):
    if backbone in NETWORKS or clause is not CLAUSES[0]:  # the first is about a network's functions
        clause(method, backbone)  # raises Breach; test_preflight.py shows that each can


@pytest.mark.parametrize("backbone", ALL_BACKBONES)
def test_any_other_pair_is_refused_or_runs(backbone):
    for name in METHODS:
        try:
            estimator_for(backbone).check(backbone, name, awkward_task().graph.arrays)
        except InputError:
            continue
        if (name, backbone) not in BACKBONE_PAIRS + METHOD_PAIRS:
            require_finite(*train(name, backbone, task=awkward_task(), epochs=1))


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
    [("erm", name, "backbone") for name in ALL_BACKBONES] + [(*p, "method") for p in METHOD_PAIRS],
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
