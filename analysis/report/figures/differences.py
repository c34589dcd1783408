"""Figures of paired differences: across graphs, and by what brought them about."""

from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes

from analysis.report.figures.canvas import (
    Drawing,
    canvas,
    legend_below,
    name_rows,
    series,
    subject_of,
)
from analysis.report.formats.text import counted
from analysis.statistics.cells import Benchmark
from analysis.statistics.comparisons import Comparison, comparisons, controls, difference
from analysis.statistics.estimates import ALPHA, Estimate
from analysis.statistics.pooling import across_graphs
from hgss_tune.grouping import batches

_MOST_METHODS = 8


def forests(benchmarks: Sequence[Benchmark]) -> Iterator[Drawing]:
    for pooled in across_graphs(benchmarks).comparisons:
        title, judgement = f"{pooled.model} against {pooled.baseline}", pooled.judgement
        figure, (ax,) = canvas(f"{title}: {judgement.verdict}", 0.55)
        for row, graph in enumerate(pooled.graphs):
            _point(ax, row, graph.estimate, **series(0, "", joined=False))
        style = series(1, "", joined=False) | {"marker": "D", "markersize": 5, "elinewidth": 2}
        _point(ax, len(pooled.graphs), judgement.estimate, judgement.level, **style)
        ax.axhline(len(pooled.graphs) - 0.5, color="0.7", linewidth=0.5)
        _frame(ax, judgement.margin, "Difference (points)")
        name_rows(figure, ax, [*(graph.name for graph in pooled.graphs), "Pooled"], 0.2)
        caption = f"{title}, on each graph and pooled. {_legend(judgement.margin)}"
        yield Drawing(figure, [str(pooled.model), str(pooled.baseline)], caption)


def penalties(benchmarks: Sequence[Benchmark]) -> Iterator[Drawing]:
    """A method's gain is what its penalty adds, and what its settings give without it."""
    for benchmark in benchmarks:
        totals = {c.cell.model: c for c in reversed(comparisons(benchmark))}  # its first baseline
        for shown in batches(controls(benchmark), _MOST_METHODS):
            figure, (ax,) = canvas(benchmark.title, 0.55)
            labelled = set()
            for row, control in enumerate(shown):
                total = totals.get(control.cell.model)
                rest = total and difference(benchmark, control.baseline, total.baseline)
                parts = {"whole gain": total, "penalty": control, "settings": rest}
                for index, (label, part) in enumerate(parts.items()):
                    if part:
                        style = series(index, label, joined=False)
                        style |= {"label": None} if label in labelled else {}
                        level = part.judgement.level if isinstance(part, Comparison) else ALPHA
                        _point(ax, row + 0.24 * (index - 1), part.test.estimate, level, **style)
                        labelled.add(label)
            margin = benchmark.options.margin
            _frame(ax, margin, f"Difference in {benchmark.metric} (points)")
            name_rows(figure, ax, [control.cell.model for control in shown], 0.45)
            legend_below(figure, ax)
            caption = (
                f"{benchmark.title}. The whole gain is against the baseline. The penalty's part "
                f"is against the control, and the settings' part is the rest. {_legend(margin)}"
            )
            yield Drawing(figure, subject_of(benchmark), caption)


def _point(ax: Axes, row: float, estimate: Estimate, level: float = ALPHA, **style: Any) -> None:
    reach = estimate.half_width(level) if estimate.known and not any(estimate.failed) else None
    ax.errorbar([estimate.mean], [row], xerr=reach, **style)


def _frame(ax: Axes, margin: float, label: str) -> None:
    ax.axvspan(-margin, margin, color="0.92", zorder=0)
    ax.axvline(0, color="0.4", linewidth=0.6, zorder=1)
    ax.set_xlabel(label)


def _legend(margin: float) -> str:
    return f"Bars are 95% intervals, and the band is ±{counted(margin, 'point')}."
