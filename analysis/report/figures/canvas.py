"""What all figures share: their size, type, colours and files."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from analysis.report.formats.text import printable
from analysis.statistics.cells import Benchmark, Cell
from hgss_tune.grouping import batches, grouped

COLUMN = 3.4
"""Every figure's width, in inches: a column of a two-column paper."""
_LINE = 52
"""Characters that fit across it."""

# Okabe and Ito's palette, without the yellow. Markers and dashes tell series apart in grey too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
HATCHES = ("", "////", "....", "xxxx")
_MARKERS = "os^DvPX<>*hp"
_DASHES = ("-", "--", "-.", ":")

_STYLE = {
    "font.size": 7.5,
    "axes.titlesize": 7.5,
    "figure.titlesize": 7.5,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "hatch.linewidth": 0.5,
    "text.parse_math": False,  # a name may hold a $
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


class Drawing(NamedTuple):
    figure: Figure
    subject: Sequence[str]
    """For the files' name."""
    caption: str


@contextmanager
def paper_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the caption has the name in full
        yield


def canvas(
    title: str, height: float, rows: int = 1, columns: int = 1, **grid: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels. `height` leaves out the title."""
    title = wrapped(title, _LINE)
    figure = Figure((COLUMN, height + 0.13 * len(title.splitlines())), layout="constrained")
    figure.suptitle(title)
    return figure, list(figure.subplots(rows, columns, squeeze=False, **grid).flat)


def heighten(figure: Figure, inches: float) -> None:
    figure.set_figheight(figure.get_figheight() + inches)


def name_columns(figure: Figure, axes: Axes, names: Sequence[object], room: int = 40) -> None:
    """Label columns 0, 1, …, at a slant if they need more than `room` characters."""
    labels = [wrapped(str(name), 24) for name in names]
    longest = max(len(line) for label in labels for line in label.splitlines() or [""])
    axes.set_xlim(-0.5, len(labels) - 0.5)
    if (longest + 1) * len(labels) <= room:
        axes.set_xticks(range(len(labels)), labels)
    else:
        axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
        heighten(figure, 0.045 * longest)


def legend_below(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    labels = [wrapped(label.strip(), _LINE - 6) for label in labels]
    rows = math.ceil(len(labels) / max(1, (_LINE + 4) // (max(map(len, labels)) + 6)))
    heighten(figure, 0.1 + 0.15 * (rows + sum(label.count("\n") for label in labels)))
    figure.legend(handles, labels, loc="outside lower center", ncols=math.ceil(len(labels) / rows))


def series(index: int, label: object, joined: bool = True) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)] if joined else "",
        "label": f" {label}",  # a legend skips labels that start with _
    }


def few_enough(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Sets of cells that one figure can tell apart: all, or else each backbone's."""
    if len(cells) <= len(COLOURS):
        return batches(cells, len(COLOURS))
    sets: list[list[Cell]] = []
    for own in grouped(cells, lambda cell: cell.model.backbone).values():
        if sets and len(sets[-1]) + len(own) <= len(COLOURS):
            sets[-1] += own
        else:
            sets += batches(own, len(_MARKERS))
    return sets


def name_rows(figure: Figure, axes: Axes, names: Sequence[object], inches: float) -> None:
    """Label rows 0, 1, … from the top, and give each at least that height."""
    labels = [wrapped(str(name), 26) for name in names]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    lines = max(len(label.splitlines()) for label in labels)
    heighten(figure, len(labels) * max(inches, 0.14 * lines))


def log_x(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def mean_and_spread(samples: Sequence[Sequence[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Of each sample; NaN, which is not drawn, where it is too small."""
    means = [np.mean(sample) if sample else np.nan for sample in samples]
    spreads = [np.std(sample, ddof=1) if len(sample) > 1 else np.nan for sample in samples]
    return np.array(means), np.array(spreads)


def subject_of(benchmark: Benchmark, *more: str) -> list[str]:
    shift = "" if benchmark.shift == "none" else benchmark.shift
    return [benchmark.dataset, shift, "nested" if benchmark.protocol == "nested" else "", *more]


def cell_subject(benchmark: Benchmark, cell: Cell) -> list[str]:
    return subject_of(benchmark, str(cell.model._replace(variant="")), cell.model.variant)


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width)


def rendered(figure: Figure) -> tuple[bytes, bytes]:
    """As PDF and PNG. Neither holds a date, so the same results give the same files."""
    pdf, png = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=220)
    figure.set_layout_engine(None)  # laying out takes half the time, and once is enough
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return pdf.getvalue(), png.getvalue()
