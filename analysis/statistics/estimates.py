"""Tests of difference and equivalence, on one graph and across graphs.

On one graph, the test is a paired t-test, whose error covers seeds, splits and test nodes:

- Runs with the same split and seed are paired, and each split's differences are averaged. With J
  splits, or J seeds of a single split, their variance s² adds s²/J to the squared error.
- The test nodes are dealt into 100 lots, and every run is scored again without each. This jackknife
  gives the covariance between two splits' differences, whose mean is added, and a floor for s².
- Even if none of n test nodes tells two models apart, 3 in n may, so 3·(100/n)² is added.
  Equivalence within one point therefore takes over 340 test nodes.
- Under the nested protocol, that covariance is at least s²·n₂/n₁ (Nadeau and Bengio, Machine
  Learning, 2003), for n₂ test nodes and n₁ others. With more seeds than splits, the part of s² that
  is noise between seeds, at 90% confidence, is left out of that product.
- The degrees of freedom of the runs and the lots are combined in the manner of Cochran and Cox.
  With fewer than three pairs, there is no interval.
- The comparisons on one dataset, shift and protocol are a family, and those with controls are
  another. Holm's correction gives each its level, at which its interval is drawn.

Across graphs, the difference is the mean of a random-effects model, in which the true differences
have the standard deviation τ (Paule and Mandel, 1982). An error can be small by luck, so no graph
weighs more than twice the median one. The standard error is the larger of the model's and the
observed one (HC3), and t has one degree of freedom less than there are graphs. Wins, ties and
losses against the margin are only a count.

Two graphs count as one, with their mean difference and mean error, if they have the same degrees or
half of the smaller one's feature rows occur in the other.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Literal

import numpy as np
from scipy import optimize, special, stats

ALPHA = 0.05
_ROUNDING = 1e-4
"""In points. Scores are computed in float32, so equal ones can differ by less than this."""
_SPLIT_NOISE_BOUND = 0.9
"""Split noise is taken at this upper confidence bound (benchmarks/false_verdicts.py)."""
LEAST_PAIRS = 3
"""With fewer, the noise is too little known to say anything of it."""
_UNSEEN_NODES = 3
"""If none of n test nodes tells two models apart, 3 in n still may: the rule of three."""

Interval = tuple[float, float]
Verdict = Literal["better", "worse", "equivalent", "inconclusive"]


@dataclass(frozen=True)
class Estimate:
    """A mean difference with its standard error, for Student's t."""

    mean: float
    error: float
    freedom: float
    failed: tuple[int, int] = (0, 0)
    """Runs of the method, and of its baseline, that have no score. They might have had any."""

    @property
    def known(self) -> bool:
        """Whether there are enough pairs for an interval, and so for a verdict."""
        return self.error > 0 and self.freedom >= LEAST_PAIRS - 1

    @property
    def p_value(self) -> float:
        """Two-sided. A side with a failed run cannot be shown to lead."""
        if not self.known or self.failed[self.mean < 0]:
            return 1.0
        return float(2 * special.stdtr(self.freedom, -abs(self.mean) / self.error))

    def p_equivalent(self, margin: float) -> float:
        """The larger p-value of the two one-sided tests against ±margin (Schuirmann 1987)."""
        if not self.known or any(self.failed):
            return 1.0
        return float(special.stdtr(self.freedom, (abs(self.mean) - margin) / self.error))

    def half_width(self, alpha: float = ALPHA) -> float:
        """The smallest mean difference that is significant at `alpha`, given this error."""
        return float(special.stdtrit(self.freedom, 1 - alpha / 2)) * self.error

    def interval(self, alpha: float = ALPHA) -> Interval:
        """A failed run leaves it open on the side that is bad for its method."""
        down, up = (
            self.half_width(alpha) if self.known and not n else math.inf for n in self.failed
        )
        return self.mean - down, self.mean + up


@dataclass(frozen=True, eq=False)
class PairedTest:
    runs: Sequence[Sequence[float]]
    """The differences of paired runs, by split. Where a graph has one split, each is by itself."""
    resampled: np.ndarray
    """(splits, lots): each split's mean difference without each lot of the test nodes."""
    nodes: int
    """The distinct test nodes of all splits."""
    overlap: float = 0.0
    """n₂/n₁, test nodes over the nodes learned from, if the splits draw their own test nodes."""
    failed: tuple[int, int] = (0, 0)

    @cached_property
    def differences(self) -> tuple[float, ...]:
        return tuple(map(fmean, self.runs))

    @property
    def mean(self) -> float:
        return fmean(self.differences)

    @property
    def wins(self) -> int:
        return sum(difference > _ROUNDING for difference in self.differences)

    @property
    def ties(self) -> int:
        return sum(abs(difference) <= _ROUNDING for difference in self.differences)

    @property
    def counts(self) -> list[int]:
        return [len(own) for own in self.runs]

    @cached_property
    def seed_variance(self) -> float | None:
        """Of one difference, from run to run on one split. It takes repeats to know it."""
        repeats = sum(self.counts) - len(self.runs)
        squares = sum(len(own) * float(np.var(own)) for own in self.runs)
        return squares / repeats if repeats else None

    def split_variance(self, seed_variance: float) -> float:
        """Of the difference that endless seeds would give, from split to split."""
        return max(self._between - seed_variance * _thinning(self.counts), 0.0)

    @cached_property
    def estimate(self) -> Estimate:
        return self._estimate(self.counts, self._between, self.seed_variance or 0.0)

    def outlook(self, counts: Sequence[int], guess: float = 0.0) -> Estimate:
        """With that many runs on each split, if the mean and the noise stay as they are.

        `guess` stands for the seed variance where no split has a repeat.
        """
        seed = min(guess, self._between) if self.seed_variance is None else self.seed_variance
        return self._estimate(counts, self.split_variance(seed) + seed * _thinning(counts), seed)

    @cached_property
    def _node_variances(self) -> tuple[float, float]:
        """What the choice of test nodes adds to all splits alike, and to each by itself."""
        splits, lots = self.resampled.shape
        centred = self.resampled - self.resampled.mean(axis=1, keepdims=True)
        covariances = centred @ centred.T * (lots - 1) / lots
        each = covariances.trace() / splits
        shared = (covariances.sum() - covariances.trace()) / max(splits * (splits - 1), 1)
        return max(shared, 0.0), each - shared

    @cached_property
    def _between(self) -> float:
        """A few splits may agree by luck, though their nodes show that they need not."""
        observed = float(np.var(self.differences, ddof=1)) if len(self.runs) > 1 else 0.0
        return max(observed, self._node_variances[1])

    def _estimate(self, counts: Sequence[int], between: float, seed: float) -> Estimate:
        splits, repeats = len(counts), sum(counts) - len(counts)
        of_runs, of_overlap = between / splits, self.overlap * between  # Nadeau and Bengio 2003
        if repeats and splits > 1:
            # Seed noise is independent from run to run, so the overlap does not multiply it.
            from_seeds = seed * _thinning(counts)
            surely = from_seeds * special.fdtri(splits - 1, repeats, 1 - _SPLIT_NOISE_BOUND)
            of_runs = max(between, from_seeds) / splits
            of_overlap = self.overlap * max(between - surely, 0)
        # Both the overlap's part and the resampled one stand for what the splits have in common.
        of_nodes = max(self._node_variances[0] - of_overlap, 0)
        of_nodes += _UNSEEN_NODES * (100 / self.nodes) ** 2
        variance, freedom = of_runs + of_overlap + of_nodes, splits - 1.0
        if splits >= LEAST_PAIRS:
            # Each part keeps its own t (Cochran and Cox). Welch's rule is too bold for so few runs.
            node_freedom = min(self.resampled.shape[1], self.nodes) - 1
            spent = (variance - of_nodes) / freedom + of_nodes / max(node_freedom, 1)
            freedom = max(variance / spent, LEAST_PAIRS - 1)
        return Estimate(self.mean, math.sqrt(variance), freedom, self.failed)


def _thinning(counts: Sequence[int]) -> float:
    """The share of a run's seed variance that is left in a split's mean."""
    return fmean(1 / count for count in counts)


def random_effects(graphs: Sequence[Estimate]) -> tuple[Estimate, float]:
    """The mean of two or more independent graphs, and τ, the spread of their true differences."""
    means = np.array([graph.mean for graph in graphs])
    variances = np.array([graph.error for graph in graphs]) ** 2

    def excess(tau_squared: float) -> float:  # Paule and Mandel 1982
        weights = 1 / (variances + tau_squared)
        return weights @ (means - np.average(means, weights=weights)) ** 2 - (len(graphs) - 1)

    tau_squared = optimize.brentq(excess, 0, 2 * means.var(ddof=1)) if excess(0) > 0 else 0.0
    # The errors are themselves estimates, so none may win all the weight by being small by luck.
    weights = 1 / (variances + max(tau_squared, np.median(variances)))
    shares = weights / weights.sum()
    mean = shares @ means
    modelled = shares**2 @ (variances + tau_squared)
    observed = shares**2 @ ((means - mean) / (1 - shares)) ** 2  # the sandwich, as HC3
    error = math.sqrt(max(modelled, observed))
    return Estimate(float(mean), error, len(graphs) - 1), math.sqrt(tau_squared)


@dataclass(frozen=True)
class Judgement:
    """An estimate in its family of tests. The verdict is read off the interval."""

    estimate: Estimate
    margin: float
    adjusted_p: float
    level: float
    """What Holm's correction asks of this test's own p-value, with the others as they are."""

    @property
    def interval(self) -> Interval:
        return self.estimate.interval(self.level)

    @property
    def within_margin(self) -> bool:
        return max(map(abs, self.interval)) < self.margin

    @property
    def adjusted_p_equivalent(self) -> float:
        """On the interval's scale: below `ALPHA` exactly if that lies within the margin."""
        return min(2 * self.estimate.p_equivalent(self.margin) * ALPHA / self.level, 1.0)

    @property
    def verdict(self) -> Verdict:
        low, high = self.interval
        if low > 0 or high < 0:
            return "better" if low > 0 else "worse"
        return "equivalent" if self.within_margin else "inconclusive"

    def settled_by(self, other: Estimate) -> bool:
        """Whether that estimate, in this one's place, would get a verdict."""
        return replace(self, estimate=other).verdict != "inconclusive"


def judged(family: Sequence[Estimate], margin: float) -> list[Judgement]:
    p = [estimate.p_value for estimate in family]
    levels = [holm_level(p[:at] + p[at + 1 :]) for at in range(len(p))]
    return [
        Judgement(own, margin, *rest) for own, *rest in zip(family, holm(p), levels, strict=True)
    ]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted p-values, in the order given."""
    adjusted, largest = list(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        largest = max(largest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(largest, 1.0)
    return adjusted


def holm_level(others: Sequence[float]) -> float:
    """The p-value that one more test would have to reach, with the `others` as they are."""
    remaining = len(others) + 1
    for p_value in sorted(others):
        if p_value > ALPHA / remaining:
            break
        remaining -= 1
    return ALPHA / remaining


def explained_share(groups: Sequence[object], scores: Sequence[float]) -> float:
    """The share of the variance in the scores' ranks that lies between groups, beyond chance.

    This is the adjusted R² of a one-way analysis of variance, floored at 0.
    """
    ranks = stats.rankdata(scores)
    _, members, sizes = np.unique([*map(str, groups)], return_inverse=True, return_counts=True)
    if len(sizes) == len(ranks) or not np.ptp(ranks):
        return 0.0
    residuals = ranks - (np.bincount(members, ranks) / sizes)[members]
    within = np.square(residuals).sum() / (len(ranks) - len(sizes))
    return max(0.0, float(1 - within / ranks.var(ddof=1)))
