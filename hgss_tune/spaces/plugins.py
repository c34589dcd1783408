"""A user's own backbones and methods, from their own files."""

import hashlib
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from hgss_tune.backbones import BACKBONES
from hgss_tune.backbones.base import Backbone
from hgss_tune.errors import InputError
from hgss_tune.methods import METHODS
from hgss_tune.methods.base import Method
from hgss_tune.settings import Fidelity
from hgss_tune.spaces import builtin, overrides
from hgss_tune.spaces.scopes import AUTO, NAME

Component = TypeVar("Component", bound=type[Backbone] | type[Method])

SOURCES: dict[str, bytes] = {}
"""The loaded files by name, as they are shipped to workers and kept with a run."""
COMPONENTS: dict[str, set[str]] = {}
"""The names that each of them registered."""


def register(name: str, space: Mapping[str, Any] | None = None) -> Callable[[Component], Component]:
    """A class decorator that makes a Backbone or a Method known as `name`.

    `space` holds its search ranges as a TOML file would, such as `{"backbone.hidden": [32, 64]}`.
    """

    def decorate(component: Component) -> Component:
        if not issubclass(component, Backbone | Method):
            raise InputError(f"{component.__name__} must subclass Backbone or Method.")
        is_backbone = issubclass(component, Backbone)
        registry: dict[str, Any] = BACKBONES if is_backbone else METHODS
        if not re.fullmatch(r"[a-z][a-z0-9_+-]*", name):
            raise InputError(f"Use lower-case letters, digits, '-', '_' and '+', not {name!r}.")
        if name in registry or name == AUTO:
            raise InputError(f"The name {name!r} is taken.")
        if is_backbone and "name" in component.Settings.model_fields:
            raise InputError(f"{NAME} is the setting of --backbone auto. Rename yours.")
        if not isinstance(getattr(component, "fidelity", None), Fidelity):
            raise InputError(f"{component.__name__} must set `fidelity`, to Fidelity.ADAPTED say.")
        registry[name] = component
        pair = (name, "erm") if is_backbone else ("mlp", name)
        overrides.refuse_unused(overrides.from_table(space or {}, f"the space of {name}"), [pair])
        if issubclass(component, Method):
            _check_comparisons(name, component)
        builtin.PLUGIN_SPACES["backbones" if is_backbone else "methods", name] = space or {}
        return component

    return decorate


def _check_comparisons(name: str, method: type[Method]) -> None:
    """Now, or a slip would show only once the search has been paid for."""
    if isinstance(method.baselines, str):
        raise InputError(f"The baselines of {name} must be a tuple: ({method.baselines!r},).")
    control = overrides.from_table(method.control, f"the control of {name}")
    overrides.refuse_unused(control, [("mlp", name)])
    checked = overrides.resolve_values(control, "mlp", name)
    if not all(key.startswith("method.") for key in checked):
        raise InputError(f"The control of {name} may change its `method.` settings only.")
    method.control = checked


def load(name: str, source: bytes) -> None:
    """Run a plugin's code, once."""
    if name in SOURCES:
        if SOURCES[name] != source:
            raise InputError(f"Two different plugins are called {name}. Rename one.")
        return
    module = ModuleType(f"hgss_plugin_{hashlib.sha256(source).hexdigest()[:12]}")
    sys.modules[module.__name__] = module
    before = {*BACKBONES, *METHODS}
    try:
        exec(compile(source, name, "exec"), module.__dict__)
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == name]
        where = f"{name}, line {lines[-1]}" if lines else name
        raise InputError(f"Plugin {where}: {type(error).__name__}: {error}") from None
    COMPONENTS[name] = {*BACKBONES, *METHODS} - before
    if not COMPONENTS[name]:
        raise InputError(f"Plugin {name} registers nothing. Use hgss_tune.api.register.")
    SOURCES[name] = source


def load_files(paths: Iterable[Path]) -> None:
    for path in paths:
        try:
            source = path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read the plugin {path}: {error.strerror}.") from None
        load(path.name, source)


@contextmanager
def scope() -> Iterator[None]:
    """Files that are loaded inside are forgotten afterwards, so the next call may bring others."""
    tables: list[dict[Any, Any]] = [BACKBONES, METHODS, builtin.PLUGIN_SPACES, SOURCES, COMPONENTS]
    before = [set(table) for table in tables]
    try:
        yield
    finally:
        for table, kept in zip(tables, before, strict=True):
            for name in table.keys() - kept:
                del table[name]


def files_behind(names: Set[str]) -> list[str]:
    """The loaded files that registered any of these backbones and methods."""
    return [file for file, registered in COMPONENTS.items() if registered & names]


def without_a_file() -> set[str]:
    """Those that a script or a notebook registered itself."""
    return {name for _, name in builtin.PLUGIN_SPACES}.difference(*COMPONENTS.values())


def unknown(names: Set[str]) -> set[str]:
    """Those that are neither a backbone nor a method in this process."""
    return set(names).difference(BACKBONES, METHODS)
