"""Runs that the released formats stored, under the old warm-up rule."""

import json
import shutil
from pathlib import Path

import pytest

from hgss_tune.api import open_run, search
from hgss_tune.settings import shared_values
from hgss_tune.storage.runs.folder import RunFolder
from tests.commands import call

FIXTURES = Path(__file__).parents[1] / "fixtures"
pytestmark = pytest.mark.parametrize("version", [1, 2])


@pytest.fixture
def run(version, tmp_path):
    return open_run(shutil.copytree(FIXTURES / f"run-format-{version}", tmp_path / "run"))


def full(results):
    return results.scores.query("group == 'full'").set_index("method")


def assert_kept(run, version, study="*"):
    stored = FIXTURES / f"run-format-{version}"
    for path in stored.glob(f"final/{study}/*"):
        if not path.name.endswith(".test.json"):  # those gain today's groups
            assert (run.path / path.relative_to(stored)).read_bytes() == path.read_bytes()


def test_its_scores_are_shown_as_they_are_and_marked(run, version):
    summary = call("summarize", run.path, "--seeds", 2)
    assert "re-runs" not in summary.stderr and "¶ Trained under the old warm-up" in summary.stdout
    results = run.summarize(seeds=2)
    stored = json.loads((FIXTURES / f"run-format-{version}-means.json").read_text())
    assert dict(full(results)["mean"]) == stored
    assert dict(full(results).old_warmup_rule) == {"erm": False, "hei": True}
    assert len(results.controls) == (version == 2), "today's control would mix the two rules"
    assert_kept(run, version)
    for best in (results.path / "best").glob("*.toml"):
        assert "warmup_end" not in best.read_text()


def test_with_more_seeds_all_runs_of_a_method_are_trained_anew(run, version):
    old = call("predict", run.path, "--method", "hei").stdout
    results = run.summarize(seeds=3)
    assert list(full(results).n) == [3, 3] and not full(results).old_warmup_rule.any()
    assert_kept(run, version, "demo__hei@mlp")
    anew = run.path / "final" / "demo__hei@mlp" / "anew"
    choice = json.loads((anew / "choice.json").read_text())
    limit = json.loads((run.path / "run.json").read_text())["studies"][-1]["epochs"]
    finals = [json.loads(path.with_suffix(".json").read_text()) for path in anew.glob("*.npy")]
    assert len(finals) == 3 + 3 and all(own["epochs"] <= limit for own in finals)
    assert choice["values"]["method.warmup_epochs"] <= limit / 2
    assert not (run.path / "final" / "demo__erm@mlp" / "anew").exists()
    assert call("predict", run.path, "--method", "hei").stdout != old

    fewer = call("summarize", run.path, "--seeds", 2)
    assert "re-runs" not in fewer.stderr and "¶" not in fewer.stdout
    assert "old warm-up rule" in (results.path / "appendix.md").read_text(encoding="utf-8")


def test_its_search_goes_on_under_todays_rule(run, version):
    record = json.loads((run.path / "run.json").read_text())
    study, before = record["studies"][-1], run.trials
    asked = {key: own["choices"] for key, own in study["asked_ranges"].items()}
    flags = {"method": "erm,hei", "epochs": study["asked_epochs"], "set": asked}
    after = search(**flags, trials=14, out=run).trials
    new = after.query("method == 'hei' and number >= 3")
    assert (
        after.query("number < 3")[before.columns].reset_index(drop=True).value.equals(before.value)
    )
    assert len(new) == 11 and new.epochs.max() <= study["epochs"]
    assert new["method.warmup_epochs"].max() <= study["epochs"] / 2
    if version == 2:
        old = after.query("method == 'hei' and number < 3")
        assert new["method.warmup_end"].isna().all() and set(old["method.warmup_end"]) == {"reset"}


def test_a_configuration_that_it_chose_still_trains(run, version, tmp_path):
    config = tmp_path / "best.toml"
    end = ("divide", "reset")[version - 1]
    config.write_text(f'method = "hei@mlp"\nepochs = 3\n[settings]\n"method.warmup_end" = "{end}"')
    assert json.loads(call("train", "--config", config, "--json").stdout)["epochs"] == 3


def test_its_choices_stand_until_something_is_trained_beside_them(run, version):
    def remarks(seeds):
        return (run.summarize(seeds=seeds).path / "appendix.md").read_text(encoding="utf-8")

    assert ("own finalists" in remarks(2)) == (version == 1)
    assert "own finalists" not in remarks(3)
    assert "own finalists" not in remarks(2)


def test_a_method_that_joins_it_searches_what_the_others_do(run, version):
    search(method="vrex", out=run)
    studies = RunFolder(run.path).read().studies
    shared = [(shared_values(own.start), shared_values(own.ranges)) for own in studies]
    assert shared == [shared[0]] * 3 and shared[0][0]["train.inputs"] == "features"
