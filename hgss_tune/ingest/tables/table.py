"""A user's table, in any format, as columns of text that remember their rows."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from hgss_tune.errors import InputError, quoted, say
from hgss_tune.ingest.arrays import reading
from hgss_tune.ingest.tables import delimited_text as text
from hgss_tune.ingest.tables.delimited_text import TEXT, Layout, Preview
from hgss_tune.ingest.tables.file_formats import MOST_CELL, Sheets, read_file

# The row numbers that pandas and R add when they save a table.
_ROW_NUMBERS = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": text.SPACES}


@dataclass(frozen=True)
class Dialect:
    """The flags that settle what a text table leaves open."""

    sep: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        mark = self.separator
        if mark is not None and not (len(mark) == 1 and mark.isascii() and mark not in '"\r\n'):
            raise InputError(f"--sep cannot be {self.sep!r}. Accepted: one character, tab, space.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal cannot be {self.decimal!r}. Accepted: '.' or ','.")

    @property
    def separator(self) -> str | None:
        return _SEPARATOR_NAMES.get(self.sep or "", self.sep)


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    names: list[str]
    columns: list[pd.Series]
    """Trimmed text, indexed by row: a text file's line, or the position from 1 in a typed one."""
    layout: Layout | None = None
    """Of a text table."""
    decimal: str | None = None
    nested: frozenset[str] = frozenset()
    """Columns of a typed table that hold lists or the like. Their cells are left blank."""

    @property
    def has_semicolons(self) -> bool:
        """Spreadsheets put them between cells where the comma is the decimal mark."""
        return self.layout is not None and self.layout.separator == ";"

    def refuse(self, column: int, bad: pd.Series | np.ndarray, problem: str) -> None:
        """Raise an InputError for the first cell marked `bad`, if there is one."""
        cells = self.columns[column][bad]
        if len(cells):
            more = f" ({len(cells):,} such rows)" if len(cells) > 1 else ""
            raise InputError(
                f"{self.path}, row {cells.index[0]}, column {self.names[column]!r}: "
                f"{cells.iloc[0][:80]!r} {problem}{more}."
            )

    def find(self, wanted: str) -> int:
        """By its name or else by its place, from 1."""
        matches = [i for i, name in enumerate(self.names) if name_key(name) == name_key(wanted)]
        exact = [column for column in matches if self.names[column] == wanted]
        if not exact and re.fullmatch(r"-\d+", wanted.strip()):  # its key has lost the sign
            raise InputError(
                f"{self.path} has no column {wanted}. Places count from 1 to {len(self.names):,}."
            )
        if not matches and wanted.isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        if len(exact or matches) != 1:
            raise InputError(
                f"{self.path} has {len(matches) or 'no'} columns named {wanted!r}. Its columns are "
                f"{quoted(self.names, 30)}."
            )
        return (exact or matches)[0]

    def without_row_numbers(self) -> Self:
        unnamed = [i for i, name in enumerate(self.names) if _ROW_NUMBERS.fullmatch(name)]
        if any((self.columns[column] != "").any() for column in unnamed):
            say(f"{self.path}: ignored a column without a name.")
        return self.keeping(sorted({*range(len(self.names))} - {*unnamed}))

    def keeping(self, columns: Iterable[int]) -> Self:
        kept = list(columns)
        names = [self.names[column] for column in kept]
        return replace(self, names=names, columns=[self.columns[column] for column in kept])


def name_key(name: str) -> str:
    """Column names match in any letter case, and with spaces, `-` or `_` between words."""
    return " ".join(_tidy(name).casefold().replace("_", " ").replace("-", " ").split())


def read_table(path: Path, find_layout: Callable[[Preview], Layout], dialect: Dialect) -> Table:
    with reading(path, "a text, Excel, Parquet or Feather table"):
        content = read_file(path, dialect.decimal or ".")
        if isinstance(content, pd.DataFrame):
            return _typed(path, content, dialect.decimal)
    is_workbook = "" not in content
    separator = "," if is_workbook else dialect.separator
    sheet = _sheet(path, content, find_layout) if is_workbook else content[""]
    seen = text.preview(path, sheet, separator)
    layout = find_layout(seen)
    if any(any(cells) for row, cells in seen[layout.separator].items() if row < layout.row):
        say(f"{path}: the table begins in row {layout.row}.")
    names, columns = text.read_cells(path, sheet, layout, seen)
    names[0] = layout.names[0] if layout.header and layout.names else names[0]
    return Table(path, [*map(_tidy, names)], [*map(_tidied, columns)], layout, dialect.decimal)


def _sheet(path: Path, sheets: Sheets, find_layout: Callable[[Preview], Layout]) -> bytes:
    """One workbook may hold both tables."""

    def fits(sheet: bytes) -> bool:
        return len(sheets) == 1 or find_layout(text.preview(path, sheet, ",")).recognised

    if len(names := [name for name, sheet in sheets.items() if fits(sheet)]) != 1:
        raise InputError(
            f"{path} has the sheets {quoted(sheets)}, and {len(names) or 'none'} of "
            "them have the expected header. Name its columns with --id and --label, or with "
            "--source and --target, or save the right sheet as a file of its own."
        )
    return sheets[names[0]]


def _typed(path: Path, frame: pd.DataFrame, decimal: str | None) -> Table:
    # pandas stores an index last, or in the metadata alone. Put it first, as in its CSV files.
    if frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex):
        names = ["" if name is None or name in frame else name for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    rows = pd.RangeIndex(1, len(frame) + 1)
    columns, nested = [], set()
    for name, column in frame.items():
        values = pa.array(column)
        if pa.types.is_nested(values.type):
            nested.add(_tidy(str(name)))
            values = pa.nulls(len(values))
        cells = _tidied(pd.Series(values.cast(pa.large_string()).fill_null(""), rows, TEXT))
        if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
            cells = cells.replace("nan", "").str.replace(".", decimal or ".")
        columns.append(cells)
    filled = np.any([(column != "").to_numpy(bool) for column in columns], axis=0)
    names = [_tidy(str(name)) for name in frame]
    table = Table(path, names, [own[filled] for own in columns], None, decimal, frozenset(nested))
    for place, column in enumerate(table.columns):
        problem = f"is longer than the limit of {MOST_CELL:,} characters"
        table.refuse(place, column.str.len() > MOST_CELL, problem)
    return table


def _tidied(cells: pd.Series) -> pd.Series:
    cells = cells.str.strip()
    return cells if cells.str.isascii().all() else cells.str.normalize("NFC")


def _tidy(text: str) -> str:
    """An accent is the same whether it was typed as one character or as two."""
    return unicodedata.normalize("NFC", text).strip()
