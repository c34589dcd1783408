"""The trainings that follow a search: selection, then the final seeds and any sweeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from analysis import selection
from hgss_tune.errors import InputError
from hgss_tune.execution.jobs import Job, Report, TaskKey
from hgss_tune.execution.progress import Progress, Start
from hgss_tune.runs.final_store import FinalStore
from hgss_tune.runs.finals import Choice, Rerun, RerunResult
from hgss_tune.runs.folder import RunFolder
from hgss_tune.runs.journal import Trial
from hgss_tune.runs.record import RunRecord, Study
from hgss_tune.search import auto
from hgss_tune.spaces import plugins
from hgss_tune.spaces.scopes import settled


class StudyFinals:
    """What one study still needs. Every finished training is kept, so nothing runs twice."""

    def __init__(
        self,
        folder: RunFolder,
        run: RunRecord,
        study: Study,
        trials: list[Trial],
        seeds: int,
        spare: Path | None = None,
    ) -> None:
        self.study, self.trials = study, trials
        self.store = FinalStore(folder, run, study, trials, spare)
        key = study.key
        self._selection = selection.selection_reruns(trials, key.tuning_split, run.seed)
        self._draws = _draws(run, study, seeds) if self._selection else []
        self._changes = [
            (sweep.setting, value)
            for sweep in run.sweeps
            if sweep.method == key.method and not key.variant
            if all(sweep.setting in part.start for part in auto.parts(study))
            for value in sweep.values
        ]
        self.choice: Choice | None = None
        self.errors: dict[Rerun, str] = {}
        """Of the trainings that have failed now. The next summary tries them again."""

    @property
    def total(self) -> int:
        return sum(map(len, self._selection)) + self.after_choice

    @property
    def after_choice(self) -> int:
        return len(self._draws) * (1 + len(self._changes))

    @property
    def tasks(self) -> set[TaskKey]:
        key = self.study.key
        splits = {key.tuning_split, *(split for split, _ in self._draws)}
        return {TaskKey(key.dataset, key.shift, split) for split in splits}

    def sweep_reruns(self) -> list[Rerun]:
        finals = self.choice.finals if self.choice else ()
        return [rerun.model_copy(update={"change": c}) for c in self._changes for rerun in finals]

    def missing(self) -> list[Rerun]:
        """What can run now. Once selection has all its runs, this makes and saves the choice."""
        if self.choice is None and self._selection:
            if waiting := self._without_result(list(chain(*self._selection))):
                return waiting
            self._choose()
        finals = self.choice.finals if self.choice else ()
        return self._without_result([*finals, *self.sweep_reruns()])

    def out_of_memory(self) -> list[Path]:
        """The stored results of trainings that ran out of memory."""
        finals = self.choice.finals if self.choice else ()
        reruns = [*chain(*self._selection), *finals, *self.sweep_reruns()]
        results = filter(None, map(self.store.result, reruns))
        return [self.store.result_file(r.rerun) for r in results if r.state == "out_of_memory"]

    def job(self, rerun: Rerun) -> Job:
        key = self.study.key
        backbone, values = settled(key.backbone, self.store.values(rerun))
        task = TaskKey(key.dataset, key.shift, rerun.split)
        predict = self.choice is not None
        return Job(task, backbone, key.method, values, self.study.epochs, rerun.seed, (), predict)

    def keep(self, rerun: Rerun, job: Job, report: Report) -> None:
        if report.ending == "failed":
            self.errors[rerun] = report.error
        logits = report.snapshot.logits if report.snapshot else None
        files = plugins.files_behind({job.backbone, job.method})
        self.store.save_result(_result(rerun, report), logits, files)

    def _choose(self) -> None:
        ranking = selection.candidates(self.store, self._selection)
        trial = ranking[0].trial
        finals = tuple(Rerun(trial=trial, split=split, seed=seed) for split, seed in self._draws)
        values = next(own.values for own in self.trials if own.number == trial)
        self.choice = Choice(trial=trial, values=values, candidates=tuple(ranking), finals=finals)
        if self.choice != self.store.choice():
            self.store.save_choice(self.choice)

    def _without_result(self, reruns: Sequence[Rerun]) -> list[Rerun]:
        return [rerun for rerun in reruns if self.store.result(rerun) is None]


@dataclass(eq=False)
class _Line:
    finals: StudyFinals
    queue: list[Rerun]
    running: int = 0

    @property
    def label(self) -> str:
        return str(self.finals.study.key)

    @property
    def done(self) -> int:
        later = 0 if self.finals.choice else self.finals.after_choice
        return self.finals.total - len(self.queue) - self.running - later


class RerunSource:
    """A JobSource. A study's final runs start as soon as its own selection is done."""

    def __init__(self, studies: Sequence[StudyFinals]) -> None:
        self._lines = [_Line(finals, finals.missing()) for finals in studies]
        self._jobs: dict[Job, tuple[_Line, Rerun]] = {}
        starts = {line.label: Start(line.done, line.finals.total) for line in self._lines}
        self.progress = Progress(starts, "re-runs")

    def waiting(self) -> list[str]:
        return list(dict.fromkeys(line.finals.study.key.dataset for line in self._open_lines()))

    def take(self, dataset: str) -> Job:
        line = next(line for line in self._open_lines() if line.finals.study.key.dataset == dataset)
        rerun = line.queue.pop(0)
        line.running += 1
        job = line.finals.job(rerun)
        self._jobs[job] = line, rerun
        return job

    def starting(self, job: Job) -> None:
        pass

    def reported(self, job: Job, report: Report) -> bool:
        return False

    def ended(self, job: Job, report: Report) -> None:
        line, rerun = self._jobs.pop(job)
        before = line.done
        line.finals.keep(rerun, job, report)
        line.running -= 1
        if not line.queue and not line.running:
            line.queue = line.finals.missing()
        # Final runs kept from an earlier choice of the same trial count as done too.
        news = f"{rerun.name} {report.news}"
        self.progress.advance(line.label, report.score, news, line.done - before)

    def _open_lines(self) -> list[_Line]:
        return sorted((line for line in self._lines if line.queue), key=lambda line: line.done)


def _draws(run: RunRecord, study: Study, seeds: int) -> list[tuple[int, int]]:
    """(split, seed) of the study's final runs: seed i trains on split i, modulo their number."""
    key = study.key
    num_splits = run.datasets[key.dataset].num_splits
    draws = [(index % num_splits, run.seed + index) for index in range(seeds)]
    if run.protocol == "shared":
        return draws
    searched = {other.key for other in run.studies}
    for split, _ in draws:
        if key.model_copy(update={"tuning_split": split}) not in searched:
            raise InputError(
                f"--seeds {seeds} needs a nested search on split {split} of {key.dataset}. "
                f"Repeat the search with --seeds {seeds}, or summarize with --seeds {split}."
            )
    return [draw for draw in draws if draw[0] == key.tuning_split]


def _result(rerun: Rerun, report: Report) -> RerunResult:
    assert report.ending
    explanation = report.snapshot.explanation if report.snapshot else {}
    return RerunResult(
        rerun=rerun,
        state=report.ending,
        validation=report.score,
        best_epoch=report.best.number if report.best else 0,
        epochs=report.epochs,
        seconds=report.seconds,
        seconds_to_best=report.seconds_to_best,
        gpu_share=report.gpu_share,
        curves=report.best.curves if report.best else {},
        explanation={name: values.tolist() for name, values in explanation.items()},
    )
