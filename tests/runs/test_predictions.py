import io

import numpy as np
import pandas as pd
import pytest

from hgss_tune.data.library import open_dataset
from hgss_tune.runs.finals import Candidate, Choice, FinalStore, Rerun, RerunResult
from hgss_tune.runs.folder import RunFolder
from hgss_tune.search.plan import dataset_records
from hgss_tune.runs.record import RunRecord, Study, StudyKey
from hgss_tune.search.request import Request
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
    dataset, folder, studies = open_dataset("pets"), RunFolder(tmp_path / "run"), []
    for method, validation, chances in [("erm", 50, [0.9, 0.5]), ("hei", 60, [0.2])]:
        key = StudyKey(dataset="pets", shift="none", backbone="mlp", method=method)
        studies.append(Study(key=key, trials=1, epochs=1, ranges={}, start={}))
        store, finals = FinalStore(folder, key), []
        for seed, chance in enumerate(chances):
            finals.append(Rerun(trial=0, split=0, seed=seed))
            row = [chance if name == "cat" else 1 - chance for name in dataset.class_names()]
            result = RerunResult(rerun=finals[-1], state="complete")
            store.save_result(result, np.log([row] * 40) + seed)
        ranking = (Candidate(trial=0, validation=(validation,)),)
        store.save_choice(Choice(trial=0, values={}, candidates=ranking, finals=finals))
    datasets = dataset_records(Request(), {"pets": dataset})
    folder.write(RunRecord(seed=0, protocol="shared", datasets=datasets, studies=studies))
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
