import pytest

from hgss_tune.storage.graphs.library import open_dataset
from tests.commands import call
from tests.tables import accounts, imported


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
