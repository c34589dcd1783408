"""What a run has done and is doing. It imports no torch, to answer quickly."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Self

from tabulate import tabulate

from hgss_tune.errors import duration, last_line, score_text
from hgss_tune.options import Protocol
from hgss_tune.storage.runs import activity
from hgss_tune.storage.runs.activity import STAGES, Activity, Failure, Running, Stage
from hgss_tune.storage.runs.folder import RunFolder
from hgss_tune.storage.runs.journal import State, Trial, best_score, read_trials, spent
from hgss_tune.storage.runs.record import Stored, Study, StudyKey

_FAULTS: tuple[State, ...] = ("diverged", "out_of_memory", "failed")


class StudyStatus(Stored):
    study: str
    dataset: str
    trials: int
    budget: int
    asked: int
    """More than the budget if its ranges hold fewer configurations."""
    best: float | None
    states: dict[str, int]


class Status(Stored):
    """Its fields are what `status --json` prints."""

    run: str
    protocol: Protocol
    seed: int
    running: Stage | None
    seconds_left: float | None
    """Of the stage that runs or, if none does, of the search. None until a job has ended."""
    studies: tuple[StudyStatus, ...]
    workers: tuple[Running, ...]
    latest_failure: Failure | None

    @classmethod
    def of(cls, folder: RunFolder) -> Self:
        record = folder.read()
        trials = {key: spent(found) for key, found in read_trials(folder, record.studies).items()}
        now = {stage: activity.read(folder, stage) for stage in STAGES}
        running = next((stage for stage in STAGES if now[stage].host), None)
        left = _search_seconds(record.studies, trials, now["search"])
        failures = [own.failure for own in now.values() if own.failure] + [
            Failure(job=f"{key}, trial {t.number}", state=t.state, error=t.error, at=t.ended_at)
            for key, own in trials.items()
            for t in own
            if t.state in _FAULTS
        ]
        return cls(
            run=str(folder.path),
            protocol=record.protocol,
            seed=record.seed,
            running=running,
            seconds_left=now[running].seconds_left if running == "summarize" else left,
            studies=tuple(_study(study, trials[study.key]) for study in record.studies),
            workers=tuple(job for own in now.values() for job in own.running),
            latest_failure=max(failures, key=lambda failure: failure.at, default=None),
        )

    def text(self) -> str:
        head = f"{self.run}: {self.protocol} protocol, seed {self.seed}\n"
        return "\n".join([head, *self._study_lines(), *self._activity_lines()])

    def _study_lines(self) -> Iterator[str]:
        rows = [
            [
                own.study,
                f"{own.trials}/{own.budget}",
                score_text(own.best),
                ", ".join(f"{n} {s}" for s in ("pruned", *_FAULTS) if (n := own.states.get(s))),
            ]
            for own in self.studies
        ]
        headers = ["study", "trials", "best validation", "of which"]
        yield tabulate(rows, headers, disable_numparse=True, colalign=("left", "right", "right"))
        if unfinished := sum(own.trials < own.budget for own in self.studies):
            yield f"\nUnfinished: {unfinished} of {len(rows)} studies have budget left."
        budgets: dict[str, set[int]] = {}
        for own in self.studies if not self.running else ():  # they take turns
            # A study that has tried every configuration lacks nothing.
            exhausted = own.trials == own.budget < own.asked
            budgets.setdefault(own.dataset, set()).add(own.asked if exhausted else own.trials)
        for dataset, counts in budgets.items():
            if len(counts) > 1:
                yield f"Unequal budgets on {dataset}: {min(counts)} to {max(counts)} trials."

    def _activity_lines(self) -> Iterator[str]:
        left = f"about {duration(self.seconds_left)}" if self.seconds_left else "not known yet"
        if self.running:
            yield f"\n`{self.running}` is running. Time left: {left}."
        elif self.seconds_left:
            yield f"Nothing is running. Time left once it is resumed: {left}."
        if self.workers:
            rows = [
                [w.worker or "starting", w.job, w.epoch, score_text(w.best), _since(w.started_at)]
                for w in self.workers
            ]
            headers = ["worker", "training", "epoch", "best validation", "for"]
            yield tabulate(rows, headers, disable_numparse=True)
        if failure := self.latest_failure:
            ago, cause = _since(failure.at), last_line(failure.error)
            yield f"\nLatest failure, {ago} ago: {failure.job}: {failure.state}: {cause}"


def _since(moment: float) -> str:
    return duration(max(time.time() - moment, 0))


def _study(study: Study, trials: Sequence[Trial]) -> StudyStatus:
    return StudyStatus(
        study=str(study.key),
        dataset=study.key.dataset,
        trials=len(trials),
        budget=study.budget,
        asked=study.trials,
        best=best_score(trials),
        states=Counter[str](trial.state for trial in trials),
    )


def _search_seconds(
    studies: Sequence[Study], trials: Mapping[StudyKey, Sequence[Trial]], now: Activity
) -> float | None:
    """Each study's trials are taken to last as long as its earlier ones, or else as any others."""
    means = {key: fmean(trial.seconds for trial in own) for key, own in trials.items() if own}
    if not means:
        return None
    usual = fmean(means.values())
    left = {study.key: max(study.budget - len(trials[study.key]), 0) for study in studies}
    total = sum(count * means.get(key, usual) for key, count in left.items())
    total -= sum(min(time.time() - job.started_at, 0.9 * usual) for job in now.running)
    return max(total, 0) / max(min(now.slots, sum(left.values())), 1)
