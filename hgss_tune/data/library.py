"""Finding a dataset by catalogue name, imported name or path, and preparing it when first used."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from hgss_tune.data import cache, migrations
from hgss_tune.data.catalogue import CATALOGUE, Entry, find_entry, name_key
from hgss_tune.data.columns import Column, Headings
from hgss_tune.data.dataset import Dataset
from hgss_tune.data.formats.npz import read_npz
from hgss_tune.data.prepare import prepare
from hgss_tune.data.raw import RawGraph
from hgss_tune.errors import InputError, say, unknown
from hgss_tune.training.metrics import ACCURACY

_IMPORT_NAME = re.compile(r"[^\W_][\w.-]{0,59}")
_COLUMNS: TypeAdapter[Sequence[Column] | None] = TypeAdapter(Sequence[Column] | None)


def dataset_name(request: str) -> str:
    """The canonical name of a name, an alias or a path. Nothing is downloaded."""
    if _is_path(request):
        path = Path(request).expanduser()
        if not path.is_file():
            raise InputError(f"There is no file {request}.")
        # A file called texas.npz need not hold the catalogue's texas.
        return path.name if find_entry(path.stem) else path.stem
    # Imports come first, so that a later release's catalogue cannot take a user's name.
    if record := _import_record(request):
        return record["name"]
    if entry := find_entry(request):
        return entry.name
    error = unknown(
        "dataset", request, [*CATALOGUE, *(record["name"] for record in _import_records())]
    )
    raise InputError(
        f"{error} Or give the path of an .npz file, or add tables with `hgss-tune data import`."
    )


def open_dataset(request: str) -> Dataset:
    name = dataset_name(request)
    if _is_path(request):
        return Dataset(name, prepare(read_npz(Path(request).expanduser())), ACCURACY.name, False)
    if fingerprint := imported_fingerprint(name):
        return reopen_dataset(name, fingerprint)
    return open_entry(CATALOGUE[name])


def open_for_run(request: str, fingerprint: str | None) -> Dataset:
    """`fingerprint` is that of the run so far. It keeps its splits, if the data is the same."""
    name = dataset_name(request)
    if fingerprint and name in CATALOGUE and not _import_record(name):
        return reopen_dataset(name, fingerprint)
    dataset = open_dataset(request)
    if not fingerprint or fingerprint == dataset.fingerprint:
        return dataset
    is_same = _restore(fingerprint, [dataset.fingerprint])
    return reopen_dataset(name, fingerprint) if is_same else dataset


def reopen_dataset(name: str, fingerprint: str) -> Dataset:
    """The graph that a run was made on, whatever its name has come to mean since."""
    record = _import_record(name) or {}
    metrics = record.get("metrics", {})
    key = record.get("formerly", {}).get(fingerprint, fingerprint)
    if key not in metrics and name in CATALOGUE:
        return _reopen_entry(CATALOGUE[name], fingerprint)
    if not cache.is_prepared(fingerprint) and not _restore(
        fingerprint, [key, *cache.stored_fingerprints()]
    ):
        raise InputError(
            f"The graph {name} ({fingerprint}) is not in the cache {cache.cache_dir()}. Point "
            "--data-dir at the cache that holds it, or bring the same data back: import it again, "
            "or run `hgss-tune data fetch FILE.npz`."
        )
    columns = _COLUMNS.validate_python(record.get("columns", {}).get(key))
    headings = Headings(**record.get("headings", {}).get(key, {}))
    warnings = record.get("warnings", {}).get(key, ())
    metric = metrics.get(key, ACCURACY.name)
    return Dataset(name, fingerprint, metric, False, columns, headings, warnings)


def _reopen_entry(entry: Entry, fingerprint: str) -> Dataset:
    if not cache.is_prepared(fingerprint):
        now = open_entry(entry).fingerprint
        if now != fingerprint and not _restore(fingerprint, [now]):
            raise InputError(
                f"The data of {entry.name} has changed: the run used {fingerprint}, and it is now "
                f"{now}. Point --data-dir at the run's own folder, or start a new run."
            )
    return Dataset(entry.name, fingerprint, entry.metric, True)


def _restore(fingerprint: str, sources: Iterable[str]) -> bool:
    """Store the graph, if it is one of the sources with the splits of an earlier release."""
    for source in sources:
        if former := migrations.former_graphs(source).get(fingerprint):
            former.store()
            return True
    return False


def dataset_traits(name: str) -> tuple[str, ...]:
    """`Dataset.traits` by canonical name. Nothing is downloaded."""
    if fingerprint := imported_fingerprint(name):
        return reopen_dataset(name, fingerprint).traits if cache.is_prepared(fingerprint) else ()
    return CATALOGUE[name].traits if name in CATALOGUE else ()


def open_entry(entry: Entry) -> Dataset:
    def is_current() -> bool:
        stored = _prepared(entry)
        return bool(stored) and not migrations.is_outdated(entry.name, stored)

    with cache.missing(_entry_path(entry), is_current) as missing:
        if missing:
            say(f"Preparing {entry.name}")
            stored = _prepared(entry)
            fingerprint = migrations.redrawn(stored) if stored else prepare(entry.load())
            cache.write_record(_entry_path(entry), {"fingerprint": fingerprint})
    return Dataset(entry.name, _prepared(entry), entry.metric, True)


def needs_preparing(name: str) -> bool:
    return name in CATALOGUE and not _import_record(name) and not _prepared(CATALOGUE[name])


def _prepared(entry: Entry) -> str:
    """Its fingerprint, or nothing if its graph is not stored."""
    path = _entry_path(entry)
    fingerprint = cache.read_record(path)["fingerprint"] if path.is_file() else ""
    return fingerprint if fingerprint and cache.is_prepared(fingerprint) else ""


def check_import_name(name: str) -> None:
    if not _IMPORT_NAME.fullmatch(name) or _is_path(name):
        raise InputError(
            f"Cannot call a graph {name!r}. Use up to 60 letters, digits, '-', '_' and '.', "
            "beginning with a letter or a digit and not ending in .npz."
        )
    if find_entry(name) and not _import_record(name):
        raise InputError(f"{name!r} is a catalogue dataset. Give your graph another name.")


def record_import(dataset: Dataset, raw: RawGraph) -> None:
    """Make its name mean this graph. What it meant before stays, for the runs that used it."""
    name = dataset.name
    with cache.locked(_import_path(name)):
        earlier = _import_record(name) or {}
        if earlier and earlier["fingerprint"] != dataset.fingerprint:
            say(f"{name} now means the new graph. Existing runs keep the earlier one.")
        metrics = {**earlier.get("metrics", {}), dataset.fingerprint: dataset.metric}
        columns = earlier.get("columns", {})
        columns[dataset.fingerprint] = _COLUMNS.dump_python(raw.columns)
        headings = earlier.get("headings", {})
        headings[dataset.fingerprint] = (raw.headings or Headings()).model_dump()
        record = {"name": name, "fingerprint": dataset.fingerprint, "headings": headings}
        record["warnings"] = {**earlier.get("warnings", {}), dataset.fingerprint: [*raw.warnings]}
        former = dict.fromkeys(migrations.former_graphs(dataset.fingerprint), dataset.fingerprint)
        record["formerly"] = earlier.get("formerly", {}) | former
        cache.write_record(_import_path(name), record | {"metrics": metrics, "columns": columns})


def imported_fingerprint(name: str) -> str | None:
    return (_import_record(name) or {}).get("fingerprint")


def listing() -> list[tuple[str, int | None, str, str, str]]:
    """Each dataset's name, nodes, metric, whether it is ready in the cache, and what it is."""
    rows: list[tuple[str, int | None, str, str, str]] = [
        (entry.name, entry.nodes, entry.metric, "yes" if _prepared(entry) else "no", entry.about)
        for entry in CATALOGUE.values()
    ]
    for record in _import_records():
        name, fingerprint = record["name"], record["fingerprint"]
        ready = cache.is_prepared(fingerprint)
        nodes = reopen_dataset(name, fingerprint).graph.num_nodes if ready else None
        metric = record["metrics"][fingerprint]
        rows.append((name, nodes, metric, "yes" if ready else "no", "imported"))
    return rows


def _import_records() -> list[dict[str, Any]]:
    paths = sorted((cache.cache_dir() / "imports").glob("*.json"))
    return [cache.read_record(path) for path in paths]


def _is_path(request: str) -> bool:
    return request.lower().endswith(".npz")


def _entry_path(entry: Entry) -> Path:
    return cache.cache_dir() / "catalogue" / f"{entry.name}.json"


def _import_path(name: str) -> Path:
    return cache.cache_dir() / "imports" / f"{name_key(name)}.json"


def _import_record(name: str) -> dict[str, Any] | None:
    known = _IMPORT_NAME.fullmatch(name) and _import_path(name).is_file()
    return cache.read_record(_import_path(name)) if known else None
