"""Tables of values, as CSV files in which users' text stays text, and as DataFrames."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

from hgss_tune.settings import Value

Cell = TypeVar("Cell")
Line = Sequence[Value | None]

_FORMULA = re.compile(r"\s*(?![+-][\d.]*$)[=+@-]")


@dataclass(frozen=True)
class Sheet:
    header: Sequence[str]
    lines: Sequence[Line]

    def csv(self) -> str:
        return _written(map(as_text, line) for line in [self.header, *self.lines])

    def frame(self) -> pd.DataFrame:
        """As pandas reads the file, except that a name such as 007, NA or =x stays what it is."""
        texts = {
            name: str
            for name, *cells in zip(self.header, *self.lines, strict=True)
            if {type(cell) for cell in cells if cell not in ("", None)} == {str}
        }
        file = io.StringIO(_written([self.header, *self.lines]))
        return pd.read_csv(file, dtype=texts, keep_default_na=False, na_values=[""])


def as_text(cell: Cell) -> Cell | str:
    """With an apostrophe before what a spreadsheet would run. A number such as -1 is left alone."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _written(lines: Iterable[Iterable[Value | None]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue()
