"""What `train.batch_size = auto` becomes, for the memory that there is."""

import re
import shlex

import pytest
import torch
from torch import nn
from torch_geometric.nn import GraphSAGE

from benchmarks.local_slurm import SCRIPT
from hgss_tune.api import InputError, register_pyg, search
from hgss_tune.estimators.batched_network import BatchedNetwork
from hgss_tune.estimators.memory import Memory
from hgss_tune.execution import workers
from hgss_tune.execution.hardware import GB, Node, Resources, hardware_of
from hgss_tune.execution.packing import needed_bytes
from hgss_tune.options import Request
from hgss_tune.settings import BATCH_SIZE, WIDTH
from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.storage.runs.folder import RunFolder
from hgss_tune.tuning import footprints
from hgss_tune.tuning.fitting import fitted
from hgss_tune.tuning.plan import new_studies
from hgss_tune.tuning.requested_studies import requested_studies
from hgss_tune.tuning.sketch import Like
from tests.commands import call, write_npz

POKEC = Like(nodes=1_632_803, edges=22_301_964, features=65).sketch("pokec")


def gpus(gigabytes):
    return hardware_of([Node(64, 500 * GB, 8, gigabytes * GB)], Resources())


def studies_on(dataset, *methods):
    request = Request(dataset=(dataset.name,), method=methods)
    return new_studies(request, requested_studies(request, []), {dataset.name: dataset})


def size_at(study, width):
    return study.settled(study.start | {WIDTH: width})[1].get(BATCH_SIZE)


@pytest.mark.parametrize("methods", [("erm@linkx", "hei@linkx"), ("erm@anp", "inpl@anp")])
def test_pokec_keeps_every_width_on_small_cards_with_one_rule_for_all_methods(methods):
    wide = studies_on(POKEC, *methods)
    erm, other = fit = fitted(wide, POKEC, gpus(16))
    assert [study.ranges for study in fit] == [study.ranges for study in wide]
    assert erm.batch_rules == other.batch_rules
    assert size_at(erm, 16) is None
    assert size_at(erm, 256) == size_at(other, 256) > 1000
    assert all(needed_bytes(study.peak_bytes) <= 16 * GB for study in fit)


def test_less_memory_gives_smaller_batches_and_enough_gives_none():
    wide = studies_on(POKEC, "erm@sage")
    [small], [large], [huge] = (fitted(wide, POKEC, gpus(size)) for size in (4, 16, 500))
    assert size_at(small, 256) < size_at(large, 256)
    assert huge.batch_rules == ()


def test_a_method_that_needs_the_whole_graph_keeps_all_beside_it_whole_and_narrow(capsys):
    erm, srgnn = fitted(studies_on(POKEC, "erm@gcn", "srgnn@gcn"), POKEC, gpus(8))
    assert erm.batch_rules == srgnn.batch_rules == ()
    assert erm.ranges[WIDTH] == srgnn.ranges[WIDTH]
    assert max(erm.ranges[WIDTH].choices) < 256
    assert "srgnn needs the whole graph" in capsys.readouterr().err


def test_it_cannot_join_a_run_that_trains_in_batches():
    [erm] = fitted(studies_on(POKEC, "erm@gcn"), POKEC, gpus(8))
    [joiner] = studies_on(POKEC, "srgnn@gcn")
    joiner = joiner.model_copy(update={"batch_rules": erm.batch_rules})
    with pytest.raises(InputError, match=r"trains in batches of .* srgnn needs the whole graph"):
        fitted([joiner], POKEC, gpus(8), keep_rules=True)


def test_a_model_that_no_device_holds_is_refused():
    with pytest.raises(InputError, match=r"backbone\.hidden = 16, .* and a GPU has 1 GB"):
        fitted(studies_on(POKEC, "erm@glognn"), POKEC, gpus(1))


def test_an_estimate_is_reused_only_for_the_same_sizes_and_settings(monkeypatch, tmp_path):
    traced = []
    monkeypatch.setattr(footprints, "_FOUND", {})
    monkeypatch.setattr(Memory, "whole", property(lambda _: traced.append(1) or 1))
    small, larger = (open_dataset(str(write_npz(tmp_path / f"{n}.npz", n))) for n in (120, 150))
    request = Request(dataset=(str(tmp_path / "120.npz"),), method=("erm", "hei"))
    erm, hei = new_studies(request, requested_studies(request, []), {small.name: small})
    twin = erm.model_copy(update={"key": erm.key.model_copy(update={"tuning_split": 1})})
    fitted([erm, twin, hei], small, gpus(16))
    assert len(traced) == 2
    fitted([erm], larger, gpus(16))
    assert len(traced) == 3


def test_a_run_keeps_its_rule_for_joiners_and_final_runs_and_reports_it(tmp_path, monkeypatch):
    sizes, start = [], BatchedNetwork.fit_epoch
    monkeypatch.setattr(
        BatchedNetwork, "fit_epoch", lambda own, n: sizes.append(own.batches.size) or start(own, n)
    )
    graph, out = write_npz(tmp_path / "g.npz", nodes=1200), tmp_path / "run"
    flags = "--dataset", graph, "--trials", 1, "--epochs", 1, "--seeds", 2, "--out", out
    with monkeypatch.context() as short_of_memory:
        short_of_memory.setattr(footprints, "_FOUND", {})
        short_of_memory.setattr(Memory, "whole", 10**15)
        said = call("search", *flags, "--method", "erm@mlp").stderr
    assert "mlp trains in batches of 512" in said
    call("search", *flags, "--method", "erm@mlp,vrex@mlp")
    erm, vrex = RunFolder(out).read().studies
    assert vrex.batch_rules == erm.batch_rules
    sizes.clear()
    call("summarize", out)
    assert len(sizes) >= 4
    assert set(sizes) == {512}
    assert "mlp trains in batches of 512" in (out / "report" / "index.html").read_text()


def test_final_runs_are_trained_anew_once_a_widening_has_changed_the_rule(tmp_path, monkeypatch):
    asked = {"dataset": str(write_npz(tmp_path / "g.npz", 1200)), "out": tmp_path / "run"}
    asked |= {"method": "erm@mlp", "trials": 1, "epochs": 2, "seeds": 1}
    search(**asked, space={WIDTH: [16]}).model()
    sizes, start = [], BatchedNetwork.fit_epoch
    monkeypatch.setattr(
        BatchedNetwork, "fit_epoch", lambda own, n: sizes.append(own.batches.size) or start(own, n)
    )
    monkeypatch.setattr(footprints, "_FOUND", {})
    monkeypatch.setattr(Memory, "whole", 10**15)
    results = search(**asked, space={WIDTH: [16, 32]}, widen=True).summarize()
    assert "mlp trains in batches of 512" in (results.path / "index.html").read_text()
    assert set(sizes) == {512}


def test_workers_are_handed_the_reverse_edges_that_autos_batches_need(tmp_path, monkeypatch):
    had, workload = [], workers.Workload

    def watched(graphs, *others):
        had.extend("reverse" in vars(graph) for graph in graphs.values())
        return workload(graphs, *others)

    monkeypatch.setattr(workers, "Workload", watched)
    monkeypatch.setattr(footprints, "_FOUND", {})
    monkeypatch.setattr(Memory, "whole", 10**15)
    graph = str(write_npz(tmp_path / "g.npz", 120))
    search(graph, method="erm@mlp", trials=1, epochs=1, set={WIDTH: 16}, out=tmp_path / "run")
    assert had == [True]


def test_the_report_names_a_batch_size_that_was_asked_for(tmp_path):
    asked = {"dataset": str(write_npz(tmp_path / "g.npz", 120)), "out": tmp_path / "run"}
    run = search(**asked, method="erm@mlp", trials=1, epochs=2, seeds=1, set={BATCH_SIZE: 16})
    report = (run.summarize().path / "index.html").read_text()
    assert "As asked, train.batch_size was fixed at 16." in report


@pytest.mark.parametrize("pair", ["erm@glognn", "eerm@gcn"])
def test_a_number_is_refused_for_what_needs_the_whole_graph(pair, tmp_path):
    flags = "--method", pair, "--set", f"{BATCH_SIZE}=64", "--out", tmp_path / "run"
    assert "needs the whole graph: it " in call("search", *flags, code=2).stderr
    assert not (tmp_path / "run" / "journal.log").exists()


class WithATable(nn.Module):
    def __init__(self, in_channels, out_channels, num_nodes):
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels)
        self.own = nn.Parameter(torch.zeros(num_nodes, out_channels))

    def forward(self, x, edge_index):
        return self.linear(x) + self.own[: len(x)]


@pytest.mark.usefixtures("registries")
def test_a_pyg_module_trains_in_batches_unless_it_knows_nodes_by_number(tmp_path):
    register_pyg("pyg-sage", space={"hidden_channels": 16})(GraphSAGE)
    register_pyg("table")(WithATable)
    asked = {"dataset": str(write_npz(tmp_path / "g.npz", 600)), "space": {BATCH_SIZE: 64}}
    asked |= {"method": "erm", "trials": 1, "epochs": 30}
    run = search(backbone="pyg-sage", out=tmp_path / "a", **asked)
    assert run.trials.value.max() > 65
    with pytest.raises(InputError, match="has an entry for each node"):
        search(backbone="table", out=tmp_path / "b", **asked)


@pytest.mark.parametrize(
    ("nodes", "classes", "expected"), [(1e5, 45, True), (1e4, 45, False), (1e6, 5, False)]
)
def test_many_classes_on_many_nodes_are_a_kind_of_task(nodes, classes, expected):
    like = Like(nodes=nodes, edges=nodes, features=2, classes=classes)
    assert ("many-classes" in like.sketch("g").traits) == expected


def test_like_plans_for_a_graph_that_is_not_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = "--method", "erm@sage", "--set", f"{WIDTH}=128", "--gpus", 8, "--dry-run"
    plans = [
        call("search", "--like", f"nodes={nodes},edges=3e8,features=100", *flags, executor=None)
        for nodes in ("3e6", "30e6")
    ]
    small, large = (
        float(re.findall(r"Host memory: up to ([\d.]+) GB", p.stdout)[0]) for p in plans
    )
    assert 100 * 4 * 30e6 / GB < large > 2 * small
    assert "sage trains in batches of" in plans[1].stdout
    assert "1 GPU per trial, 8 at a time" in plans[1].stdout
    pasted = shlex.split(plans[1].stdout.splitlines()[-1])
    assert pasted[:3] == ["sbatch", "--gpus", "8"]
    assert (
        int(pasted[pasted.index("--mem-per-gpu") + 1].removesuffix("G")) * 2**30 > 0.99 * large * GB
    )
    assert pasted[-6:] == ["--dataset", "NAME", *map(str, flags[:4])]
    assert SCRIPT.samefile(pasted[-7])
    assert not list(tmp_path.glob("runs/*"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--like nodes=1e6,edges=1e7,features=9", "goes with --dry-run"),
        ("--like nodes=1e6,edges=1e7,features=9 --dry-run --dataset texas", "in the place of"),
        ("--like nodes=1e6,edges=1e7 --dry-run", "features"),
        ("--like node=1e6,edges=1e7,features=9 --dry-run", "nodes"),
        ("--like nodes=many,edges=1e7,features=9 --dry-run", "nodes"),
        ("--like nodes=1000,edges=1e7,features=9 --dry-run", "too many edges"),
    ],
)
def test_like_names_what_is_wrong(flags, cause, tmp_path):
    assert cause in call("search", *flags.split(), "--out", tmp_path / "run", code=2).stderr
