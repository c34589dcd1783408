"""Hyperband (Li et al. 2018), with asynchronous successive halving in each bracket.

Optuna's own draws a trial's bracket from its study's name, so two methods would prune the same
configuration differently. Here the run's seed and the trial's number decide.
"""

import math
import random
from collections.abc import Mapping
from functools import cache

from hgss_tune.storage.runs.record import derived_seed

# A factor of 3 throws away over a third of the good slow starters (benchmarks/pruning.py).
FIRST_RUNG, RUNG_FACTOR = 10, 2


class Hyperband:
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

    def prunes(self, number: int, rung: int, scores: Mapping[int, float]) -> bool:
        """`scores` has the best so far of each trial that has reached the rung, this one too."""
        bracket = self.bracket(number)
        if rung < bracket:
            return False
        rivals = [score for other, score in scores.items() if self.bracket(other) == bracket]
        promoted = sorted(rivals, reverse=True)[: max(len(rivals) // self._factor, 1)]
        return scores[number] < promoted[-1]

    def _bracket(self, number: int) -> int:
        """A bracket is known by its first rung."""
        draw = random.Random(derived_seed(self._seed, "bracket", number))
        return draw.choices(list(self._sizes), list(self._sizes.values()))[0]
