"""Starting a private local Ray, or joining a cluster. It needs `executor.ray_environment`."""

import logging
import os
import socket
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import ray
import torch
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import hgss_tune
import search_spaces
from hgss_tune.errors import InputError, say
from hgss_tune.execution import ray_jobs
from hgss_tune.execution.hardware import Hardware
from hgss_tune.execution.health import Finding, node_findings
from hgss_tune.execution.machine import Node, this_node, why_no_gpu

T = TypeVar("T")

_PROBE_SECONDS = 180
_SPARE_STORE_BYTES = 500_000_000


def start_private(hardware: Hardware, scratch: str, graph_bytes: int) -> None:
    os.environ["RAY_TMPDIR"] = scratch
    if hardware.device == "cpu" and hardware.gpus:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # it would cap the logical GPUs
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    # Even with the dashboard and usage statistics off, the API server asks the metadata addresses
    # of three clouds which one it runs on. Tune does not need it, and no setting turns it off.
    # But Ray goes on without it if its port is taken.
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        host, port = taken.getsockname()
        ray.init(
            address="local",  # never a cluster that happens to be running
            num_cpus=hardware.cpus,
            num_gpus=hardware.gpus,
            object_store_memory=graph_bytes + _SPARE_STORE_BYTES,
            include_dashboard=False,
            dashboard_host=host,
            dashboard_port=port,
            log_to_driver=False,
            logging_level=logging.CRITICAL,
        )


def join(address: str) -> None:
    packages = [str(Path(module.__path__[0])) for module in (hgss_tune, search_spaces)]
    packages += ray_jobs.runtime_environment().get("py_modules", [])
    os.environ["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = "1"  # or a job with modules of its own conflicts
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    try:
        ray.init(
            address=address,
            runtime_env={"py_modules": packages, "excludes": ["__pycache__"]},
            log_to_driver=False,
            logging_level=logging.CRITICAL,
        )
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None


def survey() -> list[Node]:
    """Ask each node for its GPUs. That also shows that it can import the shipped code."""
    nodes = []
    for name, offered, (seen, no_gpu, release) in _on_every_node(_look):
        if release != _torch_release():
            raise InputError(f"{name} has torch {release}, and this one {_torch_release()}.")
        cpus, gpus = (int(offered.get(kind, 0)) for kind in ("CPU", "GPU"))
        memory = int(offered.get("memory", 0) + offered.get("object_store_memory", 0))
        fault = seen.gpu_fault or (no_gpu if gpus and not seen.gpus else "")
        if 0 < seen.gpus < gpus:
            fault = f"Ray counts {gpus}, and torch {seen.gpus}. Correct `ray start --num-gpus`."
        memory, name = min(memory or seen.memory, seen.memory), f"{name} ({seen.name})"
        nodes.append(replace(seen, cpus=cpus, memory=memory, gpus=gpus, name=name, gpu_fault=fault))
    return nodes


def examine(use_gpus: bool) -> list[Finding]:
    """`doctor`, on each node."""
    answers = _on_every_node(partial(node_findings, use_gpus))
    return [
        own._replace(node=f"{name} ({own.node})") for name, _, found in answers for own in found
    ]


def _look() -> tuple[Node, str, str]:
    return this_node(), why_no_gpu(), _torch_release()


def _on_every_node(function: Callable[[], T]) -> Iterator[tuple[str, dict[str, float], T]]:
    """Each node's name, what it offers to Ray, and its answer."""
    # Or Ray may hide every GPU from a task that asks for none.
    unhidden = {"env_vars": {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}}
    task = ray.remote(num_cpus=0, max_calls=1, runtime_env=unhidden)(lambda: function())
    asked = []
    for node in ray.nodes():
        if node["Alive"] and node["Resources"].keys() & {"CPU", "GPU"}:
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            asked.append((node, task.options(scheduling_strategy=there).remote()))
    for node, answer in asked:
        name = f"Node {node['NodeManagerAddress']}"
        try:
            yield name, node["Resources"], ray.get(answer, timeout=_PROBE_SECONDS)
        except (ray.exceptions.TaskUnschedulableError, ray.exceptions.NodeDiedError):
            say(f"{name} has just left the cluster.")
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise InputError(f"{name} cannot run hgss-tune: {cause}") from None


def _torch_release() -> str:
    return torch.__version__.partition("+")[0]
