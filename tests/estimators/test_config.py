"""Configurations that were stored before one of their settings existed."""

import pytest

from hgss_tune.backbones import BACKBONES
from hgss_tune.estimators.config import RunConfig, as_stored, former_values
from hgss_tune.methods import METHODS
from hgss_tune.settings import Settings

ADDED = "method.given_environments"


def defaults(method, *without):
    values = RunConfig.resolve("linkx", method, {}, 1).values()
    return {key: value for key, value in values.items() if key not in without}


def test_a_whole_section_gets_the_former_value_and_a_partial_one_is_left_alone():
    stored, partial = defaults("hei", ADDED, "optim.lr"), defaults("hei", ADDED, "method.num_envs")
    assert as_stored("linkx", "hei", stored) == stored | {ADDED: False}
    assert as_stored("linkx", "hei", partial) == partial


@pytest.mark.parametrize("end", ["reset", "divide"])
def test_a_retired_setting_is_dropped(end):
    assert as_stored("linkx", "hei", defaults("hei") | {"method.warmup_end": end}) == defaults(
        "hei"
    )


def test_a_method_without_added_settings_is_left_alone():
    assert as_stored("linkx", "inpl", defaults("inpl")) == defaults("inpl")


def test_settings_added_in_different_releases(monkeypatch):
    class Grown(Settings):
        first: int = 1
        second: int = 1
        third: int = 1
        formerly = {"second": 2, "third": 3}

    monkeypatch.setitem(BACKBONES, "grown", type("Plugin", (), {"Settings": Grown}))
    oldest, newer = {"backbone.first": 0}, {"backbone.first": 0, "backbone.second": 0}
    assert as_stored("grown", "erm", oldest) == oldest | {"backbone.second": 2, "backbone.third": 3}
    assert as_stored("grown", "erm", newer) == newer | {"backbone.third": 3}
    assert former_values().keys() >= {ADDED, "backbone.second", "backbone.third"}
    assert "backbone.first" not in former_values()


@pytest.mark.parametrize("component", [*BACKBONES.values(), *METHODS.values()])
def test_former_values_are_valid(component):
    component.Settings.model_validate(component.Settings.formerly)
