"""Every option of a search and of its summary, declared once.

The flags, the keywords, the keys of a study file and those of `run.json` all derive from these
classes. A default of None leaves the choice to the dataset's presets, or to the run.
"""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from hgss_tune.keywords import (
    DURATION,
    NAMES,
    PATH,
    PATHS,
    SWITCH,
    AnyPath,
    Form,
    Option,
    Options,
    as_names,
    as_path,
    choice,
    number,
    one_or_many,
)
from hgss_tune.settings import Value
from hgss_tune.tasks.metrics import METRICS, metric_named

DEFAULT_SEEDS, MOST_SEEDS, MOST_SEED = 5, 1000, 2**31 - 1
DEFAULT_MARGIN = 1.0
DEFAULT_BACKBONE = "Default: linkx; gcn on an inductive task; mlp on demo."

Protocol = Literal["shared", "nested"]

_COUNT, _SEEDS = number(int, 1), number(int, 1, MOST_SEEDS)
_RANGES = Form(
    AnyPath | Mapping[str, Any],
    Path,
    lambda name, given: given if isinstance(given, Mapping) else as_path(name, given),
)
_SETTINGS = Form(
    Mapping[str, Any] | NAMES.keyword,
    list[str],
    lambda _, given: given if isinstance(given, Mapping) else [*map(str, one_or_many(given))],
)
_ROWS = replace(NAMES, read=lambda name, given: [row.lower() for row in as_names(name, given)])
_DataDir = Annotated[
    Path | None,
    Option(
        PATH,
        "One folder for all stored graphs. Default: HGSS_DATA_DIR, else the platform's data and "
        "cache folders.",
    ),
]


def metric_option(meaning: str) -> Option:
    form = Form(str, str, lambda _, given: metric_named(str(given)).name, "NAME")
    return Option(form, f"{meaning} One of: {', '.join(METRICS)}.", saved=True)


class StudyOptions(Options):
    """Which studies there are, and what they search. `run.json` holds the studies themselves."""

    dataset: Annotated[
        tuple[str, ...],
        Field(min_length=1),
        Option(NAMES, "Catalogue names, imported names or .npz paths. Default: demo.", saved=True),
    ] = ("demo",)
    method: Annotated[
        tuple[str, ...] | None,
        Option(
            NAMES,
            "METHOD or METHOD@BACKBONE. Default: erm,hei,inpl, and erm on their backbones.",
            saved=True,
        ),
    ] = None
    backbone: Annotated[
        tuple[str, ...],
        Option(
            NAMES,
            f"For each method that pins none; auto searches it. {DEFAULT_BACKBONE}",
            saved=True,
        ),
    ] = ()
    shift: Annotated[
        tuple[str, ...],
        Field(min_length=1),
        Option(
            NAMES,
            "none (default), hom-high, hom-low, degree-low, degree-high, popularity, locality, "
            "density.",
            saved=True,
        ),
    ] = ("none",)
    metric: Annotated[
        str | None, metric_option("What is optimised and reported. Default: the dataset's own.")
    ] = None
    trials: Annotated[
        int | None,
        Option(
            _COUNT, "Per study; raise it to extend a run. Default: 100; fewer on demo.", saved=True
        ),
    ] = None
    epochs: Annotated[
        int | None,
        Option(_COUNT, "Most epochs, warm-up included. Default: 500; fewer on demo.", saved=True),
    ] = None
    space: Annotated[
        dict[str, Any] | Path,
        Option(_RANGES, "Your ranges (TOML), over the built-in ones.", "FILE"),
    ] = {}
    set: Annotated[
        dict[str, Any] | tuple[str, ...],
        Option(
            _SETTINGS,
            "Fix a setting, such as optim.lr=0.01. METHOD:KEY=VALUE fixes it for one method.",
            "KEY=VALUE",
        ),
    ] = ()


class RunOptions(Options):
    """They hold for a whole run, and `run.json` has them as they are."""

    protocol: Annotated[
        Protocol,
        Option(
            choice(Protocol),
            "shared (default) searches on split 0; nested, on each final split.",
            saved=True,
        ),
    ] = "shared"
    seeds: Annotated[
        int,
        Option(
            _SEEDS,
            f"Final runs per study; nested searches a split for each. Default: {DEFAULT_SEEDS}.",
            saved=True,
        ),
    ] = DEFAULT_SEEDS
    seed: Annotated[
        int, Option(number(int, 0, MOST_SEED), "Of the whole search. Default: 0.", saved=True)
    ] = 0


class LaunchOptions(Options):
    """They hold for one launch, of `search` or of `resume`. No run keeps them."""

    data_dir: _DataDir = None
    time_budget: Annotated[
        float | None, Option(DURATION, "Stop after this long, such as 90s, 30m or 1h30m.")
    ] = None
    summarize: Annotated[bool, Option(SWITCH, "Then make the final runs and the report.")] = False

    def deadline(self) -> float:
        """By `time.monotonic`, for a launch that starts now."""
        return time.monotonic() + (self.time_budget or math.inf)


class ReportOptions(Options):
    """What a report compares. `run.json` has those of the latest search, for `resume`."""

    against: Annotated[
        tuple[str, ...],
        Option(_ROWS, "Compare every row with this one too. Commas name more.", "METHOD@BACKBONE"),
    ] = ()
    margin: Annotated[
        float,
        Option(
            number(float, 0.001, 50),
            f"Within this is equivalent. Default: {DEFAULT_MARGIN:g}.",
            "POINTS",
        ),
    ] = DEFAULT_MARGIN
    ensemble: Annotated[bool, Option(SWITCH, "Add a row that blends each study's good trials.")] = (
        False
    )


class Variant(BaseModel):
    """A method with some settings fixed, as a study of its own."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: str
    set: dict[str, Any] = {}


class Sweep(BaseModel):
    """Final runs of a method's chosen configuration, with one setting changed."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: str
    setting: str
    values: tuple[Value, ...]


class Request(ReportOptions, LaunchOptions, RunOptions, StudyOptions):
    """All that a search is asked for, besides its resources."""

    study: Annotated[
        Path | None,
        Option(PATH, "A saved set of these flags, which others override.", "NAME|FILE"),
    ] = None
    warm_start: Annotated[
        Path | None, Option(PATH, "Open new studies with that run's best on other graphs.", "RUN")
    ] = None
    plugin: Annotated[
        tuple[Path, ...],
        Option(PATHS, "A Python file that registers your own backbone or method."),
    ] = ()
    out: Annotated[Path | None, Option(PATH, "The run folder. Default: runs/<datasets>.")] = None
    widen: Annotated[
        bool, Option(SWITCH, "Take larger ranges or more epochs into an existing run.")
    ] = False
    dry_run: Annotated[
        bool, Option(SWITCH, "Print the plan and its cost, without a download, and end.")
    ] = False

    # Only a study file gives these.
    description: str = ""
    study_space: dict[str, Any] = {}
    """The file's `[space]`. The flag's ranges lie over it."""
    variants: dict[str, Variant] = {}
    sweeps: tuple[Sweep, ...] = ()


class Resumption(LaunchOptions):
    """All that `resume` is asked for. The run knows the rest."""

    trials: Annotated[
        int | None, Option(_COUNT, "Per study; raise it to extend the run. Default: the run's.")
    ] = None


class Summary(ReportOptions):
    """All that a summary is asked for, besides its runs."""

    seeds: Annotated[
        int | None,
        Option(_SEEDS, f"Final runs per study. Default: the search's, which is {DEFAULT_SEEDS}."),
    ] = None
    out: Annotated[
        Path | None, Option(PATH, "For the report; needed for several runs. Default: RUN/report.")
    ] = None
    data_dir: _DataDir = None
