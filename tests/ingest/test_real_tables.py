"""Tables as people and their tools save them: the right graph, a warning, or a named refusal."""

import gzip
import io
import resource
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from hgss_tune.api import search
from hgss_tune.errors import InputError
from hgss_tune.graph import GraphArrays, adjacency_from_edges, patterns
from hgss_tune.ingest.tables import file_formats as files
from hgss_tune.ingest.tables.graph_reader import Roles, read_tables
from hgss_tune.ingest.tables.table import Dialect
from hgss_tune.storage.graphs.library import open_dataset
from tests.commands import HGSS_TUNE, call, execute
from tests.files import as_array

SIZE = 30
IDS = np.arange(1, SIZE + 1)
NODES = pd.DataFrame({"id": IDS, "label": np.array([*"abc"])[IDS % 3], "x": (IDS * 7 % 11) / 4})
ARCS = np.array([(n, (n + step - 1) % SIZE + 1) for n in IDS for step in (1, 7)])
EDGES = pd.DataFrame(ARCS, columns=["source", "target"])


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def rows(array, mark=","):
    return "".join(mark.join(map(str, row)) + "\n" for row in array)


@pytest.fixture
def read(tmp_path):
    def read(nodes=NODES, edges=EDGES, dialect=None, **roles):
        paths = []
        for name, given_ in {"edges": edges, "nodes": nodes}.items():
            paths.append(given_ if isinstance(given_, Path) else tmp_path / f"{name}.txt")
            if not isinstance(given_, Path):
                paths[-1].write_text(given_ if isinstance(given_, str) else csv(given_))
        named = Roles(**{"id": "id", "label": "label"} | roles)
        return read_tables(*paths, named, directed=True, dialect=dialect)

    return read


def assert_is_the_graph(raw):
    assert raw.node_ids == [*map(str, IDS)]
    assert (raw.edges.T + 1).tolist() == ARCS.tolist()
    assert [raw.class_names[label] for label in raw.labels] == [*NODES.label]
    scores = (NODES.x - NODES.x.mean()) / NODES.x.std()
    np.testing.assert_allclose(as_array(raw.features)[:, 0], scores, atol=1e-6)


EDGE_FILES = {
    "snap": "# A graph, of May\n# Nodes: 30 Edges: 60\n# FromNodeId\tToNodeId\n" + rows(ARCS, "\t"),
    "konect": "% sym unweighted\n% 60 30 30\n" + rows(ARCS, " "),
    "aligned, with a late comment": rows(ARCS[:9], "   ") + '# "so far\n' + rows(ARCS[9:], " \t"),
    "networkx": "".join(f"{a} {b} {{'weight': {a}, 'kind': 'x y'}}\n" for a, b in ARCS),
    "r": '"from" "to"\n' + "".join(f'"{n + 5}" {a} {b}\n' for n, (a, b) in enumerate(ARCS)),
    "r, unquoted": "u\tv\n" + rows(np.c_[1:61, ARCS], "\t"),
    "floats": csv(EDGES.astype(float)),
    "reversed": csv(EDGES.set_axis(["Source ID", "target_id"], axis=1).iloc[:, ::-1]),
    "an id first": csv(EDGES.assign(id=np.arange(60) % 30 + 1)[["id", "source", "target"]]),
    "neo4j": csv(EDGES.set_axis([":START_ID", ":END_ID"], axis=1).assign(t="x").iloc[:, ::-1]),
    "small weights": rows(np.c_[ARCS, ARCS[:, 0] % 3 + 1]),
    "times called from and to": csv(EDGES.set_axis([*"uv"], axis=1).assign(to=2020, From=2019)),
    "a hashtag first": csv(EDGES.assign(tag=["#ai", "x"] * 30)[["tag", "source", "target"]]),
    "a hashtag on a cell's second line": csv(EDGES.assign(note="hello\n#ai")),
    "a relation between": csv(
        EDGES.assign(r=ARCS[:, 0] % 3 + 1)[["source", "r", "target"]].set_axis(
            ["head", "relation", "tail"], axis=1
        )
    ),
    "neo4j with id spaces": ":END_ID(A),n:int,:START_ID(A)\n"
    + rows(np.c_[ARCS[:, 1], ARCS[::-1, 0], ARCS[:, 0]]),
    "neptune": "~id,~to,~from\n" + rows(np.c_[np.arange(60) % 30 + 1, ARCS[:, ::-1]]),
    "one end with a known name": "note,target,who\n" + rows(np.c_[[99] * 60, ARCS[:, ::-1]]),
    "unknown names and an amount": "payer,payee,amount\n" + rows(np.c_[ARCS, ARCS[::-1, 0]]),
    "a weight first": "weight,u,v\n" + rows(np.c_[[1] * 60, ARCS]),
    "attributes with a header": csv(EDGES.assign(attrs="{}")),
    "csv.writer on Windows": ("# one\n# two\n" + rows(ARCS)).replace("\n", "\r\r\n"),
    "a title with commas": "Friends, May 2024, all\n" + csv(EDGES),
}


@pytest.mark.parametrize("form", EDGE_FILES)
def test_edge_lists(read, form):
    assert_is_the_graph(read(edges=EDGE_FILES[form]))


NODE_FILES = {
    "r": '"id" "label" "x"\n' + "".join(f'"{n}" {n} "{c}" {x}\n' for n, c, x in NODES.values),
    "space after a quote": "id,label,x\n"
    + "".join(f'{n}, "{c}" ,{x}\n' for n, c, x in NODES.values),
    "commas in the header": csv(NODES, sep=";").replace(";x", ";x (a, b, c, d)"),
    "a title that has id": "Sorted by, id\n" + csv(NODES),
    "a comment as header": "# id label x\n" + rows(NODES.values, " "),
    "the header twice": "# id,label,x\n" + csv(NODES),
    "a comment at the end": csv(NODES) + "# 30 rows\n",
}


@pytest.mark.parametrize("form", NODE_FILES)
def test_node_tables(read, form):
    assert_is_the_graph(read(NODE_FILES[form]))


def test_containers(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "both.xlsx") as book:
        EDGES.to_excel(book, sheet_name="links", index=False)
        NODES.to_excel(book, sheet_name="people", startrow=2, startcol=1, index=False)
    assert_is_the_graph(read(tmp_path / "both.xlsx", tmp_path / "both.xlsx"))
    with pytest.raises(InputError, match="sheets 'links', 'people'"):
        read(tmp_path / "both.xlsx", id="user", label="role")

    NODES.to_feather(tmp_path / "n.feather")
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "_SUCCESS").touch()
    for number, part in enumerate((EDGES[:25], EDGES[25:])):
        part.to_parquet(tmp_path / "parts" / f"part-{number}.parquet", index=False)
    assert_is_the_graph(read(tmp_path / "n.feather", tmp_path / "parts"))

    with tarfile.open(tmp_path / "n.tar.gz", "w:gz") as archive:
        for name, text in {"data/._n.csv": "x", "data/n.csv": csv(NODES)}.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    assert_is_the_graph(read(tmp_path / "n.tar.gz"))


def test_typed_tables_get_the_same_checks(read, tmp_path):
    path = tmp_path / "t.parquet"
    for array, message in ((MATRIX, "adjacency matrix"), (ARCS.T, "2 × E")):
        pd.DataFrame(array).rename(columns=str).to_parquet(path)
        with pytest.raises(InputError, match=message):
            read(edges=path)
    NODES.assign(vector=[[1, 2]] * SIZE).to_parquet(path)
    with pytest.raises(InputError, match="'vector' holds lists"):
        read(path)
    assert_is_the_graph(read(path, ignore=["vector"], dialect=Dialect(decimal=",")))
    NODES.to_excel(tmp_path / "n.xlsx", index=False)
    assert_is_the_graph(read(tmp_path / "n.xlsx", dialect=Dialect(decimal=",")))

    (tmp_path / "parts").mkdir()
    NODES[:9].assign(y=None).to_parquet(tmp_path / "parts" / "0.parquet", index=False)
    NODES[9:].assign(y="a", z="b").to_parquet(tmp_path / "parts" / "1.parquet", index=False)
    assert [column.name for column in read(tmp_path / "parts").columns] == [*"xyz"]


def test_flags_settle_what_is_open(read):
    assert_is_the_graph(read(edges=rows(ARCS, ":"), dialect=Dialect(sep=":")))
    assert_is_the_graph(read(edges=rows(np.c_[1:61, ARCS[:, ::-1]]), source="3", target="2"))
    assert_is_the_graph(read(edges="b,a\n" + rows(ARCS[:, ::-1]), source="a", target="b"))
    assert_is_the_graph(read(rows(NODES.values, "\t"), id="1", label="2"))
    assert_is_the_graph(read(id="1", label="2"))
    assert read("1 2 0.5\n2 1 0.7\n3 2 0.1\n4 1 0\n", "1 2\n", id="1", label="2").node_ids == [
        *"1234"
    ]
    spaced = NODES.assign(y="New York")
    assert_is_the_graph(read(spaced, rows(ARCS, " "), dialect=Dialect(sep="space")))
    for decimal, group in (".,", ",."):
        grouped = NODES.assign(x=[f"{1000 * x:,.0f}".replace(",", group) for x in NODES.x])
        with pytest.raises(InputError, match="--decimal"):
            read(csv(grouped, sep=";"))
        assert_is_the_graph(read(csv(grouped, sep=";"), dialect=Dialect(decimal=decimal)))


@pytest.mark.parametrize(
    ("mark", "flags", "first"),
    [
        ("\t", {}, [0, 1]),
        (",", {"source": "1", "target": "2"}, [0, 1]),
        (",", {"source": "0", "target": "1"}, [2, 3]),
    ],
)
def test_a_first_row_of_zero_and_one(read, mark, flags, first):
    raw = read(NODES.assign(id=IDS - 1), rows([[0, 1], [2, 3]], mark), **flags)
    assert raw.edges[:, 0].tolist() == first


MATRIX = adjacency_from_edges(*(ARCS - 1).T, SIZE).toarray().astype(int)
OTHER_LAYOUTS = [
    (rows(ARCS.T), "row 1.*2 × E"),
    (pd.DataFrame(ARCS.T).to_csv(), "row 1.*2 × E"),
    (rows(MATRIX, " "), "row 1.*adjacency matrix"),
    (pd.DataFrame(MATRIX, IDS, IDS).to_csv(), "row 1.*adjacency matrix"),
    (rows(np.c_[IDS, ARCS[:, 1].reshape(-1, 2)]), "row 1.*adjacency list"),
    (
        "# by networkx\n" + "\n".join(nx.generate_adjlist(nx.Graph([*map(tuple, ARCS)]))),
        "row 2.*adjacency list",
    ),
    ("n,u,v\n" + rows(np.c_[1:21, ARCS[:20]]), "row 2.*numbers the edges.*--source"),
    (
        rows(ARCS[:, 1].reshape(-1, 2)[:, [0, 1, 1]] // [2, 1, 1] + [1, 0, 0]),
        "row 1.*adjacency list",
    ),
    (csv(EDGES) + "#N/A,7\n", "row 62.*unknown node"),
    ('u,v,a,b\n1,2,"open,x\n\n1,8,x,x\n2,3,x,close"\n', "row 2.*swallows the rows up to 5"),
    ("weight,from x,y\n" + rows(np.c_[[1] * 60, ARCS]), "where an edge starts.*--source"),
    ("who,friend1,friend2\n" + rows(np.c_[IDS, ARCS[:, 1].reshape(-1, 2)]), "adjacency list"),
    ("buyer,visits,seller\n" + rows(np.c_[ARCS[:, 0], ARCS[::-1]]), "all hold node.*--source"),
    ("buyer,seller,stars\n" + rows(np.c_[ARCS, ARCS[:, 0] % 3 + 1]), "all hold node.*--source"),
    (
        "buyer,item,stars\n" + rows(np.c_[ARCS[:, 0], ARCS[:, 1] + 99, ARCS[:, 0] % 3 + 1]),
        "few values",
    ),
    (
        "buyer,item,note\n" + rows(np.c_[ARCS[:, 0], ARCS[:, 1] + 99, [0] * 60]),
        "no two of the columns",
    ),
    ("30 60\n" + rows(ARCS[::-1], " "), "row 1.*counts the nodes"),
    ("%%MatrixMarket\n30 30 60\n" + rows(np.c_[ARCS, [1] * 60], " "), "row 2.*counts the nodes"),
    ("30\t12\n" + rows(ARCS, "\t"), "row 1.*counts the nodes"),
    ('u,v,note\n1,2,"open\n1,8,x\n2,3,close"\n', "row 2.*swallows the rows up to 4"),
    ("source,target,w\n" + rows(np.c_[1:31, ARCS[:30], [5] * 30]), "row 2.*has 4 cells"),
]


@pytest.mark.parametrize(("edges", "message"), OTHER_LAYOUTS, ids=range(len(OTHER_LAYOUTS)))
def test_other_layouts_are_refused_by_name(read, edges, message):
    with pytest.raises(InputError, match=rf"edges\.txt, .*{message}"):
        read(edges=edges)


@pytest.mark.parametrize("name", ["Mean", "average:", "Durchschnitt"])
def test_a_summary_row_is_refused(read, name):
    with pytest.raises(InputError, match=f"row 32.*'{name}' looks like a row of sums or means"):
        read(f"{csv(NODES)}{name},,1.3\n")


def test_a_node_that_is_only_called_like_a_summary_stays(read, capsys):
    assert read(f"{csv(NODES)}guest,,0.75\n").node_ids[-1] == "guest"
    assert "'guest' has no edge" in capsys.readouterr().err
    words = "id,label,x\ncat,a,1\ndog,b,2\nfox,a,4\nelk,b,9\n"
    assert read(f"{words}mean,,6\n", "cat,dog\n").node_ids[-1] == "mean"
    with pytest.raises(InputError, match="'mean' looks like a row of sums"):
        read(f"{words}mean,,4.0\n", "cat,dog\n")


@pytest.mark.parametrize("word", ["Unknown", "<unk>", "n/a", "no_label", "?", "-1.0", "-999", "99"])
def test_a_class_that_means_none_is_warned_of_and_can_be_blanked(read, capsys, word):
    nodes = NODES.assign(label=np.where(IDS % 5, (IDS % 3).astype(str), word))
    assert word in read(nodes).class_names
    assert capsys.readouterr().err.count("--unlabelled") == 1
    raw = read(nodes, unlabelled=[word.lower().removesuffix(".0")])
    assert raw.class_names == ["0", "1", "2"] and list(raw.labels < 0) == list(IDS % 5 == 0)


@pytest.mark.parametrize(
    ("column", "warning"),
    [
        ([f"u{n}@mail" for n in IDS], "one more id"),
        (IDS[::-1] + 500, "one more id"),
    ],
)
def test_a_copy_of_the_id_is_warned_of(read, capsys, column, warning):
    read(NODES.assign(other=column))
    assert warning in capsys.readouterr().err
    assert_is_the_graph(read(NODES.assign(a=column, b=column), ignore=["a,B"]))
    assert "Warning" not in capsys.readouterr().err


def test_gaps_are_filled_from_the_training_graph_and_marked(read, capsys):
    part = np.where(IDS <= 20, "train", np.where(IDS <= 25, "val", "test"))
    nodes = NODES.assign(
        x=NODES.x.mask(IDS % 7 == 0), late=NODES.x.mask(IDS == 30), part=part, none=np.nan
    )
    raw = read(csv(nodes, na_rep="NA"), split="part", inductive=True)
    _, scores, marks = as_array(raw.features).T
    expected = (nodes.x - nodes.x[:20].mean()) / nodes.x[:20].std()
    np.testing.assert_allclose(scores, expected.fillna(0), atol=1e-6)
    assert list(marks) == list(IDS % 7 == 0)
    said = capsys.readouterr().err
    assert "'x': filled 4 gap" in said and "'late': filled 1 gap" in said and "'none'" in said


@pytest.mark.parametrize(
    "style", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y %H:%M", "%d %b %Y", "%B %d, %Y"]
)
def test_dates_become_numbers_unless_they_are_codes(read, style):
    days = pd.Timestamp("2023-12-25") + pd.to_timedelta(4 * NODES.x, "D")
    nodes = NODES.assign(x=days.dt.strftime(style))
    assert_is_the_graph(read(nodes))
    assert read(nodes, categorical=["x"]).features.shape[1] == 11


def test_a_model_reads_new_gaps_dates_and_ends_as_its_import_did(cache, tmp_path):
    nodes = NODES.assign(
        x=NODES.x.mask(IDS == 3), day=[f"2024-01-{n:02}" for n in IDS], zip=IDS % 2
    )
    paths = {"nodes": tmp_path / "n.csv", "edges": tmp_path / "e.csv"}
    paths["nodes"].write_text(csv(nodes))
    paths["edges"].write_text("b,a\n" + rows(ARCS[:, ::-1]))
    flags = "--id id --label label --source a --target b --directed --categorical zip"
    call(
        "data", "import", "g", "--nodes", paths["nodes"], "--edges", paths["edges"], *flags.split()
    )
    model = search(
        "g", method="erm@dirgnn", trials=1, epochs=3, seeds=1, out=tmp_path / "run"
    ).model()
    paths["nodes"].write_text(
        csv(nodes.assign(day=[f"{n} Jan 2024" for n in IDS]), sep=";", decimal=",")
    )
    pd.testing.assert_frame_equal(model.predict(**paths), model.predict(), atol=1e-6)


def test_a_model_settles_a_few_ambiguous_rows_as_its_import_did(cache, tmp_path, capsys):
    days = [f"{n}/02/2023" if n < 29 else "01/03/2023" for n in IDS]
    nodes = NODES.assign(x=[f"{n}.000" if n < 20 else "900" for n in IDS], day=days, on=IDS > 3)
    paths = {"nodes": tmp_path / "n.csv", "edges": tmp_path / "e.csv"}

    def write(nodes, edges="1,2\n"):
        paths["nodes"].write_text(csv(nodes))
        paths["edges"].write_text(edges)

    write(nodes, csv(EDGES))
    flags = "--id", "id", "--label", "label", "--decimal", ","
    call("data", "import", "g", "--nodes", paths["nodes"], "--edges", paths["edges"], *flags)
    model = search("g", method="erm@mlp", trials=1, epochs=3, seeds=1, out=tmp_path / "run").model()
    write(nodes[:9].assign(on=nodes.on.astype(str).str.lower()))
    pd.testing.assert_frame_equal(model.predict(**paths), model.predict()[:9], atol=1e-6)
    assert "lies far" not in capsys.readouterr().err
    write(nodes[:9].assign(x=10**7))
    model.predict(**paths)
    assert "'x' lies far from training's mean" in capsys.readouterr().err


def test_a_refusal_leaves_the_earlier_import_and_few_edges_get_a_warning(cache, tmp_path):
    (tmp_path / "n").write_text(csv(NODES))
    flags = "data", "import", "g", "--nodes", tmp_path / "n", "--edges", tmp_path / "e"
    flags += "--id", "id", "--label", "label"
    (tmp_path / "e").write_text(csv(EDGES[:4]))
    assert "most nodes have no edge" in call(*flags).stderr
    (tmp_path / "e").write_text(rows(ARCS.T))
    call(*flags, code=2)
    assert open_dataset("g").num_edges == 4


def write_with_pandas(nodes, edges, paths, draw):
    for frame, path in zip((nodes, edges), paths, strict=True):
        mark, index = draw(st.sampled_from(",;\t| ")), draw(st.booleans())
        options = {
            "sep": mark,
            "index": index and mark != " ",
            "quoting": draw(st.sampled_from([0, 1, 2])),
        }
        options |= {"lineterminator": draw(st.sampled_from(["\n", "\r\n"]))}
        frame.to_csv(path, decimal=draw(st.sampled_from(".," if mark == ";" else ".")), **options)


def write_with_networkx(nodes, edges, paths, draw):
    nodes.to_csv(paths[0], index=False)
    graph = nx.from_pandas_edgelist(
        edges.assign(weight=0.5), edge_attr=True, create_using=nx.DiGraph
    )
    data = draw(st.sampled_from([True, False, ["weight"]]))
    nx.write_edgelist(graph, paths[1], delimiter=draw(st.sampled_from(" \t,")), data=data)


def write_with_numpy(nodes, edges, paths, draw):
    for frame, path, forms in zip(
        (nodes, edges), paths, (["%.18e"], ["%.18e", "%d", "%5d"]), strict=True
    ):
        mark = draw(st.sampled_from(" \t,"))
        header = mark.join(frame) if frame is nodes or draw(st.booleans()) else ""
        np.savetxt(path, frame, draw(st.sampled_from(forms)), mark, header=header)


@settings(max_examples=120)
@given(
    st.integers(0, 10**6),
    st.sampled_from([write_with_pandas, write_with_networkx, write_with_numpy]),
    st.data(),
)
def test_random_graphs_come_back_equal(seed, write, data):
    random = np.random.default_rng(seed)
    size = random.integers(6, 40)
    ids = random.permutation(size) + 100
    arcs = random.permutation(np.unique(random.choice(ids, (3 * size, 2)), axis=0))
    nodes = pd.DataFrame({"id": ids, "label": np.arange(size) % 3, "x": random.normal(size=size)})
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "nodes.txt"), Path(folder, "edges.txt")
        write(nodes, pd.DataFrame(arcs, columns=["source", "target"]), paths, data.draw)
        raw = read_tables(*paths[::-1], Roles("id", "label"), directed=True)
    assert raw.node_ids == [*map(str, ids)] and raw.class_names == ["0", "1", "2"]
    assert sorted(ids[raw.edges].T.tolist()) == sorted(arcs.tolist())
    assert list(raw.labels) == list(nodes.label)
    scores = (nodes.x - nodes.x.mean()) / nodes.x.std()
    np.testing.assert_allclose(as_array(raw.features), scores.to_numpy()[:, None], atol=1e-5)


PIECES = [*',;\t "\n\r#%{}01.-e\0é', "\r\n", "id", "label", "source", "target", "NA", "2024-01-05"]


@settings(max_examples=400)
@given(st.data())
def test_only_input_errors_come_out(data):
    texts = [csv(EDGES[:5]), csv(NODES[:9])]
    place = data.draw(st.integers(0, 1))
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(texts[place])))
        end = start + data.draw(st.sampled_from([0, 1, 5, 14, 500]))
        noise = "".join(data.draw(st.lists(st.sampled_from(PIECES), max_size=5)))
        texts[place] = texts[place][:start] + noise + texts[place][end:]
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        for name, text in zip("en", texts, strict=True):
            Path(folder, name).write_bytes(text.encode())
        raw = read_tables(Path(folder, "e"), Path(folder, "n"), Roles("id", "label"))
        assert 0 <= raw.edges.min() <= raw.edges.max() < len(raw.labels) == raw.features.shape[0]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("id,label" + ",x" * 50_000 + "\n", "50,002 columns, and the limit is 50,000"),
        (csv(NODES) + "31,a," + "x" * 140_000, "row 32: a cell is longer than the limit"),
        (csv(NODES) + "x" * 2**25, "longer than 16,777,216 bytes"),
    ],
    ids=["columns", "cell", "line"],
)
def test_limits(read, nodes, message):
    with pytest.raises(InputError, match=message):
        read(nodes)


def test_an_archive_that_unpacks_to_too_much_is_refused_in_little_memory(tmp_path):
    block = gzip.compress((b"1,a," + b"0" * 1019 + b"\n") * 2**16, 1)
    (tmp_path / "n.csv.gz").write_bytes(block * (files.MOST_BYTES // 2**26 + 1))
    command = [*HGSS_TUNE, "data", "import", "g", "--id", "id", "--label", "label"]
    command += ["--nodes", tmp_path / "n.csv.gz", "--edges", "unread"]
    cap = 2 * 10**9
    done = execute(
        command, 2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    )
    assert "2 GB unpacked" in done.stderr


def test_rare_columns_give_the_same_patterns_as_dense_ones(monkeypatch):
    random = np.random.default_rng(0)
    features = (random.random((400, 90)) < np.repeat([0.5, 0.004], [5, 85])) * random.random(90)
    adjacency = adjacency_from_edges(*random.integers(0, 390, (2, 900)), 400)
    arrays = GraphArrays(adjacency, sp.csr_array(features, dtype=np.float32))
    expected = patterns.neighbour_patterns(arrays)
    monkeypatch.setattr(patterns, "_FEW_CELLS", 0)
    monkeypatch.setattr(patterns, "_SPARSE_BLOCK_PRODUCTS", 500)
    assert 5 <= patterns._by_rarity(arrays)[0].shape[1] < 20
    for name, z in patterns.neighbour_patterns(arrays).items():
        np.testing.assert_allclose(z, expected[name], atol=1e-6)
