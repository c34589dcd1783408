"""Study results, sorted into benchmarks (a table's columns) and cells (its entries)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from analysis.grouping import batches, grouped
from analysis.options import Options
from analysis.results import FinalRun, StudyResult
from analysis.selection import seed_variance
from hgss_tune.data.holdout import Holdout
from hgss_tune.data.library import reopen_dataset
from hgss_tune.data.shifts import RANKINGS
from hgss_tune.data.splits import PARTS
from hgss_tune.methods import METHODS
from hgss_tune.methods.base import Method
from hgss_tune.runs.journal import spent
from hgss_tune.runs.record import ENSEMBLE, DatasetRecord, Protocol
from hgss_tune.settings import Value
from hgss_tune.training.metrics import metric_named
from hgss_tune.training.task import Supervision

GROUPS = {"full": "Full", "high": "High Hom", "low": "Low Hom"}


class Model(NamedTuple):
    """A table's row."""

    backbone: str
    method: str
    variant: str = ""

    def __str__(self) -> str:
        return f"{self.method}@{self.backbone}{self.suffix}"

    @property
    def suffix(self) -> str:
        return f" ({self.variant})" if self.variant else ""

    @property
    def declared(self) -> type[Method]:
        """What its method says of itself. One that this process lacks says the usual."""
        return METHODS.get(self.method, Method)

    @property
    def is_reference(self) -> bool:
        """Whether its method, like ERM, is there for others to be compared with."""
        return not self.declared.baselines


@dataclass(frozen=True, eq=False)
class Cell:
    """One model on one benchmark: one study or, under the nested protocol, one per split."""

    model: Model
    studies: list[StudyResult]

    @property
    def finals(self) -> list[FinalRun]:
        return [final for study in self.studies for final in study.finals]

    @property
    def completed(self) -> list[FinalRun]:
        return [final for final in self.finals if final.scores]

    @property
    def runs_tried(self) -> int:
        """A study without a choice stands for the final run that it could not have."""
        return len(self.finals) + sum(not study.choice for study in self.studies)

    def scores(self, group: str) -> list[float]:
        return group_scores(self.finals, group)

    @property
    def control(self) -> "Cell | None":
        """The same configurations, splits and seeds, with the penalty off."""
        if not any(study.controls for study in self.studies):
            return None
        return Cell(self.model, [replace(study, finals=study.controls) for study in self.studies])

    @property
    def ensemble(self) -> "Cell | None":
        if not any(study.ensembles for study in self.studies):
            return None
        model = self.model._replace(variant=f"{self.model.variant} {ENSEMBLE}".strip())
        return Cell(model, [replace(study, finals=study.ensembles) for study in self.studies])

    @property
    def seconds_per_seed(self) -> float:
        """Of the trainings that each seed adds."""
        runs = {
            (study.study.key, run.result.rerun): run.result.seconds
            for study in self.studies
            for run in (*study.finals, *study.controls, *study.sweeps)
        }
        return sum(runs.values()) / max(len(self.finals), 1)

    @property
    def seed_variance(self) -> float:
        """Of a validation score, as selection saw it."""
        return seed_variance([c for s in self.studies if s.choice for c in s.choice.candidates])

    @property
    def sweeps(self) -> dict[str, dict[Value, list[FinalRun]]]:
        """By setting and value."""
        found: dict[str, dict[Value, list[FinalRun]]] = {}
        for final in (final for study in self.studies for final in study.sweeps):
            if change := final.result.rerun.change:
                found.setdefault(change[0], {}).setdefault(change[1], []).append(final)
        return found

    @property
    def out_of_memory(self) -> bool:
        """Whether that is why it has no score."""
        states = [final.result.state for final in self.finals] or [
            trial.state for study in self.studies if not study.choice for trial in study.trials
        ]
        return not self.completed and "out_of_memory" in states


@dataclass(frozen=True, eq=False)
class Benchmark:
    """One graph, shift, metric and protocol: only cells that share these are ever compared."""

    dataset: str
    record: DatasetRecord
    shift: str
    protocol: Protocol
    cells: dict[Model, Cell]
    holdout: Holdout
    options: Options = field(default_factory=Options)

    @cached_property
    def rows(self) -> dict[Model, Cell]:
        """The cells, each followed by its ensemble. Only tables of scores have those."""
        cells = (own for cell in self.cells.values() for own in (cell, cell.ensemble) if own)
        return {cell.model: cell for cell in cells}

    @property
    def title(self) -> str:
        return f"{self.dataset}, {self.conditions}"

    @property
    def short_title(self) -> str:
        """Without what is usual."""
        unusual = [part for part in (self.shift, self.protocol) if part not in ("none", "shared")]
        return " ".join([self.dataset, *unusual])

    @property
    def conditions(self) -> str:
        shift = "" if self.shift == "none" else f"shift {self.shift}, "
        return f"{shift}{self.metric}, {self.protocol} protocol"

    @property
    def metric(self) -> str:
        return metric_named(self.record.metric).label

    @property
    def primary_group(self) -> str:
        """The one that verdicts are about: after training on one half, the other half."""
        return {"hom-high": "low", "hom-low": "high"}.get(self.shift, "full")

    @cached_property
    def splits(self) -> list[int]:
        """Those that the final runs used."""
        finals = (final for cell in self.cells.values() for final in cell.finals)
        return sorted({final.result.rerun.split for final in finals}) or [0]

    @property
    def same_test_nodes(self) -> bool:
        """Whether its splits differ in their training and validation nodes alone."""
        return self.shift in RANKINGS

    @cached_property
    def overlap(self) -> float:
        """Test nodes over training and validation nodes: Nadeau and Bengio's n₂/n₁."""
        train, val, test = self.part_sizes
        return 0.0 if self.same_test_nodes else test / (train + val)

    @cached_property
    def part_sizes(self) -> list[float]:
        """The mean numbers of training, validation and test nodes, before any shift."""
        nodes = self.holdout.dataset.nodes
        return [fmean(len(nodes(split, part)) for split in self.splits) for part in PARTS]

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Of each group of test nodes: the mean over the splits."""
        by_split = [self.holdout.sizes(split) for split in self.splits]
        return {group: round(fmean(own[group] for own in by_split)) for group in by_split[0]}

    def supervision(self, split: int) -> Supervision:
        return self.holdout.dataset.supervision(split, self.shift, self.record.metric)

    @cached_property
    def majority(self) -> dict[int, dict[str, float]]:
        """By split and group, the scores of always answering the commonest training label."""
        dataset, scores = self.holdout.dataset, {}
        for split in self.splits:
            logits = np.zeros((len(self.holdout.labels), dataset.num_classes), np.float32)
            logits[:, np.bincount(self.supervision(split).train_labels).argmax()] = 1
            scores[split] = self.holdout.scores(logits, split, self.record.metric)
        return scores

    @property
    def studies(self) -> list[StudyResult]:
        return [study for cell in self.cells.values() for study in cell.studies]

    @cached_property
    def most_trials(self) -> int:
        return max(len(spent(result.trials)) for result in self.studies)

    @cached_property
    def most_epochs(self) -> int:
        return max(result.study.epochs for result in self.studies)

    def short_of_budget(self, cell: Cell) -> bool:
        """Whether its search is unfinished, or had fewer trials or epochs than another here."""
        trials, epochs = self.most_trials, self.most_epochs
        for result in cell.studies:
            study, done = result.study, len(spent(result.trials))
            tried_everything = study.budget < study.trials and done >= study.budget
            if study.epochs < epochs or (done < max(trials, study.budget) and not tried_everything):
                return True
        return False


def benchmarks_of(
    results: Sequence[StudyResult], options: Options | None = None
) -> list[Benchmark]:
    """In the order of the results."""
    benchmarks = []
    for (name, record, shift, protocol), members in grouped(
        results, lambda r: (r.study.key.dataset, r.dataset, r.study.key.shift, r.run.protocol)
    ).items():
        studies = grouped(members, _model)
        cells = {model: Cell(model, studies[model]) for model in in_table_order(studies)}
        data = Holdout(reopen_dataset(name, record.fingerprint), shift)
        benchmarks.append(
            Benchmark(name, record, shift, protocol, cells, data, options or Options())
        )
    return benchmarks


def side_by_side(benchmarks: Iterable[Benchmark], most: int) -> list[list[Benchmark]]:
    """Those that differ in the dataset alone, in runs of up to `most`."""
    alike = grouped(benchmarks, lambda benchmark: benchmark.conditions)
    return [batch for members in alike.values() for batch in batches(members, most)]


def models_of(benchmarks: Iterable[Benchmark]) -> list[Model]:
    return in_table_order(model for benchmark in benchmarks for model in benchmark.cells)


def in_table_order(models: Iterable[Model]) -> list[Model]:
    """Each backbone's rows together, ERM first, and a method before its variants."""
    ordered = []
    for rows in grouped(dict.fromkeys(models), lambda model: model.backbone).values():
        methods = [model.method for model in sorted(rows, key=lambda m: not m.is_reference)]
        ordered += sorted(rows, key=lambda m: (methods.index(m.method), bool(m.variant)))
    return ordered


def group_scores(finals: Iterable[FinalRun], group: str) -> list[float]:
    return [final.scores[group] for final in finals if group in final.scores]


def _model(result: StudyResult) -> Model:
    key = result.study.key
    return Model(key.backbone, key.method, key.variant)
