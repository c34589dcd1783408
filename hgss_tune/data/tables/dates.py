"""Times as people write them: dates in many spellings, or numbers that count years or steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from hgss_tune.data.tables.attributes import NUMBER

Refuse = Callable[[pd.Series, str], None]
"""Raises for the first of the marked cells, if there is one, with the problem."""

_ISO = "write the year first, as in 2024-03-31"
_YEAR_LAST = (
    r"^(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)\b(?P<rest>.*)"
)
_MONTH_AND_YEAR = r"^(\d\d?)[-/.]((?:19|20)\d\d)$"
_HAS_YEAR = r"(?:^|\D)\d{4}(?:\D|$)|^\d{8}|\d[- ][A-Za-z]{3,}\.?[- ]\d\d|[A-Za-z]\.? \d\d?, \d\d"
_QUARTERS = (
    r"(?i)^(?P<year>\d{4})[- ]?q(?P<n>[1-4])$",
    r"(?i)^q(?P<n>[1-4])[- /]?(?P<year>\d{4})$",
)


class Times(NamedTuple):
    values: np.ndarray
    """Seconds since 1970 in UTC, or the numbers themselves."""
    are_dates: bool

    def text(self, value: float) -> str:
        if not self.are_dates:
            return f"{value:.15g}"
        return str(pd.Timestamp(round(value * 1e6), unit="us")).removesuffix(" 00:00:00")


def read_times(cells: pd.Series, refuse: Refuse, as_dates: bool | None = None) -> Times:
    """`as_dates` says what other times are, so that these can be set against them."""
    refuse(cells == "", "is blank, and a time is needed")
    months = cells.str.fullmatch(_MONTH_AND_YEAR).all()
    is_number = cells.str.fullmatch(NUMBER) & (not months)
    if as_dates is False or (as_dates is None and is_number.all()):
        refuse(~is_number, "is not a number, as the nodes' times are")
        return Times(_numbers(cells, refuse), False)

    refuse(cells.str.contains(r"^\d\d?[-/.]\d\d?$"), f"has no year of four digits; {_ISO}")
    cells = _year_first(cells.str.replace(_MONTH_AND_YEAR, r"\2-\1-1", regex=True), refuse)
    for pattern in _QUARTERS:
        found = cells.str.extract(pattern).dropna()
        month = (3 * found["n"].astype(int) - 2).astype(cells.dtype)
        cells.loc[found.index] = found["year"] + "-" + month + "-1"
    # Without a year, the parser would supply one.
    dated = cells.where(cells.str.contains(_HAS_YEAR))
    moments = pd.to_datetime(dated, format="mixed", errors="coerce", utc=True)
    refuse(moments.isna(), f"is not a date; {_ISO}")
    return Times(moments.dt.as_unit("us").astype(np.int64).to_numpy() / 1e6, True)


def _numbers(cells: pd.Series, refuse: Refuse) -> np.ndarray:
    """20240331 sorts as its date does, but 31032024 and 03312024 do not."""
    year_last = cells.str.fullmatch(r"[0-3]?\d[0-3]\d(19|20)\d\d")
    if year_last.all():
        refuse(year_last, f"looks like a date without separators; {_ISO}")
    values = cells.astype("float64[pyarrow]").to_numpy(np.float64)
    refuse(pd.Series(~np.isfinite(values), cells.index), "is not a finite number")
    return values


def _year_first(cells: pd.Series, refuse: Refuse) -> pd.Series:
    """31/03/2024 and 3/31/24 in ISO's order. The whole column decides which field is the day."""
    found = cells.str.extract(_YEAR_LAST).dropna()
    first, second, year = (found[field].astype(int) for field in ("first", "second", "year"))

    def refuse_where(bad: pd.Series, problem: str) -> None:
        refuse(bad.reindex(cells.index, fill_value=False), f"{problem}; {_ISO}")

    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first and month_first:
        refuse_where(second > 12, "has its day second, and other rows have it first")
    if not (day_first or month_first):
        refuse_where(first != second, "is ambiguous: no row tells the day from the month")
    short = year < 100
    # Days that were read as years would spread over decades, and years as days would hardly vary.
    if short.any() and not month_first and (first > 31).any() | (np.ptp(first) < np.ptp(year)):
        refuse_where(short, "is ambiguous: its first or its last number may be the year")
    year = year.mask(short, year + np.where(year < 69, 2000, 1900))  # as POSIX has it
    month, day = (
        (found["second"], found["first"]) if day_first else (found["first"], found["second"])
    )
    rewritten = year.astype(cells.dtype) + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)
    return (rewritten + found["rest"]).reindex(cells.index).fillna(cells)
