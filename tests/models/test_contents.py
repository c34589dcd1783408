"""A saved model holds only what its predictions read, and says what that is."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hgss_tune.api import Fidelity, load_model, register, search
from hgss_tune.methods.erm import Erm
from hgss_tune.models import folder
from hgss_tune.storage.graphs.library import open_dataset
from tests.commands import call
from tests.saved_models import arrays_in, kept

FIRST = Path(__file__).parents[1] / "fixtures" / "model-format-1"
TABLES = {name: FIRST / f"{name}.csv" for name in ("nodes", "edges")}
TINY = {"trials": 1, "epochs": 4, "seeds": 2}


@pytest.fixture(scope="module")
def shuffled(tmp_path_factory):
    """The tables of the graph `towns`, in another order."""
    path, nodes = tmp_path_factory.mktemp("towns") / "nodes.csv", pd.read_csv(TABLES["nodes"])
    nodes.assign(role=np.where(nodes["age"] > 40, "sells", "buys")).to_csv(path, index=False)
    flags = "--nodes", path, "--edges", TABLES["edges"], "--id", "user", "--label", "role"
    call("data", "import", "towns", *flags, "--environment", "Home Town")
    nodes.sample(frac=1, random_state=0).to_csv(path, index=False)
    return TABLES | {"nodes": path}


def assert_saved(run, tables, capsys, ids, rows, edges):
    model, _ = run.model(), capsys.readouterr()
    place = model.save(run.path.with_name("model"))
    assert kept(place) == (ids, rows, edges)
    said = capsys.readouterr().err
    words = "ids of 60 nodes", "were training nodes", "labels", "environments", "all of the edges"
    assert [own in said for own in words] == [ids, rows > 0, rows > 1, rows > 2, edges]
    for split in range(2 if rows else 0):
        known = open_dataset("towns").supervision(split, "none", "accuracy")
        whole = [known.train_nodes, known.train_labels, known.environments]
        np.testing.assert_array_equal(arrays_in(place)[f"split {split}"], whole[:rows])
    call("predict", run, "--out", place.with_name("stored.parquet"))
    found = load_model(place).predict(**tables)
    expected = pd.read_parquet(place.with_name("stored.parquet")).set_index("id").loc[found["id"]]
    pd.testing.assert_frame_equal(found.set_index("id"), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("method", "fixed", "ids", "rows", "edges"),
    [
        ("erm@linkx", {}, True, 0, False),
        ("erm@sage", {}, False, 0, False),
        ("erm@trees", {"backbone.label_shares": True, "backbone.least_leaf": 2}, True, 2, True),
        ("erm@trees", {"backbone.label_shares": False, "backbone.least_leaf": 2}, True, 0, False),
        ("flood@gcn", {"method.adapt_steps": 2, "method.adapt_lr": 0.1}, True, 1, False),
        ("flood@gcn", {"method.adapt_steps": 0}, False, 0, False),
        ("canet@linkx", {}, True, 0, False),
        ("sl-dsgcn", {"method.warmup_epochs": 1}, False, 0, False),
    ],
)
def test_each_kind_of_member(shuffled, tmp_path, capsys, method, fixed, ids, rows, edges):
    run = search("towns", method=method, **TINY, set=fixed, out=tmp_path / "run")
    assert_saved(run, shuffled, capsys, ids, rows, edges)


@pytest.mark.parametrize("rows", range(4))
def test_a_plugin_keeps_what_it_reads(shuffled, tmp_path, capsys, registries, rows):
    @register("peeking")
    class Peeking(Erm):
        fidelity = Fidelity.ADAPTED

        def predict(self, stem, wanted):
            data, logits = self.data, super().predict(stem, None).clone()
            regions = 0 if data.environments is None else data.environments[0]
            logits[data.nodes, 0] += sum([1, data.labels, regions][:rows])
            return logits if wanted is None else logits[wanted]

    run = search("towns", method="peeking@mlp", **TINY, out=tmp_path / "run")
    assert_saved(run, shuffled, capsys, True, rows, rows > 0)


def test_saving_the_first_format_again_drops_what_no_member_reads(tmp_path, capsys):
    place = shutil.copytree(FIRST / "model", tmp_path / "model")
    assert kept(place) == (True, 3, True)
    before = load_model(place).predict(**TABLES)
    load_model(place).save(place)
    assert kept(place) == (True, 2, True), "as its trees read the labels"
    assert "the values that occur in the column(s) 'Home Town'" in capsys.readouterr().err
    assert load_model(place).predict(**TABLES).equals(before)


def test_a_linkx_of_the_first_format_loses_its_labels_and_edges(tmp_path):
    whole = folder.load(FIRST / "model")
    record = whole.record.model_copy(update={"members": whole.record.members[2:3]})
    arrays = {**whole.arrays, **arrays_in(FIRST / "model")}
    folder.save(
        replace(whole, record=record, weights=whole.weights[2:3], arrays=arrays), tmp_path, {}
    )
    assert kept(tmp_path) == (True, 3, True)
    before = load_model(tmp_path).predict(**TABLES)
    load_model(tmp_path).save(tmp_path)
    assert kept(tmp_path) == (True, 0, False)
    assert load_model(tmp_path).predict(**TABLES).equals(before)
