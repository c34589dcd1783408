"""The Ray Tune trainable: what a worker does with a job."""

import gc
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import ray
import torch
from ray import tune

from hgss_tune.execution.jobs import Job, Report, TaskKey
from hgss_tune.graph import Graph
from hgss_tune.graph.features import load_features
from hgss_tune.settings import FeatureNorm
from hgss_tune.spaces import plugins
from hgss_tune.training.config import RunConfig
from hgss_tune.training.loop import Diverged, Training
from hgss_tune.training.memory import graph_bytes
from hgss_tune.training.task import Task

# A worker waits on each report, and one driver loop takes them all.
_SECONDS_BETWEEN_REPORTS = 2.0
_SMALL_GRAPH_BYTES = 50_000_000

_graphs: dict[tuple[str, FeatureNorm], Graph] = {}
"""Outlives a job, since Tune reuses the worker."""


@dataclass(frozen=True)
class Shipment:
    """References into the object store, which holds one read-only copy on each node."""

    graphs: Mapping[str, ray.ObjectRef]
    supervisions: Mapping[TaskKey, ray.ObjectRef]
    plugins: Mapping[str, bytes]
    device: str


def train_job(config: dict[str, Any], shipment: Shipment) -> None:
    """Catches errors, because an exception would cost the worker its process."""
    started, gpus = time.perf_counter(), ",".join(map(str, ray.get_gpu_ids()))
    report = Report(worker=ray.util.get_node_ip_address() + (f" gpu {gpus}" if gpus else ""))
    try:
        _prepare_process(config["threads"], shipment)
        _train(config["job"], shipment, report, started)
        report.ending = "complete"
    except Diverged as error:
        report.ending, report.error = "diverged", str(error)
    except Exception as error:
        report.ending = "out_of_memory" if _is_out_of_memory(error) else "failed"
        report.error = traceback.format_exc() if report.ending == "failed" else str(error)
    if report.ending == "failed" and shipment.device == "cuda":
        # Some CUDA errors spoil a process for good. This then raises, and the worker is replaced.
        torch.cuda.synchronize()
    if report.ending == "out_of_memory":
        _free_memory()  # at once: its neighbours on the GPU may be short too
    _send(report, started)


def _prepare_process(threads: int, shipment: Shipment) -> None:
    torch.set_num_threads(threads)
    for name, source in shipment.plugins.items():
        plugins.load(name, source)
    if not gc.get_freeze_count():
        gc.freeze()  # or every collection would walk through all of torch
    _free_memory()


def _train(job: Job, shipment: Shipment, report: Report, started: float) -> None:
    config = RunConfig.resolve(job.backbone, job.method, job.values, job.epochs)
    graph = _graph(job.task.dataset, config.train.feature_norm, shipment)
    task = Task(graph, ray.get(shipment.supervisions[job.task]))
    training = Training(task, config, job.seed, job.predict)
    last_sent = started
    for epoch in training:
        report.training_seconds += epoch.seconds
        report.new_epochs.append(epoch)
        report.epochs = epoch.number
        if training.best is epoch:
            report.best, report.seconds_to_best = epoch, report.training_seconds
        due = time.perf_counter() - last_sent > _SECONDS_BETWEEN_REPORTS
        if due or epoch.after_warmup in job.rungs:
            _send(report, started)
            last_sent = time.perf_counter()
    report.snapshot = training.snapshot


def _send(report: Report, started: float) -> None:
    report.seconds = time.perf_counter() - started
    sent, report.new_epochs = replace(report), []
    # In a list that the driver empties, since Tune keeps every trial's last result for good.
    tune.report({"report": [sent]})


def _graph(dataset: str, norm: FeatureNorm, shipment: Shipment) -> Graph:
    if (dataset, norm) not in _graphs:
        same_edges = next((graph for key, graph in _graphs.items() if key[0] == dataset), None)
        for key in [k for k, g in _graphs.items() if graph_bytes(g.arrays) > _SMALL_GRAPH_BYTES]:
            del _graphs[key]  # the memory estimate allows for one large graph
        if same_edges is None:
            graph = Graph.from_arrays(ray.get(shipment.graphs[dataset]), shipment.device, norm)
        else:
            features = load_features(same_edges.arrays.features, norm, same_edges.device)
            graph = same_edges.with_features(features)
        _graphs[dataset, norm] = graph
    return _graphs[dataset, norm]


def _free_memory() -> None:
    """The last job's tensors may still hang in reference cycles."""
    gc.collect()
    torch.cuda.empty_cache()


def _is_out_of_memory(error: Exception) -> bool:
    # The CPU allocator and CUDA's libraries raise plain RuntimeErrors.
    signs = ("can't allocate memory", "out of memory", "_ALLOC_FAILED")
    typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return typed or (isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs))
