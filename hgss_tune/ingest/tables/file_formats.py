"""A user's file as text or as a typed table, unpacked and within the limits."""

import lzma
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast
from zipfile import ZipFile, is_zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from hgss_tune.errors import InputError

MOST_BYTES, MOST_COLUMNS, MOST_CELL, MOST_ROWS = 2 * 10**9, 50_000, 131_072, 200_000_000
_MOST_LINE = 2**24
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_TYPED = {b"PAR1": "parquet", b"ARRO": "feather", b"FEA1": "feather"}

Sheets = dict[str, bytes]
"""UTF-8 text. A workbook has one for each sheet, with commas between its cells."""


def read_file(path: Path, decimal: str) -> Sheets | pd.DataFrame:
    """A workbook's true numbers are written with `decimal`, as its text cells are."""
    if path.is_dir():
        return _typed(path, _parquet_folder(path))
    if path.suffix.lower() in _WORKBOOKS:
        return _workbook(path, decimal)
    with _unpacked(path) as file:
        kind = _TYPED.get(file.read(4))
        _check_size(path, file, is_text=kind is None)
    with _unpacked(path) as file:
        content = file.read()
    if kind is None:
        return {"": _checked_text(path, content)}
    form = (
        pyarrow.dataset.ParquetFileFormat()
        if kind == "parquet"
        else pyarrow.dataset.IpcFileFormat()
    )
    part = form.make_fragment(pa.py_buffer(content))
    return _typed(path, pyarrow.dataset.FileSystemDataset([part], part.physical_schema, form))


def check_columns(path: Path, count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"{path} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Pass wide features "
            "with --features. If it is a 2 × E edge_index, transpose it."
        )


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    suffixes = [suffix.lower() for suffix in ["", *path.suffixes][-2:]]
    with path.open("rb") as file:
        if file.peek(4)[:4] in _TYPED:  # x.parquet.gz is often compressed inside only
            yield file
        elif suffixes[-1] == ".zip":
            archive = ZipFile(file)
            yield archive.open(_only([name for name in archive.namelist() if name[-1] != "/"]))
        elif suffixes[-1] == ".tgz" or ".tar" in suffixes:
            with tarfile.open(fileobj=file) as tar:
                # Listing unpacks all that it passes, so it stops at a member that is too large.
                members = [own.name for own in tar if own.isfile() and _fits(path, own.size)]
                yield cast(IO[bytes], tar.extractfile(_only(members)))
        elif suffixes[-1] == ".xz":
            with lzma.open(file) as stream:
                yield stream
        else:
            yield pa.input_stream(file, _CODECS.get(suffixes[-1]))


def _only(names: list[str]) -> str:
    shown = [name for name in names if not Path(name).name.startswith(".")]  # macOS adds some
    if len(shown) != 1:
        raise ValueError(f"the archive holds {len(shown)} files, not one. Unpack it")
    return shown[0]


def _fits(path: Path, size: int) -> bool:
    if size > MOST_BYTES:
        raise _too_large(path)
    return True


def _check_size(path: Path, file: IO[bytes], is_text: bool) -> None:
    """Before any of it is kept, as a small archive may unpack to more than any memory."""
    size, unpacked, rows = path.stat().st_size, 0, 0
    while max(size, unpacked) <= MOST_BYTES and rows <= MOST_ROWS:
        if not (chunk := file.read(_MOST_LINE)):
            return
        unpacked += len(chunk)
        if is_text and len(chunk) == _MOST_LINE and b"\n" not in chunk and b"\r" not in chunk:
            raise InputError(
                f"{path}, row {rows + 1}: it is longer than {_MOST_LINE:,} bytes. The limits are "
                f"{MOST_CELL:,} characters in a cell and {MOST_COLUMNS:,} columns."
            )
        rows += chunk.count(b"\n") * is_text
    raise _too_large(path)


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path} is too large. The limits are {MOST_BYTES / 1e9:g} GB unpacked and {MOST_ROWS:,} "
        "rows. Leave out columns, or import the graph as a PyG Data."
    )


def _checked_text(path: Path, content: bytes) -> bytes:
    try:
        content.decode()
        place = content.find(b"\0", 0, 8)  # UTF-16 without a byte-order mark
    except UnicodeDecodeError as error:
        place = error.start
    if place >= 0:
        row = content.count(b"\n", 0, place) + 1
        raise InputError(
            f"{path}, row {row}: this is not UTF-8 text. Save the table with the encoding UTF-8 "
            "(in Excel, as 'CSV UTF-8'). A workbook or an archive needs its usual file suffix."
        )
    for ending in (b"\r\r\n", b"\r\n", b"\r"):  # the first is csv.writer's, on Windows
        content = content.replace(ending, b"\n")
    return content.removeprefix("\ufeff".encode())


def _parquet_folder(path: Path) -> pyarrow.dataset.Dataset:
    """With the columns of all its parts, where pyarrow would take those of the first."""
    parts = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
    return parts.replace_schema(pa.unify_schemas(schemas, promote_options="permissive"))


def _typed(path: Path, table: pyarrow.dataset.Dataset) -> pd.DataFrame:
    if not table.schema:
        raise InputError(f"{path} is a folder without Parquet files.")
    check_columns(path, len(table.schema))
    if table.count_rows() > MOST_ROWS:
        raise _too_large(path)
    # Only reading shows the size of repeated text, and nothing is kept the first time.
    size = 0
    for batch in table.to_batches(batch_size=2**12, batch_readahead=0, use_threads=False):
        if (size := size + batch.nbytes) > MOST_BYTES:
            raise _too_large(path)
    return table.to_table().to_pandas(types_mapper=pd.ArrowDtype)


def _workbook(path: Path, decimal: str) -> Sheets:
    if is_zipfile(path):
        _fits(path, sum(own.file_size for own in ZipFile(path).infolist()))
    sheets = pd.read_excel(
        path, None, header=None, dtype=object, na_filter=False, engine="calamine"
    )

    def written(cell: object) -> str:
        return str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)

    texts = {
        name: own.map(written).to_csv(header=False, index=False, lineterminator="\n")
        for name, own in sheets.items()
        if own.size
    }
    return {name: text.encode() for name, text in texts.items()} or {"": b""}
