"""What a search would do and cost, in text."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hgss_tune.errors import duration
from hgss_tune.execution.hardware import GB, Hardware, Resources, assumed_hardware
from hgss_tune.execution.packing import Share, needed_bytes
from hgss_tune.execution.workers import dataset_shares
from hgss_tune.storage.runs.journal import read_trials, spent
from hgss_tune.storage.runs.record import Study
from hgss_tune.tuning import forecast
from hgss_tune.tuning.launch import Search
from hgss_tune.tuning.sketch import Sketch

_RAY_START_SECONDS = 15
# More threads never help in proportion.
_THREAD_EXPONENT = 0.8


def describe(search: Search, resources: Resources) -> Iterator[str]:
    hardware = assumed_hardware(resources)
    studies = search.studies(search.stored(), hardware)
    for study in studies:
        yield f"{study.key}: {study.budget} trials of at most {study.epochs} epochs"
        yield f"  memory per trial: up to {study.peak_bytes / GB:.3g} GB"
        for key, value in study.start.items():
            allowed = study.ranges.get(key)
            searched = allowed is not None and allowed.size > 1
            yield f"  {key}: {allowed}; first {value}" if searched else f"  {key}: {value}"
        yield ""
    assumed = " (assumed: a dry run does not join the cluster)" if resources.address else ""
    yield f"Packing on {hardware}{assumed}:"
    shares = dataset_shares(studies, search.datasets, hardware, resources)
    for name, share in shares.items():
        yield f"  {name}: {share}"
    yield f"Run folder: {search.folder.path}"
    yield "\nCost:"
    yield from (f"  {line}" for line in _cost(search, studies, shares, hardware, resources))


def _cost(
    search: Search,
    studies: Sequence[Study],
    shares: Mapping[str, Share],
    hardware: Hardware,
    resources: Resources,
) -> Iterator[str]:
    on_gpus = hardware.device == "cuda"
    sketches = [own for own in search.datasets.values() if isinstance(own, Sketch)]
    yield f"Download: {', '.join(map(_download, sketches)) or 'none'}"
    peak = needed_bytes(max(study.peak_bytes for study in studies))
    yield f"Memory: up to {peak / GB:.3g} GB for a trial, of {hardware.memory / GB:.3g} GB"

    core = None if on_gpus else forecast.core_prices()
    prices = (core, core) if core else (forecast.FAST_GPU, forecast.SLOW_GPU)
    done = read_trials(search.folder, studies)
    seeds = 1 if search.asked.protocol == "nested" else search.asked.seeds
    held, wall = np.zeros((2, 2, 2))
    for study in studies:
        share, left = shares[study.key.dataset], max(study.budget - len(spent(done[study.key])), 0)
        seconds = forecast.study_seconds(
            study, search.datasets[study.key.dataset], prices, left, seeds
        )
        seconds /= 1 if on_gpus else share.threads**_THREAD_EXPONENT
        held += seconds * (share.gpus if on_gpus else share.threads)
        wall += seconds / share.slots
    wall += _RAY_START_SECONDS * (resources.executor == "ray")
    unit = "GPU-hours" if on_gpus else "core-hours"
    for stage, hours, (low, high) in zip(("Search", "Summary"), held / 3600, wall, strict=True):
        yield (
            f"{stage}: {' to '.join(map(_rounded, hours))} {unit}; wall time {duration(low)} to "
            f"{duration(high)}, likely {duration((low * high) ** 0.5)}"
        )
    yield from _grounds(hardware, resources, bool(sketches))


def _rounded(hours: float) -> str:
    return np.format_float_positional(hours, 2, fractional=False, trim="-")


def _download(sketch: Sketch) -> str:
    if all(file.cached.exists() for file in sketch.entry.files):
        return f"{sketch.name} none"
    size = sketch.download_bytes
    amount = f"{size / GB:.2g} GB" if size >= GB / 10 else f"{size / 1e6:.2g} MB"
    return f"{sketch.name} {amount}" + (
        "" if sketch.sizes.download else " (assumed from its counts)"
    )


def _grounds(hardware: Hardware, resources: Resources, sketched: bool) -> Iterator[str]:
    measured = ["the operations and the memory of an epoch, on small stand-ins for the graph"]
    low, high = forecast.TRIAL_EPOCHS
    assumed = [f"a trial lasts {low} to {high} epochs on average"]
    assumed += ["the graph has the catalogue's sizes"] * sketched
    if hardware.device == "cuda":
        assumed.append("a GPU is between an A100 and a V100 in speed, by their data sheets")
    else:
        measured.append("the speed of this machine's cores")
    if hardware.assumed and not resources.device_memory:
        assumed.append(f"a GPU has {hardware.memory / GB:.0f} GB (change it with --device-memory)")
    yield f"Measured: {'; '.join(measured)}."
    yield f"Assumed: {'; '.join(assumed)}."
