"""GPUs that torch cannot use, container limits, and the doctor."""

import errno
import fcntl
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from benchmarks.commands import finished_trials
from hgss_tune.api import RunError, search
from hgss_tune.execution import health, machine
from hgss_tune.execution.hardware import GB, Resources, hardware_of
from hgss_tune.execution.jobs import Job, TaskKey
from hgss_tune.execution.machine import Node, this_node
from hgss_tune.execution.packing import share_for
from hgss_tune.execution.trainer import Trainer
from hgss_tune.graph import sparse
from hgss_tune.tasks.toy import toy_task
from tests.commands import call

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="they stand in for a driver")
TINY = "--method", "erm", "--trials", 1, "--epochs", 1


@pytest.fixture
def driver(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Tesla V100, 535.104.05, Default'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("cuda", "visible", "cause"),
    [
        (None, "0", "a build without CUDA"),
        ("13.0", "0", "needs driver 580, and the driver is 535.104"),
        ("12.6", "", "CUDA_VISIBLE_DEVICES='' hides them"),
        ("12.6", "7", "CUDA does not start"),
    ],
)
def test_gpus_that_torch_cannot_use_stop_every_command(driver, monkeypatch, cuda, visible, cause):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    for command in (("search", *TINY), ("train",)):
        error = call(*command, code=2).stderr
        assert f"{this_node().name} has GPUs" in error and cause in error
        assert ("pip install" in error) == bool(visible)
    assert cause in call("doctor", code=1).stdout
    assert "1/1" in call("search", *TINY, "--device", "cpu").stdout


def test_a_gpu_that_is_older_than_the_builds_kernels(driver, monkeypatch):
    answers = {"is_available": True, "device_count": 1, "get_arch_list": ["sm_75", "sm_120"]}
    answers |= {"get_device_capability": (7, 0), "get_device_name": "Tesla V100"}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert "no kernels for the Tesla V100" in this_node().gpu_fault and not this_node().gpus


def test_a_login_node_shows_the_commands_with_the_users_own_flags():
    error = call("search", "--dataset", "pokec", "--out", "a b", "--gpus", 8, code=2, executor=None)
    assert "slurm.sbatch --dataset pokec --out 'a b'\n" in error.stderr
    assert "hgss-tune search --dataset pokec --out 'a b' --gpus 8 --dry-run" in error.stderr


def test_a_head_without_gpus_of_its_own_is_no_fault_and_exclusive_gpus_are_not_shared():
    nodes = [Node(4, GB, 0, 0, gpu_fault="hidden"), Node(32, GB, 2, 40 * GB, exclusive=True)]
    hardware = hardware_of(nodes, Resources())
    assert share_for(1, toy_task().graph.arrays, hardware, Resources()).gpus == 1
    with pytest.raises(ValueError, match="exclusive-process"):
        hardware_of(nodes, Resources(gpus_per_trial=0.5))


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "150000 100000", "job/step/cpu.max": "max 100000"}),
        ("3:cpu:/gone", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}),
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, groups, files):
    memory = "job/memory.max" if groups[0] == "0" else "memory/a/memory.limit_in_bytes"
    for name, text in {**files, memory: "123456789\n", "own": f"{groups}\n4:memory:/a\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    assert (this_node().cpus, this_node().memory) == (1, 123456789)


def test_a_healthy_machine_without_a_gpu_passes_and_nothing_is_left(tmp_path):
    report = json.loads(call("doctor", "--json", "--out", tmp_path / "new" / "run").stdout)
    checks = {own["check"] for own in report["findings"]}
    assert report["ok"] and checks >= {"versions", "cores", "run folder", "training step on cpu"}
    assert not list(tmp_path.iterdir())


def test_the_doctor_finds_a_wrong_product_and_a_full_disk(monkeypatch):
    kernel = sparse.KERNELS["cpu"]
    monkeypatch.setitem(sparse.KERNELS, "cpu", lambda *given: 1.01 * kernel(*given))
    for name in ("_ENOUGH_DISK", "_LEAST_DISK"):
        monkeypatch.setattr(health, name, 10**18)
    findings = json.loads(call("doctor", "--json", code=1).stdout)["findings"]
    errors = {own["check"] for own in findings if own["status"] == "error" and own["remedy"]}
    assert errors == {"sparse product on cpu", "run disk", "data disk"}


def test_a_file_system_without_flock_will_do(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse)
    call("doctor", "--out", tmp_path)
    search(method="erm", trials=1, epochs=1, data_dir=tmp_path / "cache", out=tmp_path / "run")
    assert finished_trials(tmp_path / "run")


@pytest.mark.parametrize(
    ("installed", "named"), [("2.12.1+cu130", "==2.12.1"), ("2.15.0", "==2.14.*")]
)
def test_the_remedy_names_a_release_that_has_such_a_build(monkeypatch, installed, named):
    monkeypatch.setattr(torch, "__version__", installed)
    assert f'"torch{named}" --index-url' in machine.why_no_gpu()


def test_a_sticky_cuda_error_keeps_the_first_traceback(monkeypatch):
    def fail(*_):
        raise RuntimeError("CUDA error: device-side assert triggered")

    def no_graph(_):
        raise IndexError("the first cause")

    for name in ("current_device", "get_device_name"):
        monkeypatch.setattr(torch.cuda, name, lambda: 0)
    monkeypatch.setattr("hgss_tune.execution.trainer.borrowed", lambda *_: torch.enable_grad())
    monkeypatch.setattr(torch.cuda, "synchronize", fail)
    job = Job(TaskKey("g", "none", 0), "mlp", "erm", {}, 1, 0)
    with pytest.raises(RunError, match=r"(?s)in no_graph.*IndexError: the first cause"):
        list(Trainer(no_graph, no_graph, "cuda", "w").train(job, 1))


def test_free_memory_is_read_for_the_visible_gpus_only(driver, tmp_path, monkeypatch):
    lines = "GPU-a, 100 MiB\nGPU-b, 300 MiB\nGPU-hidden, 900 MiB\nGPU-c, [N/A]"
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{lines}'\n")
    gpus = [SimpleNamespace(uuid=name, total_memory=GB) for name in "abc"]
    answers = {"is_available": lambda: True, "device_count": lambda: 3, "get_arch_list": list}
    for name, answer in (answers | {"get_device_properties": gpus.__getitem__}).items():
        monkeypatch.setattr(torch.cuda, name, answer)
    assert (this_node().gpu_memory, this_node().gpu_free) == (GB, 300 * 2**20)


def test_a_full_gpu_stops_an_inline_search_and_costs_no_trial(tmp_path, monkeypatch, registries):
    plugin = "--plugin", Path(__file__).parents[1] / "fixtures" / "faulty.py", "--method", "faulty"
    flags = *TINY[2:], "--set", "method.fault=huge", "--device", "cpu", "--gpus", 1
    with monkeypatch.context() as full:
        full.setattr(machine, "available_bytes", lambda _: 0.2 * GB)
        error = call("search", *plugin, *flags, "--out", tmp_path, code=1).stderr
    assert "Other processes leave 0.2 GB" in error and not finished_trials(tmp_path)
    call("resume", tmp_path, *flags[-4:])
    assert [trial.state for trial in finished_trials(tmp_path).values()] == ["out_of_memory"]
