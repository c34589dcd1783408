"""Delimited text as columns. `csv` splits the rows, and any that is out of shape is refused."""

import csv
import io
import re
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from hgss_tune.errors import InputError, say
from hgss_tune.ingest.tables.table import MOST_CELL, SPACES, TEXT, Layout, check_columns

_SEPARATORS = ("\t", ";", ",", "|", SPACES)
_PREVIEW_LINES, _PREVIEW_CHARACTERS = 500, 2**18
_BATCH = 2**12  # cells that are kept as Python's strings at a time

Lines = dict[int, list[str]]
"""The cells of the first lines that are not blank, by row."""
Preview = dict[str, Lines]
"""By each separator that the text may have."""
_Row = tuple[int, str, list[str]]
"""Its number, its first line and its cells."""


def preview(path: Path, content: bytes, separator: str | None) -> Preview:
    """A `separator` that the text does not have is meant for the other table."""
    lines: dict[int, str] = {}
    size = 0
    for row, line in _lines(path, content):
        if len(lines) >= _PREVIEW_LINES or (size > _PREVIEW_CHARACTERS and len(lines) >= 4):
            break
        if line.strip():
            lines[row], size = line.rstrip("\n"), size + len(line)
    if not lines:
        raise InputError(f"{path} is empty.")
    check_columns(path, 1 + min(max(map(line.count, ",;\t")) for line in [*lines.values()][-3:]))
    marks = [separator] if separator and _separates(separator, [*lines.values()]) else _SEPARATORS
    return {mark: {row: _cells(line, mark) for row, line in lines.items()} for mark in marks}


def read_columns(path: Path, content: bytes, layout: Layout) -> tuple[list[str], list[pd.Series]]:
    """The names, and the cells as they are written."""
    rows = _rows(path, content, layout)
    if not (first := [*islice(rows, 21)]):
        raise InputError(f"{path} has a header but no rows.")
    names = [*map(str, range(1, len(first[0][2]) + 1))]
    if layout.header:
        names = first.pop(0)[2]
    if layout.names and len(layout.names) == len(names):
        names = layout.names
    if layout.header and _has_row_names(first, len(names), layout.separator):
        names = ["", *names]
    check_columns(path, width := len(names))

    numbers, batches, batch = array("q"), [], []
    for row, line, cells in chain(first, rows):
        if len(cells) == width or (cells := _fitted(path, (row, line, cells), width, layout)):
            numbers.append(row)
            batch += cells
            if len(batch) > _BATCH:
                batches.append(pa.array(batch, pa.large_string()))
                batch = []
    table = pa.concat_arrays([*batches, pa.array(batch, pa.large_string())])
    del batches
    index = pd.Index(np.asarray(numbers))
    columns = [pd.Series(table[place::width], index, TEXT) for place in range(width)]
    if b'"' in content:
        _refuse_swallowed_rows(path, columns, layout.separator)
    return names, columns


def _lines(path: Path, content: bytes) -> Iterator[tuple[int, str]]:
    row = 0
    try:
        for row, line in enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig"), start=1):
            yield row, line
    except UnicodeDecodeError as error:
        row += 1 + error.object.count(b"\n", 0, error.start)
        raise InputError(
            f"{path}, row {row}: this is not UTF-8 text. Save the table with the encoding UTF-8 "
            "(in Excel, as 'CSV UTF-8'). A workbook or an archive needs its usual file suffix."
        ) from None


def _separates(mark: str, lines: list[str]) -> bool:
    rows = [line for line in lines if line[0] not in "#%"] or lines
    if mark != SPACES:
        return 2 * sum(mark in line for line in rows) >= len(rows)
    return not any(mark not in rows[0] and all(own in line for line in rows) for own in ",;|")


def _spaced(line: str) -> str:
    """With a space for each tab outside quotes, and none at either end."""
    if "\t" in line:
        line = re.sub(r'("[^"]*")|\t', lambda found: found[1] or " ", line)
    return line.strip()


def _cells(line: str, mark: str) -> list[str]:
    """Of one line by itself, so that a quotation mark in a title hides nothing below it."""
    line = _spaced(line) if mark == SPACES else line
    try:
        cells = next(csv.reader([line], delimiter=mark, skipinitialspace=True))
    except csv.Error:  # a cell that is too long, as a wide row is under the wrong separator
        cells = line.split(mark)
    return [cell.strip() for cell in cells]


def _rows(path: Path, content: bytes, layout: Layout) -> Iterator[_Row]:
    """From the layout's first row on, without comments and empty lines."""
    spaced = layout.separator == SPACES
    row, first_line, comments = 0, "", []  # `row` is 0 between two rows

    def lines() -> Iterator[str]:
        nonlocal row, first_line
        for number, line in islice(_lines(path, content), layout.row - 1, None):
            if not row:  # or else this line is inside a quoted cell
                if line[0] in "#%" and layout.comments and re.match(layout.comments, line):
                    comments.append(number)
                    continue
                line = re.sub(layout.trailer, "", line) if layout.trailer else line
                line = _spaced(line) + "\n" if spaced else line
                row, first_line = number, line
            yield line
        if row:
            raise InputError(
                f"{path}, row {row}: a quotation mark is never closed. Remove it, or double it."
            )

    try:
        for cells in csv.reader(lines(), delimiter=layout.separator, skipinitialspace=True):
            if cells:
                yield row, first_line, cells
            row = 0
    except csv.Error:
        raise InputError(
            f"{path}, row {row}: a cell is longer than the limit of {MOST_CELL:,} characters. "
            "Shorten it, or close its quotation mark."
        ) from None
    if comments:
        say(f"{path}: skipped {len(comments):,} comment(s), the first in row {comments[0]}.")


def _has_row_names(rows: list[_Row], width: int, mark: str) -> bool:
    """R's write.table gives them no name in the header. It quotes them, or they count from 1."""
    found = [cells for _, line, cells in rows if line.strip()]
    longer = all(len(cells) == width + 1 for cells in found) and any(c[-1].strip() for c in found)
    counted = all(cells[0].strip() == str(place) for place, cells in enumerate(found, start=1))
    quoted = all(line.startswith('"') for _, line, _ in rows if line.strip())
    return longer and (quoted or (counted and mark not in ",;"))


def _fitted(path: Path, odd: _Row, width: int, layout: Layout) -> list[str]:
    """A row of another length. It may end in separators, and has no cells if it is no row."""
    row, line, cells = odd
    if not "".join(cells[width:] if len(cells) > width else cells).strip():
        return cells[:width] if len(cells) > width else []
    if breaks := "".join(cells).count("\n"):
        raise _swallowed(path, row, breaks)
    if line.startswith("# ") or (line.startswith("#") and len(cells) == 1):
        say(f"{path}: skipped the comment in row {row}.")
        return []
    between = "spaces" if layout.separator == SPACES else repr(layout.separator)
    raise InputError(
        f"{path}, row {row}: {line.rstrip()[:80]!r} has {len(cells)} cells separated by {between}, "
        f"but the table has {width} columns. Correct the row, put text that has a separator in "
        "quotes, or set --sep."
    )


def _refuse_swallowed_rows(path: Path, columns: list[pd.Series], mark: str) -> None:
    """Between two stray quotes lie whole rows, each with the usual number of separators."""
    width = len(columns)

    def rows_in(cell: str, place: int) -> int:
        counts = [line.count(mark) for line in cell.split("\n") if line]
        if width < 2 or len(counts) < 2:
            return 0
        first, *between, last = counts
        whole = first == width - 1 - place and {*between} <= {width - 1} and place <= last < width
        return whole * (len(between) + 1)

    for place, column in enumerate(columns):
        spanning = column[column.str.contains("\n", regex=False)]
        swallowed = np.array([rows_in(cell, place) for cell in spanning], int)
        # A single short text may have that shape by chance.
        if swallowed.any() and (swallowed.all() or swallowed.max() > 3):
            worst = swallowed.argmax()
            raise _swallowed(path, spanning.index[worst], spanning.iloc[worst].count("\n"))


def _swallowed(path: Path, row: int, more: int) -> InputError:
    return InputError(
        f"{path}, row {row}: a quotation mark opens a cell that swallows the rows up to "
        f"{row + more}. Remove the mark, or put the cell in quotes and double it."
    )
