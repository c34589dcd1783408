import bz2
import csv
import gzip
import io
import lzma
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from hgss_tune.datasets.holdout import Holdout
from hgss_tune.errors import InputError
from hgss_tune.ingest.tables.graph_reader import Roles, read_tables
from hgss_tune.storage.graphs.imports import add_import
from tests.files import as_array

NODES = """user id,label,age,score,city,part
007,cat,23,1.5,Zürich,train
7,dog,31,-0.25,Oslo,train
José,cat,45,1200.75,,val
NA,NA,19,3.5,Oslo,test
eve,,52,0.125,Oslo,
"""
EDGES = "source,target\n007,7\n7,José\nNA,eve\n7,007\neve,eve\n"


@pytest.fixture
def read(tmp_path):
    def read(nodes=NODES, edges=EDGES, suffix=".csv", features=None, directed=False, **roles):
        paths = tmp_path / f"edges{suffix}", tmp_path / f"nodes{suffix}"
        for path, content in zip(paths, (edges, nodes), strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        named = Roles("user id", "label", **{"split": "part"} | roles)
        return read_tables(*paths, named, features, directed)

    return read


def contents(raw):
    arrays = raw.edges, as_array(raw.features), raw.labels, raw.splits
    return [raw.node_ids, raw.class_names, *(array.tolist() for array in arrays)]


def frame(text):
    types = {"user id": str, "source": str, "target": str}
    return pd.read_csv(io.StringIO(text), dtype=types, keep_default_na=False, na_values=[""])


def test_clean_tables(read, cache, capsys):
    raw = read()
    numbers = frame(NODES)[["age", "score"]]
    age, score = ((numbers - numbers.mean()) / numbers.std()).to_numpy().T
    expected = np.column_stack([age, [0, 1, 0, 1, 1], [1, 0, 0, 0, 0], score])
    np.testing.assert_allclose(as_array(raw.features), expected, atol=1e-6)
    assert raw.edges.tolist() == [[0, 1, 3, 1, 4], [1, 2, 4, 0, 4]]

    dataset = add_import("pets", raw, "accuracy")
    assert dataset.node_ids() == ["007", "7", "José", "NA", "eve"]
    assert dataset.class_names() == ["NA", "cat", "dog"]
    assert Holdout(dataset).labels.tolist() == [1, 2, 1, 0, -1]
    assert dataset.supervision(0).train_nodes.tolist() == [0, 1]
    said = capsys.readouterr().err
    assert "1 duplicate edges" in said and "1 self-loops" in said
    assert "'NA' counts as a class" in said


def header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


SAVED_AS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "header spelling": header(lambda line: line.upper().replace(" ", "_").replace(",", " , ")),
    "padded cells": lambda text: text.replace(",", " , "),
    "empty rows": lambda text: "\n,,\n" + text.replace("\n", "\n\n,\n  \n"),
    "trailing delimiters": lambda text: text.replace("\n", ",,\n"),
    "title": lambda text: "sep=,\nExport of May\n\n" + text,
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "pandas index": lambda text: frame(text).to_csv(),
    "all quoted": lambda text: frame(text).to_csv(index=False, quoting=csv.QUOTE_ALL),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_tables_as_people_save_them(read, form):
    save, clean = SAVED_AS[form], contents(read())
    assert contents(read(nodes=save(NODES))) == clean
    assert contents(read(edges=save(EDGES))) == clean


def test_the_order_of_node_columns_does_not_matter(read):
    assert contents(read(frame(NODES).iloc[:, ::-1].to_csv(index=False))) == contents(read())


def zipped(text):
    file = io.BytesIO()
    frame(text).to_csv(file, index=False, compression={"method": "zip", "archive_name": "t.csv"})
    return file.getvalue()


CONTAINERS = {
    ".csv.gz": lambda text: gzip.compress(text.encode()),
    ".csv.bz2": lambda text: bz2.compress(text.encode()),
    ".csv.xz": lambda text: lzma.compress(text.encode()),
    ".csv.zst": lambda text: pa.compress(text.encode(), "zstd", asbytes=True),
    ".zip": zipped,
    ".parquet": lambda text: frame(text).set_axis([9, 4, 7, 1, 0]).to_parquet(),
    ".parquet.gz": lambda text: frame(text).to_parquet(compression="gzip"),
    ".pq.gz": lambda text: gzip.compress(frame(text).to_parquet()),
}


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_compression_and_parquet(read, suffix):
    nodes, edges = map(CONTAINERS[suffix], (NODES, EDGES))
    assert contents(read(nodes, edges, suffix)) == contents(read())
    with pytest.raises(InputError, match=r"Cannot read .*nodes"):
        read(nodes[:-12], edges, suffix)


@pytest.mark.parametrize(
    ("node_index", "edge_index", "drop"),
    [("user id", "u", True), (["user id", "part"], ["u", "v"], True), ("user id", "u", False)],
)
def test_a_pandas_index_in_parquet_is_the_first_column(read, node_index, edge_index, drop):
    nodes = frame(NODES).set_index(node_index, drop=drop)
    edges = frame(EDGES).set_axis(["u", "v"], axis=1).assign(weight=7, year=7)
    files = nodes.to_parquet(), edges.set_index(edge_index, drop=drop).to_parquet()
    assert contents(read(*files, ".parquet")) == contents(read())


def test_parquet_ids_that_pandas_stores_as_a_range(read):
    nodes = pd.DataFrame({"label": [1, None, 0]}, pd.RangeIndex(5, 8, name="user id"))
    edges = pd.DataFrame([[5.0, 7], [6, 5]])
    raw = read(nodes.to_parquet(), edges.to_parquet(), ".parquet", split=None)
    assert (raw.node_ids, raw.class_names) == (["5", "6", "7"], ["0", "1"])
    assert (raw.labels.tolist(), raw.edges.tolist()) == ([1, -1, 0], [[0, 1], [2, 0]])


def test_among_decimal_commas_the_grouped_number_is_the_one_named(read):
    with pytest.raises(InputError, match=r"row 4, column 'score': '1\.200,75'"):
        read(SAVED_AS["decimal commas"](NODES).replace("1200", "1.200"))


def test_tiny_numbers_standardise_like_any_others(read):
    nodes = frame(NODES).assign(age=lambda table: table.age * 1e-200).to_csv(index=False)
    np.testing.assert_allclose(as_array(read(nodes).features), as_array(read().features), 1e-6)


def test_edges_without_a_header_lose_nothing(read):
    assert contents(read(edges=EDGES.partition("\n")[2])) == contents(read())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\nNA,", "\n\n7,", "row 6, column 'user id': '7' is a duplicate id, first used in row 3"),
        ("José,", ",", "row 4, column 'user id': '' is blank"),
        (",45,", ",inf,", "row 4, column 'age': 'inf' is not a plain finite number"),
        (",45,1200.75", ",45", "row 4: .* has 5 cells"),
        (",45,", ",1e999,", "row 4, column 'age': '1e999'"),
        (",45,", ",forty,", "row 4, column 'age': 'forty'"),
        (",45,", ',"1,045",', "row 4, column 'age': '1,045' may hold a decimal mark"),
        ("1200.75", '"1,200.75"', "row 4, column 'score': '1,200.75'"),
        ("1200.75", "1200,75", "row 4: .* has 7 cells"),
        ("Zürich", '"Zürich', "row 2: a quotation mark"),
        (",val", ",train/val", "row 4, column 'part': 'train/val' is not train"),
        (",val", ",test", "no labelled node is in the validation part"),
        ("label,", "class,", "no columns named 'label'. Its columns are 'user id', 'class'"),
        ("age,", "label,", "2 columns named 'label'"),
        ("eve,", NODES.partition("\n")[0] + "\neve,", "row 6.* repeats the header"),
        ("Oslo,\n", "Oslo,\nTotal,,170,1205,,\n", "row 7.*'Total' looks like a row of sums"),
        ("Oslo,\n", "Oslo,\nTotal,4,170,1205,,\n", "row 7.*'Total' looks like a row of sums"),
        (NODES.partition("\n")[2], "", "no nodes"),
        (NODES, "\n", "is empty"),
    ],
)
def test_bad_node_tables(read, old, new, message):
    with pytest.raises(InputError, match=f"nodes.csv.*{message}"):
        read(NODES.replace(old, new))


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (EDGES + "\neve,zed\n", "row 8, column 'target': 'zed' is an unknown node"),
        (EDGES + "eve,\n", "row 7, column 'target': '' is an unknown node"),
        ("zed,eve\n7,007\n", "row 1.*'zed' is an unknown node"),
        ("eve,\n7,007\n", "row 1.*'' is an unknown node"),
        (",eve,7\n7,007,7\n", "row 1.*'' is an unknown node"),
        ("1.0,2.0\n7,007\n", "row 1.*'1.0' is an unknown node"),
        ("source:target\n7:007\n", "needs two columns.*--sep"),
        ("source,target\n", "no edges"),
        ("payer,payee,sum\n", "no edges"),
    ],
)
def test_bad_edge_tables(read, edges, message):
    with pytest.raises(InputError, match=f"edges.csv.*{message}"):
        read(edges=edges, directed=True)


def test_pandas_default_header_after_its_row_numbers(read):
    edges = pd.DataFrame([[2, 0], [1, 2]]).to_csv()
    raw = read("user id,label\n0,a\n1,b\n2,a\n", edges, split=None)
    assert raw.edges.tolist() == [[2, 1], [0, 2]]


def test_a_first_row_that_may_be_an_edge_or_a_header_is_refused(read):
    with pytest.raises(InputError, match="may be an edge, or the header"):
        read("user id,label\n0,a\n1,b\n2,a\n", "0,1\n1,2\n", split=None)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named(read, encoding):
    with pytest.raises(InputError, match=r"nodes\.csv, row \d: this is not UTF-8"):
        read(NODES.encode(encoding))


def test_one_class(read):
    with pytest.raises(InputError, match=r"nodes.csv, column 'label' \(row 2: 'cat'\).*one class"):
        read(NODES.replace("dog", "cat").replace("NA,NA", "NA,"), split=None, ignore=["part"])


@pytest.mark.parametrize(
    ("row", "message"),
    [("{0},{1},name{0}", "'other' has 20,001 different values"), ("{0},c{0},a", "20,001 classes")],
)
def test_limits(read, row, message):
    rows = "\n".join(row.format(node, node % 2) for node in range(20_001))
    with pytest.raises(InputError, match=message):
        read(f"user id,label,other\n{rows}", split=None)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_feature_file_is_appended_as_it_is(read, tmp_path, sparse):
    path = tmp_path / ("x.npz" if sparse else "x.npy")

    def with_features(matrix):
        sp.save_npz(path, sp.coo_matrix(matrix)) if sparse else np.save(path, matrix)
        return as_array(read(features=path).features)

    extra = np.eye(5, 3) * 7
    assert np.array_equal(with_features(extra), np.hstack([as_array(read().features), extra]))
    with pytest.raises(InputError, match="each of the 5 nodes"):
        with_features(extra[:4])
    extra[3, 1] = np.nan
    with pytest.raises(InputError, match=rf"{path.name}, row 3, column 1.*nan"):
        with_features(extra)


# A cell with a line break and a separator may be two rows between stray quotes, and is refused.
WORDS = st.text(st.sampled_from("a0é中\0 ,;\t|\"'#\n\\-."), min_size=1, max_size=6).filter(
    lambda word: word == word.strip() and not ("\n" in word and {*word} & {*",;\t"})
)


@given(st.lists(WORDS, min_size=2, max_size=8, unique=True), st.sampled_from(",;\t"))
def test_any_ids_and_labels_survive(words, delimiter):
    tables = {
        "edges": [("source", "target"), *zip(words, words[::-1], strict=True)],
        "nodes": [("id", "label"), *zip(words, words[::-1], strict=True)],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in tables.items():
            with Path(folder, name).open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, delimiter=delimiter).writerows(rows)
        raw = read_tables(Path(folder, "edges"), Path(folder, "nodes"), Roles("id", "label"))
    assert raw.node_ids == words
    assert [raw.class_names[label] for label in raw.labels] == words[::-1]
    assert raw.edges.tolist() == [list(range(len(words))), list(range(len(words)))[::-1]]
