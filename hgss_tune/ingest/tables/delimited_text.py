"""Rows of text as columns. pandas splits them, and what it would pass over is refused here."""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hgss_tune.errors import InputError, say
from hgss_tune.ingest.tables.file_formats import MOST_CELL, MOST_COLUMNS, check_columns

SPACES = " "
"""As a separator: any run of spaces and tabs."""
SEPARATORS = ("\t", ";", ",", "|", SPACES)
TEXT = pd.StringDtype("pyarrow")
_NUL = "\uffff"  # no text has it, and pandas would end a cell at a real NUL
_PREVIEW_LINES, _PREVIEW_BYTES = 500, 2**18

Preview = dict[str, dict[int, list[str]]]
"""By separator: the cells of the first lines that are not blank, by row."""


class Layout(NamedTuple):
    """Where a table begins among titles and comments. Only the graph's meaning can tell."""

    row: int
    separator: str
    header: bool = True
    names: list[str] | None = None
    """From a comment above a table that has no header."""
    comments: str = ""
    """A pattern of the lines to leave out."""
    trailer: str = ""
    """A pattern of what to leave out at the end of each line."""
    recognised: bool = True


def preview(path: Path, content: bytes, separator: str | None) -> Preview:
    """A `separator` that the text does not have is meant for the other table."""
    lines: dict[int, str] = {}
    size = 0
    for row, line in enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8"), start=1):
        if len(lines) >= _PREVIEW_LINES or (size > _PREVIEW_BYTES and len(lines) >= 4):
            break
        if line.strip():
            lines[row], size = line.rstrip("\n"), size + len(line)
    if not lines:
        raise InputError(f"{path} is empty.")
    check_columns(path, 1 + min(max(map(line.count, ",;\t")) for line in [*lines.values()][-3:]))
    marks = [separator] if separator and _separates(separator, [*lines.values()]) else SEPARATORS
    return {mark: {row: _split(path, row, lines[row], mark) for row in lines} for mark in marks}


def read_cells(
    path: Path, content: bytes, layout: Layout, seen: Preview
) -> tuple[list[str], list[pd.Series]]:
    """The names, and the columns."""
    body = content.split(b"\n", layout.row - 1)[-1]
    if layout.comments:
        body = _without_comments(path, body, layout)
    if layout.trailer:
        body = re.sub(f"(?m){layout.trailer}".encode(), b"", body)
    if not body.strip():
        raise InputError(f"{path} has a header but no rows.")
    columns = _parsed(path, body.replace(b"\0", _NUL.encode()), layout)
    if b"\0" in body:
        columns = [column.str.replace(_NUL, "\0") for column in columns]
    breaks = np.zeros(len(columns[0]), np.int64)
    if b'"' in body:
        breaks += sum(column.str.count("\n").to_numpy(np.int64) for column in columns)
    first = layout.row
    rows = pd.RangeIndex(first, first + len(breaks))
    rows = rows + (breaks.cumsum() - breaks) if breaks.any() else rows
    columns = [column.set_axis(rows) for column in columns]
    lines = _LineReader(path, body, layout)
    width = len(columns) if breaks[0] else len(lines.cells(first))
    names = [column.iloc[0] for column in columns[:width]] if layout.header else layout.names
    if layout.header:
        if _has_row_names(lines, [row for row in seen[layout.separator] if row > first], width):
            names, width = ["", *(names or ())], width + 1
        columns, breaks = [column.iloc[1:] for column in columns], breaks[1:]
    if breaks.any():
        _refuse_swallowed_rows(path, columns, width, layout.separator)
    kept = _whole_rows(lines, columns, width, breaks == 0)
    names = names if names and len(names) == width else [*map(str, range(1, width + 1))]
    return names, [column[kept] for column in columns[:width]]


def _separates(mark: str, lines: list[str]) -> bool:
    rows = [line for line in lines if line[0] not in "#%"] or lines
    if mark != SPACES:
        return 2 * sum(mark in line for line in rows) >= len(rows)
    return not any(mark not in rows[0] and all(own in line for line in rows) for own in ",;|")


def _without_comments(path: Path, body: bytes, layout: Layout) -> bytes:
    """A line inside a quoted cell is none."""
    if not re.search(f"\n{layout.comments}".encode(), body):
        return body
    skipped = []

    def kept(found: re.Match[bytes]) -> bytes:
        if not found[1]:
            skipped.append(found.start())
        return found[1] or b""

    quoted = r'''(?<![^\n\t ,;|])"[^"]*+(?:""[^"]*+)*+"'''
    cleaned = re.sub(f"(?m)({quoted})|^{layout.comments}".encode(), kept, body)
    if skipped:
        row = layout.row + body.count(b"\n", 0, skipped[0])
        say(f"{path}: skipped {len(skipped):,} comment(s), the first in row {row}.")
    return cleaned


def _split(path: Path, row: int, line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == SPACES else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        if any(mark in line for mark in SEPARATORS[:-1]) and separator not in line:
            return [line]
        raise _long_cell(path, row) from None
    return [cell.strip() for cell in cells]


def _long_cell(path: Path, row: int) -> InputError:
    return InputError(
        f"{path}, row {row}: a cell is longer than the limit of {MOST_CELL:,} characters. Shorten "
        "it, or close its quotation mark."
    )


class _LineReader:
    """Single lines, for what the parsed columns no longer show."""

    def __init__(self, path: Path, body: bytes, layout: Layout) -> None:
        self.path, self.layout, self._body = path, layout, body
        self._lines: list[bytes] = []

    def text(self, row: int) -> str:
        place = row - self.layout.row
        if place >= len(self._lines) - 1:
            self._lines = self._body.split(b"\n", -1 if place > 2000 else 4000)
        return self._lines[place].decode() if place < len(self._lines) else ""

    def cells(self, row: int) -> list[str]:
        return _split(self.path, row, self.text(row).replace("\r", " "), self.layout.separator)


def _parsed(path: Path, body: bytes, layout: Layout) -> list[pd.Series]:
    """As wide as its longest row."""
    width = max(len(_LineReader(path, body, layout).cells(layout.row)), 1)
    while True:
        check_columns(path, width)
        try:
            frame = pd.read_csv(
                io.BytesIO(b"_\n" + body),  # pandas would cut a first row that is too long
                sep=r"\s+" if layout.separator == SPACES else layout.separator,
                names=range(width + 1),
                dtype=object,
                na_filter=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            if longer := re.search(r"saw (\d+)", str(error)):
                width = max(int(longer[1]), min(2 * width, MOST_COLUMNS))
                continue
            if "out of memory" in str(error):
                raise MemoryError from None
            found = re.search(r"at row (\d+)", str(error))
            where = f", row {layout.row + int(found[1]) - 1}" if found else ""
            raise InputError(
                f"{path}{where}: a quotation mark is never closed. Remove it, or double it."
            ) from None
        objects = [column for _, column in frame.items()][::-1]
        del frame  # so that each column's Python strings go as soon as it is converted
        return [objects.pop().iloc[1:].astype(TEXT) for _ in range(len(objects))]


def _has_row_names(lines: _LineReader, rows: list[int], width: int) -> bool:
    """R's write.table gives them no name in the header. It quotes them, or they count from 1."""
    found = [(lines.text(row), cells) for row in rows[:20] if (cells := lines.cells(row))]
    longer = all(len(cells) == width + 1 for _, cells in found) and any(c[-1] for _, c in found)
    counted = all(cells[0] == str(place) for place, (_, cells) in enumerate(found, start=1))
    quoted = all(text.startswith('"') for text, _ in found)
    return longer and (quoted or (counted and lines.layout.separator not in ",;"))


def _refuse_swallowed_rows(path: Path, columns: list[pd.Series], width: int, mark: str) -> None:
    """Between two stray quotes lie whole rows, each with the usual number of separators."""
    for place, column in enumerate(columns[:width]):
        spanning = column[column.str.contains("\n")]
        shapes = ([line.count(mark) for line in cell.split("\n") if line] for cell in spanning)
        swallowed = np.array([_rows_swallowed(own, place, width) for own in shapes], int)
        # A single short text may have that shape by chance.
        if swallowed.any() and (swallowed.all() or swallowed.max() > 3):
            row, cell = spanning.index[swallowed.argmax()], spanning.iloc[swallowed.argmax()]
            more = cell.count("\n")
            raise InputError(
                f"{path}, row {row}: a quotation mark opens a cell that swallows the rows up to "
                f"{row + more}. Remove the mark, or put the cell in quotes and double it."
            )


def _rows_swallowed(separators: list[int], place: int, width: int) -> int:
    """From the count on each line of a cell. The quote may close in a later column."""
    if width < 2 or len(separators) < 2:
        return 0
    first, *between, last = separators
    whole = first == width - 1 - place and {*between} <= {width - 1} and place <= last < width
    return whole * (len(between) + 1)


def _whole_rows(
    lines: _LineReader, columns: list[pd.Series], width: int, single: np.ndarray
) -> np.ndarray:
    """Those with content, but for comments. One that is longer or shorter is refused."""
    filled = np.array([(column.str.strip() != "").to_numpy(bool) for column in columns])
    kept, longer = np.array([filled.any(axis=0), filled[width:].any(axis=0)])
    rows, mark = columns[0].index, lines.layout.separator
    for place in np.flatnonzero(longer | (kept & single & ~filled[width - 1])):
        text, count = lines.text(rows[place]), len(lines.cells(rows[place]))
        if count == width and not longer[place]:
            continue
        if text.startswith("# ") or (text.startswith("#") and count == 1):
            kept[place] = False
            say(f"{lines.path}: skipped the comment in row {rows[place]}.")
            continue
        between = "spaces" if mark == SPACES else repr(mark)
        found = (
            f"has {count} cells separated by {between}" if single[place] else "opens a quotation"
        )
        raise InputError(
            f"{lines.path}, row {rows[place]}: {text[:80]!r} {found}, but the table has {width} "
            "columns. Correct the row, put text that has a separator in quotes, or set --sep."
        )
    for column in columns[:width]:
        for row in column.index[column.str.len() > MOST_CELL][:1]:
            raise _long_cell(lines.path, row)
    return kept
