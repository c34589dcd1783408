"""Vectors, splits, labels and large numbers as users bring them, and columns that leak."""

import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.utils import from_networkx

from hgss_tune.errors import InputError
from hgss_tune.ingest.columns import Matrix
from hgss_tune.ingest.label_leaks import import_warnings
from hgss_tune.ingest.raw_graph import RawGraph
from hgss_tune.ingest.tables.graph_reader import Roles, read_tables
from hgss_tune.ingest.tables.table import Dialect
from hgss_tune.storage.graphs.imports import import_graph
from hgss_tune.storage.graphs.library import open_dataset
from tests.commands import call
from tests.files import as_array, write_npz
from tests.pyg_data import made_data
from tests.tables import accounts, imported

pytestmark = pytest.mark.usefixtures("cache")

ROWS = np.arange(40)
NODES = pd.DataFrame({"id": ROWS, "label": np.array([*"ab"])[ROWS % 2], "x": ROWS * 7 % 11 / 4})
PART = np.repeat([1, 2, 3], [20, 10, 10])
WORDS = np.array(["", "train", "val", "test"])[PART]


def read_in(folder, nodes, edges="source,target\n0,1\n", sep=",", decimal=None, **roles):
    nodes.to_csv(folder / "n.csv", index=False, sep=sep)
    (folder / "e.csv").write_text(edges)
    named = Roles(**{"id": "id", "label": "label"} | roles)
    return read_tables(folder / "e.csv", folder / "n.csv", named, dialect=Dialect(None, decimal))


@pytest.fixture
def read(tmp_path):
    return lambda *given, **options: read_in(tmp_path, *given, **options)


def scores(values):
    return (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0, ddof=1)


def test_ends_with_unknown_names_are_found_among_other_columns(read):
    raw = read(NODES, "ref,payer,note,payee\n900,0,x,1\n901,2,y,3\n")
    assert raw.edges.tolist() == [[0, 2], [1, 3]]
    assert raw.headings.end_names == ("payer", "payee")


def test_a_negative_place_is_refused(read):
    with pytest.raises(InputError, match=r"no column -1. Places count from 1 to 3"):
        read(NODES.set_axis([*"123"], axis=1), id="2", label="-1")


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.integers(2, 12),
    st.sampled_from([",", ", ", ";", " ", "|"]),
    st.sampled_from(["{}", "[{}]", "({})"]),
    st.sampled_from(",;\t"),
)
def test_vectors_in_a_cell_come_back_equal(seed, width, mark, around, sep):
    values = np.random.default_rng(seed).normal(size=(40, width)).round(2)
    cells = [around.format(mark.join(map(str, row))) for row in values]
    with tempfile.TemporaryDirectory() as folder:
        raw = read_in(Path(folder), NODES.assign(x=cells), sep=sep)
    np.testing.assert_allclose(as_array(raw.features), scores(values), atol=1e-5)


def test_a_pair_of_whole_numbers_needs_a_choice(read):
    pairs = np.c_[ROWS % 7, ROWS % 9 + 10]
    nodes = NODES.assign(x=[f"{a},{b}" for a, b in pairs])
    with pytest.raises(InputError, match="--decimal , and for a vector --vector 'x'"):
        read(nodes)
    np.testing.assert_allclose(read(nodes, vector=["x"]).features, scores(pairs), atol=1e-5)
    for way in ({"decimal": ","}, {"sep": ";"}):
        found = read(nodes, **way).features[:, 0]
        np.testing.assert_allclose(found, scores(pairs @ [1, 0.01]), atol=1e-5)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("1,0", "does not have 3 number"), ("[1 ... 2]", "not a vector"), ("1,x,0", "not a vector")],
)
def test_a_broken_vector_is_refused_and_a_blank_one_is_a_gap(read, cell, message):
    cells = pd.Series([f"{n % 2},{n % 3},{n % 5}" for n in ROWS])
    with pytest.raises(InputError, match=f"row 5, column 'x'.*{message}"):
        read(NODES.assign(x=cells.mask(ROWS == 3, cell)))
    features = read(NODES.assign(x=cells.mask(ROWS == 3, ""))).features
    assert features[3].tolist() == [0, 1] * 3


def test_intervals_and_negative_amounts_are_no_vectors(read):
    assert read(NODES.assign(x=pd.cut(ROWS, 3))).columns[0].kind == "text"
    with pytest.raises(InputError, match="not a plain finite number"):
        read(NODES.assign(x=[f"({n})" for n in ROWS]))


SPLITS = {
    "words": {"fold": WORDS},
    "masks": {f"{word}_mask": word == WORDS for word in ("train", "val", "test")},
    "numbers": {"is_train": 1 * (PART == 1), "Valid": 1.0 * (PART == 2), "test": PART // 3},
}


@pytest.mark.parametrize("form", SPLITS)
def test_a_split_in_the_table_is_used_and_is_no_feature(read, form):
    nodes = NODES.assign(**SPLITS[form])
    raw = read(nodes)
    assert raw.splits.tolist() == [PART.tolist()]
    assert [column.name for column in raw.columns] == ["x"]
    assert read(nodes, ignore=[*SPLITS[form]]).splits is None
    both = nodes.assign(other=WORDS[::-1])
    with pytest.raises(InputError, match="several splits"):
        read(both)
    raw = read(both, split="other")
    assert raw.splits[0, 0] == 3 and raw.features.shape[1] == 1


def test_columns_that_only_resemble_a_split_stay_features(read):
    nodes = NODES.assign(is_valid=ROWS % 2, by=["train", "bus"] * 20, env=["dev", "test"] * 20)
    raw = read(nodes)
    assert raw.splits is None and len(raw.columns) == 4


def test_nodes_outside_a_tables_split(read):
    outside = ROWS % 5 == 0
    nodes = NODES.assign(label=NODES.label.mask(outside, "c"), split=np.where(outside, "NA", WORDS))
    assert read(nodes).class_names == ["a", "b"]
    masks = {name: mask | outside for name, mask in SPLITS["masks"].items()}
    with pytest.raises(InputError, match=r"row 2.*must not overlap"):
        read(NODES.assign(**masks))
    raw = read(NODES.assign(label=NODES.label.mask(outside, ""), **masks))
    assert (raw.splits[0] == PART)[~outside].all()


def with_split(data, form="{}_mask", convert=lambda mask: mask):
    for part, word in enumerate(("train", "val", "test"), start=1):
        data[form.format(word)] = convert(torch.tensor(part == PART))
    return data


@pytest.mark.parametrize("convert", [torch.nonzero, lambda mask: [*np.flatnonzero(mask)]])
def test_a_split_as_node_numbers(convert):
    import_graph("masks", with_split(made_data(nodes=40)))
    import_graph("numbers", with_split(made_data(nodes=40), "{}_idx", convert))
    assert open_dataset("numbers").fingerprint == open_dataset("masks").fingerprint


@pytest.mark.parametrize(
    ("extra", "message"),
    [({"train_idx": [0]}, "val_mask is missing"), ({"split_idx": {}}, "looks like a split")],
)
def test_half_a_split_is_not_passed_over(extra, message):
    with pytest.raises(InputError, match=message):
        import_graph("g", made_data().update(extra))


@pytest.mark.parametrize(("value", "masked"), [(2, False), (-100, False), (-1, True)])
def test_nodes_outside_a_datas_task(value, masked):
    outside = torch.tensor(ROWS % 5 == 0)
    data = with_split(made_data(nodes=40), convert=lambda mask: mask.where(~outside, masked))
    data.y = torch.tensor(ROWS % 2).where(~outside, value)
    import_graph("g", data, metric="roc-auc")
    dataset = open_dataset("g")
    assert dataset.num_classes == 2 and len(dataset.supervision(0).train_nodes) == 16


def test_attributes_outside_x_are_named(capsys):
    graph = nx.cycle_graph(40)
    nx.set_node_attributes(graph, {n: {"y": n % 2, "age": 1.5 * n} for n in graph})
    import_graph("g", from_networkx(graph))
    assert "Warning: not used: data.age." in capsys.readouterr().err


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_large_numbers_keep_their_differences(form):
    values = np.c_[ROWS % 2, 1_700_000_000 + ROWS, 10**6 + ROWS]
    column = Matrix.fitted(form(values))
    encoded = column.encode(form(values))
    expected = np.c_[values[:, 0], scores(ROWS), values[:, 2]]
    np.testing.assert_allclose(as_array(encoded), expected, atol=1e-6)
    assert (as_array(column.decode(encoded)).round() == values).all()


def test_an_npz_whose_numbers_would_be_lost_is_refused(tmp_path):
    path = write_npz(tmp_path / "g.npz", node_features=1_700_000_000 + np.arange(80)[:, None])
    with pytest.raises(InputError, match=r"column 0.*32 bits"):
        open_dataset(path)


@pytest.mark.parametrize(
    "values", [np.random.default_rng(0).random(80).round(3), np.arange(80) % 25 * 50 + 99]
)
def test_a_quantity_is_refused(read, tmp_path, values):
    nodes, data = pd.DataFrame({"id": range(80), "label": values}), made_data(nodes=80)
    data.y = torch.tensor(values)
    for attempt in (
        lambda: read(nodes),
        lambda: read(nodes.assign(label=[f"{v} €".replace(".", ",") for v in values]), sep=";"),
        lambda: import_graph("g", data),
        lambda: open_dataset(write_npz(tmp_path / "g.npz", node_labels=values)),
    ):
        with pytest.raises(InputError, match="looks like a quantity"):
            attempt()
    assert len(read(nodes, categorical=["label"]).class_names) == len({*values})


@pytest.mark.parametrize(
    "names",
    [
        [*range(30), 999],
        [*range(1990, 2020)],
        [0.5 * n for n in range(11)],
        ["Portland, OR", "Portland, ME", "Salem, OR"],
        ["New York", "York"],
    ],
)
def test_these_are_classes(read, names):
    nodes = pd.DataFrame({"id": range(3 * len(names)), "label": names * 3})
    assert len(read(nodes).class_names) == len(names)


@pytest.mark.parametrize(
    "names",
    [["a", "b", "a;b"], ["a|b", "b|c"], ["['a']", "['a', 'b']"], ["1", "1 4"], ["3", "3,4,5"]],
)
def test_several_labels_in_a_cell_are_refused(read, names):
    nodes = NODES.assign(label=np.resize(names, 40))
    with pytest.raises(InputError, match=r"looks like several labels.*--categorical=label"):
        read(nodes)
    assert len(read(nodes, categorical=["label"]).class_names) == len(names)


def warnings_of(features, labels):
    splits = np.resize([1, 1, 2, 3], (1, len(labels)))
    return import_warnings(RawGraph(np.empty((2, 0)), features, labels), splits)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_leak_is_found_among_many_unnamed_columns(form):
    random = np.random.default_rng(0)
    labels = random.integers(0, 5, 400)
    words = random.random((400, 3000)) < 0.02 + 0.3 * (np.arange(3000) % 50 == labels[:, None])
    assert not warnings_of(form(words), labels)
    for leak, named in (
        (labels * 3 % 5, "column 3000 of"),
        (np.exp(labels + random.random(400)), "column 3000 of"),
        (np.eye(5)[labels], "columns 3000, 3001, 3002, 3003, 3004 of"),
    ):
        [warning] = warnings_of(form(np.c_[words, leak]), labels)
        assert named in warning


def test_the_check_reads_no_test_label_and_tiny_classes_raise_no_alarm():
    labels, tests = np.arange(400) % 3, np.arange(400) % 4 == 3
    assert warnings_of(labels[:, None], np.where(tests, np.arange(400) // 4 % 3, labels))
    noise = np.random.default_rng(0).normal(size=(400, 3))
    assert not warnings_of(noise, np.arange(400) % 398)


def test_warnings_are_printed_stored_and_kept_by_a_combination(tmp_path):
    nodes, edges = accounts(200)
    np.save(tmp_path / "x.npy", np.c_[nodes.amount, nodes.kind == "fraud"])
    leaky = nodes.assign(verdict=nodes.kind.str.upper())
    said = imported(tmp_path, "a", leaky, edges, "--features", tmp_path / "x.npy")
    of_table, of_matrix = open_dataset("a").warnings
    assert "'verdict' all but gives" in of_table and "column 1 of the feature" in of_matrix
    assert f"Warning: {of_table}\nWarning: {of_matrix}\n" in said
    clean = accounts(200, 1)[0].assign(verdict="FRAUD")
    imported(tmp_path, "b", clean, edges, "--features", tmp_path / "x.npy")
    assert not open_dataset("b").warnings
    call("data", "combine", "both", "--train", "a", "--test", "b")
    assert open_dataset("both").warnings == [f"In a: {of_table}", f"In a: {of_matrix}"]

    data = made_data(nodes=200)
    data.x[:, 4] = data.y
    import_graph("c", data)
    assert "column 4 of" in open_dataset("c").warnings[0]


def test_a_combination_matches_the_ends_by_name(tmp_path):
    imported(
        tmp_path, "a", accounts(40)[0], accounts(40)[1].set_axis([*"pq"], axis=1), "--directed"
    )
    nodes, edges = accounts(40, 1)
    edges, prints = edges.set_axis([*"pq"], axis=1), set()
    for table in (edges, edges[[*"qp"]]):
        imported(tmp_path, "b", nodes, table, "--directed")
        call("data", "combine", "both", "--train", "a", "--test", "b")
        prints.add(open_dataset("both").fingerprint)
    assert len(prints) == 1
