"""Every registered method and backbone, in pairs that put each of them to work."""

from hgss_tune.backbones import BACKBONES
from hgss_tune.estimators.config import declarations
from hgss_tune.methods import METHODS
from tests.graphs import training

NETWORKS = list(BACKBONES)
PAIRS = sorted(
    {(name, method.pinned_backbone or "linkx") for name, method in METHODS.items()}
    | {(method, backbone) for method in ("erm", "hei") for backbone in NETWORKS}
)


def short_training(task, method, backbone, seed=0, **values):
    """Three epochs of a narrow model after one of warm-up. `values` apply where declared."""
    values = {"backbone.hidden": 8, "method.warmup_epochs": 1, **values}
    declared = {key: values[key] for key in values.keys() & declarations(backbone, method)}
    return training(task, method, backbone, declared, epochs=4, seed=seed, predict=True)
