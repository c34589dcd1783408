"""Hyperband (Li et al. 2018), with asynchronous successive halving in each bracket.

Optuna's own draws a trial's bracket from its study's name, so two methods would prune the same
configuration differently. Here the run's seed and the trial's number decide.
"""

import math
import random
from bisect import insort
from collections import defaultdict
from functools import cache

import optuna
from optuna.pruners import BasePruner
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from hgss_tune.settings import Value
from hgss_tune.spaces.scopes import NAME
from hgss_tune.storage.runs.journal import SETUP
from hgss_tune.storage.runs.record import derived_seed

# A factor of 3 throws away over a third of the good slow starters (benchmarks/pruning.py).
FIRST_RUNG, RUNG_FACTOR = 10, 2


class Hyperband(BasePruner):
    """For one study, whose trials report their best score so far at each of `rungs`."""

    def __init__(
        self, epochs: int, seed: int, first: int = FIRST_RUNG, factor: int = RUNG_FACTOR
    ) -> None:
        self._seed, self._factor = seed, factor
        starts = [start for power in range(32) if (start := first * factor**power) <= epochs]
        self.rungs = tuple(start for start in starts if start < epochs)
        """Epochs at which a trial may be pruned."""
        # The paper's numbers of trials: a bracket that starts to prune sooner gets more.
        self._sizes = {
            start: math.ceil(len(starts) * factor**later / (later + 1))
            for later, start in enumerate(reversed(starts))
        }
        self.bracket = cache(self._bracket)
        self._entered: set[tuple[int, int]] = set()
        self._scores: dict[tuple[Value | None, int, int], list[float]] = defaultdict(list)

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        # The study is read once. After that, every new score comes through here.
        for other in [trial] if self._entered else [*study.get_trials(deepcopy=False), trial]:
            for step, score in other.intermediate_values.items():
                if (other.number, step) not in self._entered:
                    self._entered.add((other.number, step))
                    insort(self._rivals(other, step), score)
        rung = trial.last_step or 0
        if rung not in self.rungs or rung < self.bracket(trial.number):
            return False
        rivals, score = self._rivals(trial, rung), trial.intermediate_values[rung]
        promoted = max(len(rivals) // self._factor, 1)
        if study.direction == StudyDirection.MAXIMIZE:
            return score < rivals[-promoted]
        return score > rivals[promoted - 1]

    def _rivals(self, trial: FrozenTrial, rung: int) -> list[float]:
        """The scores that it is judged among, its own too, in rising order."""
        # An epoch of one backbone says little about the same epoch of another.
        backbone = trial.user_attrs.get(SETUP, {}).get("values", {}).get(NAME)
        return self._scores[backbone, self.bracket(trial.number), rung]

    def _bracket(self, number: int) -> int:
        """A bracket is known by its first rung."""
        draw = random.Random(derived_seed(self._seed, "bracket", number))
        return draw.choices(list(self._sizes), list(self._sizes.values()))[0]
