"""A prepared graph with its training and validation labels. It never opens the test labels."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from hgss_tune.data import cache
from hgss_tune.data.shifts import SHIFTS, degree_quarter
from hgss_tune.data.splits import Part
from hgss_tune.errors import InputError, unknown
from hgss_tune.graph import GraphArrays
from hgss_tune.training.metrics import METRICS, metric_named
from hgss_tune.training.task import Supervision


class Dataset:
    def __init__(self, name: str, fingerprint: str, metric: str, catalogued: bool) -> None:
        self.name = name
        self.fingerprint = fingerprint
        self.metric = metric
        self.catalogued = catalogued
        """Whether it is a catalogue entry (`demo` is one) rather than a path or an import."""
        self.folder = cache.graph_folder(fingerprint)
        self._record = cache.read_record(self.folder / cache.GRAPH_RECORD)
        self.num_classes: int = self._record["classes"]
        self.num_splits: int = self._record["splits"]

    @cached_property
    def graph(self) -> GraphArrays:
        """Memory-mapped and read-only."""
        record = self._record
        nodes, sparse = record["nodes"], record["sparse_features"]
        return GraphArrays(
            self._sparse("adjacency", (nodes, nodes)),
            self._sparse("features", (nodes, record["features"]))
            if sparse
            else self._array("features"),
            record["directed"],
            {name: self._array(f"pattern.{name}") for name in record["patterns"]},
        )

    @cached_property
    def degree(self) -> np.ndarray:
        """In the symmetrised graph."""
        return self._array("degree")

    @property
    def num_edges(self) -> int:
        """Distinct undirected pairs."""
        return int(self.degree.sum(dtype=np.int64)) // 2

    def nodes(self, split: int, part: Part) -> np.ndarray:
        if not 0 <= split < self.num_splits:
            last = self.num_splits - 1
            accepted = f"splits 0 to {last}" if last else "split 0 only"
            raise InputError(f"There is no split {split}: {self.name} has {accepted}.")
        return np.flatnonzero(self._array("splits")[split] == part)

    def supervision(
        self, split: int, shift: str = "none", metric: str | None = None
    ) -> Supervision:
        if shift not in SHIFTS:
            raise unknown("shift", shift, SHIFTS)
        metric = metric or self.metric
        binary = metric_named(metric).binary
        where = f"Split {split} of {self.name}" + ("" if shift == "none" else f" under {shift}")
        train, val = (self._kept(split, part, shift) for part in (Part.TRAIN, Part.VALIDATION))
        parts = {"training": train, "validation": val, "test": self.nodes(split, Part.TEST)}
        for part, nodes in parts.items():
            if not len(nodes):
                raise InputError(f"{where} has no labelled {part} nodes.")
        known = self._array("known_labels")[split].astype(np.int64)
        if binary and self.num_classes != 2:
            others = " or ".join(name for name, other in METRICS.items() if not other.binary)
            raise InputError(
                f"{metric} needs exactly two classes, and {self.name} has {self.num_classes}. "
                f"Use {others}."
            )
        if binary and np.ptp(known[val]) == 0:
            raise InputError(f"{where} has one class among its validation nodes: no {metric}.")
        return Supervision(train, known[train], val, known[val], self.num_classes, metric)

    def node_ids(self) -> list[str]:
        return self._names("node_ids", self._record["nodes"])

    def class_names(self) -> list[str]:
        return self._names("class_names", self.num_classes)

    def _kept(self, split: int, part: Part, shift: str) -> np.ndarray:
        nodes = self.nodes(split, part)
        if shift == "none":
            return nodes
        if shift.startswith("degree-"):
            return degree_quarter(nodes, self.degree, top=shift == "degree-high")
        return nodes[self._array(f"shift.{shift}")[split, nodes]]

    def _names(self, key: str, count: int) -> list[str]:
        names = cache.read_record(self.folder / "names.json")
        return names.get(key) or [str(number) for number in range(count)]

    def _sparse(self, name: str, shape: tuple[int, int]) -> sp.csr_array:
        parts = tuple(self._array(f"{name}.{part}") for part in ("data", "indices", "indptr"))
        matrix = sp.csr_array(parts, shape=shape)
        matrix.has_canonical_format = True  # or SciPy may try to sort read-only arrays
        return matrix

    def _array(self, name: str) -> np.ndarray:
        return cache.map_array(self.folder / f"{name}.npy")
