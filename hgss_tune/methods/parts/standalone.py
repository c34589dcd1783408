"""Baselines that are whole models, and so run on one backbone only."""

from hgss_tune.backbones.base import Backbone
from hgss_tune.backbones.gcn import Gcn
from hgss_tune.errors import InputError


def require_gcn(method: str, backbone: type[Backbone]) -> None:
    if backbone is not Gcn:
        raise InputError(f"{method} is a stand-alone model built on gcn. Use {method}@gcn.")
