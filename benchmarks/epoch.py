"""The time of an epoch on real graphs: python -m benchmarks.epoch [linkx] [methods] [backbones]

linkx      LINKX with ERM against PyG's LINKX
methods    HEI and INPL against ERM on the same backbone
backbones  GloGNN++ and GCN against the same models in torch's sparse tensors and PyG's layers
"""

import argparse
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import torch
from tabulate import tabulate

from benchmarks.baselines import baseline_epochs
from benchmarks.timing import Contender, epoch_seconds
from benchmarks.workloads import endless, our_epochs
from hgss_tune.estimators.allocator import keep_freed_memory
from hgss_tune.estimators.config import RunConfig
from hgss_tune.settings import Value
from hgss_tune.storage.graphs.library import open_dataset

EDGE_LAYERS = {
    "chameleon-filtered": 2,
    "squirrel-filtered": 2,
    "actor": 2,
    "squirrel": 1,
    "cornell5": 1,
}
Row = dict[str, str | float]


def linkx(graphs: list[str], rounds: int) -> list[Row]:
    rows = [
        against_baseline(graph, endless("linkx", "erm", shape(graph)), rounds) for graph in graphs
    ]
    npz_rows = [row for row in rows if row["graph"] != "cornell5"]
    for label, group in [("geometric mean", rows), ("… of the .npz graphs", npz_rows)]:
        if len(group) > 1:
            ratios = [key for key in group[0] if key.startswith("speed-up")]
            means = {key: geometric_mean(float(row[key]) for row in group) for key in ratios}
            rows = [*rows, {"graph": label, **means}]
    return rows


def methods(graphs: list[str], rounds: int) -> list[Row]:
    rows: list[Row] = []
    for graph in graphs:
        dataset = open_dataset(graph)
        ours = partial(our_epochs, dataset.graph, dataset.supervision(0))
        six = shape(graph) | {"method.num_envs": 6}
        configs = {
            "erm@linkx": endless("linkx", "erm", shape(graph)),
            "hei@linkx": endless("linkx", "hei", six),
            "inpl@linkx": endless("linkx", "inpl", six),
            "erm@anp": endless("anp", "erm", shape(graph)),
            "inpl@anp": endless("anp", "inpl", six),
        }
        seconds = epoch_seconds({name: partial(ours, c) for name, c in configs.items()}, rounds)
        row: Row = {"graph": graph}
        for name, time in seconds.items():
            method, backbone = name.split("@")
            ratio = time / seconds[f"erm@{backbone}"]
            row |= {f"{name}, ms": 1000 * time} if method == "erm" else {f"{name} ÷ ERM": ratio}
        rows.append(row)
    return rows


def backbones(graphs: list[str], rounds: int) -> list[Row]:
    return [
        {"backbone": name, **against_baseline(graph, endless(name, "erm", {}), rounds)}
        for name in ("glognn++", "gcn")
        for graph in graphs
    ]


def shape(graph: str) -> dict[str, Value]:
    return {"backbone.hidden": 128, "backbone.edge_layers": EDGE_LAYERS.get(graph, 1)}


def against_baseline(graph: str, config: RunConfig, rounds: int) -> Row:
    dataset = open_dataset(graph)
    problem = dataset.graph, dataset.supervision(0), config

    def baseline_with_our_allocator() -> Iterator[float]:
        keep_freed_memory()
        return baseline_epochs(*problem)

    contenders: dict[str, Contender] = {
        "baseline": partial(baseline_epochs, *problem),
        "same allocator": baseline_with_our_allocator,
        "ours": partial(our_epochs, *problem),
    }
    seconds = epoch_seconds(contenders, rounds)
    return {
        "graph": graph,
        "baseline, ms": 1000 * seconds["baseline"],
        "ours, ms": 1000 * seconds["ours"],
        "speed-up": seconds["baseline"] / seconds["ours"],
        "speed-up, same allocator": seconds["same allocator"] / seconds["ours"],
    }


PARTS = {
    "linkx": (linkx, list(EDGE_LAYERS)),
    "methods": (methods, list(EDGE_LAYERS)),
    "backbones": (backbones, ["squirrel", "cornell5"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="default: all")
    parser.add_argument("--dataset", help="A,B in place of each part's own graphs")
    parser.add_argument("--rounds", type=int, default=9, help="turns that each contender gets")
    arguments = parser.parse_args()
    if not set(arguments.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    torch.set_num_threads(1)  # a thread pool would not survive the forks
    for name in arguments.parts or PARTS:
        part, graphs = PARTS[name]
        rows = part(arguments.dataset.split(",") if arguments.dataset else graphs, arguments.rounds)
        print(
            tabulate(rows, headers="keys", tablefmt="pipe", floatfmt=".2f"), end="\n\n", flush=True
        )


if __name__ == "__main__":
    main()
