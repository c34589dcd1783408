"""A graph that the first release imported must open, whole, in every later one."""

import json
import shutil
from pathlib import Path

from hgss_tune.datasets.holdout import Holdout
from hgss_tune.storage.graphs.library import open_dataset
from tests.commands import call


def test_an_import_of_format_1_opens_and_trains(tmp_path, monkeypatch):
    stored = Path(__file__).parents[1] / "fixtures" / "cache-format-1"
    monkeypatch.setenv("HGSS_DATA_DIR", str(shutil.copytree(stored, tmp_path / "cache")))
    pets = open_dataset("pets")
    labels, names = Holdout(pets).labels, [*pets.class_names(), None]
    kinds = {node: names[label] for node, label in zip(pets.node_ids(), labels, strict=True)}
    assert kinds == {f"n{i}": ["cat", "dog"][i % 2] for i in range(11)} | {"n11": None}
    assert (pets.graph.adjacency.nnz, pets.graph.features.shape) == (24, (12, 4))
    training = {pets.node_ids()[node] for node in pets.supervision(0).train_nodes}
    assert training == {"n0", "n1", "n6", "n7"}
    result = call("train", "--dataset", "pets", "--method", "hei", "--epochs", 2, "--json")
    assert json.loads(result.stdout)["epochs"] == 2


def test_graphs_of_format_2_open_train_and_combine(tmp_path, monkeypatch):
    stored = Path(__file__).parents[1] / "fixtures" / "cache-format-2"
    monkeypatch.setenv("HGSS_DATA_DIR", str(shutil.copytree(stored, tmp_path / "cache")))
    dated, joined = open_dataset("dated"), open_dataset("joined")
    assert [stage.arrays.num_nodes for stage in dated.graph.stages] == [8, 16]
    assert [column.name for column in dated.columns] == ["amount", "device"]
    assert list(dated.environments.names) == ["east", "north", "south"]
    assert list(joined.test_graphs.names) == ["away"]
    for name, method in (("dated", "groupdro"), ("joined", "hei")):
        result = call("train", "--dataset", name, "--method", method, "--epochs", 2, "--json")
        assert json.loads(result.stdout)["test"] is not None
    call("data", "combine", "again", "--train", "home", "--test", "away")
    assert open_dataset("again").fingerprint == joined.fingerprint
