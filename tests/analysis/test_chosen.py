"""The shipped configurations, which stand behind docs/results.md."""

import json
import tomllib

from analysis.selection.replay import make_replay, shipped_configurations
from hgss_tune.estimators.config import RunConfig
from hgss_tune.tuning.request_inputs import saved_studies, saved_study
from hgss_tune.tuning.requested_studies import requested_studies
from tests.commands import call


def test_every_study_of_the_results_has_one_and_it_is_whole():
    requests = (saved_study(name) for name in saved_studies() if name.startswith("reference-"))
    studies = (study for request in requests for study in requested_studies(request, []))
    expected = {f"reference/{study.key.name}" for study in studies}
    assert set(call("list", "chosen").stdout.split()) == expected

    for path in shipped_configurations().values():
        replay = make_replay(path, {})
        method, backbone = replay.method.split("@")
        assert RunConfig.resolve(backbone, method, replay.settings, 1).values() == replay.settings


def test_a_name_trains_its_own_settings_as_the_same_flags_would(mirror):
    name = "reference/cornell__erm@linkx"
    stored = tomllib.loads(shipped_configurations()[name].read_text())
    flags = ["--dataset", "cornell", "--method", "erm@linkx", "--epochs", stored["epochs"]]
    settings = [
        word for key, value in stored["settings"].items() for word in ("--set", f"{key}={value}")
    ]

    def trained(*arguments):
        result = json.loads(call("train", *arguments, "--seed", 3, "--split", 3, "--json").stdout)
        return [result[key] for key in ("val", "test", "epochs", "settings")]

    assert trained("--config", name) == trained(*flags, *settings) != trained(*flags)


def test_an_unknown_name_is_refused_with_the_nearest():
    error = call("train", "--config", "reference/texas__erm@linx", code=2).stderr
    assert "Did you mean 'reference/texas__erm@linkx'?" in error
