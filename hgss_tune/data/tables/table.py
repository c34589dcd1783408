"""A CSV, TSV or Parquet file as columns of text that remember their rows."""

import bz2
import csv
import gzip
import io
import lzma
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Self
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hgss_tune.data.formats.arrays import reading
from hgss_tune.errors import InputError, listed, say

_DELIMITERS = "\t;,|"
_MOST_TITLE_LINES = 50
_BATCH_CELLS = 2**20
# The row numbers that pandas and R add when they save a table.
_ROW_NUMBERS = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_TEXT = pd.StringDtype("pyarrow")


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    names: list[str]
    columns: list[pd.Series]
    """Trimmed text, indexed by row: a text file's line, or the position from 1 in Parquet."""
    header_row: int | None = None
    """None in Parquet, whose names are never data."""
    delimiter: str | None = None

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
        matches = [i for i, name in enumerate(self.names) if name_key(name) == name_key(wanted)]
        exact = [column for column in matches if self.names[column] == wanted]
        if len(exact or matches) != 1:
            raise InputError(
                f"{self.path} has {len(matches) or 'no'} columns named {wanted!r}. Its columns are "
                f"{listed([repr(name) for name in self.names], 30)}."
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


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table:
    """`is_header` tells the first line of a text table from the titles above it."""
    with reading(path, "a CSV, TSV or Parquet table"):
        content = _decompressed(path)
        parquet = content.startswith(b"PAR1")
        table = _parquet(path, content) if parquet else _text(path, content, is_header)
    filled = np.any([(column != "").to_numpy(bool) for column in table.columns], axis=0)
    return replace(table, columns=[column[filled] for column in table.columns])


def _decompressed(path: Path) -> bytes:
    content = path.read_bytes()
    if content.startswith(b"PAR1"):  # x.parquet.gz is often compressed inside only
        return content
    codecs: dict[str, Callable[[bytes], bytes]] = {
        ".gz": gzip.decompress,
        ".bz2": bz2.decompress,
        ".xz": lzma.decompress,
        ".zst": lambda data: pa.input_stream(pa.py_buffer(data), compression="zstd").read(),
        ".zip": _only_member,
    }
    return codecs.get(path.suffix.lower(), bytes)(content)


def _only_member(content: bytes) -> bytes:
    archive = ZipFile(io.BytesIO(content))
    names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
    if len(names) != 1:
        raise ValueError(f"the archive holds {len(names)} files, not one")
    return archive.read(names[0])


def _parquet(path: Path, content: bytes) -> Table:
    frame = pq.read_table(pa.BufferReader(content)).to_pandas(types_mapper=pd.ArrowDtype)
    # pandas stores an index last, or in the metadata alone. Put it first, as in its CSV files.
    if frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex):
        names = ["" if name is None or name in frame else name for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    rows = pd.RangeIndex(1, len(frame) + 1)
    columns = []
    for name, column in frame.items():
        values = pa.array(column)
        if pa.types.is_nested(values.type):
            raise InputError(
                f"{path}: column {name!r} holds {values.type}, not one value per cell. Pass "
                "vectors of numbers with --features."
            )
        cells = _cells(values.cast(pa.large_string()), rows)
        is_float = pa.types.is_floating(values.type)
        columns.append(cells.replace("nan", "") if is_float else cells)
    return Table(path, [_tidy(str(name)) for name in frame.columns], columns)


def _text(path: Path, content: bytes, is_header: Callable[[list[str]], bool]) -> Table:
    try:
        content.decode()
    except UnicodeDecodeError as error:
        row = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, row {row}: this is not UTF-8 text. Save the table with the encoding UTF-8 "
            "(in Excel, as 'CSV UTF-8')."
        ) from None
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    top = list(islice(lines, _MOST_TITLE_LINES + 1))
    skipped, delimiter = _find_header(path, top, is_header)
    records = _records(path, chain(top[skipped:], lines), delimiter, skipped)
    header_row, names = next(records)
    columns = _columns(records, len(names))
    return Table(path, [_tidy(name) for name in names], columns, header_row, delimiter)


def _columns(records: Iterator[tuple[int, list[str]]], width: int) -> list[pd.Series]:
    """Cells move to Arrow in flat batches: kept as lists, they swamp the garbage collector."""
    rows = array("q")
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while True:
        flat: list[str] = []
        for row, cells in islice(records, _BATCH_CELLS // width + 1):
            rows.append(row)
            flat += cells
        if not flat:
            index = pd.Index(np.asarray(rows))
            return [_cells(pa.chunked_array(parts, pa.large_string()), index) for parts in chunks]
        for column, parts in enumerate(chunks):
            parts.append(pa.array(flat[column::width], pa.large_string()))


def _find_header(
    path: Path, lines: list[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str]:
    """The number of lines above the header, and the delimiter that gives it most columns."""
    filled: list[tuple[int, str]] = []
    for number, line in enumerate(lines):
        cells = {mark: next(csv.reader([line], delimiter=mark)) for mark in _DELIMITERS}
        delimiter = max(cells, key=lambda mark: len(cells[mark]))
        if is_header(cells[delimiter]):
            if filled:
                say(f"{path}: skipped what stands above row {number + 1}.")
            return number, delimiter
        if "".join(cells[delimiter]).strip():
            filled.append((number, delimiter))
    if not filled:
        raise InputError(f"{path} is empty.")
    return filled[0]  # the caller says what it misses in these columns


def _records(
    path: Path, lines: Iterable[str], delimiter: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number, at the width of the first."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    row, width = skipped + 1, 0
    try:
        for cells in reader:
            width = width or len(cells)
            if len(cells) == width:
                yield row, cells
            elif len(cells) > width and not "".join(cells[width:]).strip():
                yield row, cells[:width]
            elif "".join(cells).strip():
                raise InputError(
                    f"{path}, row {row}: {delimiter.join(cells)[:80]!r} has {len(cells)} cells "
                    f"separated by {delimiter!r}, but the header has {width}."
                )
            row = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {row}: a quotation mark is out of place ({error})."
        ) from None


def _cells(values: pa.ChunkedArray, rows: pd.Index) -> pd.Series:
    cells = pd.Series(values.fill_null(""), rows, _TEXT).str.strip()
    return cells.str.normalize("NFC") if cells.str.contains(r"[^\x00-\x7f]").any() else cells


def _tidy(text: str) -> str:
    """An accent is the same whether it was typed as one character or as two."""
    return unicodedata.normalize("NFC", text).strip()
