"""Each node's class and probabilities, from the stored final runs of one chosen configuration."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from hgss_tune.data.catalogue import name_key
from hgss_tune.data.dataset import Dataset
from hgss_tune.data.library import dataset_name, reopen_dataset
from hgss_tune.errors import InputError, say, unknown
from hgss_tune.files import replacing
from hgss_tune.runs.final_store import FinalStore
from hgss_tune.runs.finals import Rerun
from hgss_tune.runs.folder import RunFolder
from hgss_tune.runs.journal import read_trials
from hgss_tune.runs.record import ENSEMBLE, RunRecord, StudyKey
from hgss_tune.spreadsheet import as_text


@dataclass(frozen=True)
class Wish:
    """Which study to predict with. None accepts any."""

    dataset: str | None
    method: str | None
    variant: str | None
    shift: str | None
    ensemble: bool = False


class _Predictor(NamedTuple):
    validation: float
    runs: Sequence[Sequence[tuple[Rerun, float]]]
    """Each is a weighted sum of trainings."""


def write_predictions(folder: RunFolder, wish: Wish, out: Path | None) -> None:
    if out and (out.is_dir() or out.suffix.lower() not in (".csv", ".parquet")):
        raise InputError(f"--out cannot be {out}. Accepted: a .csv or .parquet file.")
    record = folder.read()
    if wish.variant == ENSEMBLE and all(s.key.variant != ENSEMBLE for s in record.studies):
        wish = replace(wish, variant=None, ensemble=True)  # as the report names its row
    keys, trials = _matching(record, wish), read_trials(folder, record.studies)
    stores = [FinalStore(folder, record, s, trials[s.key]) for s in record.studies if s.key in keys]
    cell = _best_cell(stores, wish.ensemble)
    runs = [(store, members) for store, own in cell.items() for members in own.runs]
    key, kind = runs[0][0].key, "ensembles" if wish.ensemble else "final runs"
    say(f"Predicting with {key}: the mean of {len(runs)} {kind}.")
    total = np.asarray(sum(store.probabilities(members) for store, members in runs))
    dataset = reopen_dataset(key.dataset, record.datasets[key.dataset].fingerprint)
    table = _table(dataset, dataset.widened(total / len(runs), 0))

    if out and out.suffix.lower() == ".parquet":
        with replacing(out) as file:
            table.to_parquet(file, index=False)
        return
    table[["id", "class"]] = table[["id", "class"]].map(as_text)
    if out is None:
        table.to_csv(sys.stdout, index=False, float_format="%.6g")
        return
    with replacing(out) as file:
        table.to_csv(file, index=False, float_format="%.6g")


def _matching(record: RunRecord, wish: Wish) -> list[StudyKey]:
    keys = [study.key for study in record.studies]
    if wish.dataset:
        stored = {name_key(name): name for name in record.datasets}
        name = stored.get(name_key(wish.dataset)) or dataset_name(wish.dataset)
        keys = _narrowed(keys, "dataset", name)
    method, _, backbone = (wish.method or "").lower().partition("@")
    wished = {"method": method, "backbone": backbone, "variant": wish.variant, "shift": wish.shift}
    for part, value in wished.items():
        keys = _narrowed(keys, part, value) if value else keys
    for part in ("dataset", "shift"):  # their validation scores do not compare
        if len(values := sorted({getattr(key, part) for key in keys})) > 1:
            raise InputError(f"The run has several: choose with --{part} from {', '.join(values)}.")
    return [key for key in keys if wish.variant or not key.variant] or keys


def _narrowed(keys: list[StudyKey], part: str, value: str) -> list[StudyKey]:
    kept = [key for key in keys if getattr(key, part) == value]
    if not kept:
        raise unknown(f"{part} in this run", value, {getattr(key, part) for key in keys} - {""})
    return kept


def _best_cell(stores: list[FinalStore], ensemble: bool) -> dict[FinalStore, _Predictor]:
    """The study with the best validation score, with all its tuning splits."""
    cells: dict[StudyKey, dict[FinalStore, _Predictor]] = {}
    for store in stores:
        if own := _ensemble(store) if ensemble else _chosen(store):
            cells.setdefault(store.key.model_copy(update={"tuning_split": 0}), {})[store] = own
    if not cells:
        missing, flag = ("ensemble", " --ensemble") if ensemble else ("final run", "")
        command = f"python -m analysis.summarize {stores[0].folder.path}{flag}"
        raise InputError(f"There is no {missing} yet. First: {command}")
    return max(cells.values(), key=lambda cell: fmean(own.validation for own in cell.values()))


def _chosen(store: FinalStore) -> _Predictor | None:
    choice = store.choice()
    results = filter(None, map(store.result, choice.finals if choice else ()))
    runs = [[(result.rerun, 1.0)] for result in results if result.state == "complete"]
    if not (choice and runs):
        return None
    return _Predictor(fmean(score or 0 for score in choice.candidates[0].validation), runs)


def _ensemble(store: FinalStore) -> _Predictor | None:
    if not (found := store.ensemble()):
        return None
    validation = fmean(blend.validation for blend in found.blends)
    return _Predictor(validation, [blend.members for blend in found.blends])


def _table(dataset: Dataset, probabilities: np.ndarray) -> pd.DataFrame:
    names = dataset.class_names()
    columns = {f"p_{name}": probabilities[:, index] for index, name in enumerate(names)}
    classes = np.array(names, object)[probabilities.argmax(axis=1)]
    return pd.DataFrame({"id": dataset.node_ids(), "class": classes, **columns})
