"""`resume`: a run goes on from what its folder holds."""

import shutil
from pathlib import Path

import pytest
import torch
from torch_geometric.data import Data

from hgss_tune.api import Fidelity, InputError, Method, import_graph, open_run, register, search
from hgss_tune.plugins import registry
from hgss_tune.storage.runs.folder import RunFolder
from tests.commands import call, write_npz

FIXTURES = Path(__file__).parents[1] / "fixtures"
PLUGIN = """
from hgss_tune.api import Fidelity, Method, register

@register("own")
class Own(Method):
    fidelity = Fidelity.ADAPTED

    def step(self, stem, epoch):
        return {"loss": self.training_pass(stem).losses.mean()}
"""


def trials_of(run):
    return open_run(run).trials.drop(columns="seconds")


def counts(run):
    return trials_of(run).groupby(["dataset", "method"]).size().to_dict()


def test_a_run_that_grew_goes_on_elsewhere_without_its_files_as_its_own_flags_would(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    graph, plugin, space = write_npz(home / "g.npz", seed=5), home / "own.py", home / "space.toml"
    plugin.write_text(PLUGIN)
    space.write_text("optim.lr = { low = 0.002, high = 0.004 }")
    run = home / "run"
    same = {"backbone": "mlp", "epochs": 3, "seed": 7, "trials": 2, "out": run}
    search(graph, method="erm", space=space, **same)
    search(graph, method="own", plugin=plugin, **same)
    search("demo", method="erm", **same)
    wider = {"space": {"optim.lr": {"low": 0.002, "high": 0.5}}}
    search(graph, widen=True, **wider, **same)
    assert str(tmp_path) not in (run / "run.json").read_text()

    moved = shutil.copytree(run, tmp_path / "moved")
    search(graph, method="erm,own", **wider, **same | {"trials": 4})
    search("demo", method="erm", **same | {"trials": 4})
    expected = trials_of(run)
    shutil.rmtree(home)
    call("resume", moved, "--trials", 4)
    assert counts(moved) == {("g", "erm"): 4, ("g", "own"): 4, ("demo", "erm"): 4}
    assert trials_of(moved).equals(expected)


def test_a_stopped_run_keeps_its_budget_and_the_options_of_its_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = "--method erm,erm@gcn --trials 2 --epochs 2 --seeds 2 --margin 7 --against erm@gcn"
    stopped = call("search", *flags.split(), "--time-budget", "0.001s")
    assert "hgss-tune resume runs/demo" in stopped.stderr
    assert "Next: hgss-tune resume runs/demo" in call("status").stderr
    assert "runs/demo --against erm@gcn --margin 7.0 --executor inline" in call("resume").stderr
    assert counts("runs/demo") == {("demo", "erm"): 4}
    assert not call("status").stderr

    report = call("resume", "--summarize").stdout
    again = call("search", *flags.split(), "--summarize")
    assert "spent its budget" in again.stderr and again.stdout == report
    assert not report.endswith(call("summarize").stdout)


def test_a_pyg_graph_and_an_import_are_found_by_their_content(tmp_path):
    def data(nodes):
        ring = torch.stack([torch.arange(nodes), torch.arange(nodes).roll(1)])
        return Data(x=torch.eye(nodes), edge_index=ring, y=torch.arange(nodes) % 2)

    tiny = {"method": "erm@mlp", "trials": 1, "epochs": 2, "out": tmp_path}
    import_graph("resumed-ring", data(40))
    search("resumed-ring", **tiny)
    run = search(data(44), **tiny)
    before = RunFolder(tmp_path).read().datasets
    import_graph("resumed-ring", data(48))
    assert run.resume(trials=2) is run
    assert list(counts(run).values()) == [2, 2]
    assert RunFolder(tmp_path).read().datasets == before


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_released_format_goes_on_as_under_its_own_flags(version, tmp_path):
    one, other = (shutil.copytree(FIXTURES / f"run-format-{version}", tmp_path / n) for n in "ab")
    study = RunFolder(one).read().studies[-1]
    asked = {key: own.corners() for key, own in study.asked_ranges.items()}
    search(method="erm,hei", epochs=study.asked_epochs, set=asked, trials=5, out=other)
    open_run(one).resume(trials=5)
    assert counts(one) == {("demo", "erm"): 5, ("demo", "hei"): 5}
    assert trials_of(one).equals(trials_of(other))


def test_what_it_lacks_is_named_and_the_run_stays_as_it_is(tmp_path):
    graph, place = write_npz(tmp_path / "g.npz", seed=6), {"data_dir": tmp_path / "data"}
    with registry.scope():

        @register("idle")
        class Idle(Method):
            fidelity = Fidelity.ADAPTED

            def step(self, stem, epoch):
                return {"loss": self.training_pass(stem).losses.mean()}

        run = search(graph, method="idle@mlp", trials=1, epochs=2, out=tmp_path / "run", **place)
        assert len(run.resume(trials=2).trials) == 2
        before = (run.path / "run.json").read_bytes()
        assert "--data-dir" in call("resume", run, "--trials", 3, code=2).stderr
    assert "Register it again" in call("resume", run, "--trials", 3, code=2).stderr
    with pytest.raises(InputError, match="Unknown keyword 'epochs'"):
        run.resume(epochs=9)
    assert (run.path / "run.json").read_bytes() == before
