"""`--shift popularity`, `locality` and `density`."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.datasets.holdout import Holdout
from hgss_tune.datasets.shifts import RANKINGS, ranked_splits
from hgss_tune.graph import adjacency_from_edges, structure
from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.tasks.splits import PARTS, Part
from tests.commands import write_npz


@given(st.integers(0, 1000), st.integers(0, 150), st.sampled_from([5, 2**24]))
def test_the_scores_are_those_of_networkx(seed, edges, block):
    adjacency = adjacency_from_edges(*np.random.default_rng(seed).integers(0, 30, (2, edges)), 32)
    graph, exact = nx.from_scipy_sparse_array(adjacency), {"tol": 1e-13, "max_iter": 1000}
    centre = {int(structure.pagerank(adjacency).argmax()): 1}
    expected = {
        "popularity": nx.pagerank(graph, weight=None, **exact),
        "locality": nx.pagerank(graph, personalization=centre, weight=None, **exact),
        "density": nx.clustering(graph),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(structure, "_BLOCK_PRODUCTS", block)
        for name, scores in expected.items():
            assert RANKINGS[name](adjacency) == pytest.approx([*scores.values()], abs=1e-9)


@pytest.mark.parametrize("shift", RANKINGS)
def test_the_lower_half_tests_and_no_label_has_a_say(shift, tmp_path):
    one, other = (
        open_dataset(str(write_npz(tmp_path / f"{n}.npz", scramble_test=bool(n)))) for n in (0, 1)
    )
    scores, trains = RANKINGS[shift](one.graph.adjacency), set()
    for split in range(3):
        known, test = one.supervision(split, shift), Holdout(one, shift).test_nodes(split)
        assert (len(known.train_nodes), len(known.val_nodes), len(test)) == (45, 15, 60)
        assert scores[test].max() <= scores[[*known.train_nodes, *known.val_nodes]].min() + 1e-9
        assert known.train_labels.tolist() == (known.train_nodes % 3).tolist()
        for part in PARTS:
            np.testing.assert_equal(*(d.under(shift).nodes(split, part) for d in (one, other)))
        trains.add(tuple(known.train_nodes))
    assert len(trains) == 3
    assert len(one.nodes(0, Part.TEST)) == 30, "the graph keeps its own splits"


def test_ties_do_not_follow_the_order_of_the_nodes():
    [split] = ranked_splits(np.zeros(1000), np.arange(1000), 1)
    assert np.flatnonzero(split == Part.TEST).mean() == pytest.approx(500, abs=40)
