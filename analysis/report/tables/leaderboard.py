"""Each family of models within one search: its best score, its time and its use in the ensemble."""

from collections import defaultdict

from analysis.report.document import Row, Table
from analysis.report.formats.text import ABSENT
from analysis.report.tables.names import fidelity_note, marked, names
from analysis.selection.ensembles import family
from analysis.statistics.cells import Benchmark, Cell, Model
from hgss_tune.grouping import grouped
from hgss_tune.storage.runs.journal import best_score, spent
from hgss_tune.tasks.metrics import Metric

_HEADER = ("Backbone", "Inputs", "Trials", "Best validation", "Seconds", "Weight")
_NOTE = (
    "Validation scores are the search's own, and the best of many is flattered. Seconds add "
    "up the family's trials. Weight is its mean share of the ensemble."
)


def leaderboards(benchmark: Benchmark) -> list[Table]:
    """Of the searches that had several families."""
    tables = []
    for model, cell in benchmark.cells.items():
        if len(rows := _rows(cell, benchmark.metric)) > 1:
            notes = [_NOTE, fidelity_note(Model(backbone, model.method) for backbone, _ in rows)]
            title = f"{marked(model)}: {benchmark.title}"
            tables.append(Table(title, _HEADER, [list(rows.values())], notes, labels=2))
    return tables


def _rows(cell: Cell, metric: Metric) -> dict[tuple[str, str], Row]:
    trials = (trial for study in cell.studies for trial in spent(study.trials))
    families = grouped(trials, lambda trial: family(cell.model.backbone, trial.values))
    best = {key: best_score(own) for key, own in families.items()}
    weights = _weights(cell)
    return {
        key: [
            names(Model(key[0], cell.model.method))[0],
            key[1],
            str(len(families[key])),
            ABSENT if best[key] is None else f"{best[key]:.{metric.decimals}f}",
            f"{sum(trial.seconds for trial in families[key]):,.1f}",
            f"{weights[key] / sum(weights.values()):.0%}" if weights else ABSENT,
        ]
        for key in sorted(
            families, key=lambda key: (best[key] is None, -metric.points(best[key] or 0))
        )
    }


def _weights(cell: Cell) -> dict[tuple[str, str], float]:
    weights: dict[tuple[str, str], float] = defaultdict(float)
    for study in cell.studies:
        values = {trial.number: trial.values for trial in study.trials}
        for rerun, weight in (member for blend in study.blends for member in blend.members):
            weights[family(cell.model.backbone, rerun.applied_to(values[rerun.trial]))] += weight
    return weights
