"""Adding a method to a run."""

import shutil

import pytest

from hgss_tune.api import InputError, search
from hgss_tune.storage.runs.folder import RunFolder
from tests.commands import write_npz

SPACE = """
optim.lr = { low = 0.002, high = 0.004 }
backbone.hidden = [4, 6]
[hei.method]
num_envs = [2, 3]
warmup_epochs = 1
"""


@pytest.fixture(scope="module", params=["mlp", "auto"])
def founded(request, tmp_path_factory):
    """Its folder, its ranges, and the keywords that say where it is searched."""
    folder = tmp_path_factory.mktemp("joining")
    names = 'backbone.name = ["gcn", "mlp"]' if request.param == "auto" else ""
    space = folder / "space.toml"
    space.write_text(names + SPACE)
    place = {"dataset": write_npz(folder / "g.npz"), "backbone": request.param}
    own = {"epochs": 2, "seed": 5, "protocol": "nested", "seeds": 2, "trials": 2}
    return search(method="erm,hei", space=space, out=folder / "run", **place, **own), space, place


@pytest.mark.parametrize("method", ["vrex", "erm,hei,vrex"])
@pytest.mark.parametrize("with_the_file", [True, False])
def test_a_method_that_joins_takes_the_runs_ranges(founded, tmp_path, method, with_the_file):
    first, space, place = founded
    out, space = shutil.copytree(first, tmp_path / "run"), space if with_the_file else None
    before = RunFolder(out).read().studies
    for trials in (2, 3):  # and the same command resumes
        run = search(method=method, space=space, out=out, trials=trials, **place)
    *others, _, vrex = RunFolder(out).read().studies
    assert [study.ranges for study in others] == [study.ranges for study in before]
    assert (vrex.key.method, vrex.key.tuning_split, vrex.epochs) == ("vrex", 1, 2)
    assert {k: r for k, r in vrex.ranges.items() if not k.startswith("method.")} == before[0].ranges
    own = run.trials.query("method == 'vrex'")
    assert len(own) == 2 * 3
    assert own["optim.lr"].between(0.002, 0.004).all()
    assert vrex.ranges["method.num_envs"].contains(5), "HEI's own table is not for it"


def test_a_file_may_not_change_a_method_that_the_command_leaves_out(founded, tmp_path):
    run, space, place = founded
    (tmp_path / "other.toml").write_text(space.read_text().replace("[2, 3]", "[2, 4]"))
    with pytest.raises(
        InputError, match=r"method.num_envs of g hei@\w+: 2, 3 in the run, 2, 4 now"
    ):
        search(method="vrex", space=tmp_path / "other.toml", out=run, **place)
