"""The public Python API. These names keep working in every later release; no others do.

`import_graph` brings in a graph (docs/own-graph.md). The rest is for plugins (docs/plugins.md).
"""

from hgss_tune.backbones.base import Backbone, Encoded
from hgss_tune.backbones.parts.heads import LinearHead
from hgss_tune.backbones.parts.layers import InputLinear, take
from hgss_tune.data.pyg import import_graph
from hgss_tune.errors import InputError
from hgss_tune.methods.base import Method, descend
from hgss_tune.settings import Fidelity, Settings
from hgss_tune.spaces.plugins import register

__all__ = [
    "Backbone",
    "Encoded",
    "Fidelity",
    "InputError",
    "InputLinear",
    "LinearHead",
    "Method",
    "Settings",
    "descend",
    "import_graph",
    "register",
    "take",
]
