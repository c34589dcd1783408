import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.data import imports, library
from hgss_tune.data.library import open_dataset
from hgss_tune.data.splits import class_counts, class_keeping_splits, seeded_splits
from tests.commands import call
from tests.tables import accounts, imported


@given(st.lists(st.integers(3, 60), min_size=2, max_size=5), st.integers(0, 10))
def test_every_part_of_every_split_has_every_class(sizes, unlabelled):
    labels = np.repeat(range(-1, len(sizes)), [unlabelled, *sizes])
    for split in class_keeping_splits(labels):
        assert class_counts(split, labels).all()
        assert np.array_equal(split > 0, labels >= 0)


def test_splits_that_have_every_class_stay_as_they_were_released():
    labels = np.arange(200) % 3
    assert np.array_equal(class_keeping_splits(labels), seeded_splits(labels))


@pytest.mark.parametrize("rare", ["fraud", "thief"])
def test_an_import_names_the_metric_and_seeks_the_rare_class(tmp_path, cache, rare):
    nodes, edges = accounts(300, fraud=0.03)
    nodes = nodes.drop(columns="joined").replace("fraud", rare)
    said = imported(tmp_path, "g", nodes, edges)
    assert f"The class {rare!r} is rare" in said and "--metric average-precision" in said
    dataset = open_dataset("g")
    assert dataset.class_names()[dataset.supervision(0).positive] == rare


def test_balanced_classes_get_no_advice(tmp_path, cache):
    assert "rare" not in imported(tmp_path, "g", *accounts()).replace(str(tmp_path), "")


def test_the_same_import_brings_back_the_graph_that_format_1_made(tmp_path, cache, monkeypatch):
    nodes, edges = accounts(100, fraud=0.05)
    with monkeypatch.context() as released:
        released.setattr(imports, "class_keeping_splits", seeded_splits)
        imported(tmp_path, "g", nodes, edges)
    earlier = open_dataset("g").fingerprint
    assert "keeps its splits" in imported(tmp_path, "g", nodes, edges)
    assert open_dataset("g").fingerprint == earlier
    shutil.rmtree(cache)
    imported(tmp_path, "g", nodes, edges)
    assert library.reopen_dataset("g", earlier).fingerprint != open_dataset("g").fingerprint


def test_a_split_that_the_summary_cannot_use_is_named_before_the_search(tmp_path, cache):
    nodes, edges = accounts(300, seed=2, fraud=0.04)
    imported(tmp_path, "g", nodes.drop(columns="joined"), edges, "--metric", "average-precision")
    said = call("search", "--dataset", "g", "--shift", "popularity", "--dry-run").stderr
    assert "one class among its validation nodes" in said and "Summarize with --seeds" in said
