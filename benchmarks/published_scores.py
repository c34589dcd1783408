"""Test accuracy with the authors' settings, beside theirs: python -m benchmarks.published_scores

Split i of the official splits is trained with seed i and scored at its best validation epoch.
The settings below serve this check alone: they never start a search.
"""

import argparse
import statistics
import sys
from dataclasses import dataclass

import numpy as np
from tabulate import tabulate

from analysis.report.published import all_quotes
from analysis.statistics.cells import Model
from hgss_tune.datasets.holdout import Holdout
from hgss_tune.estimators.allocator import keep_freed_memory
from hgss_tune.estimators.config import RunConfig
from hgss_tune.estimators.training import Training
from hgss_tune.graph import Graph
from hgss_tune.settings import Value
from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.tasks.task import Task


@dataclass(frozen=True)
class Published:
    dataset: str
    config: RunConfig
    score: str
    variant: str = ""
    splits: int = 5


def official_glognn(weight_decay: float, **backbone: Value) -> RunConfig:
    """The small-scale program of github.com/RecklessRonan/GloGNN."""
    values: dict[str, Value] = {
        "backbone.form": "small",
        "backbone.hidden": 64,
        **{f"backbone.{name}": value for name, value in backbone.items()},
        "optim.name": "adam",
        "optim.lr": 0.01,
        "optim.weight_decay": weight_decay,
        "train.feature_norm": "row",
        # That program stops on the validation loss, over a window of at most 300 epochs.
        "train.patience": 300,
    }
    return RunConfig.resolve("glognn++", "erm", values, epochs=2000)


def tuned_gcn() -> RunConfig:
    """The settings for squirrel in github.com/LUOyk1999/tunedGNN."""
    values: dict[str, Value] = {
        "backbone.hidden": 256,
        "backbone.layers": 4,
        "backbone.dropout": 0.7,
        "backbone.residual": True,
        "backbone.norm": "batch",
        "optim.name": "adam",
        "optim.lr": 0.01,
        "optim.weight_decay": 5e-4,
        "train.patience": 500,
    }
    return RunConfig.resolve("gcn", "erm", values, epochs=500)


def geom_gcn(dataset: str, variant: str) -> Published:
    """The settings of Pei et al., section 4.2, on all ten splits, since two graphs are tiny."""
    values: dict[str, Value] = {
        "backbone.embedding": {"I": "isomap", "P": "poincare", "S": "struc2vec"}[variant],
        "backbone.hidden": 48 if dataset == "chameleon" else 32,
        "backbone.dropout": 0.5,
        "optim.name": "adam",
        "optim.lr": 0.05,
        "optim.weight_decay": 5e-5 if dataset in ("texas", "wisconsin") else 5e-6,
        "train.feature_norm": "row",
        "train.patience": 100,
    }
    model = Model("geom-gcn", "erm", variant)
    [score] = [own.score for own in all_quotes() if (own.dataset, own.model) == (dataset, model)]
    return Published(dataset, RunConfig.resolve(*model[:2], values, 5000), score, variant, 10)


PUBLISHED = [
    Published(
        "actor",
        official_glognn(1e-3, dropout=0, alpha=0, beta=15000, gamma=0.2, delta=1, layers=2, hops=4),
        "37.70 ± 1.40",
    ),
    Published(
        "chameleon",
        official_glognn(1e-4, dropout=0.4, alpha=1, beta=1, gamma=0.4, delta=0, layers=3, hops=2),
        "71.21 ± 1.84",
    ),
    Published(
        "cora",
        official_glognn(
            5e-5, dropout=0.8, alpha=0, beta=800, gamma=0.8, delta=0.9, layers=2, hops=4
        ),
        "88.33 ± 1.09",
    ),
    Published(
        "citeseer",
        official_glognn(
            1e-5, dropout=0.8, alpha=1, beta=1000, gamma=0.8, delta=1, layers=2, hops=3
        ),
        "77.22 ± 1.78",
    ),
    Published("squirrel-filtered", tuned_gcn(), "45.01 ± 1.63"),
    *(
        geom_gcn(name, variant)
        for name in ("texas", "wisconsin", "chameleon", "actor")
        for variant in "IPS"
    ),
]


def split_scores(published: Published, latent: bool) -> list[float]:
    name, config = published.dataset, published.config
    dataset = open_dataset(name)
    arrays = dataset.graph_for(config.possible)
    if not latent:
        arrays.stored["poincare neighbours"] = np.empty((2, 0), np.int64)
    graph = Graph.from_arrays(arrays, feature_norm=config.train.feature_norm)
    scores = []
    for split in range(published.splits):
        training = Training(Task(graph, dataset.supervision(split)), config, split, predict=True)
        epochs = sum(1 for _ in training)
        assert training.best and training.snapshot
        scores.append(Holdout(dataset).scores(training.snapshot.logits, split, "accuracy")["full"])
        print(
            f"{name}, split {split}: {scores[-1]:.2f} at epoch {training.best.number} of {epochs}",
            file=sys.stderr,
        )
    return scores


def main() -> None:
    keep_freed_memory()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", nargs="+", choices=sorted({own.dataset for own in PUBLISHED}))
    parser.add_argument(
        "--backbone", choices=sorted({own.config.backbone_name for own in PUBLISHED})
    )
    parser.add_argument("--no-latent", action="store_true", help="Geom-GCN-P alone, on the edges")
    asked = parser.parse_args()
    rows = []
    for published in PUBLISHED:
        backbone = published.config.backbone_name
        if (
            published.dataset not in (asked.dataset or [published.dataset])
            or asked.backbone not in (None, backbone)
            or (asked.no_latent and published.variant != "P")
        ):
            continue
        scores = split_scores(published, latent=not asked.no_latent)
        mean = statistics.mean(scores)
        rows.append(
            {
                "Dataset": published.dataset,
                "Backbone": f"{backbone} {published.variant}",
                "Here": f"{mean:.2f} ± {statistics.stdev(scores):.2f}",
                "Published": published.score,
                "Difference": mean - float(published.score.split()[0]),
            }
        )
    print(tabulate(rows, headers="keys", tablefmt="pipe", floatfmt="+.2f", disable_numparse=[3]))


if __name__ == "__main__":
    main()
