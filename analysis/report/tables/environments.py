"""The environments that a method infers, against those that the dataset names."""

import numpy as np
from scipy.stats import entropy

from analysis.report.document import Table
from analysis.report.formats.text import mean_and_std
from analysis.report.tables.names import HEADER, fidelity_note, names
from analysis.statistics.cells import Benchmark, Cell


def overlaps(cell: Cell) -> list[np.ndarray]:
    """Of each final run: the share of the training nodes by known and inferred environment."""
    explanations = (final.result.explanation for final in cell.completed)
    return [np.array(own["env_overlap"]) for own in explanations if "env_overlap" in own]


def agreement(overlap: np.ndarray) -> float:
    """I(known; inferred) / H(known), in percent."""
    known = entropy(overlap.sum(axis=1))
    shared = known + entropy(overlap.sum(axis=0)) - entropy(overlap.ravel())
    return 100 * max(shared, 0) / known if known else 0.0


def agreement_table(benchmark: Benchmark) -> Table:
    found = {model: own for model, cell in benchmark.cells.items() if (own := overlaps(cell))}
    rows = [
        [*names(model), *map(str, own[0].shape), mean_and_std([*map(agreement, own)])]
        for model, own in found.items()
    ]
    notes = [
        "Agreement is how much of a training node's known environment its inferred one reveals: "
        "their mutual information over the known ones' entropy, in %. It is 0 if they are "
        "unrelated, and 100 if each inferred environment lies within a known one.",
        fidelity_note(found),
    ]
    header = [*HEADER, "Known", "Inferred", "Agreement"]
    return Table(f"Inferred environments: {benchmark.title}", header, [rows], notes, len(HEADER))
