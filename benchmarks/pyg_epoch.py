"""An epoch through `register_pyg` against a plain training loop: python -m benchmarks.pyg_epoch

Both train the same module under the same linear head, and score the validation nodes each epoch.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from tabulate import tabulate
from torch_geometric.nn import GAT, GIN, GraphSAGE

from benchmarks.timing import epoch_seconds
from benchmarks.workloads import endless, our_epochs
from hgss_tune.api import register_pyg
from hgss_tune.datasets.dataset import Dataset
from hgss_tune.estimators.allocator import keep_freed_memory
from hgss_tune.storage.graphs.library import open_dataset

WIDTH = 64
MODULES = {"pyg-gatv2": partial(GAT, v2=True, heads=4), "pyg-sage": GraphSAGE, "pyg-gin": GIN}


def plain_epochs(
    dataset: Dataset, constructor: Callable[..., torch.nn.Module], same_allocator: bool
) -> Iterator[float]:
    if same_allocator:
        keep_freed_memory()
    graph, known = dataset.graph, dataset.supervision(0)
    x = torch.tensor(graph.features @ torch.eye(graph.features.shape[1]).numpy())
    edge_index = torch.stack([*map(torch.tensor, graph.adjacency.nonzero())]).long()
    train, val, train_labels, val_labels = map(
        torch.tensor, (known.train_nodes, known.val_nodes, known.train_labels, known.val_labels)
    )
    module = constructor(x.shape[1], WIDTH, 2, WIDTH)
    head = torch.nn.Linear(WIDTH, known.target.num_outputs)
    optimizer = torch.optim.AdamW([*module.parameters(), *head.parameters()], lr=0.01)
    while True:
        module.train()
        optimizer.zero_grad()
        F.cross_entropy(head(module(x, edge_index)[train]), train_labels).backward()
        optimizer.step()
        module.eval()
        with torch.no_grad():
            predicted = head(module(x, edge_index)[val]).argmax(dim=1)
        yield (predicted == val_labels).float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", default="texas,chameleon-filtered,actor")
    parser.add_argument("--rounds", type=int, default=12)
    arguments = parser.parse_args()
    rows = []
    for name, constructor in MODULES.items():
        register_pyg(name)(constructor)
        for dataset in map(open_dataset, arguments.graphs.split(",")):
            config = endless(name, "erm", {})
            seconds = epoch_seconds(
                {
                    "ours": partial(our_epochs, dataset.graph, dataset.supervision(0), config),
                    "plain": partial(plain_epochs, dataset, constructor, False),
                    "tuned": partial(plain_epochs, dataset, constructor, True),
                },
                arguments.rounds,
            )
            ratios = (seconds["ours"] / seconds[other] for other in ("plain", "tuned"))
            rows.append((name, dataset.name, 1000 * seconds["ours"], *ratios))
    headers = "module", "graph", "ms", "÷ plain loop", "÷ plain loop with our allocator settings"
    print(tabulate(rows, headers, floatfmt=".2f"))


if __name__ == "__main__":
    main()
