"""Which cells are compared, how their runs are paired, and the verdicts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analysis.statistics.cells import Benchmark, Cell, Model
from analysis.statistics.estimates import Estimate, Judgement, PairedTest, Verdict, judged
from analysis.statistics.results import FinalRun
from hgss_tune.grouping import grouped


@dataclass(frozen=True)
class Difference:
    """A cell's gain over its baseline in points, on the benchmark's deciding group."""

    benchmark: Benchmark
    cell: Cell
    baseline: Cell
    test: PairedTest

    @property
    def models(self) -> tuple[Model, Model]:
        return self.cell.model, self.baseline.model

    @property
    def unequal_budgets(self) -> bool:
        two_searches = self.cell.model != self.baseline.model
        return two_searches and any(map(self.benchmark.short_of_budget, (self.cell, self.baseline)))

    @property
    def old_warmup_rule(self) -> bool:
        return self.cell.old_warmup_rule or self.baseline.old_warmup_rule

    @property
    def unequal_candidates(self) -> bool:
        one, other = (cell.studies[0].study for cell in (self.cell, self.baseline))
        return one.key.backbone == other.key.backbone and one.lineup != other.lineup


@dataclass(frozen=True)
class Comparison(Difference):
    """A difference that gets a verdict."""

    judgement: Judgement

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict


def comparisons(benchmark: Benchmark) -> list[Comparison]:
    """Each method against its baselines. Together they are one family for Holm's correction."""
    against = benchmark.options.against
    pairs = [
        (model, baseline)
        for model in benchmark.cells
        for baseline in dict.fromkeys([*baselines(model), *_named(against, model)])
    ]
    return _family(benchmark, _differences(benchmark, pairs))


def controls(benchmark: Benchmark) -> list[Comparison]:
    """Each method against itself with the penalty off. These are a family of their own."""
    pairs = [(cell, cell.control) for cell in benchmark.cells.values()]
    found = (difference(benchmark, cell, control) for cell, control in pairs if control)
    return _family(benchmark, list(filter(None, found)))


def baselines(model: Model) -> list[Model]:
    """Those that its method names. A variant of a reference has the plain one."""
    return _named(model.declared.baselines or [model.method], model)


def variant_differences(benchmark: Benchmark) -> list[Difference]:
    """Each variant against its plain method: on the same backbone, or else on its only one."""
    pairs = []
    for model in benchmark.cells:
        if model.variant and not model.is_reference:
            plain = [m for m in benchmark.cells if m.method == model.method and not m.variant]
            pairs.append((model, plain[0] if len(plain) == 1 else model._replace(variant="")))
    return _differences(benchmark, pairs)


def difference(benchmark: Benchmark, cell: Cell, baseline: Cell) -> Difference | None:
    """Paired over the splits that both have or, where the graph has one split, over the seeds."""
    ours, theirs, group = _by_draw(cell), _by_draw(baseline), benchmark.deciding_group
    by_seed = benchmark.record.num_splits == 1
    draws = grouped(sorted(ours.keys() & theirs.keys()), lambda draw: draw if by_seed else draw[0])
    if not draws:
        return None
    pairs = [[(ours[draw], theirs[draw]) for draw in own] for own in draws.values()]
    points = benchmark.metric.points
    runs = [[points(a.scores[group] - b.scores[group]) for a, b in own] for own in pairs]
    resampled = [
        np.mean([np.subtract(a.resampled, b.resampled) for a, b in own], 0) for own in pairs
    ]
    nodes, failed = benchmark.deciding_nodes, (cell.failed, baseline.failed)
    test = PairedTest(runs, points(1) * np.array(resampled), nodes, benchmark.overlap, failed)
    return Difference(benchmark, cell, baseline, test)


def judged_once(
    family: Sequence[tuple[Iterable[Model], Estimate]], margin: float
) -> list[Judgement]:
    """A against B, and B against A, are one test."""
    tests = {frozenset(models): estimate for models, estimate in family}
    found = dict(zip(tests, judged(list(tests.values()), margin), strict=True))
    return [replace(found[frozenset(models)], estimate=estimate) for models, estimate in family]


def _named(names: Iterable[str], model: Model) -> list[Model]:
    """METHOD@BACKBONE, or METHOD on the model's own backbone."""
    parts = (name.partition("@") for name in names)
    models = (Model(backbone or model.backbone, method) for method, _, backbone in parts)
    return [other for other in dict.fromkeys(models) if other != model]


def _family(benchmark: Benchmark, found: Sequence[Difference]) -> list[Comparison]:
    family = [(own.models, own.test.estimate) for own in found]
    judgements = judged_once(family, benchmark.options.margin)
    return [Comparison(**vars(d), judgement=j) for d, j in zip(found, judgements, strict=True)]


def _differences(benchmark: Benchmark, pairs: list[tuple[Model, Model]]) -> list[Difference]:
    cells = benchmark.cells
    found = (difference(benchmark, cells[a], cells[b]) for a, b in pairs if b in cells)
    return list(filter(None, found))


def _by_draw(cell: Cell) -> dict[tuple[int, int], FinalRun]:
    # By split and by place on it, as runs with different `--seed`s share no seed.
    return {
        (split, place): final
        for split, own in grouped(cell.finals, lambda final: final.result.rerun.split).items()
        for place, final in enumerate(own)
        if final.resampled
    }
