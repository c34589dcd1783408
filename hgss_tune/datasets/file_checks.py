"""What a source file must pass before it is used. Each check raises InputError."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from hgss_tune.errors import InputError

Check = Callable[[Path], None]

# Published counts of one graph's edges differ slightly from paper to paper.
_EDGE_TOLERANCE = 0.001


@dataclass(frozen=True)
class Sha256:
    expected: str

    def __call__(self, path: Path) -> None:
        _compare("SHA-256", path, hashlib.sha256(), self.expected)


@dataclass(frozen=True)
class GitBlob:
    expected: str

    def __call__(self, path: Path) -> None:
        header = hashlib.sha1(b"blob %d\0" % path.stat().st_size, usedforsecurity=False)
        _compare("git blob id", path, header, self.expected)


@dataclass(frozen=True)
class PublishedCounts:
    """For a file with no known checksum. `count` reads all of it, so a cut-off one fails."""

    count: Callable[[Path], Mapping[str, int]]
    expected: Mapping[str, int]

    def __call__(self, path: Path) -> None:
        found = self.count(path)
        for name, published in self.expected.items():
            if abs(found[name] - published) > (name == "edges") * _EDGE_TOLERANCE * published:
                raise InputError(f"it has {found[name]:,} {name}, not the published {published:,}")


def _compare(kind: str, path: Path, digest: "hashlib._Hash", expected: str) -> None:
    with path.open("rb") as file:
        found = hashlib.file_digest(file, lambda: digest).hexdigest()
    if found != expected:
        raise InputError(f"wrong checksum: its {kind} is {found}, not {expected}")
