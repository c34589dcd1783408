"""What a search would do and cost, in text."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hgss_tune.errors import duration
from hgss_tune.estimators.memory import stored_bytes
from hgss_tune.execution.hardware import GB, SLURM_SCRIPT, Hardware, Resources, assumed_hardware
from hgss_tune.execution.jobs import Lane
from hgss_tune.execution.packing import Share, needed_bytes
from hgss_tune.execution.workers import lane_shares
from hgss_tune.settings import BATCH_SIZE
from hgss_tune.storage.runs.journal import read_trials, spent
from hgss_tune.storage.runs.record import Study
from hgss_tune.tuning import auto, forecast
from hgss_tune.tuning.launch import Search
from hgss_tune.tuning.sketch import Sketch

FLAGS = "FLAGS"
"""The plan ends with it, where the command line puts the flags that it was given."""
_RAY_START_SECONDS = 15
_CORES_PER_GPU, _MOST_HOURS = 4, 24  # a longer job is queued again, and goes on
# The search's own process and Ray's. A graph is prepared there, and then lies in Ray's store.
_DRIVER_BYTES, _COPIES_OF_A_GRAPH = 3 * GB, 4
# More threads never help in proportion.
_THREAD_EXPONENT = 0.8


def describe(search: Search, resources: Resources) -> Iterator[str]:
    hardware = assumed_hardware(resources)
    studies = search.studies(search.stored(), hardware)
    for study in studies:
        yield f"{study.key}: {study.budget} trials of at most {study.epochs} epochs"
        yield f"  memory per trial: up to {study.peak_bytes / GB:.3g} GB"
        yield from (f"  {BATCH_SIZE}: {rule}" for rule in study.batch_rules)
        for key, value in study.start.items():
            allowed = study.ranges.get(key)
            searched = allowed is not None and allowed.size > 1
            yield f"  {key}: {allowed}; first {value}" if searched else f"  {key}: {value}"
        yield ""
    assumed = " (assumed: a dry run does not join the cluster)" if resources.address else ""
    yield f"Packing on {hardware}{assumed}:"
    shares = lane_shares(studies, search.datasets, hardware, resources)
    for lane, share in shares.items():
        if lane.uses_gpu or share != shares.get(Lane(lane.dataset)):
            yield f"  {lane.dataset}{'' if lane.uses_gpu else ', without a network'}: {share}"
    yield f"Run folder: {search.folder.path}"

    sketches = [own for own in search.datasets.values() if isinstance(own, Sketch)]
    downloads = [own for own in sketches if own.entry.files]
    peak = needed_bytes(max(study.peak_bytes for study in studies))
    graphs = _COPIES_OF_A_GRAPH * sum(stored_bytes(own.graph) for own in search.datasets.values())
    trials = _trials_host_bytes(studies, shares, hardware)
    host = _DRIVER_BYTES + graphs + trials if resources.executor == "ray" else max(graphs, trials)
    yield "\nCost:"
    yield f"  Download: {', '.join(map(_download, downloads)) or 'none'}"
    yield from (f"  {own.name}: {own.entry.doubt}" for own in downloads if _is_doubtful(own))
    yield f"  Memory: up to {peak / GB:.3g} GB for a worker, of {hardware.memory / GB:.3g} GB"
    yield f"  Host memory: up to {host / GB:.3g} GB {'for each GPU' if hardware.gpus else 'in all'}"
    held, wall = _seconds(search, studies, shares, hardware)
    wall += _RAY_START_SECONDS * (resources.executor == "ray")
    for stage, hours, (low, high) in zip(("Search", "Summary"), held / 3600, wall, strict=True):
        units = zip(("core-hours", "GPU-hours"), hours, strict=True)
        used = [f"{' to '.join(map(_rounded, own))} {unit}" for unit, own in units if own.any()]
        yield (
            f"  {stage}: {' and '.join(used[::-1]) or 'nothing'}; wall time {duration(low)} to "
            f"{duration(high)}, likely {duration((low * high) ** 0.5)}"
        )
    yield from (f"  {line}" for line in _grounds(hardware, resources, bool(downloads)))
    yield f"\nOn Slurm:\n  {_sbatch(hardware, host, wall[:, 1].sum())}"


def _trials_host_bytes(
    studies: Sequence[Study], shares: Mapping[Lane, Share], hardware: Hardware
) -> float:
    """For one GPU, which may be alone on its node, or for all cores."""
    needs = [0.0]
    for study in studies:
        own = study.host_bytes + (hardware.device == "cpu") * study.peak_bytes
        for lane in {Lane.of(study.key.dataset, name) for name in study.backbones}:
            at_once = math.ceil(shares[lane].slots / max(hardware.gpus, 1))
            needs.append(at_once * needed_bytes(own if lane.uses_gpu else study.peak_bytes))
    return max(needs)


def _seconds(
    search: Search, studies: Sequence[Study], shares: Mapping[Lane, Share], hardware: Hardware
) -> tuple[np.ndarray, np.ndarray]:
    """Held, by stage, cores or GPUs, and end; and on the clock, by stage and end."""
    core, done = forecast.core_prices(), read_trials(search.folder, studies)
    seeds = 1 if search.asked.protocol == "nested" else search.asked.seeds
    held, wall = np.zeros((2, 2, 2, 2))
    for study in studies:
        left, parts = max(study.budget - len(spent(done[study.key])), 0), auto.parts(study)
        counts = left / len(parts), forecast.reruns_of(study, seeds) / len(parts)
        for part in parts:
            share = shares[Lane.of(part.key.dataset, part.key.backbone)]
            on_gpu = int(hardware.device == "cuda" and bool(share.gpus))
            device = (forecast.FAST_GPU, forecast.SLOW_GPU) if on_gpu else (core, core)
            dataset, prices = search.datasets[part.key.dataset], forecast.Prices(device, core)
            samples = max(forecast.SAMPLES // len(parts), 1)
            seconds = forecast.study_seconds(part, dataset, prices, *counts, samples)
            seconds /= 1 if on_gpu else share.threads**_THREAD_EXPONENT
            held[:, on_gpu] += seconds * (share.gpus if on_gpu else share.threads)
            wall[:, on_gpu] += seconds / share.slots
    return held, wall.max(axis=1)  # cores and GPUs work beside each other


def _sbatch(hardware: Hardware, host_bytes: float, seconds: float) -> str:
    memory, hours = math.ceil(host_bytes / 2**30), min(math.ceil(seconds / 3600), _MOST_HOURS)
    if hardware.gpus:
        asked = f"--gpus {hardware.gpus} --cpus-per-gpu {_CORES_PER_GPU} --mem-per-gpu {memory}G"
    else:
        asked = f"--nodes 1 --cpus-per-task {hardware.cpus} --mem {memory}G"
    return f"sbatch {asked} --time {hours}:00:00 {SLURM_SCRIPT} {FLAGS}"


def _is_doubtful(sketch: Sketch) -> bool:
    return bool(sketch.entry.doubt) and not all(own.cached.exists() for own in sketch.entry.files)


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
