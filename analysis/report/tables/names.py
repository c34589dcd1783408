"""How tables name backbones and methods: always with their fidelity."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from analysis.report.document import Row
from analysis.statistics.cells import Benchmark, Cell, Model
from hgss_tune.estimators.registry import ALL_BACKBONES
from hgss_tune.grouping import grouped
from hgss_tune.methods import METHODS
from hgss_tune.settings import Fidelity
from hgss_tune.spaces.scopes import AUTO, NAME

HEADER = ("Backbone", "Method")

_MARKS = {
    Fidelity.FAITHFUL: "",
    Fidelity.ADAPTED: "†",
    Fidelity.RECONSTRUCTED: "‡",
    Fidelity.OWN: "§",
}
_UNKNOWN = "?"


def names(model: Model) -> list[str]:
    """The entries under `HEADER`."""
    return [
        model.backbone + _mark(ALL_BACKBONES, model.backbone),
        model.method + _mark(METHODS, model.method) + model.suffix,
    ]


def marked(model: Model) -> str:
    """In one piece."""
    backbone, method = names(model._replace(variant=""))
    return f"{method}@{backbone}{model.suffix}"


def model_blocks(models: Iterable[Model], entries: Callable[[Model], Row]) -> list[list[Row]]:
    """A row for each model, and a block for each backbone."""
    return [
        [[*names(model), *entries(model)] for model in rows]
        for rows in grouped(models, lambda model: model.backbone).values()
    ]


def fidelity_note(models: Iterable[Model]) -> str:
    used = {
        mark
        for model in models
        for mark in (_mark(ALL_BACKBONES, model.backbone), _mark(METHODS, model.method))
    }
    meanings = {mark: str(fidelity) for fidelity, mark in _MARKS.items()}
    meanings[_UNKNOWN] = "not known to this release"
    legend = [f"{mark or 'unmarked,'} {text}" for mark, text in meanings.items() if mark in used]
    return f"Fidelity: {'; '.join(legend)}."


def auto_note(benchmarks: Iterable[Benchmark]) -> list[str]:
    """Which backbones stand behind the rows of `auto`."""
    choices = [
        f"{_chosen(cell)} for {model.method}{model.suffix} on {benchmark.dataset}"
        for benchmark in benchmarks
        for model, cell in benchmark.cells.items()
        if model.backbone == AUTO and _chosen(cell)
    ]
    return [f"On validation, auto chose {'; '.join(choices)}."] if choices else []


def _chosen(cell: Cell) -> str:
    chosen = (str(study.choice.values[NAME]) for study in cell.studies if study.choice)
    fidelities = {
        name: ALL_BACKBONES[name].fidelity if name in ALL_BACKBONES else _UNKNOWN for name in chosen
    }
    return ", ".join(
        name if fidelity == Fidelity.FAITHFUL else f"{name} ({fidelity})"
        for name, fidelity in fidelities.items()
    )


def _mark(registry: Mapping[str, Any], name: str) -> str:
    if name == AUTO:  # `auto_note` marks the backbone that it chose
        return ""
    return _MARKS[registry[name].fidelity] if name in registry else _UNKNOWN
