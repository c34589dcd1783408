import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.data.library import open_dataset
from hgss_tune.data.splits import class_counts, class_keeping_splits, seeded_splits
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
