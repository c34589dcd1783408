"""An inductive task's epoch against its two parts: python -m benchmarks.inductive_epoch

The parts are a training step on the training graph, and a forward pass on the validation graph.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import cast

import torch
from tabulate import tabulate

from benchmarks.timing import epoch_seconds
from benchmarks.workloads import endless
from hgss_tune.estimators.allocator import keep_freed_memory
from hgss_tune.estimators.network import Network
from hgss_tune.estimators.training import Training
from hgss_tune.settings import TrainSettings
from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.tasks.task import Loaded, Task


def steps(training: Training) -> Iterator[object]:
    method = cast(Network, training.estimator).method.train()
    return (method.step(method.stem(), epoch) for epoch in count())


@torch.no_grad()
def passes(training: Training) -> Iterator[object]:
    backbone, task = cast(Network, training.estimator).method.backbone.eval(), training.task
    graph = task.validation_graph or task.graph
    rows = graph.rows("validation", task.supervision.val_nodes)
    while True:
        yield backbone(backbone.stem(graph), graph, rows)


def _started(
    part: Callable[[Training], Iterator[object]], task: Task, method: str
) -> Iterator[object]:
    keep_freed_memory()  # as in a worker
    return part(Training(task, endless("gcn", method, {}), seed=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="twitch-regions")
    parser.add_argument("--rounds", type=int, default=15, help="turns that each part gets")
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # a thread pool would not survive the forks
    dataset = open_dataset(arguments.dataset)
    task = Loaded.of(dataset.graph, "cpu", TrainSettings()).task(dataset.supervision(0))
    parts = {"epoch": Training.__iter__, "step": steps, "pass": passes}
    rows = []
    for method in ("erm", "hei"):
        contenders = {name: partial(_started, part, task, method) for name, part in parts.items()}
        epoch, step, forward = epoch_seconds(contenders, arguments.rounds).values()
        rows.append([method, 1000 * epoch, 1000 * step, 1000 * forward, epoch / (step + forward)])
    headers = ["On GCN", "Epoch, ms", "Step, ms", "Validation pass, ms", "Epoch ÷ both"]
    print(tabulate(rows, headers, tablefmt="pipe", floatfmt=".2f"))


if __name__ == "__main__":
    main()
