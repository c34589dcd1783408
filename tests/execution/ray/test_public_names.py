"""A private name of Ray's may change in any release, so the source uses none."""

import ast
import re
from pathlib import Path

import pytest

import hgss_tune.execution.ray

# Import-linter keeps Ray out of all other files.
FILES = sorted(Path(hgss_tune.execution.ray.__path__[0]).glob("*.py"))
PYTHONS = {"_exit", "_replace"}


def private_names(source):
    """Those that it imports, reads, sets or passes, except its own and Python's."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=ast.Name(id="self" | "cls")):
                continue
            case ast.Attribute(attr=name) | ast.keyword(arg=name) | ast.alias(name=name):
                pass
            case ast.ImportFrom(module=name):
                pass
            case ast.Constant(value=str(name)) if re.fullmatch(r"[\w.]+", name):
                pass
            case _:
                continue
        yield from {part for part in (name or "").split(".") if re.match(r"_[a-z]", part)} - PYTHONS


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_the_executor_names_nothing_private(file):
    assert not list(private_names(file.read_text()))


@pytest.mark.parametrize(
    "line",
    [
        "from ray._private.node import Node",
        "from ray import _private as inside",
        "import ray._raylet",
        "ray._private.services.start = None",
        "ray.init(_temp_dir=folder)",
        "tune_controller._actor_cache.clear()",
        "importlib.import_module('ray._common')",
        "getattr(trial, '_runner')",
    ],
)
def test_each_way_of_naming_one_is_seen(line):
    assert list(private_names(line))
