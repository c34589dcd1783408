"""Study results built by hand, on a small generated graph."""

from pathlib import Path

import numpy as np

from analysis.statistics.cells import GROUP_NAMES, benchmarks_of
from analysis.statistics.results import FinalRun, StudyResult
from hgss_tune.datasets.holdout import LOTS
from hgss_tune.options import ReportOptions
from hgss_tune.spaces.ranges import Choices, Interval
from hgss_tune.storage.graphs.library import open_dataset
from hgss_tune.storage.runs.finals import Candidate, Choice, Rerun, RerunResult
from hgss_tune.storage.runs.folder import RunFolder
from hgss_tune.storage.runs.journal import Trial, ranked
from hgss_tune.storage.runs.record import DatasetRecord, Launch, RunRecord, Study, StudyKey

RANGES = {
    "optim.lr": Interval(low=1e-4, high=1e-2, log=True),
    "backbone.hidden": Choices(choices=(16, 32, 64)),
}
VALUES = {"optim.lr": 1e-3, "backbone.hidden": 32}


def write_graph(path, splits=10, nodes=100):
    """Three fifths of the nodes are of class 0, and a fifth of each split is for testing."""
    random = np.random.default_rng(splits + nodes - 100)
    ranks = np.array([random.permutation(nodes) for _ in range(splits)]) / nodes
    labels = (np.arange(nodes) % 5 >= 3).astype(np.int64)
    np.savez(
        path,
        node_features=(random.normal(size=(nodes, 8)) + labels[:, None]).astype(np.float32),
        node_labels=labels,
        edges=random.integers(nodes, size=(4 * nodes, 2)),
        train_masks=ranks < 0.5,
        val_masks=(ranks >= 0.5) & (ranks < 0.8),
        test_masks=ranks >= 0.8,
    )
    return path


def small_graph(folder, splits=10, nodes=100, name="small"):
    return open_dataset(str(write_graph(Path(folder) / f"{name}.npz", splits, nodes)))


def ample_graph(folder, splits=10, nodes=5000, name="ample"):
    """All its splits test on the same four fifths, which are too many to blur a verdict."""
    arrays = dict(np.load(write_graph(path := Path(folder) / f"{name}.npz", splits, nodes)))
    tested = np.broadcast_to(np.arange(nodes) >= nodes // 5, (splits, nodes))
    train = arrays["train_masks"] & ~tested
    masks = {"train_masks": train, "val_masks": ~train & ~tested, "test_masks": tested}
    np.savez(path, **arrays | masks)
    return open_dataset(str(path))


def final_run(score, split=0, seed=0, change=None, state="complete", **result):
    """`score` is by group, or one number for all alike. No lot of nodes stands out."""
    scores = score if isinstance(score, dict) else dict.fromkeys(GROUP_NAMES, score)
    scores = scores if state == "complete" else {}
    rerun = Rerun(trial=0, split=split, seed=seed, change=change)
    result = {"validation": 70.0, "seconds": 3.0, "seconds_to_best": 2.0, **result}
    resampled = [scores["untouched"]] * LOTS if "untouched" in scores else ()
    return FinalRun(RerunResult(rerun=rerun, state=state, **result), scores, {}, resampled)


def trial(number, value, state="complete", **values):
    return Trial(
        number=number,
        values=VALUES | values,
        seed=number,
        state=state,
        value=value,
        best_epoch=5,
        epochs=20,
        seconds=36.0,
    )


def study_result(
    graph,
    method="erm",
    scores=(70, 72, 74, 76, 78),
    *,
    backbone="linkx",
    name=None,
    protocol="shared",
    metric="accuracy",
    catalogued=False,
    trials=None,
    finals=None,
    sweeps=(),
    control=(),
    study=None,
    **key,
):
    """Score i is that of seed i, on split i modulo their number."""
    name = name or graph.name
    trials = [trial(0, 71.0), trial(1, 70.0)] if trials is None else trials
    key = StudyKey(**{"shift": "none", **key}, dataset=name, backbone=backbone, method=method)
    study = {"trials": len(trials), "epochs": 100, "ranges": RANGES, **(study or {})}
    study = Study(key=key, **{"start": VALUES, **study})
    dataset = DatasetRecord(
        fingerprint=graph.fingerprint,
        metric=metric,
        num_splits=graph.num_splits,
        catalogued=catalogued,
    )
    launch = Launch(device="cpu", hardware="a test machine", versions={"torch": "2.13.0"})
    run = RunRecord(
        seed=0,
        protocol=protocol,
        datasets={name: dataset},
        studies=(study,),
        launches=(launch,),
    )
    if finals is None:
        finals = [final_run(s, i % graph.num_splits, i) for i, s in enumerate(scores)]
    choice = None
    for best in ranked(trials)[:1]:
        choice = Choice(
            trial=best.number,
            values=best.values,
            candidates=(Candidate(trial=best.number, validation=(70.0, 71.0, 72.0)),),
            finals=tuple(final.result.rerun for final in finals),
        )
    finals = finals if choice else []
    controls = [final_run(s, i % graph.num_splits, i) for i, s in enumerate(control)]
    folder = RunFolder(Path("run"))
    return StudyResult(folder, run, study, trials, choice, finals, list(sweeps), controls)


def benchmark_of(*results, **options):
    (benchmark,) = benchmarks_of(results, ReportOptions(**options))
    return benchmark


def searched_result(graph, method, centre, *, sweep=(), num_trials=12, **key):
    """With all that a figure can show. Its search is best near λ = 1."""
    random = np.random.default_rng(centre)
    groups = [*GROUP_NAMES, *(f"class:{c}" for c in range(graph.num_classes))]
    groups += [f"{kind}:{index}" for kind in ("homophily", "degree") for index in range(5)]
    z = np.linspace(0, 1, 101)
    learned = {"explanation": {"z": [*z], "env_weights": [[*z], [*(1 - z)]]}}

    def runs(change=None):
        return [
            final_run(
                {group: centre + random.normal() for group in groups},
                split,
                split,
                change,
                **(learned if method == "hei" else {}),
            )
            for split in range(5)
        ]

    ranges = dict(RANGES)
    if method != "erm":
        ranges["method.penalty_weight"] = Interval(low=1e-3, high=100.0, log=True)
        ranges["method.num_envs"] = Interval(low=2, high=12)
    trials = []
    for number in range(num_trials):
        exponent = random.uniform(-3, 2)
        values = {"method.penalty_weight": 10**exponent, "method.num_envs": 2 + number % 11}
        values |= {"optim.lr": 10 ** random.uniform(-4, -2)}
        state = "pruned" if number % 3 == 2 else "complete"
        values = {key: value for key, value in values.items() if key in ranges}
        trials.append(trial(number, centre - abs(exponent), state, **values))
    sweeps = [run for value in sweep for run in runs(("method.num_envs", value))]
    study = {"ranges": ranges, "start": trials[0].values}
    control = [] if method == "erm" else [run.scores for run in runs()]
    return study_result(
        graph,
        method,
        control=control,
        trials=trials,
        finals=runs(),
        sweeps=sweeps,
        study=study,
        **key,
    )
