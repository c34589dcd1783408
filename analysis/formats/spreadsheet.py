"""The CSV files."""

from collections.abc import Iterator, Sequence
from typing import SupportsFloat

import numpy as np

from analysis.cells import GROUPS, Benchmark, Model, group_scores
from analysis.comparisons import comparisons
from analysis.results import FinalRun
from analysis.tables.scores import score_table
from analysis.verdicts import smallest_gains
from hgss_tune.data.holdout import group_metric
from hgss_tune.spreadsheet import Line, Sheet

_CELL = ("dataset", "shift", "backbone", "method", "variant")
_SCORES = ("group", "metric", "mean", "std", "n")


def results_sheet(benchmarks: Sequence[Benchmark]) -> Sheet:
    lines = [
        [*_cell(benchmark, model), *scores]
        for benchmark in benchmarks
        for model, cell in benchmark.cells.items()
        for scores in _scores(benchmark, cell.finals)
    ]
    return Sheet([*_CELL, "protocol", *_SCORES], lines)


def tables_sheet(benchmarks: Sequence[Benchmark]) -> Sheet:
    """The score tables as they are printed, marks included."""
    lines = [
        [benchmark.dataset, benchmark.shift, benchmark.protocol, benchmark.record.metric, *row]
        for benchmark in benchmarks
        for row in score_table([benchmark]).rows
    ]
    return Sheet(["dataset", "shift", "protocol", "metric", "backbone", "method", *GROUPS], lines)


def sweeps_sheet(benchmarks: Sequence[Benchmark]) -> Sheet:
    lines = [
        [*_cell(benchmark, model), setting, value, *scores]
        for benchmark in benchmarks
        for model, cell in benchmark.cells.items()
        for setting, runs in cell.sweeps.items()
        for value, finals in runs.items()
        for scores in _scores(benchmark, finals)
    ]
    return Sheet([*_CELL, "protocol", "setting", "value", *_SCORES], lines)


def comparisons_sheet(benchmarks: Sequence[Benchmark]) -> Sheet:
    header = [
        *(*_CELL, "protocol", "baseline_backbone", "baseline_method", "group", "metric"),
        *("paired_over", "n", "wins", "difference", "interval_low", "interval_high"),
        *("p", "p_holm", "verdict", "smallest_gain", "smallest_gain_10_seeds"),
    ]
    lines = [
        [
            *_cell(benchmark, c.cell.model),
            *(c.baseline.model.backbone, c.baseline.model.method),
            *(benchmark.primary_group, benchmark.record.metric),
            "seeds" if benchmark.record.num_splits == 1 else "splits",
            *(len(c.test.differences), c.test.wins),
            *map(_rounded, (c.test.mean, *(c.test.interval or (None, None)))),
            *(c.test.p_value, c.adjusted_p, c.verdict),
            *map(_rounded, smallest_gains(c)),
        ]
        for benchmark in benchmarks
        for c in comparisons(benchmark)
    ]
    return Sheet(header, lines)


def _cell(benchmark: Benchmark, model: Model) -> Line:
    return [benchmark.dataset, benchmark.shift, *model, benchmark.protocol]


def _scores(benchmark: Benchmark, finals: Sequence[FinalRun]) -> Iterator[Line]:
    """Without any score, there is still a line for `full`, with n = 0."""
    for group in dict.fromkeys(["full", *(group for final in finals for group in final.scores)]):
        scores = group_scores(finals, group)
        metric = group_metric(group, benchmark.record.metric)
        mean = np.mean(scores) if scores else None
        std = np.std(scores, ddof=1) if len(scores) > 1 else None
        yield [group, metric, _rounded(mean), _rounded(std), len(scores)]


def _rounded(points: SupportsFloat | None) -> float | None:
    return None if points is None else round(float(points), 4)
