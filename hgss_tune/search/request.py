"""What the user asks for: flags, over a saved study if there is one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from hgss_tune.backbones import BACKBONES
from hgss_tune.data.library import dataset_name
from hgss_tune.data.shifts import SHIFTS
from hgss_tune.errors import InputError, unknown
from hgss_tune.methods import METHODS, method_named
from hgss_tune.runs.record import Protocol, StudyKey, Sweep
from hgss_tune.spaces import builtin, overrides
from hgss_tune.spaces.overrides import Override
from hgss_tune.spaces.ranges import Range
from hgss_tune.spaces.scopes import AUTO, NAME, merged
from hgss_tune.toml_files import read_toml, validated
from hgss_tune.training.metrics import metric_named

# Each method beside ERM on its own backbone.
DEFAULT_METHODS = ("erm", "hei", "erm@anp", "inpl")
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
    method: tuple[str, ...] = DEFAULT_METHODS
    backbone: tuple[str, ...] = ()
    shift: tuple[str, ...] = Field(("none",), min_length=1)
    metric: str | None = None
    protocol: Protocol = "shared"
    trials: int | None = Field(None, ge=1)
    epochs: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0, le=MOST_SEED)
    seeds: int | None = Field(None, ge=1, le=1000)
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


@dataclass(frozen=True)
class Wanted:
    """A study before its data is open: the key's tuning split is not settled yet."""

    key: StudyKey
    asked_ranges: dict[str, Range]
    own_keys: tuple[str, ...]
    backbones: tuple[str, ...]
    """Those that it may train: the key's own, or the candidates of `auto`."""

    @property
    def pairs(self) -> set[tuple[str, str]]:
        return {(backbone, self.key.method) for backbone in (self.key.backbone, *self.backbones)}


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
    return validated(Request, saved.model_dump() | given, "The flags")


def wanted_studies(request: Request, user_overrides: list[Override]) -> list[Wanted]:
    """Check every name and range in the request, which needs no data."""
    for name in request.variants:
        if re.fullmatch(r"(split\d+)?", name):  # it would name a plain study's folder
            raise InputError(f"A variant cannot be called {name!r}. Give it another name.")
    if request.metric is not None:
        metric_named(request.metric)
    for shift in request.shift:
        if shift not in SHIFTS:
            raise unknown("shift", shift, SHIFTS)
    shared = overrides.from_table(request.space, "the study's ranges")
    # Flags may have narrowed the study, so its own ranges need only apply to something known.
    overrides.refuse_unused(shared, _all_pairs())

    wanted = {}
    for dataset in request.dataset_names():
        for (backbone, method, variant), shift in product(_rows(request, dataset), request.shift):
            key = StudyKey(
                dataset=dataset, shift=shift, backbone=backbone, method=method, variant=variant
            )
            fixed = request.variants[variant].set if variant else {}
            own = overrides.from_table(fixed, f"variant {variant}")
            wanted[key] = _wanted(key, [shared, user_overrides], own)
            overrides.refuse_unused(own, wanted[key].pairs)
    if not wanted:
        raise InputError("The request names no method and no variant.")
    overrides.refuse_unused(user_overrides, {p for item in wanted.values() for p in item.pairs})
    return list(wanted.values())


def wanted_sweeps(request: Request, wanted: list[Wanted]) -> list[Sweep]:
    """The request's sweeps, with their values checked."""
    sweeps = {}
    for sweep in request.sweeps:
        values = [Override(sweep.setting, list(sweep.values), "a sweep")]
        swept = [w for w in wanted if w.key.method == sweep.method and not w.key.variant]
        for backbone in (backbone for item in swept for backbone in item.backbones):
            overrides.refuse_unused(values, [(backbone, sweep.method)])
            checked = overrides.resolve(values, backbone, sweep.method)[sweep.setting]
            sweeps[sweep] = sweep.model_copy(update={"values": tuple(checked.corners())})
        if sweep not in sweeps:
            raise InputError(f"A sweep needs a study of {sweep.method!r}. Add it to the methods.")
    return list(sweeps.values())


def pairs_of(method: str, backbones: list[str]) -> list[tuple[str, str]]:
    """The (backbone, method) pairs that METHOD or METHOD@BACKBONE stands for."""
    name, at, named = method.lower().partition("@")
    pinned = method_named(name).pinned_backbone
    chosen = [named] if at else [pinned] if pinned else [b.lower() for b in backbones]
    for backbone in {*chosen, *map(str.lower, backbones)}:
        if backbone != AUTO and backbone not in BACKBONES:
            raise unknown("backbone", backbone, [*BACKBONES, AUTO])
    return [(backbone, name) for backbone in chosen]


def _wanted(key: StudyKey, layers: list[list[Override]], variant: list[Override]) -> Wanted:
    """Later layers win, and a variant's own settings last."""

    def asked_of(backbone: str) -> dict[str, Range]:
        resolved = (overrides.resolve(layer, backbone, key.method) for layer in (*layers, variant))
        return {name: allowed for ranges in resolved for name, allowed in ranges.items()}

    asked, backbones = asked_of(key.backbone), [key.backbone]
    narrowed = [o for layer in layers for o in layer if o.method == key.method]
    own_keys = dict.fromkeys(override.key for override in (*narrowed, *variant))
    if key.backbone == AUTO:
        names = (builtin.builtin_space(AUTO, key.method) | asked)[NAME]
        backbones = [str(name) for name in names.corners()]
        asked |= merged({backbone: asked_of(backbone) for backbone in backbones})
        own_keys = merged(dict.fromkeys(backbones, own_keys))
    return Wanted(key, asked, tuple(sorted(own_keys)), tuple(backbones))


def _rows(request: Request, dataset: str) -> Iterator[tuple[str, str, str]]:
    backbones = list(request.backbone) or [builtin.presets_for(dataset).backbone]
    plain = [("", method) for method in request.method]
    for variant, method in plain + [(name, v.method) for name, v in request.variants.items()]:
        for backbone, name in pairs_of(method, backbones):
            yield backbone, name, variant


def _all_pairs() -> list[tuple[str, str]]:
    return [(backbone, method) for backbone in (*BACKBONES, AUTO) for method in METHODS]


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
