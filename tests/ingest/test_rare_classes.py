import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.tasks.splits import Part, class_counts, seeded_splits
from tests.commands import call
from tests.tables import accounts, imported


@given(st.lists(st.integers(3, 60), min_size=2, max_size=5), st.integers(0, 10))
def test_every_part_of_every_split_has_every_class_and_the_test_set_is_one(sizes, unlabelled):
    labels = np.repeat(range(-1, len(sizes)), [unlabelled, *sizes])
    splits = seeded_splits(labels)
    for split in splits:
        assert class_counts(split, labels).all()
        assert np.array_equal(split > 0, labels >= 0)
        assert np.array_equal(split == Part.TEST, splits[0] == Part.TEST)
        shares = np.bincount(split)[1:] - np.array([0.5, 0.25, 0.25]) * sum(sizes)
        assert abs(shares).max() <= len(sizes)


def test_seeded_splits_deal_the_other_nodes_anew():
    validates = seeded_splits(np.arange(2000) % 3) == Part.VALIDATION
    shared = validates.astype(int) @ validates.T
    assert np.diag(shared).tolist() == [500] * 5
    assert abs(shared[np.triu_indices(5, 1)] - 500 / 3).max() < 35


@pytest.mark.parametrize("rare", ["fraud", "thief"])
def test_an_import_names_the_metric_and_seeks_the_rare_class(tmp_path, cache, rare):
    nodes, edges = accounts(300, fraud=0.03)
    nodes = nodes.drop(columns="joined").replace("fraud", rare)
    said = imported(tmp_path, "g", nodes, edges)
    assert f"The class {rare!r} is rare" in said and "--metric average-precision" in said
    dataset = open_dataset("g")
    assert dataset.class_names()[dataset.supervision(0).target.positive] == rare


def test_balanced_classes_get_no_advice(tmp_path, cache):
    assert "rare" not in imported(tmp_path, "g", *accounts()).replace(str(tmp_path), "")


def test_a_split_that_the_summary_cannot_use_is_named_before_the_search(tmp_path, cache):
    nodes, edges = accounts(300, seed=2, fraud=0.04)
    imported(tmp_path, "g", nodes.drop(columns="joined"), edges, "--metric", "average-precision")
    said = call("search", "--dataset", "g", "--shift", "popularity", "--dry-run").stderr
    assert "one class among its validation nodes" in said and "Summarize with --seeds" in said
