"""All that is known of how earlier releases drew splits, and of where they stored graphs.

They drew a test set for each split. A fingerprint covers the splits, so the same data has another
one today. Either graph can be made from the other.

They had no data folder, and kept imports in the cache. Those are copied, and the cache is left as
it is: it may be read-only, or in use.
"""

import functools
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hgss_tune.datasets import cache
from hgss_tune.datasets.prepare import Content
from hgss_tune.errors import InputError, say
from hgss_tune.tasks.splits import (
    SHARES,
    Part,
    lacks_a_class,
    random_splits,
    seeded_splits,
    stratified_splits,
)

SUMMARIES = "summaries"
"""A folder of derived files that is no longer read."""

_SEEDED_ENTRIES = ("reed98", "amherst41", "cornell5", "johnshopkins55", "pokec-snap")


def former_graphs(fingerprint: str) -> dict[str, Content]:
    """By fingerprint, what earlier releases made of the same data. Given splits never changed."""
    try:
        if not _has_one_test_set(fingerprint):
            return {}
        content = Content.read(fingerprint)
    except InputError:  # it is not stored, or is damaged
        return {}
    if not np.array_equal(content.splits, seeded_splits(content.labels)):
        return {}
    former = (content._replace(splits=splits) for splits in _former_splits(content.labels))
    return {own.fingerprint(): own for own in former}


def is_outdated(entry_name: str, fingerprint: str) -> bool:
    """Whether an earlier release drew the splits of this prepared catalogue graph."""
    return entry_name in _SEEDED_ENTRIES and not _has_one_test_set(fingerprint)


def redrawn(fingerprint: str) -> str:
    """With today's splits. It needs no source file, as those may be gone, and the host too."""
    content = Content.read(fingerprint)
    return content._replace(splits=seeded_splits(content.labels)).store()


def looks_unnamed(record: dict[str, Any]) -> bool:
    """Whether `search(data)` made up the name, in a record that does not say.

    It ended a name with eight hex digits. A user's name may end with a number or a date.
    """
    name = record["name"]
    if re.fullmatch(r"data-\d{8}", name):
        made_up = not re.match(r"data-(00|(\d{4})?(19|20))", name)
    else:
        made_up = bool(re.fullmatch(r"[^_.A-Z]+-(?!\d{8})[0-9a-f]{8}", name))
    return made_up and record.get("columns") == {record["fingerprint"]: None}


def left_in_cache() -> dict[str, Path]:
    """Copy the cache's imports to the data folder. Returns, by file name, those that failed."""
    return _copy_imports(cache.cache_dir(), cache.data_dir())


@functools.cache
def _copy_imports(old: Path, new: Path) -> dict[str, Path]:
    left = {}
    for path in sorted(old.glob("imports/*.json")) if old.resolve() != new.resolve() else ():
        try:
            _copy_import(path, new / "imports" / path.name)
        except (InputError, OSError) as error:
            say(f"Warning: {path.stem} is only in the cache, which cleaners may empty. {error}")
            left[path.name] = path
    return left


def _copy_import(source: Path, target: Path) -> None:
    """Each step can be repeated. The receipt keeps a graph from returning once it is removed."""
    receipt = target.parent / ".copied" / hashlib.sha256(source.read_bytes()).hexdigest()
    with cache.missing(target, receipt.is_file) as missing:
        if not missing:
            return
        record = cache.read_record(source)
        say(f"Copying {record['name']} from the cache to {cache.data_dir()}")
        for fingerprint in filter(cache.is_prepared, record["metrics"]):
            cache.keep(fingerprint)
        present = cache.read_record(target) if target.is_file() else {}
        is_news = record["fingerprint"] not in present.get("metrics", ())
        order = (present, record) if is_news else (record, present)
        cache.write_record(target, cache.merged(*order))
        cache.write_record(receipt, {})


def _former_splits(labels: np.ndarray) -> Iterator[np.ndarray]:
    yield (splits := random_splits(labels, 5))
    if any(lacks_a_class(split, labels) for split in splits):  # imports, from format 2 on
        yield stratified_splits(labels, SHARES, 5)


def _has_one_test_set(fingerprint: str) -> bool:
    tests = cache.map_array(cache.graph_folder(fingerprint) / "splits.npy") == Part.TEST
    return len(tests) > 1 and bool((tests == tests[0]).all())
