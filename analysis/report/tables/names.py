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

_UNKNOWN = "not known to this release"
_MARKS: dict[str, str] = {
    Fidelity.FAITHFUL: "",
    Fidelity.USER_DEFINED: "",
    Fidelity.ADAPTED: "†",
    Fidelity.RECONSTRUCTED: "‡",
    Fidelity.OWN: "§",
    _UNKNOWN: "?",
}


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
        fidelity
        for model in models
        for fidelity in (_fidelity(ALL_BACKBONES, model.backbone), _fidelity(METHODS, model.method))
    }
    meanings = grouped((own for own in _MARKS if own in used), _MARKS.__getitem__)
    legend = [
        f"{mark or 'a name without a mark is'} {', or '.join(own)}"
        for mark, own in meanings.items()
    ]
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
    return ", ".join(
        f"{name} ({_fidelity(ALL_BACKBONES, name)})" if _mark(ALL_BACKBONES, name) else name
        for name in dict.fromkeys(chosen)
    )


def _mark(registry: Mapping[str, Any], name: str) -> str:
    return _MARKS[_fidelity(registry, name)]


def _fidelity(registry: Mapping[str, Any], name: str) -> str:
    if name == AUTO:  # `auto_note` marks the backbone that it chose
        return Fidelity.FAITHFUL
    return registry[name].fidelity if name in registry else _UNKNOWN
