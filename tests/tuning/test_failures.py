"""A broken method, a bad corner of a sound one, and a re-run that fails."""

from pathlib import Path

import pytest

from benchmarks.commands import finished_trials
from hgss_tune.api import RunError, open_run, search
from hgss_tune.tuning import trials as trial_source
from hgss_tune.tuning.failures import MOST_NEW_FAILURES
from tests.commands import EXECUTORS, call

PLUGIN = Path(__file__).parents[1] / "fixtures" / "faulty.py"
# The first trial takes the value that is nearest to 0, which is bad here too.
MOSTLY_BAD = {"method.corner": [0.5, 1.0, 2.0, 3.0, 4.0, -9.0]}


def faulty(out, trials, method="faulty", **keywords):
    return search(method=method, plugin=PLUGIN, trials=trials, epochs=2, out=out, **keywords)


def test_a_bad_corner_costs_budget_and_the_search_goes_on(tmp_path):
    trials = faulty(tmp_path, 16, set=MOSTLY_BAD).trials
    assert list(trials.number) == list(range(16))
    assert list(trials.state == "failed") == list(trials["method.corner"] > 0)
    assert list(trials.state[:3]) == ["failed"] * 3
    assert "complete" in set(trials.state)


def test_a_stop_between_the_held_failures_changes_nothing(tmp_path, monkeypatch):
    unbroken = faulty(tmp_path / "unbroken", 16, set=MOSTLY_BAD).trials
    record = trial_source.TrialSource._record

    def record_and_stop(*arguments):
        record(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(trial_source.TrialSource, "_record", record_and_stop)
    for _ in range(16):
        with pytest.raises(KeyboardInterrupt):
            faulty(tmp_path / "stopped", 16, set=MOSTLY_BAD)
    stopped = open_run(tmp_path / "stopped").trials
    assert stopped.drop(columns="seconds").equals(unbroken.drop(columns="seconds"))


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_broken_method_keeps_its_budget_and_the_others_finish(tmp_path, monkeypatch, executor):
    monkeypatch.setenv("FAULTY_BROKEN", "all")
    flags = ("--plugin", PLUGIN, "--method", "faulty,erm", "--trials", 15, "--epochs", 2)
    error = call("search", *flags, "--out", tmp_path, code=1, executor=executor).stderr
    assert "No trial of demo faulty@mlp has worked" in error
    assert 'File "faulty.py", line' in error
    assert [study for study, _ in finished_trials(tmp_path)] == ["demo__erm@mlp"] * 15
    assert "no score" in call("summarize", tmp_path, "--seeds", 1).stdout

    monkeypatch.delenv("FAULTY_BROKEN")
    assert list(faulty(tmp_path, 15, "faulty,erm").trials.state) == ["complete"] * 30


def test_each_launch_tries_new_settings_of_a_study_that_has_never_worked(tmp_path):
    for launch in (1, 2):
        with pytest.raises(RunError, match=f"{launch * MOST_NEW_FAILURES} failed"):
            faulty(tmp_path, 100, set={"method.fault": "bug"})
    assert "No trial has a score" in call("summarize", tmp_path, code=2).stderr


def test_a_method_that_breaks_later_does_not_burn_the_rest_of_its_budget(tmp_path, monkeypatch):
    faulty(tmp_path, 2)
    monkeypatch.setenv("FAULTY_BROKEN", "all")
    with pytest.raises(RunError, match="fails with settings that worked before"):
        faulty(tmp_path, 6)
    assert len(finished_trials(tmp_path)) == 2
    monkeypatch.delenv("FAULTY_BROKEN")
    assert list(faulty(tmp_path, 6).trials.state) == ["complete"] * 6


def test_a_failed_rerun_blocks_no_report_and_is_tried_again(tmp_path, monkeypatch, capsys):
    def runs_behind_each_row():
        return list(run.summarize(seeds=3).scores.query("group == 'full'").n)

    run = faulty(tmp_path, 1, "erm,faulty")
    monkeypatch.setenv("FAULTY_BROKEN", "all")
    with pytest.raises(RunError, match="ZeroDivisionError"):
        run.summarize(seeds=3)
    assert "erm" in (tmp_path / "report" / "results.csv").read_text()
    monkeypatch.setenv("FAULTY_BROKEN", "1")  # that seed alone
    assert runs_behind_each_row() == [3, 2]
    assert "1 re-run of demo faulty@mlp failed" in capsys.readouterr().err
    monkeypatch.delenv("FAULTY_BROKEN")
    assert runs_behind_each_row() == [3, 3]
