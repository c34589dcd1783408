"""Everything that a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hgss_tune.storage.runs.finals import Blend, Choice, RerunResult
from hgss_tune.storage.runs.folder import RunFolder
from hgss_tune.storage.runs.journal import Trial
from hgss_tune.storage.runs.record import DatasetRecord, RunRecord, Study


@dataclass(frozen=True)
class FinalRun:
    result: RerunResult
    scores: dict[str, float]
    """On the test nodes, in percent, by group. Empty unless the training completed."""
    nodes: dict[str, int] = field(default_factory=dict)
    """The groups' sizes."""
    resampled: Sequence[float] = ()
    """The untouched nodes' score without each lot of them. A run without these gets no verdict."""


@dataclass(frozen=True)
class StudyResult:
    """Under the nested protocol, one cell of a table is made of several: one per tuning split."""

    folder: RunFolder
    run: RunRecord
    study: Study
    trials: list[Trial]
    choice: Choice | None
    """None if no trial has a score."""
    finals: list[FinalRun]
    sweeps: list[FinalRun]
    """Final runs with one setting changed, which `result.rerun.change` names."""
    controls: list[FinalRun] = field(default_factory=list)
    """The final runs again, with the penalty off."""
    blends: list[Blend] = field(default_factory=list)
    ensembles: list[FinalRun] = field(default_factory=list)
    """The blends' scores."""
    old_warmup_rule: bool = False
    """Whether these runs were trained under it."""
    chose_alone: bool = False

    @property
    def dataset(self) -> DatasetRecord:
        return self.run.datasets[self.study.key.dataset]
