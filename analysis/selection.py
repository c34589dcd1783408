"""Choosing a study's configuration, on validation scores alone.

The top of a hundred noisy trials is mostly luck, so the best few run again with fresh seeds.
"""

from collections.abc import Sequence
from statistics import fmean

from hgss_tune.runs.final_store import FinalStore
from hgss_tune.runs.finals import Candidate, Rerun
from hgss_tune.runs.journal import Trial, ranked
from hgss_tune.runs.record import derived_seed

CANDIDATES, SEEDS = 3, 3


def selection_reruns(trials: Sequence[Trial], split: int, run_seed: int) -> list[list[Rerun]]:
    """For each candidate, best first. All get the same seeds."""
    seeds = [derived_seed(run_seed, "selection", index) for index in range(SEEDS)]
    return [
        [Rerun(trial=trial.number, split=split, seed=seed) for seed in seeds]
        for trial in ranked(trials)[:CANDIDATES]
    ]


def candidates(store: FinalStore, reruns: Sequence[Sequence[Rerun]]) -> list[Candidate]:
    """From finished re-runs, the winner first."""
    found = []
    for own in reruns:
        results = [store.result(rerun) for rerun in own]
        scores = tuple(result.validation if result else None for result in results)
        found.append(Candidate(trial=own[0].trial, validation=scores))
    # A seed that diverged counts as 0. The sort is stable, so a tie goes to the better trial.
    return sorted(found, key=lambda c: -fmean(score or 0 for score in c.validation))
