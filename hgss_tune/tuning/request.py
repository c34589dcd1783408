"""What the user asks for: flags, over a saved study if there is one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from hgss_tune.errors import InputError, unknown
from hgss_tune.keywords import as_path, one_or_many
from hgss_tune.spaces import builtin, overrides
from hgss_tune.spaces.overrides import Override
from hgss_tune.storage.graphs.library import dataset_name
from hgss_tune.storage.runs.folder import RUNS, RunFolder
from hgss_tune.storage.runs.record import MOST_SEEDS, Protocol, Sweep, file_name
from hgss_tune.toml_files import read_toml, validated

MOST_SEED = 2**31 - 1


class Variant(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    method: str
    set: dict[str, Any] = {}


class Request(BaseModel):
    """The keys of a saved study. None leaves the choice to the dataset's presets."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    description: str = ""
    dataset: tuple[str, ...] = Field(("demo",), min_length=1)
    method: tuple[str, ...] | None = None
    backbone: tuple[str, ...] = ()
    shift: tuple[str, ...] = Field(("none",), min_length=1)
    metric: str | None = None
    protocol: Protocol = "shared"
    trials: int | None = Field(None, ge=1)
    epochs: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0, le=MOST_SEED)
    seeds: int | None = Field(None, ge=1, le=MOST_SEEDS)
    space: dict[str, Any] = {}
    variants: dict[str, Variant] = {}
    sweeps: tuple[Sweep, ...] = ()

    def dataset_names(self) -> dict[str, str]:
        """From each canonical name to the name or path that was given."""
        names: dict[str, str] = {}
        for given in self.dataset:
            name = dataset_name(given)
            if names.setdefault(name, given) != given and given.lower().endswith(".npz"):
                raise InputError(f"{names[name]} and {given} are both called {name}. Rename one.")
        return names


def saved_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted((builtin.FOLDER / "studies").glob("*.toml"))}


def make_request(study: str | None, flags: dict[str, Any]) -> Request:
    """`flags` has a Request's keys, with None for a flag that was not given."""
    saved = _saved_study(study) if study else Request()
    given = {key: value for key, value in flags.items() if value is not None}
    if "method" in given:
        named = {_method_part(method) for method in given["method"]}
        variants = {n: v for n, v in saved.variants.items() if _method_part(v.method) in named}
        given["variants"] = variants
        given["sweeps"] = [sweep for sweep in saved.sweeps if sweep.method in named]
    return validated(Request, saved.model_dump(exclude_unset=True) | given, "The flags")


def _method_part(method: str) -> str:
    return method.lower().partition("@")[0]


def _saved_study(study: str) -> Request:
    path = Path(study) if study.lower().endswith(".toml") else saved_studies().get(study)
    if path is None:
        raise InputError(f"{unknown('study', study, saved_studies())} Or give a .toml file.")
    content = read_toml(path)
    for key in ("dataset", "method", "backbone", "shift"):
        if isinstance(content.get(key), str):  # written as the flag is
            content[key] = [part.strip() for part in content[key].split(",")]
    return validated(Request, content, path)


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
