"""LINKX's epoch time and peak memory on a GPU, against PyG's: python -m benchmarks.gpu

It also compares the memory estimate with the true peak. It needs no data, Ray or Optuna.
`--device cpu --scale 0.02` tries it out anywhere; the peak is then that of the CPU allocator.
"""

import argparse
import math
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import accumulate

import torch
from tabulate import tabulate

from benchmarks.baselines import baseline_epochs
from benchmarks.workloads import PENN94, POKEC, SMALL, endless, our_epochs, random_problem
from hgss_tune.graph import GraphArrays
from hgss_tune.training.config import RunConfig
from hgss_tune.training.memory import peak_bytes
from hgss_tune.training.task import Supervision

GRAPHS = {"small": SMALL, "Penn94-sized": PENN94, "pokec-sized": POKEC}
_WARM_EPOCHS = 3


def measure(
    ours: bool, problem: tuple[GraphArrays, Supervision, RunConfig], device: str, count: int
) -> tuple[float, float]:
    """The median seconds of an epoch, and the peak bytes."""
    start = partial(our_epochs if ours else baseline_epochs, *problem, device)
    epochs, seconds = start(), []
    for _ in range(_WARM_EPOCHS + count):
        started = time.perf_counter()
        next(epochs)  # both loops end an epoch by fetching its score, which waits for the device
        seconds.append(time.perf_counter() - started)
    peak = torch.cuda.max_memory_allocated() if device == "cuda" else cpu_peak(start)
    return statistics.median(seconds[_WARM_EPOCHS:]), peak


def cpu_peak(start: Callable[[], Iterator[object]]) -> int:
    """Of what torch allocates in a new training. A graph that it shares with numpy is left out."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        epochs = start()
        for _ in range(_WARM_EPOCHS):
            next(epochs)
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--scale", type=float, default=1.0, help="share of each graph's size")
    parser.add_argument("--hidden", type=int, default=128)
    parser.add_argument("--epochs", type=int, default=20)
    arguments = parser.parse_args()
    device = arguments.device
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("no GPU is visible; try --device cpu --scale 0.02")

    config, rows = endless("linkx", "erm", {"backbone.hidden": arguments.hidden}), []
    for name, shape in GRAPHS.items():
        problem = *random_problem(shape.scaled(arguments.scale)), config
        row: dict[str, str | float] = {"graph": name}
        for side in ("baseline", "ours"):
            # A fresh process starts with an empty device and has a peak of its own.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                job = pool.submit(measure, side == "ours", problem, device, arguments.epochs)
                try:
                    seconds, peak = job.result()
                except torch.OutOfMemoryError:
                    seconds = peak = math.nan
            row |= {f"{side}, ms": 1000 * seconds, f"{side}, MB": peak / 1e6}
        row["speed-up"] = float(row["baseline, ms"]) / float(row["ours, ms"])
        row["estimate, MB"] = peak_bytes(*problem) / 1e6
        row["estimate ÷ peak"] = float(row["estimate, MB"]) / float(row["ours, MB"])
        rows.append(row)
    hardware = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    print(f"{hardware}, torch {torch.__version__}; nan means out of memory")
    print(tabulate(rows, headers="keys", tablefmt="pipe", floatfmt=".2f"))


if __name__ == "__main__":
    main()
