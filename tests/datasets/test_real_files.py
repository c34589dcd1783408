"""The catalogue against figures counted independently on the benchmark files."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

from hgss_tune.datasets.catalogue import CATALOGUE
from hgss_tune.datasets.describe import describe
from hgss_tune.datasets.download import fetch
from hgss_tune.datasets.holdout import Holdout
from hgss_tune.graph import Graph, adjacency_from_edges
from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.tasks.splits import random_splits
from hgss_tune.tasks.task import Task
from tests.graphs import training

pytestmark = pytest.mark.usefixtures("mirror")

# nodes, edges, features, classes, unlabelled, isolated; majority, homophily; splits; split 0
FIGURES = {
    "chameleon-filtered": (890, 8854, 2325, 5, 0, 0, 0.272, 0.236, 10, (409, 287, 194)),
    "squirrel-filtered": (2223, 46998, 2089, 5, 0, 0, 0.340, 0.207, 10, (1053, 718, 452)),
    "chameleon": (2277, 31371, 2325, 5, 0, 0, 0.229, 0.230, 10, (1092, 729, 456)),
    "squirrel": (5201, 198353, 2089, 5, 0, 0, 0.200, 0.222, 10, (2496, 1664, 1041)),
    "actor": (7600, 26659, 932, 5, 0, 0, 0.259, 0.217, 10, (3648, 2432, 1520)),
    "cornell": (183, 277, 1703, 5, 0, 0, 0.448, 0.123, 10, (87, 59, 37)),
    "texas": (183, 279, 1703, 5, 0, 0, 0.552, 0.061, 10, (87, 59, 37)),
    "wisconsin": (251, 450, 1703, 5, 0, 0, 0.470, 0.178, 10, (120, 80, 51)),
    "cora": (2708, 5278, 1433, 7, 0, 0, 0.302, 0.810, 10, (1192, 796, 497)),
    "citeseer": (3327, 4552, 3703, 6, 15, 48, 0.212, 0.738, 10, None),
    "reed98": (962, 18812, 745, 2, 97, 0, 0.583, 0.522, 5, (432, 216, 217)),
    "amherst41": (2235, 90954, 1193, 2, 203, 0, 0.500, 0.531, 5, (1016, 508, 508)),
    "cornell5": (18660, 790777, 4735, 2, 1838, 0, 0.516, 0.546, 5, (8411, 4205, 4206)),
    "twitch-de": (9498, 153138, 2514, 2, 0, 0, 0.605, 0.632, 5, (4749, 2374, 2375)),
}


@pytest.mark.parametrize("name", FIGURES)
def test_figures(name):
    *counts, majority, homophily, splits, sizes = FIGURES[name]
    d = describe(open_dataset(name))
    assert [d.nodes, d.edges, d.features, d.classes, d.unlabeled, d.isolated] == counts
    assert (d.majority_share, d.edge_homophily) == pytest.approx((majority, homophily), abs=6e-4)
    assert (len(d.splits), CATALOGUE[name].nodes) == (splits, d.nodes)
    assert sizes in (None, tuple(d.splits[0].values()))


@pytest.mark.parametrize(
    ("name", "means", "high", "low"),
    [
        ("texas", (0.344764, 0.793674, 0.209723), 4, 33),
        ("chameleon-filtered", (0.013509, 0.583048, 0.024465), 97, 97),
        ("squirrel-filtered", (0.021857, 0.558804, 0.021537), 220, 232),
        ("actor", (0.156603, 0.710565, 0.095283), 720, 800),
    ],
)
def test_patterns_and_group_sizes(name, means, high, low):
    dataset = open_dataset(name)
    found = [dataset.graph.patterns[key].mean() for key in ("local", "agg", "simrank")]
    assert found == pytest.approx(means, abs=2e-6)
    groups = Holdout(dataset).groups(0)
    assert (len(groups["high"]), len(groups["low"])) == (high, low)


def test_a_median_of_one_goes_to_high():
    holdout = Holdout(open_dataset("cora"))
    groups = holdout.groups(0)
    assert holdout.homophily[groups["high"]].min() == 1 > holdout.homophily[groups["low"]].max()


def test_citeseer_splits_lose_only_the_nodes_without_a_label():
    dataset = open_dataset("citeseer")
    assert sum(describe(dataset).splits[0].values()) == 3327 - 15
    assert dataset.supervision(0).train_labels.min() == 0


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("penn94", [2739, 19407, 9703, 9705]),
        ("arxiv-year", [0, 84671, 42335, 42337]),
        ("twitch-gamers", [0, 84057, 42028, 42029]),
        ("pubmed", [0, 9463, 6310, 3944]),
    ],
)
def test_official_splits_of_graphs_that_are_not_at_hand(name, sizes):
    entry = CATALOGUE[name]
    splits = entry.read_splits(entry.nodes, *fetch(entry.split_files))
    assert [np.bincount(split).tolist() for split in splits] == [sizes] * len(splits)
    if name == "penn94":  # made by the recipe that `random_splits` follows
        assert np.array_equal(random_splits(np.where(splits[0], 0, -1), 5), splits)


def test_pubmed_but_for_its_training_features(tmp_path):
    entry = CATALOGUE["pubmed"]
    others = fetch(entry.files[1:])
    (tmp_path / "allx").write_bytes(pickle.dumps(sp.csr_matrix((entry.nodes - 1000, 500))))
    raw = entry.read(tmp_path / "allx", *others)
    pairs = sp.triu(adjacency_from_edges(*raw.edges, entry.nodes))
    assert (len(raw.labels), pairs.nnz) == (19717, 44324)
    agreeing = raw.labels[pairs.row] == raw.labels[pairs.col]
    assert agreeing.mean() == pytest.approx(0.802, abs=6e-4)


def test_linkx_learns_cornell5():
    dataset = open_dataset("cornell5")
    task = Task(Graph.from_arrays(dataset.graph), dataset.supervision(0))
    run = training(task, "erm", "linkx", epochs=30, predict=True)
    list(run)
    assert Holdout(dataset).scores(run.snapshot.logits, 0, "accuracy")["full"] >= 80
