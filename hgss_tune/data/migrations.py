"""All that is known of how earlier releases drew splits.

They drew a test set for each split. A fingerprint covers the splits, so the same data has another
one today. Either graph can be made from the other.
"""

from collections.abc import Iterator

import numpy as np

from hgss_tune.data import cache
from hgss_tune.data.prepare import Content
from hgss_tune.data.splits import (
    SHARES,
    Part,
    lacks_a_class,
    random_splits,
    seeded_splits,
    stratified_splits,
)

_SEEDED_ENTRIES = ("reed98", "amherst41", "cornell5", "johnshopkins55", "pokec-snap")


def former_graphs(fingerprint: str) -> dict[str, Content]:
    """By fingerprint, what earlier releases made of the same data. Given splits never changed."""
    if not cache.is_prepared(fingerprint) or not _has_one_test_set(fingerprint):
        return {}
    content = Content.read(fingerprint)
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


def _former_splits(labels: np.ndarray) -> Iterator[np.ndarray]:
    yield (splits := random_splits(labels, 5))
    if any(lacks_a_class(split, labels) for split in splits):  # imports, from format 2 on
        yield stratified_splits(labels, SHARES, 5)


def _has_one_test_set(fingerprint: str) -> bool:
    tests = cache.map_array(cache.graph_folder(fingerprint) / "splits.npy") == Part.TEST
    return len(tests) > 1 and bool((tests == tests[0]).all())
