"""Test accuracy with the authors' settings, beside theirs: python -m benchmarks.published_scores

Split i of the official splits 0–4 is trained with seed i and scored at its best validation epoch.
The settings below serve this check alone: they never start a search.
"""

import argparse
import statistics
import sys
from dataclasses import dataclass

from tabulate import tabulate

from hgss_tune.data.holdout import Holdout
from hgss_tune.data.library import open_dataset
from hgss_tune.graph import Graph
from hgss_tune.settings import Value
from hgss_tune.training.allocator import keep_freed_memory
from hgss_tune.training.config import RunConfig
from hgss_tune.training.loop import Training
from hgss_tune.training.task import Task

SPLITS = range(5)


@dataclass(frozen=True)
class Published:
    config: RunConfig
    mean: float
    spread: float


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


PUBLISHED = {
    "actor": Published(
        official_glognn(1e-3, dropout=0, alpha=0, beta=15000, gamma=0.2, delta=1, layers=2, hops=4),
        mean=37.70,
        spread=1.40,
    ),
    "chameleon": Published(
        official_glognn(1e-4, dropout=0.4, alpha=1, beta=1, gamma=0.4, delta=0, layers=3, hops=2),
        mean=71.21,
        spread=1.84,
    ),
    "cora": Published(
        official_glognn(
            5e-5, dropout=0.8, alpha=0, beta=800, gamma=0.8, delta=0.9, layers=2, hops=4
        ),
        mean=88.33,
        spread=1.09,
    ),
    "citeseer": Published(
        official_glognn(
            1e-5, dropout=0.8, alpha=1, beta=1000, gamma=0.8, delta=1, layers=2, hops=3
        ),
        mean=77.22,
        spread=1.78,
    ),
    "squirrel-filtered": Published(tuned_gcn(), mean=45.01, spread=1.63),
}


def split_scores(name: str, config: RunConfig) -> list[float]:
    dataset = open_dataset(name)
    graph = Graph.from_arrays(dataset.graph, feature_norm=config.train.feature_norm)
    scores = []
    for split in SPLITS:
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
    parser.add_argument("--dataset", default=",".join(PUBLISHED), help="default: %(default)s")
    names = parser.parse_args().dataset.split(",")
    if not set(names) <= set(PUBLISHED):
        parser.error(f"the datasets are {', '.join(PUBLISHED)}")
    rows = []
    for name in names:
        published = PUBLISHED[name]
        scores = split_scores(name, published.config)
        mean = statistics.mean(scores)
        rows.append(
            {
                "Dataset": name,
                "Backbone": published.config.backbone_name,
                "Here": f"{mean:.2f} ± {statistics.stdev(scores):.2f}",
                "Published": f"{published.mean:.2f} ± {published.spread:.2f}",
                "Difference": mean - published.mean,
            }
        )
    print(tabulate(rows, headers="keys", tablefmt="pipe", floatfmt="+.2f"))


if __name__ == "__main__":
    main()
