"""Fitting trials into memory: how wide a model may be, and how many trials share a device."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from hgss_tune.data.dataset import Dataset
from hgss_tune.errors import InputError
from hgss_tune.execution.hardware import GB, Hardware
from hgss_tune.runs.record import Study, StudyKey
from hgss_tune.search import auto
from hgss_tune.search.plan import clipped
from hgss_tune.settings import Value
from hgss_tune.spaces.ranges import Choices, Range
from hgss_tune.training.config import RunConfig
from hgss_tune.training.memory import peak_bytes
from hgss_tune.training.metrics import ACCURACY

WIDTH = "backbone.hidden"

# Around the tensors: the allocator's slack, and a process with its libraries or CUDA context.
_SLACK, _PROCESS_BYTES = 1.2, 0.6 * GB
_USABLE_SHARE = 0.9
# Powers of two, so that the shares of one GPU add up to exactly 1.
_TRIALS_PER_GPU = (4, 2, 1)
# A graph with more entries keeps a GPU's memory bus busy alone.
_MOST_ENTRIES_TO_SHARE = 10_000_000


@dataclass(frozen=True)
class Share:
    """What one trial takes."""

    gpus: float
    threads: int
    slots: int
    """How many such trials the run's hardware holds at once."""

    def __str__(self) -> str:
        taken = f"{self.gpus:g} GPU" if self.gpus else f"{self.threads} core(s)"
        return f"{taken} per trial, {self.slots} at a time"


def fitted(studies: Sequence[Study], dataset: Dataset, hardware: Hardware) -> list[Study]:
    """Studies of one dataset and backbone, without the widths that any of them cannot afford."""
    parts = [auto.parts(study) for study in studies]
    fit: dict[StudyKey, Study] = {}
    for backbone in dict.fromkeys(part.key.backbone for part in chain(*parts)):
        alike = [part for part in chain(*parts) if part.key.backbone == backbone]
        fit |= {part.key: part for part in _fitted_alike(alike, dataset, hardware)}
    return [
        auto.with_parts(study, [fit[part.key] for part in own])
        for study, own in zip(studies, parts, strict=True)
    ]


def _fitted_alike(studies: Sequence[Study], dataset: Dataset, hardware: Hardware) -> list[Study]:
    for limit in _width_limits(studies):
        narrowed = [_narrowed(study, limit, dataset) for study in studies]
        if all(_room(study.peak_bytes, hardware) for study in narrowed):
            return narrowed
    # The deepest models overflow even when narrowest. They will be recorded as out of memory.
    for study in narrowed:
        least = _estimate(study, study.start, dataset)
        if not _room(least, hardware):
            holder = "a GPU" if hardware.device == "cuda" else "a node"
            raise InputError(
                f"{study.key} needs about {_need(least) / GB:.3g} GB at {WIDTH} = "
                f"{study.start.get(WIDTH, 'any')}, and {holder} has {hardware.memory / GB:.3g} GB. "
                "Allow a smaller model, or use a larger device."
            )
    return narrowed


def share_for(
    studies: Sequence[Study], dataset: Dataset, hardware: Hardware, gpus_per_trial: float | None
) -> Share:
    """One share for all of a dataset's trials, since Ray reuses a worker for equal shares only."""
    room = max(_room(max(study.peak_bytes for study in studies), hardware), 1)
    if not hardware.gpus:
        threads = max(min(hardware.cpus, *(node.cpus for node in hardware.nodes)) // room, 1)
        slots = sum(min(node.cpus // threads, room) for node in hardware.nodes)
        return Share(0, threads, min(slots, hardware.cpus // threads))
    if gpus_per_trial is None:
        alone = hardware.device == "cpu" or dataset.graph.adjacency.nnz > _MOST_ENTRIES_TO_SHARE
        # Each trial needs a core to launch its kernels.
        most = 1 if alone else max(min(room, hardware.cpus // hardware.gpus), 1)
        gpus_per_trial = 1 / next(count for count in _TRIALS_PER_GPU if count <= most)
    gpus_per_trial = int(gpus_per_trial * 10_000) / 10_000  # Ray counts in these steps
    return Share(gpus_per_trial, 1, hardware.gpus * int(1 / gpus_per_trial))


def _need(peak: int) -> float:
    return _SLACK * peak + _PROCESS_BYTES


def _room(peak: int, hardware: Hardware) -> int:
    """How many trials with this peak fit on one device."""
    return int(_USABLE_SHARE * hardware.memory // _need(peak))


def _width_limits(studies: Sequence[Study]) -> Iterator[float]:
    """No limit at first, and then ever lower ones."""
    yield float("inf")
    widths: set[float] = set()
    for allowed in (study.ranges[WIDTH] for study in studies if WIDTH in study.ranges):
        widths.update(map(float, allowed.corners()))
        if not isinstance(allowed, Choices):
            widths.update(2**power for power in range(14) if allowed.contains(2**power))
    yield from sorted(widths, reverse=True)[1:]


def _narrowed(study: Study, limit: float, dataset: Dataset) -> Study:
    ranges = dict(study.ranges)
    if WIDTH in ranges:
        ranges[WIDTH] = _up_to(ranges[WIDTH], limit)
    start = clipped(study.start, ranges)
    peak = _estimate(study, start | _largest(ranges), dataset)
    return study.model_copy(update={"ranges": ranges, "start": start, "peak_bytes": peak})


def _up_to(allowed: Range, limit: float) -> Range:
    if isinstance(allowed, Choices):
        kept = tuple(width for width in allowed.choices if float(width) <= limit)
        return Choices(choices=kept or (min(allowed.choices),))
    return allowed.model_copy(update={"high": int(max(min(allowed.high, limit), allowed.low))})


def _largest(ranges: Mapping[str, Range]) -> dict[str, Value]:
    """Counts, switches and dropout at their highest. Other settings cost no memory."""
    return {
        key: max(allowed.corners())
        for key, allowed in ranges.items()
        if key != "method.warmup_epochs"
        and (key.endswith("dropout") or isinstance(allowed.corners()[0], int))
    }


def _estimate(study: Study, values: Mapping[str, Value], dataset: Dataset) -> int:
    key = study.key
    config = RunConfig.resolve(key.backbone, key.method, values, study.epochs)
    supervision = dataset.supervision(key.tuning_split, key.shift, ACCURACY.name)
    return peak_bytes(dataset.graph, supervision, config)
