"""Looking into a saved model as anyone who is given the folder could."""

import safetensors.numpy


def arrays_in(folder):
    (path,) = folder.glob("preprocessing-*.safetensors")
    return {k: v for k, v in safetensors.numpy.load_file(path).items() if "scaling" not in k}


def kept(folder):
    """Whether it has node ids, the most rows that a split has, and whether it has edges."""
    arrays = arrays_in(folder)
    edges = arrays.pop("edge sample", None) is not None
    assert all(name.startswith("split ") for name in arrays)
    return any(folder.glob("nodes-*.json")), max(map(len, arrays.values()), default=0), edges
