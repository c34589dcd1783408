"""TensorBoard files, written by the driver: one folder per trial."""

import shutil
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from hgss_tune.estimators.training import Epoch
from hgss_tune.storage.runs.folder import RunFolder
from hgss_tune.storage.runs.journal import Trial
from hgss_tune.storage.runs.record import StudyKey


class TrialEvents:
    def __init__(self, folder: RunFolder, key: StudyKey, trial: Trial) -> None:
        self._run_name, self._key, self._trial = folder.path.resolve().name, key, trial
        self._folder = _trial_folder(folder, key, trial)

    def start(self) -> None:
        """Curves of an earlier attempt go."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True)
        key, trial = self._key, self._trial
        # No trial declares the table's columns, so TensorBoard shows those of all trials.
        row = hparams_pb(
            {**key.model_dump(), "trial": trial.number, **trial.values},
            trial_id=f"{self._run_name}/{key.name}/{trial.number}",
        )
        now = time.time()
        self._append([Event(wall_time=now, file_version="brain.Event:2"), _event(now, 0, row)])

    def add(self, epochs: Sequence[Epoch], best_validation: float | None) -> None:
        now = time.time()
        points = [(epoch.number, epoch.curves) for epoch in epochs]
        if points and best_validation is not None:
            points.append((epochs[-1].number, {"best_validation": best_validation}))
        self._append(_event(now, step, _scalars(curves)) for step, curves in points)

    def _append(self, events: Iterable[Event]) -> None:
        with (self._folder / "events.out.tfevents").open("ab") as file:
            writer = RecordWriter(file)
            for event in events:
                writer.write(event.SerializeToString())


def keep_only(folder: RunFolder, key: StudyKey, trials: Iterable[Trial]) -> None:
    """Remove the study's other curves: those of interrupted trials, or of a deleted journal."""
    kept = {_trial_folder(folder, key, trial) for trial in trials}
    for path in set((folder.tensorboard / key.name).glob("[0-9][0-9][0-9]*")) - kept:
        shutil.rmtree(path, ignore_errors=True)


def _trial_folder(folder: RunFolder, key: StudyKey, trial: Trial) -> Path:
    return folder.tensorboard / key.name / f"{trial.number:03d}"


def _scalars(curves: dict[str, float]) -> Summary:
    return Summary(value=[Summary.Value(tag=tag, simple_value=v) for tag, v in curves.items()])


def _event(wall_time: float, step: int, summary: Summary) -> Event:
    return Event(wall_time=wall_time, step=step, summary=summary)
