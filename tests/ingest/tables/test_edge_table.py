import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hgss_tune.errors import InputError
from hgss_tune.storage.graphs.library import open_dataset
from tests.commands import call
from tests.ingest.samples import (
    ARCS,
    EDGES,
    IDS,
    MATRIX,
    NODES,
    PET_EDGES,
    PLAIN,
    assert_is_the_graph,
    contents,
    csv,
    rows,
)
from tests.tables import accounts, imported

pytestmark = pytest.mark.usefixtures("cache")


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


def test_edges_without_a_header_lose_nothing(read_pets):
    assert contents(read_pets(edges=PET_EDGES.partition("\n")[2])) == contents(read_pets())


def test_ends_with_unknown_names_are_found_among_other_columns(read_plain):
    raw = read_plain(PLAIN, "ref,payer,note,payee\n900,0,x,1\n901,2,y,3\n")
    assert raw.edges.tolist() == [[0, 2], [1, 3]]
    assert raw.headings.end_names == ("payer", "payee")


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


def test_pandas_default_header_after_its_row_numbers(read_pets):
    edges = pd.DataFrame([[2, 0], [1, 2]]).to_csv()
    raw = read_pets("user id,label\n0,a\n1,b\n2,a\n", edges, split=None)
    assert raw.edges.tolist() == [[2, 1], [0, 2]]


def test_a_first_row_that_may_be_an_edge_or_a_header_is_refused(read_pets):
    with pytest.raises(InputError, match="may be an edge, or the header"):
        read_pets("user id,label\n0,a\n1,b\n2,a\n", "0,1\n1,2\n", split=None)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (PET_EDGES + "\neve,zed\n", "row 8, column 'target': 'zed' is an unknown node"),
        (PET_EDGES + "eve,\n", "row 7, column 'target': '' is an unknown node"),
        ("zed,eve\n7,007\n", "row 1.*'zed' is an unknown node"),
        ("eve,\n7,007\n", "row 1.*'' is an unknown node"),
        (",eve,7\n7,007,7\n", "row 1.*'' is an unknown node"),
        ("1.0,2.0\n7,007\n", "row 1.*'1.0' is an unknown node"),
        ("source:target\n7:007\n", "needs two columns.*--sep"),
        ("source,target\n", "no edges"),
        ("payer,payee,sum\n", "no edges"),
    ],
)
def test_bad_edge_tables(read_pets, edges, message):
    with pytest.raises(InputError, match=f"edges.csv.*{message}"):
        read_pets(edges=edges, directed=True)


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
