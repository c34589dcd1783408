"""What calling Adam's kernel directly saves, against `torch.optim.AdamW(fused=True)`."""

import argparse
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from unittest.mock import patch

import torch
from tabulate import tabulate
from torch import nn

from benchmarks.timing import epoch_seconds
from benchmarks.workloads import endless, our_epochs
from hgss_tune.methods.parts.adam import Adam
from hgss_tune.storage.graphs.library import open_dataset

_FIRST_USE = (
    "import time, torch; started = time.process_time(); "
    "torch.optim.AdamW([torch.ones(1, requires_grad=True)], fused=True).step(); "
    "print(time.process_time() - started)"
)


def public_adam(
    parameters: Iterable[nn.Parameter],
    lr: float,
    weight_decay: float = 0.0,
    decoupled: bool = False,
) -> torch.optim.Optimizer:
    kind = torch.optim.AdamW if decoupled else torch.optim.Adam
    return kind(parameters, lr, weight_decay=weight_decay, fused=True)


def epochs(dataset: str, method: str, public: bool) -> Iterator[object]:
    if public:  # for good: each contender has a process of its own
        patch.object(Adam, "__new__", lambda _, *args, **kw: public_adam(*args, **kw)).start()
    data = open_dataset(dataset)
    config = endless("linkx", method, {"backbone.hidden": 32})
    return our_epochs(data.graph, data.supervision(0), config)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", default="wisconsin,chameleon-filtered,actor")
    parser.add_argument("--rounds", type=int, default=10)
    flags = parser.parse_args()
    rows = []
    for dataset in flags.datasets.split(","):
        for method in ("erm", "hei"):
            both = {str(own): partial(epochs, dataset, method, own) for own in (True, False)}
            public, direct = epoch_seconds(both, flags.rounds).values()
            rows.append([dataset, method, 1000 * public, 1000 * direct, public / direct])
    print(tabulate(rows, ["", "", "torch.optim, ms", "direct, ms", "speed-up"], floatfmt=".2f"))
    first_use = float(subprocess.check_output([sys.executable, "-c", _FIRST_USE]))
    print(f"\nThe first use of torch.optim in a process takes {first_use:.2f} s.")


if __name__ == "__main__":
    main()
