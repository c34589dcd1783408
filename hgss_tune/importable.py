"""Finding this copy of the project, installed or not."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parents[1]

_set_aside: dict[str, ModuleType] = {}


@contextmanager
def own_analysis() -> Iterator[None]:
    """Inside, `analysis` is this project's package, though a user may well have an analysis.py."""
    found = importlib.util.find_spec("analysis")
    if found and found.origin and Path(found.origin).resolve().parent == ROOT / "analysis":
        yield
        return
    theirs = _removed_analysis()
    sys.modules.update(_set_aside)
    sys.path.insert(0, str(ROOT))
    try:
        yield
    finally:
        sys.path.remove(str(ROOT))
        _set_aside.update(_removed_analysis())
        sys.modules.update(theirs)


def _removed_analysis() -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == "analysis"]
    return {name: sys.modules.pop(name) for name in names}
