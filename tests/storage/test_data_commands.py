import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from hgss_tune.cli.data import app
from hgss_tune.datasets.catalogue import CATALOGUE
from hgss_tune.errors import InputError

pytestmark = pytest.mark.usefixtures("cache")


def run(*arguments):
    result = CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_fetch_and_list_use_the_data_dir(tmp_path, cache):
    elsewhere = tmp_path / "[bold]elsewhere"
    assert "demo is ready: 4,000 nodes" in run("fetch", "Demo", "--data-dir", elsewhere)
    listed = run("list", "--data-dir", elsewhere)
    rows = {line.split()[0]: line.split() for line in listed.splitlines() if line}
    assert set(CATALOGUE) <= set(rows)
    assert (rows["demo"][3], rows["pokec"][3]) == ("yes", "no")
    assert str(elsewhere) in listed and not cache.exists()


def test_fetch_checks_every_name_first(cache):
    with pytest.raises(InputError, match="pokek"):
        run("fetch", "demo,pokek")
    assert not cache.exists()


def test_import_then_info(tmp_path):
    nodes, edges = tmp_path / "nodes.csv", tmp_path / "edges.csv"
    nodes.write_text("id,y\n" + "".join(f"n{n},{y}\n" for n, y in enumerate([*"aaaaabbb", ""])))
    edges.write_text("from,to\nn0,n1\nn1,n0\nn1,n2\nn2,n5\nn5,n6\nn6,n8\n")
    files = "--nodes", nodes, "--edges", edges
    run("import", "mine", *files, "--id", "ID", "--label", "y", "--directed")
    info = json.loads(run("info", "mine", "--json"), parse_constant=pytest.fail)
    expected = {
        "nodes": 9,
        "edges": 5,
        "features": 1,
        "classes": 2,
        "unlabeled": 1,
        "isolated": 3,
        "majority_share": 5 / 8,
        "edge_homophily": 3 / 4,
        "directed": True,
        "splits": [{"train": 4, "val": 2, "test": 2}] * 5,
    }
    assert {key: info[key] for key in expected} == expected
    assert info["pattern_correlation"]["local"] is None
    assert "edge homophily       0.750" in run("info", "mine")


def test_the_commands_load_nothing_heavy_for_help():
    code = "import sys, hgss_tune.cli.data; print({'torch', 'pandas', 'scipy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
