"""Values as people give them, after a flag or as a keyword in Python."""

import os
import re
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import Any

from hgss_tune.errors import InputError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def one_or_many(given: Any) -> list[Any]:
    if given is None:
        return []
    many = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if many else [given]


def as_names(flag: str, given: Any) -> list[str] | None:
    """From a list, or from one text with commas."""
    if given is None:
        return None
    items = given.split(",") if isinstance(given, str) else one_or_many(given)
    if not all(isinstance(item, str | os.PathLike) for item in items):
        hint = " Or give a PyG Data, or name one with import_graph." if flag == "dataset" else ""
        raise InputError(f"{flag} takes a name or a list of names, not {_kind(given)}.{hint}")
    if names := [name for item in items if (name := os.fspath(item).strip())]:
        return names
    raise InputError(f"--{flag} is empty. Give names with commas between them.")


def as_path(flag: str, given: Any) -> Path | None:
    if given is not None and not isinstance(given, str | os.PathLike):
        raise InputError(f"{flag} takes a path, not {_kind(given)}.")
    return None if given is None else Path(os.path.expanduser(given))  # noqa: PTH111 (never raises)


def as_paths(flag: str, given: Any) -> list[Path]:
    return [path for item in one_or_many(given) if (path := as_path(flag, item))]


def as_seconds(given: str | float | timedelta) -> float:
    """Of a time budget."""
    part, seconds = r"(\d+(?:\.\d+)?)([smhd])", 0.0
    if isinstance(given, str) and re.fullmatch(f"(?:{part})+", given):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, given))
    elif isinstance(given, timedelta):
        seconds = given.total_seconds()
    elif isinstance(given, int | float):
        seconds = given
    if not 0 < seconds <= 365 * _SECONDS["d"]:
        raise InputError(f"--time-budget cannot be {given!r}. Accepted: 90s, 30m, 1h30m, 2d.")
    return seconds


def _kind(given: object) -> str:
    return f"this {type(given).__name__}"
