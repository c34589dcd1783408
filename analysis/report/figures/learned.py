"""The environments that a method has inferred."""

from collections.abc import Iterator, Sequence

import matplotlib
import numpy as np

from analysis.report.figures.canvas import Drawing, canvas, cell_subject, name_rows
from analysis.report.tables.environments import agreement, overlaps
from analysis.statistics.cells import Benchmark, Cell


def environments(benchmarks: Sequence[Benchmark]) -> Iterator[Drawing]:
    for benchmark in benchmarks:
        for cell in benchmark.cells.values():
            results = (final.result for final in cell.completed)
            explained = [r for r in results if {"z", "env_weights"} <= r.explanation.keys()]
            # Environment k of one run is not that of another, so runs cannot be averaged.
            for result in explained[:1]:
                z, weights = (np.array(result.explanation[key]) for key in ("z", "env_weights"))
                percentiles = np.linspace(0, 100, len(z))
                centres = weights @ percentiles / weights.sum(axis=1).clip(min=1e-12)
                colours = matplotlib.colormaps["cividis"](np.linspace(0, 1, len(weights)))

                title = f"{cell.model} on {benchmark.title}"
                figure, (ax,) = canvas(title, 1.9)
                ordered = weights[np.argsort(centres)]
                ax.stackplot(percentiles, ordered, colors=colours, edgecolor="white", linewidth=0.5)
                ticks = np.linspace(0, len(z) - 1, 5).astype(int)
                ax.set_xticks(percentiles[ticks], [f"{value:.2g}" for value in z[ticks]])
                ax.set(xlim=(0, 100), ylim=(0, 1), ylabel="Environment weight")
                ax.set_xlabel("Neighbour pattern z, by quartile")
                caption = (
                    f"{title}: the final run on split {result.rerun.split}. Each of the "
                    f"{len(weights)} bands is an environment, and its area is its share of the "
                    "training nodes. Level bands mean that ρ ignores z."
                )
                yield Drawing(figure, cell_subject(benchmark, cell), caption)


def against_known(benchmarks: Sequence[Benchmark]) -> Iterator[Drawing]:
    for benchmark in benchmarks:
        for cell in benchmark.cells.values():
            for overlap in overlaps(cell)[:1]:
                title = f"{cell.model} on {benchmark.title}"
                figure, (ax,) = canvas(title, 0.6)
                shares = 100 * overlap / overlap.sum(axis=1, keepdims=True)
                colours = matplotlib.colormaps["cividis"](np.linspace(0, 1, shares.shape[1]))
                starts = shares.cumsum(axis=1) - shares
                for share, start, colour in zip(shares.T, starts.T, colours, strict=True):
                    ax.barh(range(len(share)), share, left=start, color=colour, edgecolor="white")
                ax.set(xlim=(0, 100), xlabel="Training nodes by inferred environment (%)")
                name_rows(figure, ax, _known_names(benchmark, cell), 0.2)
                caption = (
                    f"{title}: the first final run. A bar is a known environment, and a colour an "
                    "inferred one. Bars that look alike were not told apart. The agreement is "
                    f"{agreement(overlap):.1f}%."
                )
                yield Drawing(figure, cell_subject(benchmark, cell), caption)


def _known_names(benchmark: Benchmark, cell: Cell) -> list[str]:
    """Of the environments that the first final run trained on."""
    dataset, split = benchmark.holdout.dataset, cell.completed[0].result.rerun.split
    assert dataset.environments
    nodes = benchmark.supervision(split).train_nodes
    names, codes = dataset.environments
    return [names[code] for code in np.unique(codes[nodes])]
