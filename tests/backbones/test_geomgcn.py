import numpy as np
import pytest
import torch

from hgss_tune.backbones import geomgcn
from tests import literal
from tests.backbones.built import (  # noqa: F401
    GRAPHS,
    assert_logits,
    built,
    drop,
    marked_dropout,
    small_graph,
)
from tests.commands import call
from tests.files import write_npz
from tests.literal import float64  # noqa: F401


def literal_relations(graph, embedding):
    points = graph.arrays.derived(f"{embedding} coordinates").astype(np.float32) @ [1, 1j]
    here, there = points[:, None], points
    right, upper = there.real > here.real, there.imag > here.imag
    if embedding == "poincare":
        right, upper = (there * here.conj()).imag > 0, abs(there) > abs(here)
    latent = np.zeros((60, 60))
    latent[*graph.arrays.derived(f"{embedding} neighbours")] = 1
    marks = [
        kind * (right == r) * (upper == u)
        for kind in (graph.arrays.adjacency.toarray(), latent + latent.T)
        for u in (0, 1)
        for r in (0, 1)
    ]
    marks = torch.tensor(np.stack([*marks, np.eye(60)]))
    scale = marks.sum(dim=(0, 2)).rsqrt()
    return scale[:, None] * marks * scale


@GRAPHS
@pytest.mark.usefixtures("float64", "marked_dropout")
@pytest.mark.parametrize("embedding", ["isomap", "poincare", "struc2vec"])
def test_it_equals_nine_dense_convolutions(embedding, directed, sparse):
    graph = small_graph(directed, sparse)
    model, x = built("geom-gcn", graph, embedding=embedding), literal.matrices(graph)[1]
    relations = [*enumerate(literal_relations(graph, embedding))]

    def expected():
        first = [a @ drop(model, x) @ model.weight[:, r] for r, a in relations]
        hidden = drop(model, torch.cat(first, dim=1).relu())
        return sum(a @ hidden @ model.head.weight[:, r] for r, a in relations) / 9

    assert_logits(model, graph, expected)


def test_a_space_is_computed_once_and_only_when_asked_for(tmp_path):
    flags = "train", "--dataset", write_npz(tmp_path / "map.npz", seed=79), "--epochs", 2
    said = [
        call(*flags, "--backbone", "geom-gcn", "--set", f"backbone.embedding={name}").stderr
        for name in ("poincare", "poincare", "isomap")
    ]
    assert ["Computing the poincare" in text for text in said] == [True, False, False]
    assert ["Computing the isomap" in text for text in said] == [False, False, True]


@pytest.mark.parametrize("limit", ["MOST_NODES", "MOST_EDGES"])
def test_a_graph_that_is_too_large_is_refused_first(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(geomgcn, limit, 10)
    flags = "--dataset", write_npz(tmp_path / "large.npz", seed=80), "--backbone", "geom-gcn"
    said = call("search", *flags, "--out", tmp_path / "run", code=2).stderr
    assert "geom-gcn compares every two nodes" in said
    assert "Computing" not in said
