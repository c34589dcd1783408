import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.graph import adjacency_from_edges
from hgss_tune.tasks.toy import toy_task
from tests import literal
from tests.graphs import dense


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=30), st.booleans())
def test_adjacency_holds_each_edge_once_and_no_loop(edges, directed):
    ends = np.array(edges, np.int64).reshape(-1, 2).T
    adjacency = adjacency_from_edges(*ends, 6, directed)
    expected = {(u, v) for u, v in edges if u != v}
    expected |= set() if directed else {(v, u) for u, v in expected}
    assert list(zip(*adjacency.tocoo().coords, strict=True)) == sorted(expected)
    assert adjacency.dtype == bool and adjacency.data.all()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_operators_equal_their_dense_forms(directed, weighted):
    graph = toy_task(directed=directed).graph
    a, _ = literal.matrices(graph)
    if weighted:
        dense(graph.gcn_adjacency)  # what the original has built must not leak into the copy
        a = a * torch.rand_like(a) * (torch.rand_like(a) < 0.7)
        graph = graph.with_edge_weights(a[graph.adjacency.entries])
    looped = a + torch.eye(len(a))
    scale = looped.sum(dim=1).rsqrt().diag()
    for operator, expected in [
        (graph.adjacency, a),
        (graph.mean_adjacency, (a / a.sum(dim=1, keepdim=True)).nan_to_num()),
        (graph.gcn_adjacency, scale @ looped @ scale),
    ]:
        torch.testing.assert_close(dense(operator), expected)
        torch.testing.assert_close(dense(operator.T), expected.T)


def test_derived_values_last_as_long_as_the_edges():
    graph = toy_task().graph
    first = graph.derived("key", object)
    assert graph.derived("key", object) is first
    assert graph.with_features(graph.features).derived("key", object) is first
    reweighted = graph.with_edge_weights(torch.ones(graph.arrays.adjacency.nnz))
    assert reweighted.derived("key", object) is not first


def test_rows_are_kept_until_their_role_has_others():
    graph = toy_task().graph
    first = weakref.ref(graph.rows("training", np.array([1, 2])))
    assert graph.rows("validation", np.array([5])).tolist() == [5]
    assert graph.rows("training", np.array([1, 2])) is first()
    assert graph.rows("training", np.array([1, 3])).tolist() == [1, 3]
    assert first() is None
