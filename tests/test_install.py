import os
import shlex
import sys
from pathlib import Path

import pytest

from benchmarks.commands import ROOT
from benchmarks.local_slurm import SCRIPT
from tests.commands import execute


@pytest.mark.ray
def test_the_wheel_runs_the_main_job_from_another_folder(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    execute(build)
    site, [wheel] = tmp_path / "site", tmp_path.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index"]
    execute([*pip, "--target", site, wheel])
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    origins = "import analysis as a, hgss_tune as h, search_spaces as s; print(a, h, s)"
    assert execute([sys.executable, "-c", origins], **there).stdout.count(str(site)) == 3

    (tmp_path / "analysis.py").write_text("raise SystemExit('the user has a script of this name')")
    flags = ["--method", "erm,hei", "--trials", 1, "--epochs", 3, "--seeds", 2, "--cpus", 1]
    search = [site / "bin" / "hgss-tune", "search", *flags]
    script = shlex.split(execute([*search, "--dry-run"], **there).stdout.splitlines()[-1])[9]
    assert Path(script).is_relative_to(site) and Path(script).read_text() == SCRIPT.read_text()
    assert "Starting workers" in execute(search, **there).stderr
    first = execute([*search, "--summarize", "--executor", "inline"], **there)
    again = execute([site / "bin" / "hgss-summarize", "--seeds", 2], **there)
    assert "High Hom" in again.stdout
    assert first.stdout.endswith(again.stdout)
    assert (tmp_path / "runs" / "demo" / "report" / "index.html").exists()
