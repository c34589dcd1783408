"""`hgss-tune fit`, in processes of its own."""

import re
import signal

import numpy as np
import psutil
import pytest

from benchmarks.local_cluster import wait_until
from hgss_tune.api import load_model
from hgss_tune.models.folder import PAGE
from tests.commands import HGSS_TUNE, background, call
from tests.models.fit.shop import accuracy, shop

FLAGS = "--nodes", "nodes.csv", "--edges", "edges.csv", "--id", "user", "--label", "role"
USERS, EDGES = shop()


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    USERS.assign(role=USERS.role.where(USERS.index < 700)).to_csv("nodes.csv", index=False)
    EDGES.to_csv("edges.csv", index=False)


def score(path):
    return accuracy(load_model(path).predict(), USERS[700:])


@pytest.mark.parametrize("executor", [None, pytest.param("ray", marks=pytest.mark.ray)])
def test_it_saves_a_model_and_says_what_it_found(tmp_path, executor):
    shown = call("fit", *FLAGS, "--trials", 3, "--time-budget", "20m", executor=executor).stdout
    for words in ("Expected score", "The graph: helped", "Leaderboard", "Calibration", "Recall"):
        assert words in shown
    assert (tmp_path / "model" / PAGE).exists() and score("model") > 80
    assert "There is no run" in call("status", code=2).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stop_leaves_the_best_model_so_far_and_no_process(tmp_path, stop):
    with background([*HGSS_TUNE, "fit", *FLAGS, "--time-budget", "1h"], tmp_path) as started:
        wait_until((tmp_path / "model" / "model.json").exists, "a first model")
        workers = psutil.Process(started.process.pid).children()
        assert all("hgss_tune.execution.child" in own.cmdline() for own in workers) and workers
        started.process.send_signal(stop)
        shown = started.ends_with(128 + stop if stop == signal.SIGINT else -stop)
        wait_until(lambda: not started.descendants(), "the workers' end")
    assert ("Leaderboard" in shown) == (stop == signal.SIGINT)
    assert score("model") > 60
    assert "Going on from" in call("fit", *FLAGS, "--trials", 1).stderr


def test_it_does_not_replace_a_model_of_other_labels(tmp_path):
    call("fit", *FLAGS, "--trials", 1)
    before = {path: path.read_bytes() for path in (tmp_path / "model").iterdir()}
    USERS.to_csv("nodes.csv", index=False)
    assert "does not replace" in call("fit", *FLAGS, "--trials", 1, code=2).stderr
    assert {path: path.read_bytes() for path in (tmp_path / "model").iterdir()} == before


def test_a_killed_worker_costs_nothing(tmp_path):
    command = [*HGSS_TUNE, "fit", *FLAGS, "--time-budget", "1h", "--trials", 4, "--cpus", 1]
    with background(command, tmp_path) as started:
        wait_until((tmp_path / "model" / "model.json").exists, "a first model")
        psutil.Process(started.process.pid).children()[0].kill()
        assert "Warning" not in started.ends_with(0)
    assert sorted(load_model("model").leaderboard.trial) == [0, 1, 2, 3]


def test_a_budget_that_cannot_be_kept_is_refused_with_the_time_that_is_needed(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("hgss_tune.tuning.portfolio.Sizes.terms", np.eye(8)[0] * 1e6)
    refusal = call("fit", *FLAGS, "--time-budget", "10m", code=1).stderr
    assert "too short" in refusal and re.search("needs about .* (h|days),", refusal)
    assert not {"model", "runs"} & {path.name for path in tmp_path.iterdir()}


def test_reading_that_outlasts_the_budget_ends_the_command(tmp_path):
    with background([*HGSS_TUNE, "fit", *FLAGS, "--time-budget", "0.01s"], tmp_path) as started:
        assert "Raise --time-budget" in started.ends_with(1)
