"""Labels that are no classes: a quantity, or several labels at once."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from hgss_tune.errors import InputError

_FEW, _MANY = 10, 20


def refuse_quantity(values: np.ndarray, source: str, otherwise: str) -> None:
    """`values` are the labelled nodes' numbers. `otherwise` says how to insist on classes."""
    distinct = np.unique(values[np.isfinite(values)]).astype(np.float64)
    if len(distinct) < _FEW:
        return
    hardly_repeat = 2 * len(distinct) > len(values)
    # Classes are numbered one after another, but for a -999 or a 255 at either end.
    scattered = np.ptp(distinct[1:-1]) > 2 * len(distinct) or (distinct != distinct.round()).any()
    if hardly_repeat or (len(distinct) > _MANY and scattered):
        raise InputError(
            f"{source} looks like a quantity: {len(values):,} nodes have {len(distinct):,} "
            f"different numbers, from {distinct[0]:g} to {distinct[-1]:g}. hgss-tune predicts "
            f"classes, so group the numbers into a few ranges. If each is a class, {otherwise}."
        )


def first_of_several(names: Collection[str], marks: str) -> str | None:
    """A name that lists others. 'Portland, OR' does not: no part is found alone, or elsewhere."""
    lists = {
        name: re.split(rf"['\"]?\s*[{marks}]\s*['\"]?", name.strip("[](){}'\"")) for name in names
    }
    places = defaultdict(set)
    for parts in lists.values():
        for place, part in enumerate(parts):
            places[part].add(place if len(parts) > 1 else -1)
    several = (name for name, parts in lists.items() if len({*parts} - {""}) > 1)
    return next((name for name in several if any(len(places[p]) > 1 for p in lists[name])), None)
