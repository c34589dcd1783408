"""Each node's class and probabilities, from the stored final runs of one chosen configuration."""

import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from scipy.special import softmax

from hgss_tune.data.catalogue import name_key
from hgss_tune.data.dataset import Dataset
from hgss_tune.data.library import dataset_name, reopen_dataset
from hgss_tune.errors import InputError, say, unknown
from hgss_tune.files import replacing
from hgss_tune.runs.final_store import FinalStore
from hgss_tune.runs.finals import Rerun
from hgss_tune.runs.folder import RunFolder
from hgss_tune.runs.journal import read_trials
from hgss_tune.runs.record import RunRecord, StudyKey
from hgss_tune.spreadsheet import as_text


@dataclass(frozen=True)
class Wish:
    """Which study to predict with. None accepts any."""

    dataset: str | None
    method: str | None
    variant: str | None
    shift: str | None


def write_predictions(folder: RunFolder, wish: Wish, out: Path | None) -> None:
    if out and (out.is_dir() or out.suffix.lower() not in (".csv", ".parquet")):
        raise InputError(f"--out cannot be {out}. Accepted: a .csv or .parquet file.")
    record = folder.read()
    keys, trials = _matching(record, wish), read_trials(folder, record.studies)
    studies = [study for study in record.studies if study.key in keys]
    stores = _best_cell([FinalStore(folder, record, s, trials[s.key]) for s in studies])
    runs = [(store, rerun) for store in stores for rerun in _completed_finals(store)]
    key = stores[0].key
    say(f"Predicting with {key}: the mean of {len(runs)} final runs.")
    total = sum(softmax(store.logits(rerun).astype(np.float64), axis=1) for store, rerun in runs)
    dataset = reopen_dataset(key.dataset, record.datasets[key.dataset].fingerprint)
    table = _table(dataset, dataset.widened(np.asarray(total) / len(runs), 0))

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


def _best_cell(stores: list[FinalStore]) -> list[FinalStore]:
    """The study with the best validation score in selection, with all its tuning splits."""
    cells: dict[StudyKey, list[tuple[FinalStore, float]]] = {}
    for store in stores:
        if (choice := store.choice()) and _completed_finals(store):
            score = fmean(score or 0 for score in choice.candidates[0].validation)
            cell = store.key.model_copy(update={"tuning_split": 0})
            cells.setdefault(cell, []).append((store, score))
    if not cells:
        run = stores[0].folder.path
        raise InputError(f"There is no final run yet. First: python -m analysis.summarize {run}")
    best = max(cells.values(), key=lambda cell: fmean(score for _, score in cell))
    return [store for store, _ in best]


def _completed_finals(store: FinalStore) -> list[Rerun]:
    choice = store.choice()
    results = map(store.result, choice.finals if choice else ())
    return [result.rerun for result in results if result and result.state == "complete"]


def _table(dataset: Dataset, probabilities: np.ndarray) -> pd.DataFrame:
    names = dataset.class_names()
    columns = {f"p_{name}": probabilities[:, index] for index, name in enumerate(names)}
    classes = np.array(names, object)[probabilities.argmax(axis=1)]
    return pd.DataFrame({"id": dataset.node_ids(), "class": classes, **columns})
