"""Flags that several commands share."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Context, Option

from hgss_tune.tasks.metrics import METRICS, metric_named

RESOURCES = "Resources"
SHIFTS = (
    "none (default), hom-high, hom-low, degree-low, degree-high, popularity, locality, density."
)
DEFAULT_BACKBONE = "Default: linkx; gcn on an inductive task; mlp on demo."


def number(
    kind: Callable[[str], float], least: float, most: float = math.inf, **option: Any
) -> Any:
    """An option whose refusal names the value, as Typer's own bounds do not."""

    def parse(text: str) -> float:
        with suppress(ValueError):
            if least <= kind(text) <= most and kind(text) != math.inf:
                return kind(text)
        noun = "a whole number" if kind is int else "a number"
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise BadParameter(f"{text!r} is not {noun} {bounds}.")

    return Option(parser=parse, **{"metavar": "N" if kind is int else "X", **option})


def metric(meaning: str) -> Any:
    def check(name: str | None) -> str | None:
        return name if name is None else metric_named(name).name

    return Option(callback=check, metavar="NAME", help=f"{meaning} One of: {', '.join(METRICS)}.")


def resources(context: Context) -> dict[str, Any]:
    """The command's resource flags, as keywords."""
    names = "gpus", "gpus_per_trial", "cpus", "device", "device_memory", "address", "executor"
    return {name: context.params[name] for name in names}


def _use_data_dir(folder: Path | None) -> Path | None:
    if folder is not None:
        os.environ["HGSS_DATA_DIR"] = str(folder.absolute())
    return folder


Run = Annotated[Path | None, Argument(help="A run folder. Default: the latest under runs/.")]
DataDir = Annotated[
    Path | None,
    Option(
        help="One folder for all stored graphs. Default: HGSS_DATA_DIR, else the platform's "
        "data and cache folders.",
        callback=_use_data_dir,
        file_okay=False,
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
TABLES = "How the tables are read"
Source = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="Where each edge starts: a name, or a place from 1.",
        rich_help_panel=TABLES,
    ),
]
Target = Annotated[str | None, Option(metavar="COL", help="Where it ends.", rich_help_panel=TABLES)]
Sep = Annotated[
    str | None,
    Option(
        metavar="CHAR", help="Between cells: a character, tab or space.", rich_help_panel=TABLES
    ),
]
Decimal = Annotated[
    str | None, Option(metavar="CHAR", help="The decimal mark: '.' or ','.", rich_help_panel=TABLES)
]
MetricFlag = Annotated[
    str | None, metric("What is optimised and reported. Default: the dataset's own.")
]
SetFlag = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Fix a setting, such as optim.lr=0.01. METHOD:KEY=VALUE fixes it for one method.",
    ),
]
Epochs = Annotated[
    int | None,
    number(int, 1, help="Most epochs, warm-up included. Default: 500; fewer on demo."),
]
Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin", metavar="FILE", help="A Python file that registers your own backbone or method."
    ),
]
Against = Annotated[
    str | None,
    Option(
        metavar="METHOD@BACKBONE", help="Compare every row with this one too. Commas name more."
    ),
]
Margin = Annotated[
    float | None,
    number(float, 0.001, 50, metavar="POINTS", help="Within this is equivalent. Default: 1."),
]
Ensemble = Annotated[
    bool, Option("--ensemble", help="Add a row that blends each study's good trials.")
]
Executor = Annotated[
    Literal["ray", "inline"],
    Option(
        help="ray uses all cores, GPUs or nodes. inline trains here, one job at a time.",
        rich_help_panel=RESOURCES,
    ),
]
Device = Annotated[
    Literal["auto", "cpu"],
    Option(
        help="auto uses GPUs where there are any. cpu trains on the CPU, with --gpus as slots.",
        rich_help_panel=RESOURCES,
    ),
]
Gpus = Annotated[
    int | None,
    number(int, 0, help="GPUs to use in total. Default: all.", rich_help_panel=RESOURCES),
]
GpusPerTrial = Annotated[
    float | None,
    number(
        float,
        0.01,
        1,
        help="One trial's share of a GPU. Default: from the memory estimate.",
        rich_help_panel=RESOURCES,
    ),
]
Cpus = Annotated[
    int | None, number(int, 1, help="Cores to use. Default: all.", rich_help_panel=RESOURCES)
]
DeviceMemory = Annotated[
    float | None,
    number(
        float,
        0.01,
        metavar="GB",
        help="Memory of one GPU, or of one machine when training on the CPU. Default: measured.",
        rich_help_panel=RESOURCES,
    ),
]
Address = Annotated[
    str | None,
    Option(
        metavar="HOST:PORT",
        help="Join this Ray cluster, from one of its nodes. Default: a private local one.",
        rich_help_panel=RESOURCES,
    ),
]
