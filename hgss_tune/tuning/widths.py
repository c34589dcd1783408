"""Fitting a study into memory: how wide its models may be."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from hgss_tune.datasets.dataset import Dataset
from hgss_tune.errors import InputError, say
from hgss_tune.estimators.config import RunConfig
from hgss_tune.estimators.memory import graph_bytes, peak_bytes
from hgss_tune.execution.hardware import GB, Hardware
from hgss_tune.execution.packing import needed_bytes, room_for
from hgss_tune.graph import GraphArrays
from hgss_tune.plugins import registry
from hgss_tune.settings import INPUTS, WARMUP, Value, shared_values, width_in
from hgss_tune.spaces.ranges import Choices, Range
from hgss_tune.spaces.scopes import NAME
from hgss_tune.storage.runs.record import Study, StudyKey
from hgss_tune.tasks.metrics import ACCURACY
from hgss_tune.tasks.task import Supervision
from hgss_tune.tuning import auto
from hgss_tune.tuning.plan import clipped

_PEAKS: dict[Hashable, int] = {}


def fitted(studies: Sequence[Study], dataset: Dataset, hardware: Hardware) -> list[Study]:
    """Studies of one dataset and backbone, without the widths that any of them cannot afford."""
    parts = [auto.parts(study) for study in studies]
    fit: dict[StudyKey, Study] = {}
    too_large: dict[str, InputError] = {}
    for backbone in dict.fromkeys(part.key.backbone for part in chain(*parts)):
        alike = [part for part in chain(*parts) if part.key.backbone == backbone]
        try:
            fit |= {part.key: part for part in _fitted_alike(alike, dataset, hardware)}
        except InputError as error:
            too_large[backbone] = error
    for own in parts:
        if not any(part.key in fit for part in own):
            raise too_large[own[0].key.backbone]
    for backbone, reason in too_large.items():
        say(f"auto leaves out {backbone}: {reason}")
    narrowed = [
        auto.with_parts(study, [fit[part.key] for part in own if part.key in fit])
        for study, own in zip(studies, parts, strict=True)
    ]
    for wide, study in zip(studies, narrowed, strict=True):
        for key, allowed in study.ranges.items():
            if key != NAME and allowed != wide.ranges[key]:
                say(f"{study.key}: to fit in memory, {key} is {allowed}.")
    return narrowed


def _fitted_alike(studies: Sequence[Study], dataset: Dataset, hardware: Hardware) -> list[Study]:
    for limit in _width_limits(studies):
        narrowed = [_narrowed(study, limit, dataset) for study in studies]
        if all(room_for(study.peak_bytes, hardware) for study in narrowed):
            return narrowed
    # The deepest models overflow even when narrowest. They will be recorded as out of memory.
    for study in narrowed:
        least = _estimate(study, study.start, dataset)
        if not room_for(least, hardware):
            holder = "a GPU" if hardware.device == "cuda" else "a node"
            width = width_in(study.start)
            raise InputError(
                f"{study.key} needs about {needed_bytes(least) / GB:.3g} GB at {width} = "
                f"{study.start.get(width, 'any')}, and {holder} has {hardware.memory / GB:.3g} GB. "
                "Allow a smaller model, or use a larger device."
            )
    return narrowed


def _width_limits(studies: Sequence[Study]) -> Iterator[float]:
    """No limit at first, and then ever lower ones."""
    yield float("inf")
    widths: set[float] = set()
    for allowed in filter(None, (study.ranges.get(width_in(study.ranges)) for study in studies)):
        widths.update(map(float, allowed.corners()))
        if not isinstance(allowed, Choices):
            widths.update(2**power for power in range(14) if allowed.contains(2**power))
    yield from sorted(widths, reverse=True)[1:]


def _narrowed(study: Study, limit: float, dataset: Dataset) -> Study:
    ranges = dict(study.ranges)
    if (width := width_in(ranges)) in ranges:
        ranges[width] = ranges[width].up_to(limit)
    start = clipped(study.start, ranges)
    peak = _estimate(study, start | _largest(ranges), dataset)
    return study.model_copy(update={"ranges": ranges, "start": start, "peak_bytes": peak})


def _largest(ranges: Mapping[str, Range]) -> dict[str, Value]:
    """Counts, switches, dropout and inputs at their highest. Other settings cost no memory."""
    inputs = {INPUTS: "both"} if INPUTS in ranges and ranges[INPUTS].contains("both") else {}
    return inputs | {
        key: max(allowed.corners())
        for key, allowed in ranges.items()
        if key != WARMUP and (key.endswith("dropout") or isinstance(allowed.corners()[0], int))
    }


def _estimate(study: Study, values: Mapping[str, Value], dataset: Dataset) -> int:
    """Of the nearest configuration that trains. One that fails is for the search to report."""
    key = study.key
    supervision = dataset.supervision(key.tuning_split, key.shift, ACCURACY.name)
    shared = shared_values(values)
    nearest = [(key.method, values), (key.method, study.start | shared), ("erm", shared)]
    for method, own in [*nearest, (key.method, study.start)]:
        with suppress(Exception):
            config = RunConfig.resolve(key.backbone, method, own, study.epochs)
            return _peak(dataset.graph, supervision, config)
    return graph_bytes(dataset.graph)


def _peak(graph: GraphArrays, known: Supervision, config: RunConfig) -> int:
    """Splits, shifts and variants mostly have the same sizes, and then share one trace."""
    names = config.backbone_name, config.method_name
    if registry.behind(set(names)):  # a plugin may have changed since
        return peak_bytes(graph, known, config)
    key = (
        (*names, *config.values().items()),
        (graph.features.shape, graph.adjacency.nnz, graph.directed, graph_bytes(graph)),
        (len(known.train_nodes), len(known.val_nodes), known.target.num_outputs),
        None if known.environments is None else known.environments.max(),
    )
    if key not in _PEAKS:
        _PEAKS[key] = peak_bytes(graph, known, config)
    return _PEAKS[key]
