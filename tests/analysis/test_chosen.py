"""The shipped configurations, which stand behind docs/results.md."""

import json
import re
import statistics
from pathlib import Path

import pytest

from analysis.selection.replay import make_replay, shipped_configurations
from benchmarks.commands import ROOT
from hgss_tune.estimators.config import RunConfig, as_stored
from hgss_tune.tuning.request import saved_studies, saved_study
from hgss_tune.tuning.requested_studies import requested_studies
from tests.commands import call


def test_every_study_of_the_results_has_one_and_it_is_whole():
    expected = set()
    for name in (name for name in saved_studies() if name.startswith(("results-", "reference-"))):
        request, folder = saved_study(name), "reference/" * name.startswith("reference-")
        for wanted in requested_studies(request, []):
            splits = range(5 if request.protocol == "nested" else 1)
            expected |= {
                folder + wanted.key.model_copy(update={"tuning_split": s}).name for s in splits
            }
    assert set(call("list", "chosen").stdout.split()) == expected

    for path in shipped_configurations().values():
        replay = make_replay(path, {})
        method, backbone = replay.method.split("@")
        settings = as_stored(backbone, method, replay.settings)
        assert RunConfig.resolve(backbone, method, settings, 1).values() == settings


def test_replaying_one_gives_its_cell(mirror):
    page = (ROOT / "docs" / "results.md").read_text()
    stated = float(re.search(r"^\| cornell \| ([\d.]+) ±", page, re.MULTILINE)[1])
    replay = ["train", "--config", "reference/cornell__erm@linkx", "--json"]
    runs = [json.loads(call(*replay, "--seed", i, "--split", i).stdout) for i in range(10)]
    # Another processor rounds differently, which acts like another seed.
    assert statistics.fmean(run["test"] for run in runs) == pytest.approx(stated, abs=3)


def test_an_unknown_name_is_refused_with_the_nearest():
    error = call("train", "--config", "texas__erm@linx", code=2).stderr
    assert "Did you mean 'texas__erm@linkx'?" in error


@pytest.mark.parametrize("name", ["actor__hei@linkx", "search_spaces/chosen/actor__hei@linkx.toml"])
def test_a_shipped_name_is_found_also_under_its_first_path(name):
    assert make_replay(Path(name), {}).method == "hei@linkx"


def test_a_name_with_a_folder_is_another_configuration():
    names = "twitch-regions__erm@gcn", "reference/twitch-regions__erm@gcn"
    plain, reference = (make_replay(Path(name), {}) for name in names)
    assert plain.dataset == reference.dataset and plain.settings != reference.settings
