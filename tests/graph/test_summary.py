"""The summary columns, and `train.inputs`."""

import json

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.graph import Graph, summary
from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.tasks.toy import toy_task
from tests.commands import call, write_npz
from tests.graphs import dense
from tests.tables import accounts, imported


@given(st.integers(0, 1000), st.booleans(), st.booleans())
def test_the_columns_node_by_node(seed, directed, sparse):
    arrays = toy_task(seed, nodes=24, directed=directed, sparse=sparse).graph.arrays
    graph = nx.from_scipy_sparse_array(arrays.adjacency)
    rank, features = (
        nx.pagerank(graph, weight=None, tol=1e-10),
        sp.coo_array(arrays.features).toarray(),
    )
    own = np.array(
        [
            [
                *(np.log1p(graph.degree[v]), np.log(24 * rank[v]), nx.clustering(graph, v)),
                *np.log1p([nx.triangles(graph, v), np.count_nonzero(features[v])]),
            ]
            for v in graph
        ]
    )

    def around(reduce, values):
        return np.array(
            [reduce(values[[*graph[v]]], 0) if graph[v] else np.zeros(5) for v in graph]
        )

    mean = around(np.mean, own)
    expected = np.hstack(
        [own, mean, around(np.mean, mean), around(np.max, own), around(np.min, own)]
    )
    assert arrays.summary.shape == (24, summary.WIDTH)
    np.testing.assert_allclose(arrays.summary, expected, atol=2e-3)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("norm", ["none", "row", "standard"])
def test_both_is_the_normalised_features_beside_the_standardised_summary(sparse, norm):
    arrays = toy_task(sparse=sparse).graph.arrays
    features, columns, both = (
        dense(Graph.from_arrays(arrays, feature_norm=norm, inputs=inputs).features).numpy()
        for inputs in ("features", "summary", "both")
    )
    np.testing.assert_allclose(both, np.hstack([features, columns]), atol=1e-5)
    np.testing.assert_allclose(columns.std(axis=0), 1, atol=1e-4)


def test_they_are_computed_once_and_only_when_asked_for(tmp_path):
    path = write_npz(tmp_path / "once.npz", seed=78)
    flags = "search", "--dataset", path, "--method", "hei", "--trials", 2, "--epochs", 2
    said = [
        call(*flags, "--set", f"train.inputs={inputs}", "--out", tmp_path / inputs).stderr
        for inputs in ("features", "both", "summary")
    ]
    assert ["Computing the summary" in text for text in said] == [False, True, False]
    dataset = open_dataset(str(path))
    stored = dataset.graph_for(lambda _: ["both"]).stored
    assert np.array_equal(stored["summary columns"], dataset.graph.summary)


def test_a_graph_without_features_gets_them(tmp_path):
    nodes, edges = accounts()
    for name, columns in (("bare", []), ("rich", ["amount"])):
        imported(tmp_path, name, nodes[["account", "kind", *columns]], edges)
        result = json.loads(call("train", "--dataset", name, "--epochs", 1, "--json").stdout)
        assert result["settings"]["train.inputs"] == ("features" if columns else "summary")
