"""Figures of the search itself. They show validation scores only."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from scipy import stats

from analysis.report.figures.canvas import (
    COLOURS,
    Drawing,
    canvas,
    cell_subject,
    few_enough,
    legend_below,
    log_x,
    name_columns,
    name_rows,
    series,
    subject_of,
)
from analysis.statistics.cells import Benchmark, Cell
from analysis.statistics.estimates import explained_share
from analysis.statistics.results import StudyResult
from hgss_tune.settings import Value
from hgss_tune.spaces.ranges import Interval
from hgss_tune.storage.runs.journal import ranked, spent
from hgss_tune.tasks.metrics import metric_named

LEAST_FOR_SCATTER, LEAST_FOR_IMPORTANCE = 5, 10
"""Trials with a score."""

_MOST_GROUPS, _LEAST_GROUP_SIZE = 4, 5
_SETTINGS = {
    "method.penalty_weight": "Penalty weight λ",
    "method.num_envs": "Environments K",
    "method.env_lr": "ρ's learning rate",
    "method.warmup_epochs": "Warm-up epochs",
}
_LOOKS: dict[str, dict[str, Any]] = {
    "complete": {"marker": "o", "color": COLOURS[0], "alpha": 0.7, "markeredgewidth": 0},
    "pruned early": {"marker": "x", "color": "0.5", "markeredgewidth": 0.7},
    "chosen": {"marker": "D", "color": COLOURS[1], "fillstyle": "none", "markersize": 6},
}


def progress(benchmarks: Sequence[Benchmark]) -> Iterator[Drawing]:
    for benchmark in benchmarks:
        for cells in few_enough(_with_trials(benchmark, 2)):
            figure, (ax,) = canvas(benchmark.title, 2.0)
            for index, cell in enumerate(cells):
                curves = [_best_so_far(result) for result in cell.studies]
                length = min(map(len, curves))
                best = np.mean([curve[:length] for curve in curves], axis=0)
                ax.step(
                    np.arange(1, length + 1),
                    best,
                    where="post",
                    markevery=[length - 1],
                    **series(index, cell.model),
                )
            ax.set(xlabel="Trials", ylabel=f"Best validation {benchmark.metric.axis}")
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            legend_below(figure, ax)
            nested = " Mean over the tuning splits." if benchmark.protocol == "nested" else ""
            yield Drawing(figure, subject_of(benchmark), f"{benchmark.title}.{nested}")


def importance(benchmarks: Sequence[Benchmark]) -> Iterator[Drawing]:
    for benchmark in benchmarks:
        enough = _with_trials(benchmark, LEAST_FOR_IMPORTANCE)
        for cells in few_enough([cell for cell in enough if _searched(cell.studies[0])]):
            shares = [importances(cell) for cell in cells]
            keys = sorted({key for own in shares for key in own})
            grid = np.array([[own.get(key, np.nan) for own in shares] for key in keys])
            figure, (ax,) = canvas(benchmark.title, 0.4)
            ax.pcolormesh(
                np.arange(len(cells) + 1) - 0.5, np.arange(len(keys) + 1) - 0.5, grid,
                cmap="Blues", vmin=-0.08, vmax=1, edgecolor="white", linewidth=0.5,
            )  # fmt: skip
            for row, column in np.argwhere(~np.isnan(grid)):
                share = grid[row, column]
                colour = "white" if share > 0.55 else "black"
                ax.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)
            name_columns(figure, ax, [cell.model for cell in cells], room=24)
            name_rows(figure, ax, keys, 0.15)
            ax.spines[:].set_visible(False)
            caption = (
                f"{benchmark.title}. The share, in %, of the variance in the trials' ranks that "
                "each setting explains by itself. The search does not vary settings "
                "independently, so this is a rough guide."
            )
            yield Drawing(figure, subject_of(benchmark), caption)


def importances(cell: Cell) -> dict[str, float]:
    """Of each searched setting; under the nested protocol, the mean over the tuning splits."""
    shares: dict[str, list[float]] = {}
    for result in cell.studies:
        trials = ranked(result.trials)
        scores = [trial.value for trial in trials if trial.value is not None]
        for key in _searched(result):
            groups = _groups([trial.values[key] for trial in trials])
            shares.setdefault(key, []).append(explained_share(groups, scores))
    return {key: float(np.mean(own)) for key, own in shares.items()}


def settings(benchmarks: Sequence[Benchmark]) -> Iterator[Drawing]:
    for benchmark in benchmarks:
        for cell in _with_trials(benchmark, LEAST_FOR_SCATTER):
            result = cell.studies[0]  # other splits have other validation nodes
            if not (keys := [key for key in _SETTINGS if key in _searched(result)]):
                continue
            title, trials = f"{cell.model} on {benchmark.title}", ranked(result.trials)
            chosen = result.choice.trial if result.choice else None
            kinds = {
                "complete": [trial for trial in trials if trial.state == "complete"],
                "pruned early": [trial for trial in trials if trial.state == "pruned"],
                "chosen": [trial for trial in trials if trial.number == chosen],
            }
            rows, columns = math.ceil(len(keys) / 2), min(len(keys), 2)
            figure, axes = canvas(title, 0.1 + 1.4 * rows, rows, columns, sharey=True)
            for spare in axes[len(keys) :]:
                spare.remove()
            for ax, key in zip(axes, keys, strict=False):
                for label, own in kinds.items():
                    if own:
                        points = np.array([(trial.values[key], trial.value) for trial in own])
                        ax.plot(*points.T, linestyle="", label=label, **_LOOKS[label])
                allowed = result.study.ranges[key]
                if isinstance(allowed, Interval) and allowed.log:
                    log_x(ax)
                elif isinstance(allowed.corners()[0], int):
                    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
                ax.set_xlabel(_SETTINGS[key])
                ax.margins(0.08)
            figure.supylabel(f"Validation {benchmark.metric.axis}", fontsize="medium")
            legend_below(figure, axes[0])
            caption = (
                f"{title}: each trial on split {result.study.key.tuning_split}. All the other "
                "settings vary too."
            )
            yield Drawing(figure, cell_subject(benchmark, cell), caption)


def _with_trials(benchmark: Benchmark, least: int) -> list[Cell]:
    return [
        cell
        for cell in benchmark.cells.values()
        if all(len(ranked(result.trials)) >= least for result in cell.studies)
    ]


def _searched(result: StudyResult) -> list[str]:
    """Under `auto`, those that all candidates share."""
    return [k for k, allowed in result.study.ranges.items() if allowed.size > 1 and "/" not in k]


def _best_so_far(result: StudyResult) -> np.ndarray:
    sign = metric_named(result.dataset.metric).sign
    scores = np.array([trial.value for trial in spent(result.trials)], float)
    return sign * np.fmax.accumulate(sign * scores)


def _groups(values: Sequence[Value]) -> Sequence[object]:
    """Equal values together, and many different numbers by quantile."""
    count = min(_MOST_GROUPS, len(values) // _LEAST_GROUP_SIZE)
    if len(set(values)) <= count or isinstance(values[0], str):
        return values
    # By mean rank: a search repeats its best value, which cuts at quantiles may not set apart.
    shares = (stats.rankdata(np.array(values, float)) - 0.5) / len(values)
    return (shares * count).astype(int).tolist()
