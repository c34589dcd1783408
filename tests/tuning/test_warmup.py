"""The warm-up lies within the epoch limit, and a method is pruned as ERM is."""

import json

import pytest

from hgss_tune.api import InputError, search
from tests.commands import call

WARMUP = "method.warmup_epochs"
TINY = {"method": "hei", "backbone": "mlp", "trials": 6, "epochs": 12}


def stored_range(run):
    return json.loads((run.path / "run.json").read_text())["studies"][-1]["ranges"][WARMUP]


@pytest.mark.parametrize(
    ("keywords", "choices"),
    [
        ({}, [0, 2, 5]),
        ({"method": "hei-irm", "epochs": 4}, [2]),
        ({"set": {WARMUP: [1, 6, 7]}}, [1, 6]),
        ({"set": {WARMUP: 11}}, [11]),
    ],
)
def test_a_searched_warm_up_takes_at_most_half_the_epochs(tmp_path, keywords, choices):
    run = search(**TINY | keywords, out=tmp_path)
    assert stored_range(run) == {"choices": choices}
    assert set(run.trials[WARMUP]) <= set(choices)
    assert run.trials.epochs.max() == (TINY | keywords)["epochs"]


def test_a_method_that_joins_is_held_to_the_epochs_of_the_run(tmp_path):
    search(**TINY | {"method": "erm", "trials": 1}, out=tmp_path)
    assert stored_range(search(method="hei", backbone="mlp", out=tmp_path)) == {
        "choices": [0, 2, 5]
    }


@pytest.mark.parametrize("asked", [12, [7, 8]])
def test_a_warm_up_that_leaves_the_penalty_too_little_is_refused(tmp_path, asked):
    with pytest.raises(InputError, match="12 epochs, warm-up included"):
        search(**TINY, set={WARMUP: asked}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_train_shortens_a_default_warm_up_that_would_fill_its_epochs():
    trained = json.loads(call("train", "--method", "hei", "--epochs", 6, "--json").stdout)
    assert (trained["epochs"], trained["settings"][WARMUP]) == (6, 3)


def test_without_its_penalty_hei_is_scored_and_pruned_exactly_as_erm(tmp_path):
    fixed = {"method.penalty_weight": 0, WARMUP: 15}
    run = search(**TINY | {"method": "erm,hei", "trials": 9, "epochs": 30}, set=fixed, out=tmp_path)
    studies = run.trials.groupby("method")
    erm, hei = (own[["state", "value", "epochs"]].values.tolist() for _, own in studies)
    assert erm == hei and "pruned" in {state for state, _, _ in erm}
