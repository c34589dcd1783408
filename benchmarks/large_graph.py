"""Time and memory on a random graph of pokec's size, and of a tenth of it. Linux only.

    python -m benchmarks.large_graph

It needs 3 GB in the temporary folder and never touches your own cache.
"""

import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from tabulate import tabulate

from benchmarks.synthetic_pokec import write_pokec
from hgss_tune.graph import Graph
from hgss_tune.storage.graphs.library import open_dataset, open_entry

T = TypeVar("T")
Cost = tuple[float, float]
"""Seconds, and peak gigabytes."""


def main() -> None:
    tenth, full = _costs(0.1), _costs(1.0)
    rows = [
        [step, *(x for a, b in zip(tenth[step], full[step], strict=True) for x in (a, b, b / a))]
        for step in full
    ]
    headers = ["step", "tenth, s", "full, s", "ratio", "tenth, GB", "full, GB", "ratio"]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".2f"))


def _costs(scale: float) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["HGSS_DATA_DIR"] = str(folder / "cache")
        os.environ["HGSS_DATA_MIRROR"] = str(folder / "mirror")
        entry = in_new_process(write_pokec, folder / "mirror", scale)
        return {
            "preparation": in_new_process(_measured, open_entry, entry),
            "second load": in_new_process(_measured, _load),
        }


def in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _measured(function: Callable[..., object], *arguments: Any) -> Cost:
    """The time leaves out Python's start-up and imports; the memory includes them."""
    started = time.perf_counter()
    function(*arguments)
    seconds = time.perf_counter() - started
    (peak_kib,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return seconds, int(peak_kib) * 1024 / 1e9


def _load() -> None:
    dataset = open_dataset("pokec")
    dataset.supervision(0)
    Graph.from_arrays(dataset.graph)


if __name__ == "__main__":
    main()
