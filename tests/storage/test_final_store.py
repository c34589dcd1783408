"""A stored result counts only for what made it, and a run may lie on a read-only disk."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from hgss_tune.api import InputError, open_run, search
from tests.commands import call, write_npz

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIRST = {"method": "erm", "backbone": "mlp", "trials": 1, "epochs": 30, "seeds": 2}


def means(run, **keywords):
    return list(run.summarize(**keywords).scores["mean"])


def forget(run):
    for name in ("run.json", "journal.log"):
        (Path(run) / name).unlink()


@pytest.mark.parametrize("change", ["settings", "epochs", "data"])
def test_a_new_search_in_an_emptied_folder_gets_its_own_scores(tmp_path, change):
    graph = write_npz(tmp_path / "g.npz")
    run = search(graph, **FIRST, out=tmp_path / "run")
    before = means(run)
    forget(run)
    changes = {"settings": {"set": {"optim.lr": 1e-6}}, "epochs": {"epochs": 1}, "data": {}}
    if change == "data":
        write_npz(graph, seed=1)
    again, fresh = (
        search(graph, **FIRST | changes[change], out=out) for out in (run, tmp_path / "fresh")
    )
    assert "no final run yet" in call("predict", again.path, code=2).stderr
    assert means(again) == means(fresh) != before


def test_a_changed_plugin_gets_its_own_scores(tmp_path):
    plugin = Path(shutil.copy(FIXTURES / "faulty.py", tmp_path))
    keywords = FIRST | {"method": "faulty", "plugin": plugin, "out": tmp_path / "run"}
    before = means(search(**keywords))
    forget(tmp_path / "run")
    plugin.write_text(plugin.read_text().replace("self.optimizer, loss", "self.optimizer, -loss"))
    again, fresh = search(**keywords), search(**keywords | {"out": tmp_path / "fresh"})
    assert means(again) == means(fresh) != before


def test_results_of_format_1_do_not_pass_for_those_of_a_new_search(tmp_path):
    folder = shutil.copytree(FIXTURES / "run-format-1", tmp_path / "run")
    forget(folder)
    keywords = FIRST | {"epochs": 1, "trials": 2, "set": {"optim.lr": 1e-6}}
    again, fresh = (search(**keywords, out=out) for out in (folder, tmp_path / "fresh"))
    assert means(again) == means(fresh)
    assert len(list(folder.glob("tensorboard/demo__erm@mlp/*"))) == 2


@contextmanager
def read_only(folder):
    if os.geteuid():
        subprocess.run(["chmod", "-R", "a-w", folder], check=True)
        undo = ["chmod", "-R", "u+w", folder]
    elif subprocess.run(["mount", "--bind", "-o", "ro", folder, folder]).returncode == 0:
        undo = ["umount", folder]
    else:
        pytest.skip("root ignores permissions, and may not mount here")
    try:
        yield
    finally:
        subprocess.run(undo, check=True)


def test_a_read_only_run_is_summarized_elsewhere_and_new_seeds_are_kept_there(tmp_path):
    folder, out = shutil.copytree(FIXTURES / "run-format-1", tmp_path / "run"), tmp_path / "out"
    stored = json.loads((FIXTURES / "run-format-1-means.json").read_text())
    next(folder.glob("final/*/*.test.json")).unlink()
    with read_only(folder):
        run = open_run(folder)
        with pytest.raises(InputError, match=r"read-only.* --out"):
            run.summarize()
        full = run.summarize(seeds=2, out=out).scores.query("group == 'full'")
        assert dict(zip(full.method, full["mean"], strict=True)) == stored
        more = means(run, seeds=3, out=out)
        assert "re-runs" not in call("summarize", folder, "--seeds", 3, "--out", out).stderr
        assert call("predict", folder).stdout.startswith("id,class")
        assert "Cannot use" in call("search", "--method", "vrex", "--out", folder, code=2).stderr
    assert more == means(run, seeds=3)
