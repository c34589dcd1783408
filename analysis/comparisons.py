"""Which cells are compared, how their runs are paired, and the verdicts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from analysis.cells import Benchmark, Cell, Model, grouped
from analysis.statistics import ALPHA, PairedTest, holm, holm_level

Verdict = Literal["better", "worse", "inconclusive"]


@dataclass(frozen=True)
class Difference:
    """A cell's scores minus its baseline's, on the benchmark's primary group."""

    benchmark: Benchmark
    cell: Cell
    baseline: Cell
    test: PairedTest

    @property
    def unequal_budgets(self) -> bool:
        return any(map(self.benchmark.short_of_budget, (self.cell, self.baseline)))


@dataclass(frozen=True)
class Comparison(Difference):
    """A difference that gets a verdict."""

    adjusted_p: float
    level: float
    """What Holm's correction asks of this test's own p-value."""

    @property
    def verdict(self) -> Verdict:
        if self.adjusted_p > ALPHA:
            return "inconclusive"
        return "better" if self.test.mean > 0 else "worse"


def comparisons(benchmark: Benchmark) -> list[Comparison]:
    """Each method against its baselines. Together they are one family for Holm's correction."""
    pairs = [(model, baseline) for model in benchmark.cells for baseline in baselines(model)]
    family = _differences(benchmark, pairs)
    p_values = [difference.test.p_value for difference in family]
    return [
        Comparison(
            **vars(difference),
            adjusted_p=adjusted_p,
            level=holm_level(p_values[:index] + p_values[index + 1 :]),
        )
        for index, (difference, adjusted_p) in enumerate(zip(family, holm(p_values), strict=True))
    ]


def baselines(model: Model) -> list[Model]:
    """Those that its method names. A variant of a reference has the plain one."""
    named = (name.partition("@") for name in model.declared.baselines or [model.method])
    models = (Model(backbone or model.backbone, method) for method, _, backbone in named)
    return [other for other in dict.fromkeys(models) if other != model]


def variant_differences(benchmark: Benchmark) -> list[Difference]:
    """Each variant against its plain method: on the same backbone, or else on its only one."""
    pairs = []
    for model in benchmark.cells:
        if model.variant and not model.is_reference:
            plain = [m for m in benchmark.cells if m.method == model.method and not m.variant]
            pairs.append((model, plain[0] if len(plain) == 1 else model._replace(variant="")))
    return _differences(benchmark, pairs)


def paired_test(benchmark: Benchmark, cell: Cell, baseline: Cell, group: str) -> PairedTest | None:
    """Over the splits that both have or, where the graph has one split, over the seeds."""
    by_seed = benchmark.record.num_splits == 1
    ours, theirs = (_means(side, group, by_seed) for side in (cell, baseline))
    differences = tuple(ours[key] - theirs[key] for key in sorted(ours.keys() & theirs.keys()))
    return PairedTest(differences, 0.0 if by_seed else benchmark.overlap) if differences else None


def _differences(benchmark: Benchmark, pairs: list[tuple[Model, Model]]) -> list[Difference]:
    cells = benchmark.cells
    return [
        Difference(benchmark, cells[model], cells[baseline], test)
        for model, baseline in pairs
        if baseline in cells
        and (test := paired_test(benchmark, cells[model], cells[baseline], benchmark.primary_group))
    ]


def _means(cell: Cell, group: str, by_seed: bool) -> dict[int, float]:
    # By position, as runs with different `--seed`s share no seed.
    scored = [
        (position if by_seed else final.result.rerun.split, final.scores[group])
        for position, final in enumerate(cell.finals)
        if group in final.scores
    ]
    return {
        key: float(np.mean([score for _, score in members]))
        for key, members in grouped(scored, lambda pair: pair[0]).items()
    }
