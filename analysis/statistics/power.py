"""What more seeds would do for a comparison."""

from analysis.statistics.comparisons import Comparison
from analysis.statistics.estimates import Estimate
from hgss_tune.options import MOST_SEEDS

MORE_SEEDS = 10
_ROUND_NUMBERS = (5, 10, 15, 20, 30, 40, 50, 70, 100, 150, 200, 300, 500, MOST_SEEDS)


def seeds_to_settle(comparison: Comparison) -> int | None:
    """For a verdict, if the difference and its noise stay as measured. None if no number will."""
    splits = comparison.benchmark.record.num_splits
    whole_rounds = {-(-seeds // splits) * splits for seeds in _ROUND_NUMBERS}
    for seeds in sorted({*whole_rounds, *(seeds for seeds in _ROUND_NUMBERS if seeds < splits)}):
        more = seeds_tried(comparison) < seeds <= MOST_SEEDS
        if more and comparison.judgement.settled_by(_with_seeds(comparison, seeds)):
            return seeds
    return None


def seconds_for(comparison: Comparison, seeds: int) -> float:
    """Of training, for the whole table: `--seeds` applies to every row."""
    cells = comparison.benchmark.cells.values()
    return sum(cell.seconds_per_seed * max(seeds - cell.runs_tried, 0) for cell in cells)


def smallest_gains(comparison: Comparison) -> tuple[float | None, float | None]:
    """The gain that would have shown, and the same with `MORE_SEEDS` if those add pairs."""
    estimate, level = comparison.test.estimate, comparison.judgement.level
    if not estimate.known:
        return None, None
    more = _with_seeds(comparison, MORE_SEEDS)
    splits, tried = comparison.benchmark.record.num_splits, seeds_tried(comparison)
    adds_pairs = tried < MORE_SEEDS and (splits == 1 or tried < splits)
    return estimate.half_width(level), more.half_width(level) if adds_pairs else None


def seeds_tried(comparison: Comparison) -> int:
    return min(comparison.cell.runs_tried, comparison.baseline.runs_tried)


def _with_seeds(comparison: Comparison, seeds: int) -> Estimate:
    benchmark, tried = comparison.benchmark, seeds_tried(comparison)
    # A final run that diverged is kept as it is, so only untried seeds add a pair.
    counts, added = comparison.test.counts, max(seeds - tried, 0)
    splits = benchmark.record.num_splits
    new_splits = added if splits == 1 else min(added, max(splits - tried, 0))
    counts += [1] * new_splits
    for _ in range(added - new_splits):
        counts[counts.index(min(counts))] += 1
    _, validation_nodes, _ = benchmark.part_sizes
    seen = comparison.cell.seed_variance + comparison.baseline.seed_variance
    test_nodes = max(benchmark.sizes[benchmark.deciding_group], 1)
    return comparison.test.outlook(
        counts, seen / benchmark.metric.point**2 * validation_nodes / test_nodes
    )
