"""Every method's time for an epoch, relative to ERM: python -m benchmarks.method_cost

All settings are at their defaults, and the epochs that are timed come after warm-up.
"""

import argparse
from contextlib import suppress
from functools import partial

import torch
from tabulate import tabulate

from benchmarks.timing import epoch_seconds
from benchmarks.workloads import our_epochs
from hgss_tune.backbones import BACKBONES
from hgss_tune.errors import InputError
from hgss_tune.estimators.config import RunConfig, declarations
from hgss_tune.graph import GraphArrays
from hgss_tune.methods import METHODS
from hgss_tune.storage.graphs.library import open_dataset

COLUMNS = ["linkx", "glognn++", "gcn"]
# Enough for any number of rounds, after one epoch of warm-up.
_EPOCHS = 10**9
_SCHEDULE = {"train.patience": _EPOCHS, "method.warmup_epochs": 1}


def accepted_configs(backbone: str, graph: GraphArrays) -> dict[str, RunConfig]:
    configs = {}
    for name, method in METHODS.items():
        with suppress(InputError):
            method.check(BACKBONES[backbone], graph)
            declared = declarations(backbone, name)
            values = {key: value for key, value in _SCHEDULE.items() if key in declared}
            configs[name] = RunConfig.resolve(backbone, name, values, _EPOCHS)
    return configs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="squirrel-filtered")
    parser.add_argument("--rounds", type=int, default=9, help="turns that each method gets")
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # a thread pool would not survive the forks
    dataset = open_dataset(arguments.dataset)
    epochs = partial(our_epochs, dataset.graph, dataset.supervision(0))

    rows: dict[str, dict[str, str | float]] = {name: {"method": name} for name in METHODS}
    for backbone in COLUMNS:
        configs = accepted_configs(backbone, dataset.graph)
        contenders = {name: partial(epochs, config) for name, config in configs.items()}
        seconds = epoch_seconds(contenders, arguments.rounds)
        for name, time in seconds.items():
            rows[name][f"{backbone}, ms"] = 1000 * time
            rows[name][f"{backbone} ÷ ERM"] = time / seconds["erm"]
    print(tabulate(rows.values(), headers="keys", tablefmt="pipe", floatfmt=".1f"))


if __name__ == "__main__":
    main()
