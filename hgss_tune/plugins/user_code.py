"""The code behind a plugin, wherever it was typed: to tell a change, to blame a line, to ship."""

import dis
import hashlib
import inspect
import linecache
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
from torch import nn

from hgss_tune.errors import WrongResult
from hgss_tune.settings import Value

_LIBRARIES = ("hgss_tune", "analysis", "search_spaces", "torch", "torch_geometric")
# How Python spells a call depends on what else its cell or file holds.
_FILLERS = ("PUSH_NULL", "EXTENDED_ARG", "NOP")


def digest(definition: object) -> str:
    """Of what the code does. Comments and layout do not count, but the Python version does."""
    steps = [
        [*_steps(own.__code__)] if isinstance(own, FunctionType) else own
        for own in _parts(definition)
    ]
    return f"{sys.implementation.cache_tag}:{hashlib.sha256(repr(steps).encode()).hexdigest()}"


def differs(one: str, other: str) -> bool:
    """Digests of two Python versions say nothing about each other."""
    return one.partition(":")[0] == other.partition(":")[0] and one != other


def blamed_line(error: BaseException, *definitions: object) -> str | None:
    """The user's innermost line on the way to the error."""
    parts = (part for definition in definitions for part in _parts(definition))
    files = {part.__code__.co_filename for part in parts if isinstance(part, FunctionType)}
    places = [(own.filename, own.lineno) for own in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, WrongResult) and (code := getattr(error.function, "__code__", None)):
        places.append((code.co_filename, max(line or 0 for *_, line in code.co_lines())))
    return next((line_of(file, line) for file, line in reversed(places) if file in files), None)


def calling_line() -> str:
    """The user's line that has called into this package."""
    frames = traceback.walk_stack(inspect.currentframe())
    frame, line = next(own for own in frames if not _in_library(own[0].f_globals.get("__name__")))
    return line_of(frame.f_code.co_filename, line)


def line_of(file: str, line: int | None) -> str:
    text = linecache.getline(file, line or 0).strip()
    return f"{file}, line {line}" + (f": {text}" if text else "")


def packed(content: object) -> bytes:
    """For a worker, which cannot import the user's own modules. It is never stored."""
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for name, module in [*sys.modules.items()]
        if isinstance(module, ModuleType) and _is_users(name) and name not in registered
        if vars(module).get("__name__") == name
        and str(vars(module).get("__file__")).endswith(".py")
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(content)
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _parts(thing: Any, seen: set[int] | None = None) -> Iterator[object]:
    """The user's functions that it leads to, with the constants and library names on the way."""
    seen = set() if seen is None else seen
    if isinstance(thing, Value | None):
        yield thing
    elif id(thing) not in seen:
        if isinstance(thing, type | FunctionType | dict):
            seen.add(id(thing))
        if isinstance(thing, FunctionType) and _is_users(thing.__module__):
            yield inspect.unwrap(thing)
        for part in _held_by(thing):
            yield from _parts(part, seen)


def _held_by(thing: Any) -> Iterable[object]:
    """Lists and tensors are left out, as they are more often results than definitions."""
    if isinstance(thing, tuple | dict):
        return chain(*thing.items()) if isinstance(thing, dict) else thing
    if isinstance(thing, partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, property | staticmethod | classmethod):
        return [thing.fget if isinstance(thing, property) else thing.__func__]
    if isinstance(thing, nn.Module):
        return type(thing), thing.extra_repr()
    if isinstance(thing, type) and _is_users(thing.__module__):
        return _members(thing)
    if isinstance(thing, FunctionType) and _is_users(thing.__module__):
        return _references(inspect.unwrap(thing))
    return [getattr(thing, "__name__", "")] if callable(thing) else []


def _members(kind: type) -> Iterator[object]:
    """Without what its own code assigns, and what PyG adds to a layer when it is first built."""
    yield from kind.__bases__
    functions = [own for own in vars(kind).values() if isinstance(own, FunctionType)]
    own = [f for f in functions if f.__qualname__.startswith(f"{kind.__qualname__}.")]
    assigned = {name for f in own for step, name in _steps(f.__code__) if step == "STORE_ATTR"}
    yield from own
    for name, member in vars(kind).items():
        plain = isinstance(member, Value | tuple | property | staticmethod | classmethod)
        if plain and not name.startswith("_") and repr(name) not in assigned:
            yield member


def _references(function: FunctionType) -> Iterator[object]:
    """Without the variables that it writes to, such as a counter."""
    steps = list(_steps(function.__code__))
    written = {name for step, name in steps if step in ("STORE_GLOBAL", "STORE_DEREF")}
    fills_a_dict = any(step == "STORE_SUBSCR" for step, _ in steps)
    read = {name: function.__globals__.get(name) for step, name in steps if step == "GLOBAL"}
    for name, found in (read | dict(inspect.getclosurevars(function).nonlocals)).items():
        if isinstance(found, ModuleType) and _is_users(found.__name__):
            yield from (vars(found).get(own) for own in function.__code__.co_names)
        elif repr(name) not in written and not (fills_a_dict and isinstance(found, dict)):
            yield found
    yield function.__defaults__, function.__kwdefaults__


def _steps(code: CodeType) -> Iterator[tuple[str, str]]:
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _steps(step.argval)
        elif step.opname == "LOAD_GLOBAL":
            yield "GLOBAL", step.argval
        elif step.opname not in _FILLERS:
            value = (
                sorted(map(repr, step.argval))
                if isinstance(step.argval, frozenset)
                else step.argval
            )
            yield (
                step.opname.replace("METHOD", "ATTR"),
                "" if step.opcode in dis.hasjrel else repr(value),
            )


def _in_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _is_users(module: str | None) -> bool:
    name = module or "__main__"
    if name == "__main__":
        return True
    file = str(getattr(sys.modules.get(name), "__dict__", {}).get("__file__"))
    installed = "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    return not (installed or _in_library(name) or name in sys.builtin_module_names)
