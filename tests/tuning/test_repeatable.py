"""A search depends on its seed and its data, and on neither a stop nor a name."""

import shutil

import pytest

from benchmarks.commands import TUNE, finished_trials
from hgss_tune.api import search
from tests.commands import EXECUTORS, background, write_npz

SMALL = {"backbone.hidden": 8, "train.patience": 20}


def outcomes(run):
    trials = finished_trials(run).items()
    return {key: (t.values, t.seed, t.state, t.value, t.epochs) for key, t in trials}


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_killed_search_ends_as_an_unbroken_one(tmp_path, executor):
    command = [*TUNE, "--method", "erm,hei", "--trials", 14, "--epochs", 45, "--cpus", 1]
    unbroken = search(method="erm,hei", trials=14, epochs=45, out=tmp_path / "unbroken")
    killed = tmp_path / "killed"
    for count, own in ((5, "inline"), (22, executor)):
        with background([*command, "--executor", own, "--out", killed], tmp_path) as started:
            started.wait_for_trials(killed, count)
            started.process.kill()
        assert len(finished_trials(killed)) < 28
    resumed = search(method="erm,hei", trials=14, epochs=45, out=killed)
    assert outcomes(killed) == outcomes(unbroken.path)
    assert set(resumed.trials.state) == {"complete", "pruned"}
    assert len(list(killed.glob("tensorboard/*/*"))) == 28


def test_neither_the_graphs_name_nor_the_studys_changes_a_trial(tmp_path):
    graph = write_npz(tmp_path / "one.npz")
    copy = shutil.copy(graph, tmp_path / "two.npz")
    (tmp_path / "study.toml").write_text('method = "erm"\n[variants.twin]\nmethod = "erm"')
    run = search(
        [graph, copy], study=tmp_path / "study.toml", trials=14, epochs=45, set=SMALL, out=tmp_path
    )
    studies = run.trials.groupby(["dataset", "variant"], dropna=False)
    seen = [own[["optim.lr", "state", "value", "epochs"]].values.tolist() for _, own in studies]
    assert seen == [seen[0]] * 4
    assert "pruned" in set(run.trials.state)
