import sys

import pytest
import torch

from hgss_tune.execution.ray import executor
from tests.commands import HGSS_TUNE, call, execute

TOO_MANY = str(torch.cuda.device_count() + 1)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--dataset chameleon-filterd", ["chameleon-filterd", "chameleon-filtered", "texas"]),
        ("--dataset missing.npz", ["missing.npz"]),
        ("--dataset ,", ["--dataset is empty"]),
        ("--method hie", ["'hie'", "hei", "inpl"]),
        ("--method hei@lnkx", ["'lnkx'", "linkx"]),
        ("--method inpl --backbone gnc", ["'gnc'", "gcn"]),
        ("--method imgagn@linkx", ["imgagn@linkx cannot run"]),
        ("--shift homhigh", ["'homhigh'", "hom-high"]),
        ("--metric f1", ["f1", "roc-auc"]),
        ("--protocol leaky", ["leaky", "nested"]),
        ("--study nope", ["'nope'", ".toml"]),
        ("--set optim.rl=1", ["optim.rl", "optim.lr"]),
        ("--set optim.lr", ["KEY=VALUE"]),
        ("--set optim.lr=-1", ["-1", "above 0"]),
        ("--method erm --set method.num_envs=3", ["method.num_envs"]),
        ("--set vrex:optim.lr=1", ["'vrex'", "erm, hei, inpl"]),
        ("--space missing.toml", ["missing.toml"]),
        ("--plugin missing.py", ["missing.py"]),
        ("--warm-start nowhere", ["nowhere", "run.json"]),
        ("--trials 0", ["--trials", "'0'", "at least 1"]),
        ("--epochs many", ["--epochs", "'many'"]),
        ("--gpus-per-trial nan", ["'nan'", "0.01"]),
        ("--seed 99999999999", ["99999999999"]),
        ("--against hei@gcn", ["'hei@gcn'", "hei@mlp", "erm@anp"]),
        ("--summarize --margin 0", ["--margin", "0.001 to 50"]),
        ("--time-budget soon", ["'soon'", "30m"]),
        (f"--gpus {TOO_MANY}", [f"--gpus {TOO_MANY}", "--device cpu"]),
        ("--gpus 0 --gpus-per-trial 0.5", ["needs a GPU"]),
        ("--cpus 9999", ["--cpus 9999", "Accepted: 1 to"]),
        ("--address ray://127.0.0.1:1", ["HOST:PORT"]),
        ("--address 127.0.0.1:1", ["Cannot reach", "127.0.0.1:1"]),
        ("--executor local", ["local", "inline"]),
        ("--executor inline --address auto", ["--address needs --executor ray"]),
        ("--executor inline --device cpu --gpus 2", ["--gpus 2 needs --executor ray"]),
        ("--device-memory 0.1", ["needs about", "0.1 GB"]),
    ],
)
def test_a_bad_search_is_refused_before_ray_starts(flags, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(executor, "Child", None)  # starting Ray now fails
    message = call("search", *flags.split(), code=2, executor=None).stderr
    assert all(word in message for word in words), message
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "word"),
    [
        ("train --split 3", "split 3"),
        ("train --set method.num_envs=2", "method.num_envs"),
        ("train --config missing.toml", "missing.toml"),
        ("status", "no run under runs"),
        ("status .", "no run.json"),
        ("resume", "no run under runs"),
        ("resume nowhere", "no run.json"),
        ("resume --trials 0", "at least 1"),
        ("train --seed -1", "at least 0"),
        ("summarize", "no run under runs"),
        ("summarize a b", "--out"),
        ("predict .", "no run.json"),
        ("list nope", "'nope'"),
    ],
)
def test_the_other_commands_refuse_likewise(command, word, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert word in call(*command.split(), code=2).stderr


def test_a_dry_run_plans_for_gpus_that_are_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(executor, "Child", None)
    flags = ("--dry-run", "--method", "hei", "--gpus", 8, "--device-memory", 80)
    plan = call("search", *flags, executor=None).stdout
    assert "method.num_envs: 2 to 12" in plan
    assert "memory per trial" in plan
    assert "demo: 0.25 GPU per trial, 32 at a time" in plan
    assert not list(tmp_path.iterdir())


def test_list_shows_fidelity_and_settings():
    assert "reconstructed from a summary" in call("list").stdout
    assert "0.001 to 100 (log)" in call("list", "hei").stdout


def test_help_status_and_data_list_import_no_torch_and_training_no_ray_or_optuna():
    def imported(*arguments):
        done = execute([sys.executable, "-X", "importtime", *HGSS_TUNE[1:], *arguments])
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    assert not imported("--help") & {"torch", "ray", "optuna", "numpy"}
    assert not imported("status", "tests/fixtures/run-format-1") & {"torch", "ray"}
    assert not imported("data", "list") & {"torch", "ray", "optuna", "pandas", "requests"}
    assert imported("train", "--epochs", "1") & {"torch", "ray", "optuna"} == {"torch"}
