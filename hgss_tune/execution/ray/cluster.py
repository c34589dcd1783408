"""Starting a private local Ray, or joining a cluster.

Ray reads its settings when it is imported, so it is imported inside these functions.
"""

import logging
import os
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import torch

import hgss_tune
import search_spaces
from hgss_tune.errors import InputError
from hgss_tune.execution import stopping
from hgss_tune.execution.hardware import Hardware, Node, Resources, hardware_of, local_hardware
from hgss_tune.execution.ray.reaper import reaping
from hgss_tune.importable import export_python_path

_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer output prints a banner even when told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # we write TensorBoard's files ourselves
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # see stopping.py
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # the journal is the record, not Tune's snapshots
}
# On Linux too, this keeps every listener on loopback and skips a route look-up towards 8.8.8.8.
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

_CONNECT_SECONDS, _JOIN_SECONDS, _PROBE_SECONDS = 5, 60, 180
_MOST_TMPDIR_BYTES = 30
_SPARE_STORE_BYTES = 500_000_000


@contextmanager
def connect(resources: Resources, graph_bytes: int = 0) -> Iterator[Hardware]:
    """Ray for the block, with room for graphs of that size. An inner block shares the outer's."""
    os.environ.update(_ALWAYS if resources.address else _ALWAYS | _LOOPBACK_ONLY)
    hardware = None if resources.address else local_hardware(resources)
    if resources.address:
        _refuse_unreachable(resources.address)
    import ray

    with ExitStack() as stack:
        if not ray.is_initialized():
            logging.getLogger("ray").setLevel(logging.CRITICAL)
            with stopping.deferred(), stopping.handlers_kept():
                if hardware:
                    scratch = stack.enter_context(_scratch_folder())
                    stack.enter_context(reaping(scratch))
                    stack.callback(_shut_down)
                    _start_private(hardware, scratch, graph_bytes)
                else:
                    stack.callback(_shut_down)
                    _join(str(resources.address))
            stopping.check()
        yield hardware or hardware_of(_survey(), resources)


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    # Not under TMPDIR, which is often long: Ray's socket paths may have 107 bytes at most.
    parent = Path(os.environ.get("RAY_TMPDIR") or "/tmp").absolute()
    if len(os.fsencode(parent)) > _MOST_TMPDIR_BYTES:
        raise InputError(f"RAY_TMPDIR may have {_MOST_TMPDIR_BYTES} characters, not {parent}.")
    parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="ray", dir=parent, ignore_cleanup_errors=True)


def _start_private(hardware: Hardware, scratch: str, graph_bytes: int) -> None:
    import ray
    from ray._private.node import Node as RayNode

    # Even with the dashboard and usage statistics off, the API server asks the metadata addresses
    # of three clouds which one it runs on. Tune does not need it.
    RayNode.start_api_server = lambda *args, **kwargs: None  # type: ignore[method-assign]
    export_python_path()  # workers do not inherit sys.path
    if hardware.device == "cpu" and hardware.gpus:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # it would cap the logical GPUs
    ray.init(
        address="local",  # never a cluster that happens to be running
        num_cpus=hardware.cpus,
        num_gpus=hardware.gpus,
        object_store_memory=graph_bytes + _SPARE_STORE_BYTES,
        include_dashboard=False,
        log_to_driver=False,
        logging_level=logging.CRITICAL,
        _temp_dir=scratch,
    )


def _refuse_unreachable(address: str) -> None:
    if address == "auto":
        return
    try:
        parts = urlsplit(f"//{address}")
        if "://" in address or not parts.hostname or not parts.port:
            raise ValueError("it must be the head's HOST:PORT, or auto")
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Ray cluster at --address {address}: {error}.") from None


def _join(address: str) -> None:
    import ray

    def give_up() -> None:  # ray.init cannot be interrupted, and retries for many minutes
        print(
            f"Error: no Ray cluster at {address} let this machine join within {_JOIN_SECONDS} s. "
            "Run on one of its nodes, with its token.",
            file=sys.stderr,
            flush=True,
        )
        os._exit(2)

    packages = [str(Path(module.__path__[0])) for module in (hgss_tune, search_spaces)]
    deadline = threading.Timer(_JOIN_SECONDS, give_up)
    deadline.start()
    try:
        ray.init(
            address=address,
            runtime_env={"py_modules": packages, "excludes": ["__pycache__"]},
            log_to_driver=False,
            logging_level=logging.CRITICAL,
        )
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None
    finally:
        deadline.cancel()


def _shut_down() -> None:
    import ray

    with stopping.deferred():
        ray.shutdown()


def _survey() -> list[Node]:
    """Ask each node for its GPUs. That also shows that it can import the shipped code."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    def look() -> tuple[Node, str]:
        from hgss_tune.execution.hardware import this_node

        return this_node(), _torch_release()

    task = ray.remote(num_cpus=0, max_calls=1)(look)
    asked = []
    for node in ray.nodes():
        if node["Alive"] and node["Resources"].keys() & {"CPU", "GPU"}:
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            asked.append((node, task.options(scheduling_strategy=there).remote()))
    nodes = []
    for node, answer in asked:
        name, offered = f"Node {node['NodeManagerAddress']}", node["Resources"]
        try:
            seen, release = ray.get(answer, timeout=_PROBE_SECONDS)
        except (ray.exceptions.TaskUnschedulableError, ray.exceptions.NodeDiedError):
            print(f"{name} has just left the cluster.", file=sys.stderr)
            continue
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise InputError(f"{name} cannot run hgss-tune: {cause}") from None
        if release != _torch_release():
            raise InputError(f"{name} has torch {release}, and this one {_torch_release()}.")
        cpus, gpus = (int(offered.get(kind, 0)) for kind in ("CPU", "GPU"))
        memory = int(offered.get("memory", 0) + offered.get("object_store_memory", 0))
        nodes.append(Node(cpus, memory or seen.memory, gpus, seen.gpu_memory))
    return nodes


def _torch_release() -> str:
    return torch.__version__.partition("+")[0]
