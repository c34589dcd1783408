"""`data import --time`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.errors import InputError
from hgss_tune.ingest.tables.dates import read_times
from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.tasks.splits import PARTS
from tests.tables import PERIODS, TEST_FROM, VAL_FROM, accounts, imported

pytestmark = pytest.mark.usefixtures("cache")

SPELLINGS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%-d/%-m/%Y", "%-m/%-d/%y", "%d.%m.%y"),
    *("%d %B %Y", "%B %-d, %Y", "%d-%b-%Y", "%d-%b-%y", "%a, %d %b %Y %H:%M:%S GMT"),
    *(
        "%m/%d/%Y %I:%M %p",
        "%d/%m/%Y %H:%M",
        "%a %d/%m/%Y",
        "%H:%M %d/%m/%Y",
        "%d %m %Y",
        "%A, %B %d, %Y",
    ),
]


def times(*cells):
    column = pd.Series(cells, dtype="string[pyarrow]")

    def refuse(bad, problem):
        if bad.any():
            raise InputError(f"{column[bad].iloc[0]!r} {problem}")

    return read_times(column, refuse)


def dates(*cells):
    found = times(*cells)
    return [*map(found.text, found.values)]


@pytest.mark.parametrize("spelling", SPELLINGS)
@given(st.lists(st.integers(0, 3000), max_size=6))
def test_dates_as_people_write_them(spelling, offsets):
    # The first two tell the day from the month, and from a year of two digits.
    days = pd.Timestamp("2016-01-31") + pd.to_timedelta([0, 1, *offsets], "D")
    assert dates(*days.strftime(spelling)) == [*days.strftime("%Y-%m-%d")]


@pytest.mark.parametrize(
    ("cells", "read"),
    [
        (["2019", "2021"], ["2019", "2021"]),
        (["1700000000", "1.5"], ["1700000000", "1.5"]),
        (["202303", "202011"], ["202303", "202011"]),
        (["42005", "42006"], ["42005", "42006"]),
        (["20240331", "20231201"], ["20240331", "20231201"]),
        (["2024-03", "Jan 2023", "11/2022"], ["2024-03-01", "2023-01-01", "2022-11-01"]),
        (["10.2023", "1.2024"], ["2023-10-01", "2024-01-01"]),
        (["2023Q4", "Q1 2024"], ["2023-10-01", "2024-01-01"]),
        (["2024-01-01T00:30:00+02:00", "2024-01-01"], ["2023-12-31 22:30:00", "2024-01-01"]),
        (["01/01/2024", "02/02/2024"], ["2024-01-01", "2024-02-02"]),
        (["1650-05-01", "2024-02-29"], ["1650-05-01", "2024-02-29"]),
    ],
)
def test_other_times(cells, read):
    assert dates(*cells) == read


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        (["01/02/2024", "03/04/2024"], "'01/02/2024' is ambiguous: no row tells the day from"),
        (["2024-05-13", "03/04/2024"], "'03/04/2024' is ambiguous"),
        (["13/02/2024", "02/13/2024"], "'02/13/2024' has its day and its month in another order"),
        (["23/01/02", "24/03/28"], "may be the year"),
        (["21/03/01", "23/12/01"], "may be the year"),
        (["03 04 2023", "Mon 05/06/2023"], "'03 04 2023' is ambiguous"),
        (["on 14/03/2023", "on 03/04/2023"], "is not a date"),
        (["14 Mar 09:30", "2 Jul 11:00 +0200"], "is not a date"),
        (["140323", "030423"], "without separators"),
        (["032023", "112022"], "without separators"),
        (["2023.2", "2023.11"], "may hold a month"),
        (["31032024", "01042024"], "without separators"),
        (["2024-01-01", "2023-02-29"], "'2023-02-29' is not a date"),
        (["2024-01-01", "March 5"], "'March 5' is not a date"),
        (["2024-01-01", "today"], "'today' is not a date"),
        (["2024-01-01", "3/4"], "no year"),
        (["2024-01-01", ""], "is blank"),
    ],
)
def test_what_could_be_misread_is_refused(cells, named):
    with pytest.raises(InputError, match=named):
        times(*cells)


def named_edges(dataset, stage):
    ids = np.array(dataset.node_ids())[stage.nodes]
    return {frozenset(pair) for pair in ids[np.transpose(stage.arrays.adjacency.nonzero())]}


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


def first_column(features):
    return features @ np.eye(features.shape[1])[0]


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
