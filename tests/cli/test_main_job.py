"""The README's commands on a real graph, each in its own process, with a real local Ray."""

import csv
import json
import re
import sys
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from benchmarks.commands import TUNE, finished_trials
from benchmarks.local_cluster import free_port, wait_until
from hgss_tune.execution.ray import executor
from tests.commands import SUMMARIZE, background, call, execute

pytestmark = pytest.mark.ray

SEARCH = [
    *("--dataset", "Chameleon_Filtered", "--trials", "3", "--epochs", "15"),
    *("--set", "backbone.hidden=16", "--set", "method.warmup_epochs=2"),
]
HEI = "chameleon-filtered__hei@linkx"


@pytest.fixture(scope="module")
def job(mirror, tmp_path_factory):
    home = tmp_path_factory.mktemp("main")
    search = execute([*TUNE, *SEARCH], cwd=home)
    summary = execute([*SUMMARIZE, "--seeds", "2"], cwd=home)
    return SimpleNamespace(run=home / "runs/chameleon-filtered", search=search, summary=summary)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_every_study_spends_its_budget_and_starts_with_the_defaults(job):
    trials = finished_trials(job.run)
    assert len(trials) == 4 * 3
    assert {trial.state for trial in trials.values()} <= {"complete", "pruned"}
    assert trials[HEI, 0].values["optim.lr"] == 0.01
    assert trials[HEI, 0].values["method.similarity"] == "simrank"
    hei = [trials[HEI, number] for number in range(3)]
    assert all(own.values["method.warmup_epochs"] == 2 < own.epochs <= 15 for own in hei)


def test_progress_is_plain_lines_without_rays_noise_or_a_test_score(job):
    lines = [line for line in job.search.stderr.splitlines() if line]
    progress = [line for line in lines if re.search(r"\d/3 trials, best validation .* left", line)]
    assert len(progress) == 12
    known = ("Preparing", "Starting workers", "Next:", "Generated new authentication token")
    assert [
        line for line in lines if line not in progress and not any(k in line for k in known)
    ] == []
    assert job.search.stdout.count("3/3") == call("status", job.run).stdout.count("3/3") == 4
    assert "test" not in job.search.stdout


def test_tensorboard_reads_curves_against_the_epoch(job):
    events = EventAccumulator(str(job.run / "tensorboard" / HEI / "000")).Reload()
    tags = set(events.Tags()["scalars"])
    assert tags >= {"loss", "validation", "penalty", "env_share/0", "env_share/5", "env_entropy"}
    assert not any("test" in tag for tag in tags)
    trial, curve = finished_trials(job.run)[HEI, 0], events.Scalars("validation")
    assert [point.step for point in curve] == list(range(1, trial.epochs + 1))
    assert max(point.value for point in curve) == pytest.approx(trial.value)
    assert curve[trial.best_epoch - 1].value == pytest.approx(trial.value)


def test_tensorboard_serves_an_hparams_table_with_every_column(job, tmp_path):
    port, opener = free_port(), build_opener(ProxyHandler({}))
    every_setting = {key for trial in finished_trials(job.run).values() for key in trial.values}
    columns = set()

    def has_every_column():
        url = f"http://127.0.0.1:{port}/data/plugin/hparams/experiment?request=%7B%7D"
        try:
            experiment = json.load(opener.open(url, timeout=10))
        except OSError:
            return False
        columns.update(column["name"] for column in experiment.get("hparamInfos", []))
        return columns >= every_setting

    server = [sys.executable, "-m", "tensorboard.main", "--logdir", job.run.parent]
    with background([*server, "--host", "127.0.0.1", "--port", port], tmp_path):
        wait_until(has_every_column, "TensorBoard", 90)
    assert columns >= {"dataset", "method", "backbone", "trial"}


def test_the_report_has_its_tables_and_files(job):
    assert "runs/chameleon-filtered" in job.summary.stderr
    assert all(word in job.summary.stdout for word in ("Full", "High Hom", "Low Hom", "±"))
    report = job.run / "report"
    full = [row for row in rows(report / "results.csv") if row["group"] == "full"]
    assert len(full) == 4
    assert all(row["n"] == "2" and 25 < float(row["mean"]) < 60 for row in full)
    assert len(rows(report / "trials.csv")) == 12
    assert all((report / name).stat().st_size for name in ("tables.md", "tables.tex", "index.html"))


def test_train_replays_each_final_run_exactly(job):
    config = job.run / "report" / "best" / f"{HEI}.toml"
    scores = [
        json.loads(call("train", "--config", config, "--seed", i, "--split", i, "--json").stdout)
        for i in range(2)
    ]
    results = rows(job.run / "report" / "results.csv")
    mean = {row["group"]: float(row["mean"]) for row in results if row["method"] == "hei"}
    for group, key in [("full", "test"), ("high", "test_high"), ("low", "test_low")]:
        assert mean[group] == pytest.approx(sum(score[key] for score in scores) / 2, abs=1e-3)


def test_the_same_commands_again_start_no_ray_and_train_nothing(job, monkeypatch):
    monkeypatch.setattr(executor, "Child", None)  # starting Ray now fails
    before = stamps(job.run / "final"), finished_trials(job.run)
    call("search", *SEARCH, "--out", job.run, executor=None)
    again = call("summarize", job.run, "--seeds", 2, executor=None)
    assert again.stdout == job.summary.stdout
    assert (stamps(job.run / "final"), finished_trials(job.run)) == before


def test_the_folder_holds_no_pickle_and_no_absolute_path(job):
    for path in stamps(job.run):
        assert path.suffix not in (".pkl", ".pt")
        assert str(job.run.parents[1]).encode() not in path.read_bytes(), path
