"""Configurations that were stored before one of their settings existed."""

import tomllib
from pathlib import Path

import pytest

import analysis
from hgss_tune.backbones import BACKBONES
from hgss_tune.methods import METHODS
from hgss_tune.settings import Settings
from hgss_tune.training.config import RunConfig, as_stored, former_values

END = "method.warmup_end"
both_methods = pytest.mark.parametrize("method", ["hei", "hei-irm"])


def defaults(method, *without):
    values = RunConfig.resolve("linkx", method, {}, 1).values()
    return {key: value for key, value in values.items() if key not in without}


@both_methods
def test_a_whole_section_gets_the_former_value(method):
    stored = defaults(method, END)
    assert as_stored("linkx", method, stored) == stored | {END: "divide"}
    assert END not in stored


@both_methods
def test_a_stated_value_is_kept(method):
    assert as_stored("linkx", method, defaults(method))[END] == "reset"


@both_methods
def test_a_partial_section_gets_todays_default(method):
    for written in ({}, defaults(method, END, "method.num_envs")):
        assert as_stored("linkx", method, written) == written
        assert RunConfig.resolve("linkx", method, written, 1).values()[END] == "reset"


def test_each_section_is_judged_alone():
    assert as_stored("linkx", "hei", defaults("hei", END, "optim.lr"))[END] == "divide"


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
    assert former_values().keys() >= {END, "backbone.second", "backbone.third"}
    assert "backbone.first" not in former_values()


@pytest.mark.parametrize("component", [*BACKBONES.values(), *METHODS.values()])
def test_former_values_are_valid(component):
    component.Settings.model_validate(component.Settings.formerly)


def test_the_shipped_configurations_keep_their_arithmetic():
    ends = set()
    for path in (Path(analysis.__file__).parent / "chosen").rglob("*.toml"):
        chosen = tomllib.loads(path.read_text())
        method, backbone = chosen["method"].split("@")
        if method in ("hei", "hei-irm") and END not in chosen["settings"]:
            ends.add(as_stored(backbone, method, chosen["settings"]).get(END))
    assert ends == {"divide"}
