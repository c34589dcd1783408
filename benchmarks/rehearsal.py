"""The headline job, rehearsed on the CPU: python -m benchmarks.rehearsal

A random graph of pokec's size goes through launch/slurm.sbatch on two local nodes with a logical
GPU each, to the table of five seeds. It needs root, Slurm, and loopback as its only network.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.commands import family_cost
from benchmarks.large_graph import in_new_process
from benchmarks.local_slurm import SCRIPT, local_slurm
from benchmarks.synthetic_pokec import write_pokec
from hgss_tune.storage.graphs.library import open_entry

_SEARCH = (
    "--dataset pokec --device cpu --gpus 2 --trials 2 --epochs 2 --set backbone.hidden=16 "
    "--set backbone.hops=1 --set backbone.layers=1 --set backbone.edge_layers=1 "
    "--set backbone.feature_layers=1 --set method.warmup_epochs=1"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="share of pokec's size")
    scale = parser.parse_args().scale
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["HGSS_DATA_DIR"] = str(folder / "cache")
        os.environ["HGSS_DATA_MIRROR"] = str(folder / "mirror")
        in_new_process(_prepare, folder / "mirror", scale)
        with local_slurm([1, 1]) as env:
            env["HGSS_RAY_START_FLAGS"] = (
                "--node-ip-address=127.0.0.2 --object-store-memory=2000000000"
            )
            allocation = ["--gpus", "2", "--cpus-per-gpu", "2", "--output", "log"]
            submit = ["sbatch", "--wait", *allocation, str(SCRIPT), *_SEARCH.split()]
            with subprocess.Popen(submit, env=env, cwd=folder) as job:
                seconds, peak = family_cost(job, folder)
        print((folder / "log").read_text())
    print(f"Exit code {job.returncode} after {seconds:.0f} s, with a peak of {peak / 1e9:.2f} GB.")


def _prepare(mirror: Path, scale: float) -> None:
    open_entry(write_pokec(mirror, scale))


if __name__ == "__main__":
    main()
