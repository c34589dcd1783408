"""The re-runs of all studies, as a source of jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.final_runs import StudyFinals
from hgss_tune.execution.jobs import Job, Report
from hgss_tune.execution.progress import Progress, Start
from hgss_tune.runs.finals import Rerun


@dataclass(eq=False)
class _Line:
    finals: StudyFinals
    queue: list[Rerun]
    running: int = 0

    def __post_init__(self) -> None:
        self.shown = self.done

    @property
    def label(self) -> str:
        return str(self.finals.study.key)

    @property
    def done(self) -> int:
        later = 0 if self.finals.choice else self.finals.after_choice
        return self.finals.total - len(self.queue) - self.running - later


class RerunSource:
    """A JobSource. A study's final runs start as soon as its pool's selection is done."""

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
        line.finals.keep(rerun, job, report)
        line.running -= 1
        if not line.queue and not line.running:
            for other in self._lines:
                idle = not other.queue and not other.running
                if idle and other.finals.undecided and other.finals in line.finals.pool:
                    other.queue = other.finals.missing()
        # Final runs kept from an earlier choice of the same trial count as done too.
        news = f"{rerun.name} {report.news}"
        self.progress.advance(line.label, report.score, news, line.done - line.shown)
        line.shown = line.done

    def _open_lines(self) -> list[_Line]:
        return sorted((line for line in self._lines if line.queue), key=lambda line: line.done)
