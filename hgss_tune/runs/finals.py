"""What `final/` holds: each study's choice, and the runs behind it. A stored format."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from hgss_tune.errors import InputError
from hgss_tune.files import replacing, write_text
from hgss_tune.runs.folder import RunFolder
from hgss_tune.runs.journal import State
from hgss_tune.runs.record import Stored, StudyKey, file_name
from hgss_tune.settings import Value

Record = TypeVar("Record", bound=Stored)


class Rerun(Stored):
    """Which training: a trial's configuration, with `change` made to it, on a split and a seed."""

    trial: int
    split: int
    seed: int
    change: tuple[str, Value] | None = None

    @property
    def name(self) -> str:
        change = f"-{self.change[0]}={self.change[1]}" if self.change else ""
        return file_name(f"trial{self.trial}{change}-split{self.split}-seed{self.seed}")


class RerunResult(Stored):
    """What the training itself knows: no test score."""

    rerun: Rerun
    state: State
    validation: float | None = None
    best_epoch: int = 0
    epochs: int = 0
    seconds: float = 0.0
    seconds_to_best: float = 0.0
    gpu_share: float = 0.0
    curves: dict[str, float] = {}
    """The method's logs at the best epoch."""
    explanation: dict[str, list[float] | list[list[float]]] = {}


class Candidate(Stored):
    trial: int
    validation: tuple[float | None, ...]
    """With each fresh seed; None where the training did not complete."""


class Choice(Stored):
    trial: int
    values: dict[str, Value]
    candidates: tuple[Candidate, ...]
    finals: tuple[Rerun, ...]
    """The runs behind the latest table."""


class HoldoutScores(Stored):
    groups: dict[str, float]


@dataclass(frozen=True)
class FinalStore:
    """One study's folder under `final/`."""

    folder: RunFolder
    key: StudyKey

    @property
    def path(self) -> Path:
        return self.folder.final / self.key.name

    def choice(self) -> Choice | None:
        return self._read("choice.json", Choice)

    def result_file(self, rerun: Rerun) -> Path:
        return self.path / f"{rerun.name}.json"

    def result(self, rerun: Rerun) -> RerunResult | None:
        return self._read(self.result_file(rerun).name, RerunResult)

    def scores(self, rerun: Rerun) -> HoldoutScores | None:
        return self._read(f"{rerun.name}.test.json", HoldoutScores)

    def logits(self, rerun: Rerun) -> np.ndarray:
        return np.load(self.path / f"{rerun.name}.npy")

    def save_choice(self, choice: Choice) -> None:
        self._write("choice.json", choice)

    def save_result(self, result: RerunResult, logits: np.ndarray | None) -> None:
        """The result comes last: where it is, its logits are."""
        if logits is not None:
            with replacing(self.path / f"{result.rerun.name}.npy") as file:
                np.save(file, logits)
        self._write(self.result_file(result.rerun).name, result)

    def save_scores(self, rerun: Rerun, scores: HoldoutScores) -> None:
        self._write(f"{rerun.name}.test.json", scores)

    def _read(self, name: str, model: type[Record]) -> Record | None:
        path = self.path / name
        try:
            return model.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValueError:
            raise InputError(f"{path} is damaged. Delete it, and summarize again.") from None

    def _write(self, name: str, record: Stored) -> None:
        write_text(self.path / name, record.model_dump_json(indent=1) + "\n")
