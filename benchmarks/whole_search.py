"""A whole search of LINKX with ERM, against stock Ray Tune, from start-up to the last trial.

The stock search is `OptunaSearch` and `ASHAScheduler` at their defaults, around PyG's LINKX. It
gets the same ranges, epochs, patience, default first trial and cores, and reports its best score
so far. Like ours, it is spared Tune's log files and snapshots.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate

from benchmarks.baselines import baseline_epochs
from benchmarks.commands import TUNE, finished_trials, timed
from hgss_tune.estimators.config import RunConfig
from hgss_tune.execution.hardware import Resources, local_hardware
from hgss_tune.execution.ray.executor import ray_environment
from hgss_tune.graph import Graph, GraphArrays
from hgss_tune.spaces.builtin import Presets, builtin_space, default_values
from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.tasks.task import Supervision
from hgss_tune.tuning.parameters import distribution_of

EPOCHS = Presets().epochs


def stock_trial(values: dict[str, Any], graphs: dict[str, GraphArrays], known: Supervision) -> None:
    from ray import tune

    config = RunConfig.resolve("linkx", "erm", values, EPOCHS)
    best, stale = 0.0, 0
    for score in baseline_epochs(graphs[config.train.feature_norm], known, config):
        best, stale = (score, 0) if score > best else (best, stale + 1)
        tune.report({"best": best})
        if stale >= config.train.patience:
            return


def stock_search(dataset: str, trials: int, seed: int, folder: Path) -> float:
    data, ranges = open_dataset(dataset), builtin_space("linkx", "erm")
    graphs = {}
    for norm in ("none", "row", "standard"):
        features = Graph.from_arrays(data.graph, "cpu", norm).features
        graphs[norm] = replace(
            data.graph, features=(features @ torch.eye(features.shape[1])).numpy()
        )
    first = {k: v for k, v in default_values("linkx", "erm", Presets()).items() if k in ranges}
    space = {key: distribution_of(allowed) for key, allowed in ranges.items()}
    os.environ.update(ray_environment(private=True))
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        import ray
        from ray import tune
        from ray.tune.schedulers import ASHAScheduler
        from ray.tune.search.optuna import OptunaSearch

        from hgss_tune.execution.ray.cluster import start_private

        start_private(local_hardware(Resources(gpus=0)), scratch, 0)
        results = tune.Tuner(
            tune.with_parameters(stock_trial, graphs=graphs, known=data.supervision(0)),
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(space, "best", "max", [first], seed=seed),
                scheduler=ASHAScheduler(metric="best", mode="max", max_t=EPOCHS),
                num_samples=trials,
            ),
            run_config=tune.RunConfig(storage_path=str(folder), verbose=0),
        ).fit()
        ray.shutdown()
    winner = results.get_best_result("best", "max").metrics
    assert winner and not results.errors
    return float(winner["best"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="chameleon-filtered")
    parser.add_argument("--trials", default="100")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--stock-in", type=Path, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.stock_in:
        print(stock_search(flags.dataset, int(flags.trials), int(flags.seed), flags.stock_in))
        return

    open_dataset(flags.dataset)
    shared = ["--dataset", flags.dataset, "--trials", flags.trials, "--seed", flags.seed]
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        ours, _ = timed([*TUNE, *shared, "--method", "erm", "--gpus", "0", "--out", str(run)])
        best = max(trial.value or 0 for trial in finished_trials(run).values())
        itself = [sys.executable, "-m", "benchmarks.whole_search"]
        stock, output = timed([*itself, *shared, "--stock-in", folder])
    rows = [["stock", stock, 1, float(output.split()[-1])], ["hgss-tune", ours, stock / ours, best]]
    print(tabulate(rows, [flags.dataset, "seconds", "speed-up", "best validation"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
