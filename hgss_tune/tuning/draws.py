"""The sampler's three ways to draw a configuration: at random, by TPE, and near another."""

import heapq
import math
import random
from collections.abc import Container, Mapping, Sequence

from optuna.samplers import RandomSampler, TPESampler
from optuna.storages import InMemoryStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from hgss_tune.settings import Value, of_method
from hgss_tune.spaces.ranges import Choices, Range
from hgss_tune.storage.runs.journal import Trial, open_study
from hgss_tune.tuning.parameters import Values, distributions_of

# Of an abridged history. TPE takes the best tenth of what it sees to be the good ones.
_BEST, _OTHERS = 7, 63
# Of the settings, and of a range's length.
_SHARE_NUDGED, _NUDGE = 0.4, 0.2


class Draws:
    """Within these ranges. Each draw follows from its arguments alone."""

    def __init__(self, ranges: Mapping[str, Range]) -> None:
        self._ranges = ranges
        self._fixed = {key: own.corners()[0] for key, own in ranges.items() if own.size == 1}
        self._space = distributions_of(ranges)
        self._shown = _Shown()
        self._study = open_study(self._shown, "draws", sign=1)
        self._next = self._shown.get_trial(self._study.ask().number)
        self._frozen: dict[int, FrozenTrial] = {}

    def at_random(self, seed: int) -> Values:
        sampler = RandomSampler(seed)
        # The method's settings draw last, so that they do not shift the backbone's draws.
        return self._fixed | {
            key: sampler.sample_independent(self._study, self._next, key, self._space[key])
            for key in sorted(self._space, key=of_method)
        }

    def by_tpe(
        self, trials: Sequence[Trial], worths: Sequence[float], seed: int, abridged: bool
    ) -> Values:
        """An abridged history has the best trials, and a sample of the others."""
        places: Sequence[int] = range(len(trials))
        if abridged and len(trials) > _BEST + _OTHERS:
            best = heapq.nlargest(_BEST, places, key=worths.__getitem__)
            places = sorted({*best, *random.Random(seed).sample(places, _OTHERS)})
        self._shown.history = [self._scored(trials[at], worths[at]) for at in places]
        sampler = TPESampler(seed=seed, n_startup_trials=0)
        space = dict(sorted(self._space.items()))
        return self._fixed | sampler.sample_relative(self._study, self._next, space)

    def near(self, values: Values, seed: int) -> Values:
        """With few trials and many settings, TPE alone keeps too little of the best."""
        draw = random.Random(seed)
        moved = [key for key in self._space if draw.random() < _SHARE_NUDGED]
        return values | {key: _nudged(self._ranges[key], values[key], draw) for key in moved}

    def _scored(self, trial: Trial, worth: float) -> FrozenTrial:
        if trial.number not in self._frozen:
            params = {key: self._ranges[key].nearest(trial.values[key]) for key in self._space}
            made = create_trial(params=params, distributions=self._space, value=worth)
            made.number = self._next.number + 1 + trial.number
            self._frozen[trial.number] = made
        self._frozen[trial.number].value = worth
        return self._frozen[trial.number]


class _Shown(InMemoryStorage):
    """The history as TPE is to see it: priced, within the ranges, and with failures as the worst.

    On the study itself, TPE would ignore failed trials and go back to their settings.
    """

    history: Sequence[FrozenTrial] = ()

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        return list(self.history) if states is None or TrialState.COMPLETE in states else []


def random_values(ranges: Mapping[str, Range], seed: int) -> Values:
    return Draws(ranges).at_random(seed)


def _nudged(allowed: Range, value: Value, draw: random.Random) -> Value:
    if isinstance(allowed, Choices) and not allowed.ordered:
        return draw.choice([other for other in allowed.choices if other != value])
    if isinstance(allowed, Choices):
        ordered = sorted(allowed.choices)
        place = ordered.index(allowed.nearest(value))
        return draw.choice(ordered[:place][-1:] + ordered[place + 1 : place + 2])
    step, low, high = draw.gauss(0, _NUDGE), allowed.low, allowed.high
    moved = (
        float(value) * (high / low) ** step if allowed.log else float(value) + (high - low) * step
    )
    if isinstance(low, int):
        moved = math.ceil(moved) if step > 0 else math.floor(moved)
    return allowed.nearest(moved)
