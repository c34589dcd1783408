"""The report's figures. Each kind yields those that it has data for."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from analysis.report.figures import differences, learned, populations, scores, search
from analysis.report.figures.canvas import Drawing, paper_style, rendered
from analysis.statistics.cells import Benchmark
from hgss_tune.storage.runs.record import file_name

ACROSS_GRAPHS = "Across graphs"

# By the start of their files' names: the heading on the page, and what draws them.
KINDS: dict[str, tuple[str, Callable[[Sequence[Benchmark]], Iterator[Drawing]]]] = {
    "forest": (ACROSS_GRAPHS, differences.forests),
    "penalty": ("The penalty and the settings", differences.penalties),
    "shift": ("Severe shifts", scores.shift_bars),
    "ablation": ("Variants and ablations", scores.ablations),
    "sweep": ("One setting at a time", scores.sweeps),
    "breakdown": ("Scores by homophily, class and degree", scores.breakdowns),
    "homophily": ("Training and test nodes", populations.histograms),
    "environments": ("What ρ learned", learned.environments),
    "known": ("Inferred against known environments", learned.against_known),
    "progress": ("Best validation score against budget", search.progress),
    "importance": ("Setting importance", search.importance),
    "settings": ("Validation score against λ, K, ρ's rate and warm-up", search.settings),
}


class Picture(NamedTuple):
    heading: str
    name: str
    """Of its files, without the extension."""
    caption: str
    pdf: bytes
    png: bytes


def pictures(benchmarks: Sequence[Benchmark]) -> list[Picture]:
    found: dict[str, Picture] = {}
    with paper_style():
        for kind, (heading, draw) in KINDS.items():
            for figure, subject, caption in draw(benchmarks):
                stem = file_name("__".join([kind, *filter(None, subject)]))
                # Some file systems ignore letter case.
                name, copies = stem, 1
                while name.lower() in found:
                    copies += 1
                    name = f"{stem}-{copies}"
                found[name.lower()] = Picture(heading, name, caption, *rendered(figure))
    return list(found.values())
