import numpy as np
import pandas as pd
import pytest

from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.tasks.splits import PARTS
from tests.tables import PERIODS, TEST_FROM, VAL_FROM, accounts, imported

pytestmark = pytest.mark.usefixtures("cache")


def named_edges(dataset, stage):
    ids = np.array(dataset.node_ids())[stage.nodes]
    return {frozenset(pair) for pair in ids[np.transpose(stage.arrays.adjacency.nonzero())]}


def first_column(features):
    return features @ np.eye(features.shape[1])[0]


@pytest.mark.parametrize("dated_edges", [False, True])
def test_each_part_has_the_graph_as_it_then_was(tmp_path, dated_edges):
    nodes, edges = accounts()
    joined = nodes.set_index("account")["joined"]
    exists = np.maximum(edges.source.map(joined), edges.target.map(joined))
    flags = ()
    if dated_edges:
        edges["sent"] = np.random.default_rng(0).choice(nodes["joined"], len(edges))
        exists, flags = np.maximum(exists, edges["sent"]), ("--edge-time", "sent")
    imported(tmp_path, "g", nodes, edges, *PERIODS, *flags)
    dataset = open_dataset("g")
    periods = (nodes.joined >= VAL_FROM).astype(int) + (nodes.joined >= TEST_FROM)
    for period, part in enumerate(PARTS):
        assert dataset.nodes(0, part).tolist() == [*nodes.index[periods == period]]
    for stage, end in zip(dataset.graph.stages, (VAL_FROM, TEST_FROM), strict=True):
        assert stage.nodes.tolist() == [*nodes.index[nodes.joined < end]]
        pairs = map(frozenset, edges[exists < end][["source", "target"]].to_numpy())
        assert named_edges(dataset, stage) == {pair for pair in pairs if len(pair) == 2}
    assert [column.name for column in dataset.columns] == ["amount", "device", "region"]
    amounts = first_column(dataset.graph.training.features)
    assert (amounts.mean(), amounts.std(ddof=1)) == pytest.approx((0, 1), abs=1e-5)


def test_by_default_half_trains_and_no_day_is_cut_in_two(tmp_path):
    nodes, edges = accounts(400)
    imported(tmp_path, "g", nodes, edges, "--time", "joined")
    train, val, test = (nodes.joined[open_dataset("g").nodes(0, part)] for part in PARTS)
    assert train.max() < val.min() and val.max() < test.min()
    assert [len(train), len(val), len(test)] == pytest.approx([200, 100, 100], abs=4)


def test_the_spelling_of_the_dates_changes_nothing(tmp_path):
    nodes, edges = accounts()
    imported(tmp_path, "iso", nodes, edges, *PERIODS)
    nodes["joined"] = pd.to_datetime(nodes["joined"]).dt.strftime("%d.%m.%Y")
    imported(tmp_path, "german", nodes, edges, *PERIODS[:3], "01.07.2023", *PERIODS[4:])
    nodes["joined"] = pd.to_datetime(nodes["joined"], dayfirst=True).dt.strftime("%Y%m%d")
    imported(tmp_path, "compact", nodes, edges, *PERIODS)
    assert len({open_dataset(name).fingerprint for name in ("iso", "german", "compact")}) == 1


def test_edges_whose_times_are_in_another_unit_are_refused(tmp_path):
    nodes, edges = accounts()
    tables = nodes.assign(joined=2015 + nodes.index % 9), edges.assign(joined=20160314)
    assert "2015 to 2023" in imported(tmp_path, "g", *tables, "--time", "joined", code=2)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--time joined --split region", "leave out --split"),
        ("--inductive", "needs --split"),
        ("--val-from 2023-05-01", "need --time"),
        ("--time joined --test-from 2031-01-01", "The times run from 2023-01"),
        ("--time joined --test-from 01/02/2023", "--test-from '01/02/2023' is ambiguous"),
        ("--time device", "column 'device'"),
        ("--time joined --edge-time sent", "'sent'"),
        ("--environment account", "different columns"),
    ],
)
def test_bad_flags_are_refused(tmp_path, flags, named):
    assert named in imported(tmp_path, "g", *accounts(), *flags.split(), code=2)
