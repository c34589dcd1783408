"""A plugin's slips, and what happens when it is defined again."""

import pytest

from hgss_tune.api import InputError, check_plugin, search
from hgss_tune.backbones import BACKBONES
from hgss_tune.plugins.user_code import digest
from tests.commands import call

pytestmark = pytest.mark.usefixtures("registries")

TINY = {"trials": 1, "epochs": 2, "seeds": 1, "method": "erm", "backbone": "net"}
SOUND = """import torch
from hgss_tune.api import *

@register_pyg("net", space={"heads": [1, 2]})
class Net(torch.nn.Module):
    def __init__(self, in_channels, out_channels, heads=1):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)
    def forward(self, x, edge_index):
        return self.linear(x)

@register("plain")
class Plain(Backbone):
    fidelity = Fidelity.ADAPTED
    def __init__(self, settings, graph, num_classes):
        super().__init__()
        self.input, self.width = InputLinear(graph.num_features, 8), 8
        self.head = LinearHead(8, num_classes)
    def stem(self, graph):
        return self.input(graph.features)
    def encode(self, stem, graph, rows):
        return Encoded(take(stem, rows))

@register("mine")
class Mine(Method):
    fidelity = Fidelity.ADAPTED
    def step(self, stem, epoch):
        loss = self.training_pass(stem).losses.mean()
        descend(self.optimizer, loss)
        return {"loss": loss}
"""


def written(folder, old="", new=""):
    assert old in SOUND
    (folder / "mine.py").write_text(SOUND.replace(old, new))
    return folder / "mine.py"


def cell(old="", new=""):
    exec(SOUND.replace(old, new), {"__name__": "__main__"})


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("self.linear(x)", "self.linear(x)[:, :3]", 10, "out_channels columns"),
        ("self.linear(x)", "self.linear(x), edge_index", 10, "tuple"),
        ("self.linear(x)", "self.linear(x.T)", 10, "cannot be multiplied"),
        ("self.linear(x)", "self.linear(x.mul_(2))", 10, "writes to x"),
        ("x, edge_index):", "data):", 10, "must take (x, edge_index)"),
        ("take(stem, rows)", "stem", 22, "take(embeddings, rows)"),
        ("Encoded(take(stem, rows))", "take(stem, rows)", 22, "must return Encoded"),
        ("LinearHead(8,", "LinearHead(9,", 22, "the head cannot take"),
        ("self.head =", "self.hed =", 18, "must set self.head"),
        ("features, 8)", "features, settings.hiden)", 17, "hiden"),
        ('{"loss": loss}', '{"risk": loss}', 30, "\"loss\", not the keys ['risk']"),
        ('{"loss": loss}', '{"loss": loss.item()}', 30, "a tensor of one number"),
    ],
)
def test_a_slip_is_one_message_with_its_line(tmp_path, old, new, line, cause):
    flags = "--method", "mine@net,mine@plain", "--out", tmp_path / "run"
    error = call("search", "--plugin", written(tmp_path, old, new), *flags, code=2).stderr
    assert f"mine.py, line {line}: " in error and cause in error
    assert "Traceback" not in error and not (tmp_path / "run").exists()


def test_a_slip_at_one_end_of_the_space_is_a_warning(tmp_path, capsys):
    cell("in_channels, out_channels)", "in_channels, out_channels * heads)")
    search(**TINY, out=tmp_path)
    assert "Warning: erm@net fails a trial step at backbone.heads = 2" in capsys.readouterr().err


def test_code_that_is_written_for_the_real_graph_alone_passes(tmp_path):
    cell("self.linear(x)", "self.linear(x).view(-1, 4000, 64)[0]")
    assert list(search(**TINY, out=tmp_path).trials.state) == ["complete"]


def test_a_cell_that_runs_again_replaces_its_definition(tmp_path):
    cell()
    first, run = BACKBONES["net"], search(**TINY, out=tmp_path / "a")
    model = run.model()
    before = model.predict()
    cell("        return self.linear(x)", "        # a comment\n        return self.linear( x )")
    assert BACKBONES["net"] is not first
    assert len(search(**TINY | {"trials": 2}, out=tmp_path / "a").trials) == 2

    cell("self.linear(x)", "self.linear(x).tanh()")
    for refused in (lambda: search(**TINY, out=run), lambda: run.summarize(seeds=3), run.model):
        with pytest.raises(InputError, match="code of 'net' has changed since it scored"):
            refused()
    assert model.predict().equals(before)
    assert not search(**TINY, out=tmp_path / "b").model().predict().equals(before)


def test_a_file_stands_in_for_a_cell_during_one_call(tmp_path):
    cell()
    first = BACKBONES["net"]
    search(**TINY, plugin=written(tmp_path), out=tmp_path / "run")
    assert BACKBONES["net"] is first


@pytest.mark.parametrize(
    ("name", "old", "new", "breach"),
    [
        ("mine", '{"loss": loss}', "loss", "returns what the loop reads"),
        ("mine", "descend(self.optimizer, loss)", "", "it learns"),
        ("net", "self.linear(x)", "torch.dropout(self.linear(x), 0.1, True)", "seed alone decides"),
        (
            "net",
            "return self.linear(x)",
            "self.n = getattr(self, 'n', 1) + self.training; return self.linear(x) * self.n",
            "weights are all that it learns",
        ),
        ("net", "self.linear(x)", "self.linear(x) / (x != 0).sum().gt(400)", "awkward graph"),
        ("net", "in_channels, out_channels)", "in_channels, out_channels * heads)", "corners"),
    ],
)
def test_the_contract_finds_each_kind_of_breach(tmp_path, name, old, new, breach):
    check_plugin(name, plugin=written(tmp_path))
    with pytest.raises(InputError, match=breach):
        check_plugin(name, plugin=written(tmp_path, old, new))


@pytest.mark.parametrize(
    ("slip", "mended"),
    [
        ("torch.rand(1)", "with self.own_random: torch.rand(1)"),
        ("self.optimizer.state.clear()", "pass"),
    ],
)
def test_a_control_that_claims_to_be_erm_is_held_to_it(tmp_path, slip, mended):
    def claiming(line):
        step = "    def step(self, stem, epoch):\n"
        claim = "    control, control_is_erm = {}, True\n"
        return written(tmp_path, step, f"{claim}{step}        {line}\n")

    check_plugin("mine", plugin=claiming(mended))
    with pytest.raises(InputError, match="bit for bit as ERM"):
        check_plugin("mine", plugin=claiming(slip))


HELD = """import torch, functools
CONFIG, scale, calls, LOG = {"k": 1}, 2, 0, []
def helper(x, power=1):
    return x * scale
class Net(torch.nn.Module):
    shift, passes = 1, 0
    def __init__(self, act=torch.relu):
        super(Net, self).__init__()
    def forward(self, x):
        global calls
        calls += 1
        Net.passes += 1
        LOG.append(x)
        return helper(x) + CONFIG["k"] + self.shift
root = functools.partial(Net, act=torch.nn.ELU(1.0))
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"k": 1', '"k": 9'),
        ("}, 2,", "}, 3,"),
        ("power=1", "power=2"),
        ("x * scale", "x + scale"),
        ("passes = 1,", "passes = 2,"),
        ("torch.relu", "torch.cos"),
        ("ELU(1.0)", "ELU(0.5)"),
    ],
)
def test_a_digest_follows_the_definition_and_not_its_use(old, new):
    first, second = {"__name__": "__main__"}, {"__name__": "__main__"}
    exec(HELD, first)
    exec(HELD.replace(old, new), second)
    before = digest(first["root"])
    first["root"]()(1)
    assert before == digest(first["root"]) != digest(second["root"])


def test_a_model_outlives_a_cell_that_runs_again_and_warns_of_a_changed_helper(tmp_path, capsys):
    source = SOUND.replace("super()", "super(Net, self)", 1).replace(
        "self.linear(x)", "f(self.linear(x))"
    )
    notebook = {"__name__": "__main__", "f": abs}
    exec(source, notebook)
    model = search(**TINY, out=tmp_path).model()
    before = model.predict()
    exec(source, notebook)
    assert model.predict().equals(before) and "Warning" not in capsys.readouterr().err
    notebook["f"] = lambda x: -x
    model.predict()
    assert "not the code that trained" in capsys.readouterr().err
