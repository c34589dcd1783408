import io
import shlex

import numpy as np
import pandas as pd
import pytest

from hgss_tune.estimators.training import Snapshot
from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.storage.runs.final_store import FinalStore
from hgss_tune.storage.runs.finals import Candidate, Choice, Rerun, RerunResult
from hgss_tune.storage.runs.folder import RunFolder
from hgss_tune.storage.runs.journal import read_trials
from tests.commands import call

IDS = ["007", "-1", "=cmd()", "Zoë, B", *(f"n{index}" for index in range(36))]


@pytest.fixture
def run(tmp_path):
    """ERM's two seeds give `cat` 0.9 and 0.5. HEI, better on validation, gives it 0.2."""
    labels = ["", *(["cat", "@dog"] * 20)][:40]
    pd.DataFrame({"id": IDS, "kind": labels, "x": range(40)}).to_csv(
        tmp_path / "n.csv", index=False
    )
    pd.DataFrame({"a": IDS[1:], "b": IDS[:-1]}).to_csv(tmp_path / "e.csv", index=False)
    files = ("--edges", tmp_path / "e.csv", "--nodes", tmp_path / "n.csv")
    call("data", "import", "pets", *files, "--id", "id", "--label", "kind")
    dataset, folder = open_dataset("pets"), RunFolder(tmp_path / "run")
    flags = ("--method", "erm,hei", "--backbone", "mlp", "--trials", 1, "--epochs", 1)
    call("search", "--dataset", "pets", *flags, "--out", folder.path)
    record = folder.read()
    for study, validation, chances in zip(
        record.studies, (50, 60), ([0.9, 0.5], [0.2]), strict=True
    ):
        [trial] = read_trials(folder, [study])[study.key]
        store, finals = FinalStore(folder, record, study, [trial]), []
        for seed, chance in enumerate(chances):
            finals.append(Rerun(trial=0, split=0, seed=seed))
            row = [chance if name == "cat" else 1 - chance for name in dataset.class_names()]
            result = RerunResult(rerun=finals[-1], state="complete")
            store.save_result(result, Snapshot(np.log([row] * 40) + seed, {}))
        ranking = (Candidate(trial=0, validation=(validation,)),)
        store.save_choice(Choice(trial=0, values=trial.values, candidates=ranking, finals=finals))
    return folder.path


def test_probabilities_are_the_mean_of_the_seeds_under_the_users_own_names(run):
    call("predict", run, "--method", "erm", "--out", run / "p.parquet")
    table = pd.read_parquet(run / "p.parquet")
    assert sorted(table["id"]) == sorted(IDS)
    assert set(table["class"]) == {"cat"}
    assert np.allclose(table[["p_cat", "p_@dog"]], [0.7, 0.3])


def test_the_best_study_is_the_default_and_csv_holds_no_formula(run):
    done = call("predict", run)
    table = pd.read_csv(io.StringIO(done.stdout), dtype=str)
    assert "hei@mlp" in done.stderr
    assert set(table["class"]) == {"'@dog"}
    assert set(table["id"]) >= {"007", "-1", "'=cmd()", "Zoë, B"}


def test_a_study_that_the_run_lacks_is_refused(run):
    assert "erm, hei" in call("predict", run, "--method", "inpl", code=2).stderr


def test_the_advice_to_summarize_can_be_pasted_into_a_shell(run):
    moved = run.rename(run.with_name("my run"))
    advice = call("predict", moved, "--ensemble", code=2).stderr.partition("First: ")[2]
    assert shlex.split(advice) == ["python", "-m", "analysis.summarize", str(moved), "--ensemble"]
