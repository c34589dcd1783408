"""The search as a source of jobs: all studies of a run feed one pool of workers."""

import time
from collections.abc import Sequence

from hgss_tune.execution.jobs import Job, Report, TaskKey
from hgss_tune.execution.progress import Progress, Tally
from hgss_tune.runs.events import TrialEvents
from hgss_tune.runs.folder import RunFolder
from hgss_tune.runs.journal import Journal, Trial, ranked
from hgss_tune.runs.record import Study, StudyKey
from hgss_tune.search.optimizer import StudyOptimizer
from hgss_tune.spaces.scopes import settled


class TrialSource:
    def __init__(
        self, folder: RunFolder, journal: Journal, studies: Sequence[Study], seed: int
    ) -> None:
        self._folder, self._journal = folder, journal
        self.optimizers = [StudyOptimizer(journal.storage, study, seed) for study in studies]
        self._jobs: dict[Job, tuple[StudyOptimizer, Trial, TrialEvents]] = {}
        self._tallies = {optimizer: _tally(optimizer) for optimizer in self.optimizers}
        self.progress = Progress(list(self._tallies.values()), "trials")
        for optimizer in self.optimizers:
            for trial in optimizer.interrupted:
                TrialEvents(folder, optimizer.study.key, trial).discard()

    def waiting(self) -> list[str]:
        return list(dict.fromkeys(optimizer.study.key.dataset for optimizer in self._by_need()))

    def take(self, dataset: str) -> Job:
        optimizer = next(o for o in self._by_need() if o.study.key.dataset == dataset)
        key, epochs, trial = optimizer.study.key, optimizer.study.epochs, optimizer.ask()
        task, (backbone, values) = tuning_task(key), settled(key.backbone, trial.values)
        job = Job(task, backbone, key.method, values, epochs, trial.seed, optimizer.rungs)
        self._jobs[job] = optimizer, trial, TrialEvents(self._folder, key, trial)
        return job

    def starting(self, job: Job) -> None:
        self._jobs[job][2].start()

    def reported(self, job: Job, report: Report) -> bool:
        optimizer, trial, events = self._jobs[job]
        events.add(report)
        reached = report.new_epochs[-1].after_warmup if report.new_epochs else 0
        if report.ending or reached not in job.rungs or report.score is None:
            return False
        return optimizer.should_prune(trial.number, reached, report.score)

    def ended(self, job: Job, report: Report) -> None:
        optimizer, trial, _ = self._jobs.pop(job)
        optimizer.tell(
            trial.number,
            state=report.ending,
            value=report.score,
            best_epoch=report.best.number if report.best else 0,
            epochs=report.epochs,
            seconds=report.seconds,
            training_seconds=report.training_seconds,
            ended_at=time.time(),
            gpu_share=report.gpu_share,
            worker=report.worker,
            error=report.error,
        )
        self._journal.sync()
        news = f"trial {trial.number} {report.ending}"
        self.progress.advance(self._tallies[optimizer], report.score, news)

    def _by_need(self) -> list[StudyOptimizer]:
        """The study that is furthest behind comes first, so a run cut short is still fair."""
        open_studies = [optimizer for optimizer in self.optimizers if optimizer.unclaimed]
        return sorted(
            open_studies, key=lambda optimizer: optimizer.study.budget - optimizer.unclaimed
        )


def tuning_task(key: StudyKey) -> TaskKey:
    return TaskKey(key.dataset, key.shift, key.tuning_split)


def _tally(optimizer: StudyOptimizer) -> Tally:
    study, best = optimizer.study, ranked(optimizer.finished)
    return Tally(
        str(study.key), len(optimizer.finished), study.budget, best[0].value if best else None
    )
