"""From the keywords of `search`, which are also its flags, to one checked order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hgss_tune.keywords import as_path, one_or_many
from hgss_tune.runs.folder import RUNS, RunFolder
from hgss_tune.runs.record import file_name
from hgss_tune.search.request import Request
from hgss_tune.spaces import overrides
from hgss_tune.spaces.overrides import Override
from hgss_tune.toml_files import read_toml


@dataclass(frozen=True)
class Order:
    """A request with the flags that a saved study cannot hold."""

    request: Request
    overrides: list[Override]
    out: Path | None = None
    plugins: Sequence[Path] = ()
    warm_start: Path | None = None
    widen: bool = False
    dry_run: bool = False

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.out or RUNS / file_name("+".join(self.request.dataset_names())))


def user_overrides(space: Any, fixed: Any) -> list[Override]:
    """`space` is a file or its tables, and `fixed` a dict or KEY=VALUE texts."""
    if isinstance(space, Mapping):
        written = overrides.from_table(space, "--space")
    else:
        path = as_path("space", space)
        written = overrides.from_table(read_toml(path), path) if path else []
    if isinstance(fixed, Mapping):
        return written + overrides.from_table(fixed, "--set")
    return written + overrides.from_flags(map(str, one_or_many(fixed)))
