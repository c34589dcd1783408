"""Removing stored graphs, with all that was made from them."""

import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hgss_tune.datasets import cache
from hgss_tune.datasets.catalogue import CATALOGUE
from hgss_tune.errors import RunError, listed
from hgss_tune.storage import migrations
from hgss_tune.storage.graphs import names
from hgss_tune.storage.graphs.library import dataset_name, is_path, open_dataset


@dataclass(frozen=True)
class Removal:
    """Names to forget, and the graphs that go with them."""

    meanings: dict[str, set[str]]
    """The fingerprints of each name."""
    others: set[str]
    """Those of graphs that have no name."""

    @classmethod
    def of(cls, requests: Sequence[str], unnamed: bool = False) -> Self:
        """With `unnamed`, also every graph that no name in `data list` leads to."""
        meanings, others = {}, set()
        for request in requests:
            name = dataset_name(request)
            if is_path(request):
                fingerprint = open_dataset(request).fingerprint
                others |= {fingerprint, *migrations.former_graphs(fingerprint)}
            else:
                meanings[name] = names.graphs_of(
                    names.import_record(name) or names.entry_record(name)
                )
        if unnamed:
            records = [*names.import_records(), *map(names.entry_record, CATALOGUE)]
            others |= cache.stored_fingerprints().difference(*map(names.graphs_of, records))
            for record in names.import_records(unnamed=True):
                meanings[record["name"]] = names.graphs_of(record)
        return cls(meanings, others)

    def graphs(self) -> set[str]:
        """Those that no other name uses."""
        records = [own for own in names.import_records() if own["name"] not in self.meanings]
        used = {fingerprint for record in records for fingerprint in record["metrics"]}
        used |= {names.entry_fingerprint(name) for name in CATALOGUE.keys() - self.meanings.keys()}
        return self.others.union(*self.meanings.values()) - used

    def carry_out(self) -> None:
        """A graph is first marked as not ready, so that a crash leaves no damaged one."""
        folders = _folders(self.graphs())
        records = [
            names.import_path(name, root) if names.import_record(name) else names.entry_path(name)
            for name in self.meanings
            for root in cache.roots()
        ]
        _delete([*records, *(folder / cache.GRAPH_RECORD for folder in folders), *folders])


def stored_bytes(graphs: Collection[str]) -> int:
    paths = (path for folder in _folders(graphs) for path in folder.rglob("[!.]*"))
    return sum(path.stat().st_size for path in paths if path.is_file())


def _folders(graphs: Collection[str]) -> list[Path]:
    kinds = [root / kind for root in cache.roots() for kind in ("graphs", "shifts", "derived")]
    kinds.append(cache.cache_dir() / migrations.SUMMARIES)
    return [kind / graph for kind in kinds for graph in graphs if (kind / graph).is_dir()]


def _delete(paths: Iterable[Path]) -> None:
    """It goes on after a failure: a read-only cache must not keep the data folder full."""
    troubles = []
    for path in filter(Path.exists, paths):
        try:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        except OSError as error:
            troubles.append(f"{path} ({error.strerror})")
    if troubles:
        raise RunError(f"Could not delete {listed(troubles, 3)}.")
