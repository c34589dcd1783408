"""Configurations that were stored before one of their settings came or went."""

import pytest

from analysis.selection.replay import Replay, make_replay
from hgss_tune.estimators.config import RunConfig
from hgss_tune.spaces.scopes import merged
from hgss_tune.storage.migrations import configuration

SINCE_FORMAT_1 = {
    "train.class_weight": "none",
    "train.inputs": "features",
    "method.given_environments": False,
    "method.environments": "random",
}


def todays(method, backbone="linkx"):
    values = RunConfig.resolve(backbone, method, {}, 1).values()
    return {key: SINCE_FORMAT_1.get(key, value) for key, value in values.items()}


def of_format_1(values):
    return {key: value for key, value in values.items() if key not in SINCE_FORMAT_1}


@pytest.mark.parametrize("method", ["erm", "hei", "inpl", "vrex", "groupdro"])
def test_one_of_format_1_becomes_whole(method, tmp_path):
    stored = of_format_1(todays(method)) | {"method.warmup_end": "divide"}
    (tmp_path / "best.toml").write_text(Replay(method=f"{method}@linkx", settings=stored).to_toml())
    assert make_replay(tmp_path / "best.toml", {}).settings == todays(method)


def test_each_candidate_of_auto_becomes_whole():
    whole = {name: todays("hei", name) for name in ("mlp", "gcn")}
    stored = merged({name: of_format_1(values) for name, values in whole.items()})
    assert configuration("hei", stored) == merged(whole)


@pytest.mark.parametrize(
    "values",
    [{"train.patience": 5, "optim.lr": 0.1}, todays("vrex") | {"train.inputs": "summary"}],
    ids=["by hand", "of today"],
)
def test_any_other_is_left_alone(values):
    assert configuration("vrex", values) == values
