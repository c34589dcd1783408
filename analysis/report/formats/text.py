"""Wording that every format shares."""

from collections.abc import Mapping, Sequence

import numpy as np

from hgss_tune.settings import Value

ABSENT = "–"


def printable(text: str) -> str:
    """Line breaks, terminal escapes and other control characters, spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def mean_and_std(scores: Sequence[float], decimals: int = 2) -> str:
    spread = f" ± {np.std(scores, ddof=1):.{decimals}f}" if len(scores) > 1 else ""
    return f"{np.mean(scores):.{decimals}f}{spread}"


def setting_text(value: Value) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def settings_text(values: Mapping[str, Value]) -> str:
    return ", ".join(f"{key} = {setting_text(value)}" for key, value in values.items())


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:g} {noun if count == 1 else plural or noun + 's'}"
