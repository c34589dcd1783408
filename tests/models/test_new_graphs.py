"""Scoring nodes and graphs that training never saw."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from hgss_tune.api import InputError, load_model, register_pyg, search
from hgss_tune.storage.graphs.library import open_dataset
from tests.commands import call
from tests.pyg_data import made_data

TINY = {"trials": 1, "epochs": 25, "seeds": 1}


def shop(seed=0, size=120, prefix="u"):
    rng = np.random.default_rng(seed)
    sells = np.arange(size) % 2
    nodes = {
        "user": [f"{prefix}{n}" for n in range(size)],
        "role": np.where(sells, "sells", "buys"),
    }
    nodes |= {"age": 30 + 20 * sells + rng.normal(0, 4, size).round(1)}
    nodes |= {"Home Town": rng.choice(["Oslo", "San José", "Lima"], size)}
    ends = np.array(nodes["user"])[rng.integers(0, size, (3 * size, 2))]
    return pd.DataFrame(nodes), pd.DataFrame(ends, columns=["source", "target"])


def saved_as(folder, nodes, edges):
    nodes.to_csv(folder / "nodes.csv", index=False)
    edges.to_csv(folder / "edges.csv", index=False)
    return {"nodes": folder / "nodes.csv", "edges": folder / "edges.csv"}


def imported(name, folder, nodes, edges, *more):
    files = saved_as(folder, nodes, edges)
    flags = "--nodes", files["nodes"], "--edges", files["edges"], "--id", "user", "--label", "role"
    call("data", "import", name, *flags, *more)
    return name


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    methods = "erm@mlp,erm@sage,erm@linkx,erm@trees"
    return search(imported("a-shop", folder, *shop()), method=methods, **TINY, out=folder / "run")


def assert_same(found, expected):
    found, expected = (table.set_index("id").sort_index() for table in (found, expected))
    pd.testing.assert_frame_equal(found, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("backbone", ["sage", "linkx", "trees"])
def test_its_own_tables_in_any_order_give_the_same(run, backbone, tmp_path, capsys):
    model, (nodes, edges) = run.model(method=f"erm@{backbone}"), shop()
    nodes = nodes.sample(frac=1, random_state=0).drop(columns="role").iloc[:, ::-1]
    nodes = nodes.rename(columns={"Home Town": "home_town"}).assign(note="new")
    found = model.predict(**saved_as(tmp_path, nodes, edges[::-1]))
    assert list(found["id"]) == list(nodes["user"])
    assert_same(found, model.predict())
    assert "training labels" not in capsys.readouterr().err


def test_a_no_break_space_makes_no_new_category(run, tmp_path, capsys):
    model, (nodes, edges) = run.model(method="erm@sage"), shop()
    nodes.loc[::2, "Home Town"] = nodes["Home Town"].str.replace(" ", "\u00a0")
    assert nodes["Home Town"].nunique() == 4
    assert_same(model.predict(**saved_as(tmp_path, nodes, edges)), model.predict())
    assert "never saw" not in capsys.readouterr().err
    pasted = open_dataset(imported("pasted", tmp_path, nodes, edges))
    assert pasted.fingerprint == open_dataset("a-shop").fingerprint


@pytest.mark.parametrize(("edges_kept", "warned"), [(0, True), (10, True), (360, False)])
def test_nodes_without_edges_are_scored_with_a_warning(run, edges_kept, warned, tmp_path, capsys):
    nodes, edges = shop(seed=1, prefix="v")
    found = run.model(method="erm@sage").predict(**saved_as(tmp_path, nodes, edges[:edges_kept]))
    assert len(found) == len(nodes)
    assert ("have no edge" in capsys.readouterr().err) == warned


def test_new_nodes_are_encoded_as_in_training_not_by_themselves(run, tmp_path):
    model, (nodes, edges) = run.model(method="erm@mlp"), shop()
    sellers = nodes[(nodes["role"] == "sells") & (nodes["Home Town"] != "Lima")]
    edges = pd.DataFrame({"a": [*sellers["user"][1:]], "b": [*sellers["user"][:-1]]})
    expected = model.predict().query("id in @sellers.user")
    assert_same(model.predict(**saved_as(tmp_path, sellers, edges)), expected)
    sellers = sellers.assign(role=(["a", "b"] * 60)[: len(sellers)])
    assert_same(model.predict(imported("sellers", tmp_path, sellers, edges)), expected)


def test_the_command_scores_another_graph_from_a_run_and_from_a_model(run, tmp_path):
    nodes, edges = shop(1, 80, "v")
    files = saved_as(tmp_path, nodes.drop(columns="role"), edges)
    flags = "--nodes", files["nodes"], "--edges", files["edges"]
    call("export", run, "--method", "erm@sage", "--out", tmp_path / "m")
    table = call("predict", run, "--method", "erm@sage", *flags).stdout
    assert table == call("predict", tmp_path / "m", *flags).stdout
    assert (pd.read_csv(io.StringIO(table))["class"] == nodes["role"]).mean() > 0.8
    assert "use --on" in call("predict", tmp_path / "m", "--dataset", "x", code=2).stderr
    assert "both --nodes and --edges" in call("predict", tmp_path / "m", *flags[:2], code=2).stderr


def test_an_unseen_category_is_reported_and_a_missing_column_refused(run, tmp_path, capsys):
    model, (nodes, edges) = run.model(method="erm@sage"), shop(1)
    blank = model.predict(**saved_as(tmp_path, nodes.replace("Lima", ""), edges))
    for how in (saved_as, lambda *given: {"data": imported("other-shop", *given)}):
        assert_same(model.predict(**how(tmp_path, nodes.replace("Lima", "Bonn"), edges)), blank)
        assert "training never saw: 'Bonn'" in capsys.readouterr().err
        with pytest.raises(InputError, match=r"lacks the column\(s\) 'age'"):
            model.predict(**how(tmp_path, nodes.drop(columns="age"), edges))
    with pytest.raises(InputError, match="'age', 'Home Town', and a Data names none"):
        model.predict(made_data(columns=4))
    renamed = saved_as(tmp_path, nodes.rename(columns={"user": "who"}), edges)
    with pytest.raises(InputError, match="--id"):
        model.predict(**renamed)
    assert len(model.predict(**renamed, id="who")) == 120


@pytest.mark.parametrize(("column", "blank"), [("Home Town", ""), ("Home Town", "NA"), ("age", "")])
def test_a_wholly_blank_column_is_refused_or_in_a_tiny_graph_reported(
    run, tmp_path, capsys, column, blank
):
    model = run.model(method="erm@sage")
    nodes, edges = shop(1)
    for how in (saved_as, lambda *given: {"data": imported("blank-shop", *given)}):
        with pytest.raises(InputError, match=f"'{column}' is wholly blank"):
            model.predict(**how(tmp_path, nodes.assign(**{column: blank}), edges))
    nodes, edges = shop(1, 3)
    model.predict(**saved_as(tmp_path, nodes.assign(**{column: blank}), edges))
    assert f"'{column}' is wholly blank" in capsys.readouterr().err


def test_a_wholly_unseen_column_is_reported(run, tmp_path, capsys):
    nodes, edges = shop(1)
    files = saved_as(tmp_path, nodes.assign(**{"Home Town": "Bonn"}), edges)
    run.model(method="erm@sage").predict(**files)
    assert "the whole column is lost" in capsys.readouterr().err


def test_directed_ends_and_vectors_are_matched_by_name(tmp_path):
    nodes, edges = shop()
    nodes["at"] = [f"[{n % 3}, {n % 7}]" for n in nodes.index]
    edges.columns = ["payer", "payee"]
    name = imported("payments", tmp_path, nodes, edges, "--directed")
    model = search(name, method="erm@dirgnn", **TINY, out=tmp_path / "run").model()
    expected, swapped = model.predict(), edges[["payee", "payer"]]
    assert_same(model.predict(**saved_as(tmp_path, nodes, swapped)), expected)
    assert_same(model.predict(imported("again", tmp_path, nodes, swapped, "--directed")), expected)
    plain = swapped.set_axis(["to", "from"], axis=1)
    assert_same(model.predict(**saved_as(tmp_path, nodes, plain)), expected)
    files = saved_as(tmp_path, nodes, swapped.set_axis(["x", "y"], axis=1))
    with pytest.raises(InputError, match=r"from 'payer' to 'payee'.*--source"):
        model.predict(**files)
    assert_same(model.predict(**files, source="y", target="x"), expected)
    for cell, message in (("[1, 2, 3]", "not have 2"), ("[1]", "not have 2"), ("", "wholly blank")):
        with pytest.raises(InputError, match=message):
            model.predict(**saved_as(tmp_path, nodes.assign(at=cell), edges))
    longer = imported("longer", tmp_path, nodes.assign(at="[1, 2, 3]"), edges, "--directed")
    with pytest.raises(InputError, match="longer than in training"):
        model.predict(longer)


def test_large_numbers_are_scaled_as_in_training(tmp_path):
    data = made_data()
    data.x = 1_700_000_000 + (4 * data.x).long()
    model = search(data, method="erm@mlp", **TINY, out=tmp_path / "run").model()
    model = load_model(model.save(tmp_path / "model"))
    assert_same(model.predict(Data(data.x[:9], data.edge_index[:, :0])), model.predict()[:9])
    with pytest.raises(InputError, match=r"data\.x is missing"):
        model.predict(Data(edge_index=data.edge_index, num_nodes=90))


def test_weights_per_node_refuse_other_edges_under_the_same_ids(run, tmp_path):
    with pytest.raises(InputError, match=r"linkx has weights for each node.*: mlp, .*gcn"):
        run.model(method="erm@linkx").predict(**saved_as(tmp_path, *shop(1)))


def test_trees_find_their_labels_in_a_grown_graph_and_nowhere_else(run, tmp_path, capsys):
    model, (nodes, edges) = run.model(method="erm@trees"), shop()
    more_nodes, more_edges = shop(1, 30, "v")
    grown = pd.concat([more_nodes, nodes]), pd.concat([edges, more_edges])
    model.predict(**saved_as(tmp_path, *grown))
    assert "has 60 of those nodes" in capsys.readouterr().err
    model.predict(**saved_as(tmp_path, *shop(1)))
    assert "has none of those nodes" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["hei@gcn", "erm@trees", "sl-dsgcn", "canet@gat"])
def test_another_data_is_scored_without_its_labels(tmp_path, method):
    fixed = {"train.feature_norm": "standard"}
    model = search(made_data(nodes=300), method=method, **TINY, set=fixed, out=tmp_path).model()
    other = made_data(1, 200)
    found = model.predict(other)
    assert (found["class"].astype(int) == other.y.numpy()).mean() > 0.5
    assert found.equals(model.predict(Data(other.x, other.edge_index)))
    assert len(model.predict(Data(other.x[:1], torch.empty(2, 0, dtype=torch.long)))) == 1
    with pytest.raises(InputError, match=r"has 7 features.*trained on 6"):
        model.predict(made_data(columns=7))


class Sized(torch.nn.Module):
    def __init__(self, in_channels, out_channels, num_nodes, ids="no"):
        super().__init__()
        self.linear, self.size, self.ids = (
            torch.nn.Linear(in_channels, out_channels),
            num_nodes,
            ids,
        )
        rows = {"no": 1, "given": num_nodes, "global": 90}[ids]
        self.table = torch.nn.Embedding(rows, out_channels)

    def forward(self, x, edge_index):
        own = self.table(torch.arange(self.size) % self.table.num_embeddings)
        return self.linear(x) + own + self.linear(x).sum(0) / self.size


@pytest.mark.parametrize("ids", ["no", "given", "global"])
def test_a_module_that_knows_its_graphs_size(tmp_path, registries, capsys, ids):
    register_pyg("sized", {"ids": ids})(Sized)
    model = search(made_data(), method="erm@sized", **TINY, out=tmp_path).model()
    assert "differ from the final runs" not in capsys.readouterr().err
    if ids == "no":
        with torch.inference_mode():
            assert len(model.predict(made_data(1, 200))) == 200
    else:
        with pytest.raises(InputError, match="sized has weights for each node"):
            model.predict(made_data(1))
