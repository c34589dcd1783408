"""The Ray executor, as its caller sees it. This module does not import Ray."""

import math
import os
import socket
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hgss_tune.errors import InputError, RunError
from hgss_tune.estimators.memory import graph_bytes
from hgss_tune.execution.dispatch import Attempt, Dispatcher
from hgss_tune.execution.hardware import Hardware, Resources, hardware_of, local_hardware
from hgss_tune.execution.health import Finding
from hgss_tune.execution.jobs import JobSource, Report, Workload
from hgss_tune.execution.ray.child import Child
from hgss_tune.importable import ROOT
from hgss_tune.plugins import registry

_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer output prints a banner even when told to be silent
    # Ray would start a worker for each core, and wait for them. Tune takes none of those.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # we write TensorBoard's files ourselves
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # the journal is the record, not Tune's snapshots
}
# On Linux too, this keeps every listener on loopback and skips a route look-up towards 8.8.8.8.
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

_CONNECT_SECONDS, _JOIN_SECONDS = 5, 60
_MOST_TMPDIR_BYTES = 30


class RayExecutor:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._child: Child | None = None
        self._scratch = ""

    @cached_property
    def hardware(self) -> Hardware:
        """Only a cluster has to be joined to be known."""
        if not self._resources.address:
            return local_hardware(self._resources)
        return hardware_of(self._joined().call("cluster.survey"), self._resources)

    def findings(self, use_gpus: bool) -> list[Finding]:
        """Of each node of the cluster."""
        return self._joined().call("cluster.examine", use_gpus)

    def run(self, source: JobSource, workload: Workload, deadline: float = math.inf) -> None:
        hardware = self.hardware
        desk = _Desk(Dispatcher(source, workload.shares, hardware.gpus))
        code = registry.SOURCES, registry.packed(workload.components)
        try:
            child = self._joined() if self._resources.address else self._private(workload, deadline)
            orders = workload, *code, hardware.device, self._scratch
            child.call("tuner.run_jobs", *orders, served=desk, deadline=deadline)
        except TimeoutError:
            if time.monotonic() < deadline:
                raise
            return
        finally:
            self.close()
        if not desk.dispatcher.finished:
            raise RunError("Ray Tune ended before the work did. Run the same again to resume.")

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()

    def _private(self, workload: Workload, deadline: float) -> Child:
        labels = sum(16 * workload.graphs[task.dataset].num_nodes for task in workload.supervisions)
        size = labels + sum(map(graph_bytes, workload.graphs.values()))
        child = self._started()
        child.call("cluster.start_private", self.hardware, self._scratch, size, deadline=deadline)
        return child

    def _joined(self) -> Child:
        if self._child:
            return self._child
        address = str(self._resources.address)
        _refuse_unreachable(address)
        child = self._started()
        try:
            child.call("cluster.join", address, deadline=time.monotonic() + _JOIN_SECONDS)
        except TimeoutError:  # Ray would retry for many minutes
            raise InputError(
                f"No Ray cluster at {address} let this machine join within {_JOIN_SECONDS} s. "
                "Run on one of its nodes, with its token."
            ) from None
        return child

    def _started(self) -> Child:
        private = not self._resources.address
        self._scratch = _short_folder() if private else tempfile.mkdtemp()
        self._child = Child(ray_environment(private), self._scratch)
        return self._child


def ray_environment(private: bool) -> dict[str, str]:
    """Ray reads it when it is imported. Workers inherit it, but not `sys.path`."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return {**os.environ, **_ALWAYS, **(_LOOPBACK_ONLY if private else {}), "PYTHONPATH": paths}


class _Desk:
    """Answers Tune's hooks in the child, which know a job by Tune's id for it."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.watch = dispatcher.watch
        self._attempts: dict[str, Attempt] = {}

    def suggest(self, trial_id: str) -> tuple[dict[str, Any] | None, bool]:
        """The next job's configuration, if one can start, and whether all is done."""
        attempt = self.dispatcher.next_attempt()
        if attempt is None:
            return None, self.dispatcher.finished
        self._attempts[trial_id] = attempt
        return {"job": attempt.job, "share": attempt.share}, False

    def placed(self, trial_id: str) -> None:
        self.dispatcher.placed(self._attempts[trial_id])

    def reported(self, trial_id: str, report: Report) -> bool:
        if over := self.dispatcher.reported(self._attempts[trial_id], report):
            del self._attempts[trial_id]
        return over

    def died(self, trial_id: str, error: str, out_of_memory: bool) -> None:
        if attempt := self._attempts.pop(trial_id, None):
            self.dispatcher.died(attempt, error, out_of_memory)


def _short_folder() -> str:
    # Not under TMPDIR, which is often long: Ray's socket paths may have 107 bytes at most.
    parent = Path(os.environ.get("RAY_TMPDIR") or "/tmp").absolute()
    if len(os.fsencode(parent)) > _MOST_TMPDIR_BYTES:
        raise InputError(f"RAY_TMPDIR may have {_MOST_TMPDIR_BYTES} characters, not {parent}.")
    parent.mkdir(parents=True, exist_ok=True)
    return tempfile.mkdtemp(prefix="", dir=parent)  # Ray adds `ray/` and 64 bytes more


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
