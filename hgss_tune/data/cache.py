"""Where things lie in the cache, and its versioned JSON records.

downloads/<owner>/<repo>/<path>   checked source files, laid out as a mirror
graphs/<fingerprint>/             a prepared graph; it never changes
shifts/<fingerprint>/<shift>/     its splits under a shift that makes its own
derived/<fingerprint>/            its summary columns and latent spaces
catalogue/<name>.json             the graph that a catalogue name was prepared to
imports/<name>.json               every graph that was imported under a name
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock, Timeout

from hgss_tune.errors import InputError, say
from hgss_tune.files import lock_trouble, replacing, write_text

# Format 2 adds what inductive tasks need. What a record of format 1 lacks, its graph has not.
FORMAT = 2

GRAPH_RECORD = "graph.json"
TEST_LABELS = "test_labels.npy"

_chosen_dir: ContextVar[Path | None] = ContextVar("cache", default=None)


def cache_dir() -> Path:
    named = _chosen_dir.get() or os.environ.get("HGSS_DATA_DIR")
    return Path(named or platformdirs.user_cache_dir("hgss-tune")).expanduser().absolute()


@contextmanager
def located_at(folder: Path | None) -> Iterator[None]:
    """Inside, the cache is that folder. None leaves it where it is."""
    if folder and folder.is_file():
        raise InputError(f"--data-dir {folder} is a file. Name a folder.")
    token = _chosen_dir.set(folder or _chosen_dir.get())
    try:
        yield
    finally:
        _chosen_dir.reset(token)


def graph_folder(fingerprint: str) -> Path:
    return cache_dir() / "graphs" / fingerprint


def stored_fingerprints() -> set[str]:
    return {folder.name for folder in cache_dir().glob("graphs/[!.]*")}


def is_prepared(fingerprint: str) -> bool:
    return (graph_folder(fingerprint) / GRAPH_RECORD).is_file()


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT, **record}) + "\n")


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise _damaged(path, error) from None
    if record["format"] > FORMAT:
        raise InputError(f"{path} was written by a newer hgss-tune. Upgrade to read it.")
    return record


def write_arrays(folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        with replacing(folder / name) as file:
            np.save(file, array, allow_pickle=False)


def map_array(path: Path) -> np.ndarray:
    try:
        return np.asarray(np.load(path, mmap_mode="r"))
    except (OSError, EOFError, ValueError) as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, error: Exception) -> InputError:
    culprit = path.parent if path.parent.parent.name == "graphs" else path
    return InputError(
        f"Cannot read {path} ({error}). Delete {culprit}, then fetch or import the graph again."
    )


@contextmanager
def missing(path: Path, is_made: Callable[[], bool]) -> Iterator[bool]:
    """Whether this job must make `path`. One that is made needs no lock, nor a writable cache."""
    if is_made():
        yield False
    else:
        with locked(path):
            yield not is_made()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep parallel jobs from making `path` at once."""
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another job that is making {path.name}")
        lock.acquire()
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {cache_dir()}: {lock_trouble(error)}. Choose another with "
            "--data-dir or HGSS_DATA_DIR."
        ) from None
    try:
        yield
    finally:
        lock.release()
