"""What a search makes of counted work: a price on it, a limit on width, and shares of it."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from hgss_tune.settings import Value, width_in
from hgss_tune.spaces.ranges import Choices, Range
from hgss_tune.storage.runs.journal import Trial

# A quarter of the largest standard error that an accuracy on one node can have, in points.
_PRICE_ON_ONE_NODE = 50 / 4
NARROW = 64
# Of seven candidates that cost the same, the best gets half of the trials and the last 3%.
_SHARE_DECAY = 1.5


def price_for(validation_nodes: int) -> float:
    """Points that twice the work must gain. A smaller gain is lost in the sampling error."""
    return _PRICE_ON_ONE_NODE / math.sqrt(validation_nodes)


def worths(trials: Sequence[Trial], price: float) -> list[float]:
    """Each score, less the price of its epoch's work. A trial without one is the worst."""
    works = _epoch_works(trials)
    return [
        -math.inf if trial.value is None else trial.value - price * math.log2(work)
        for trial, work in zip(trials, works, strict=True)
    ]


def affordable(ranges: Mapping[str, Range], leader: Trial | None) -> dict[str, Range]:
    """The ranges with the narrow widths, and those up to one step past the leader's."""
    if (width := width_in(ranges)) not in ranges:
        return dict(ranges)
    step = float(wider(ranges[width], leader.values[width])) if leader else 0
    return {**ranges, width: ranges[width].up_to(max(NARROW, step))}


def narrowed(values: Mapping[str, Value], ranges: Mapping[str, Range]) -> dict[str, Value]:
    if (width := width_in(ranges)) not in ranges:
        return dict(values)
    return {**values, width: affordable(ranges, None)[width].nearest(values[width])}


def wider(widths: Range, width: Value) -> Value:
    """The next choice or, in an interval, twice the width. The widest stays as it is."""
    if isinstance(widths, Choices):
        return min((w for w in widths.choices if float(w) > float(width)), default=width)
    return widths.nearest(2 * int(width))


def most_deserving(trials: Mapping[Value | None, Sequence[Trial]]) -> Value | None:
    """The candidate that is furthest below its share, which falls with the rank of its best score.

    A trial uses up its work, and also a place in the budget, which counts as a usual trial's work.
    """

    def best(candidate: Value | None) -> float:
        return max((t.value for t in trials[candidate] if t.value is not None), default=-math.inf)

    everything = [trial for own in trials.values() for trial in own]
    usual = _mean_work(everything) or 1.0

    def used(candidate: Value | None) -> float:
        rank = 1 + sum(best(other) > best(candidate) for other in trials)
        own = trials[candidate]
        return len(own) * ((_mean_work(own) or usual) + usual) * rank**_SHARE_DECAY

    return min(trials, key=used)


def _mean_work(trials: Sequence[Trial]) -> float:
    return fmean([t.epoch_work * t.epochs for t in trials if t.epoch_work] or [0])


def _epoch_works(trials: Sequence[Trial]) -> list[float]:
    """A trial that was too short to be counted is taken to be like the others."""
    usual = fmean([trial.epoch_work for trial in trials if trial.epoch_work] or [1])
    return [trial.epoch_work or usual for trial in trials]
