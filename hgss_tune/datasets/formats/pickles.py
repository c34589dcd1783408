"""Pickled benchmark files, read without running anything that they name.

Each allowed name stands for a harmless builder of plain data, not for the object of that name.
"""

import io
import pickle
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
import scipy.sparse as sp


class _CsrFields:
    """Receives a pickled matrix's attributes, whichever version of SciPy wrote them."""

    def matrix(self) -> sp.csr_array:
        fields = vars(self)
        parts = fields["data"], fields["indices"], fields["indptr"]
        matrix = sp.csr_array(parts, shape=fields["_shape"])
        matrix.check_format()
        return matrix


def _builders() -> dict[str, Callable[..., Any] | None]:
    """Made anew for each file, since a pickle can set attributes on what it names."""
    import torch  # `data list` must not wait for it

    return {
        "builtins.list": list,
        "__builtin__.list": list,
        "collections.defaultdict": defaultdict,
        "collections.OrderedDict": OrderedDict,
        "_codecs.encode": lambda text, _: text.encode("latin1"),
        "numpy.dtype": np.dtype,
        "numpy.ndarray": None,  # only ever an argument of _reconstruct
        "numpy.core.multiarray._reconstruct": lambda *_: np.empty(0),
        "numpy.core.multiarray.scalar": lambda dtype, data: np.frombuffer(data, dtype)[0],
        "scipy.sparse.csr.csr_matrix": type("csr_matrix", (_CsrFields,), {}),
        "torch.storage._load_from_bytes": lambda data: torch.load(
            io.BytesIO(data), map_location="cpu", weights_only=True
        ),
        "torch._utils._rebuild_tensor_v2": lambda storage, offset, size, stride, *_: (
            torch._utils._rebuild_tensor(storage, offset, size, stride).numpy()
        ),
    }


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        builders = _builders()
        public = f"{module.replace('._core', '.core').replace('._csr', '.csr')}.{name}"
        if public not in builders:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        return builders[public]


def load_pickle(file: BinaryIO) -> Any:
    value = _Unpickler(file, encoding="latin1").load()  # Planetoid's come from Python 2
    return value.matrix() if isinstance(value, _CsrFields) else value


def load_object_npy(file: BinaryIO) -> Any:
    """What `np.save` wrote for a list of Python objects."""
    np.lib.format.read_magic(file)
    np.lib.format.read_array_header_1_0(file)
    return load_pickle(file)
