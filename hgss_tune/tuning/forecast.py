"""What a study will cost, before any of it has run.

An epoch's operations are counted on two small stand-ins, and extrapolated to the graph's size. They
are priced for this machine's cores, or for assumed GPUs. How many epochs a trial lasts is assumed.
"""

import statistics
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

import numpy as np

from hgss_tune.datasets.dataset import Dataset
from hgss_tune.estimators.config import RunConfig
from hgss_tune.estimators.memory import stand_ins
from hgss_tune.estimators.process_state import borrowed
from hgss_tune.estimators.training import Training
from hgss_tune.estimators.work import CPU_CORE, Counts, WorkCounter
from hgss_tune.methods import method_named
from hgss_tune.settings import Value
from hgss_tune.storage.runs.record import Study
from hgss_tune.tasks.metrics import ACCURACY
from hgss_tune.tasks.task import Task
from hgss_tune.tasks.toy import toy_task
from hgss_tune.tuning import auto, cost
from hgss_tune.tuning.draws import random_values

# Nanoseconds for a call, an element, a dense term and a sparse term. They follow from the data
# sheets of an A100 and a V100 (1.5 and 0.5 TB/s, 20 and 7 TFLOP/s in use), and are not measured.
FAST_GPU, SLOW_GPU = Counts(8000, 0.003, 0.0001, 0.003), Counts(20_000, 0.008, 0.0003, 0.016)
# Epochs of an average trial, pruned ones included, and of a re-run.
TRIAL_EPOCHS, RERUN_EPOCHS = (40, 160), (120, 400)
SELECTION_RUNS = 12
_SAMPLES = 4


def core_prices() -> Counts:
    """`CPU_CORE`, scaled by how long a few real epochs take on this machine."""
    config = RunConfig.resolve("gcn", "erm", {}, 12)
    with borrowed("cpu", threads=1):
        training = Training(toy_task(nodes=3000, columns=64), config, seed=0, count=True)
        seconds = [epoch.seconds for epoch in training]
    slowness = 1e9 * statistics.median(seconds[3:]) / training.epoch_work
    return Counts(*(slowness * weight for weight in CPU_CORE))


def study_seconds(
    study: Study, dataset: Dataset, prices: tuple[Counts, Counts], trials: int, seeds: int
) -> np.ndarray:
    """On one core or GPU: of that many trials and of the summary's re-runs, each low and high.

    At the low end the search stays with narrow models, and at the high end it tries all widths.
    """
    reruns = SELECTION_RUNS + seeds * (1 + bool(method_named(study.key.method).control))
    seconds = np.zeros((2, 2))
    for end, price in enumerate(prices):
        with borrowed("cpu", threads=1):
            found = list(_sampled_epochs(study, dataset, narrow=end == 0))
        for stage, (count, epochs) in enumerate([(trials, TRIAL_EPOCHS), (reruns, RERUN_EPOCHS)]):
            length = min(epochs[end], study.epochs)
            each = [counts.weighed(price) * length / 1e9 for counts in found]
            seconds[stage, end] = count * statistics.fmean(each or [0])
    return np.sort(seconds)


def _sampled_epochs(study: Study, dataset: Dataset, narrow: bool) -> Iterator[Counts]:
    parts = auto.parts(study)
    for draw in range(max(_SAMPLES, len(parts))):
        part = parts[draw % len(parts)]
        ranges = cost.affordable(part.ranges, None) if narrow else part.ranges
        with suppress(Exception):  # a configuration that fails is for the search to report
            yield _epoch_counts(part, part.start | random_values(ranges, draw), dataset)


def _epoch_counts(study: Study, values: Mapping[str, Value], dataset: Dataset) -> Counts:
    key, graph = study.key, dataset.graph
    config = RunConfig.resolve(key.backbone, key.method, values, 3)
    known = dataset.supervision(key.tuning_split, key.shift, ACCURACY.name)
    tasks = stand_ins(graph, known, config.train.inputs, graph.training.num_nodes)
    counted = [_counted(task, config) for task in tasks]
    small, large = counted[0], counted[-1]
    scale = graph.training.num_nodes / tasks[0].graph.num_nodes
    return Counts(*np.maximum(small + (large - small) * (scale - 1), 0))


def _counted(task: Task, config: RunConfig) -> np.ndarray:
    training = Training(task, config, seed=0)
    training.estimator.shorten_warmup()
    epochs = iter(training)
    list(islice(epochs, training.estimator.warmup_epochs + 1))
    with WorkCounter() as counter:
        next(epochs)
    outside_torch = [0, training.estimator.untraced_work / CPU_CORE.elements, 0, 0]
    return np.add(counter.counts, outside_torch)
