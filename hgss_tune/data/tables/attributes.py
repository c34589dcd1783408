"""The other columns of the node table as features: numbers standardised, text one-hot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hgss_tune.data.columns import Categories, Column, Numbers
from hgss_tune.data.formats.arrays import checked_features, reading
from hgss_tune.data.tables.table import Table
from hgss_tune.errors import InputError, listed, say
from hgss_tune.graph.features import FeatureMatrix

MOST_ONE_HOT_COLUMNS = 20_000

# What other programs write where a value is missing or has overflowed.
NO_VALUE = r"(?i)|[-+]?(nan|inf|infinity)|na|n/a|n\.a\.|<na>|null|none|\\n|#.*[!?]|#n/a|[-–—?.]"
NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
# Also with a currency, a percent sign, brackets, digit groups or a decimal comma.
_SPACES = " \u00a0\u202f"
_DRESSED_NUMBER = (
    f"[-+−–('$€£¥.,{_SPACES}]*[0-9][0-9.,'’{_SPACES}]*([eE][-+]?[0-9]+)?[-%)$€£¥{_SPACES}]*"
)


def encode_columns(table: Table, sample: np.ndarray) -> list[tuple[Column, FeatureMatrix]]:
    """`sample` marks the rows that decide each column's kind, scale and vocabulary."""
    encoded: list[tuple[Column, FeatureMatrix]] = []
    for place, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        if (cells[sample] == "").all():
            where = "" if (cells == "").all() else ": it is so in the training graph"
            say(f"{table.path}: ignored the empty column {name!r}{where}.")
            # It keeps its name, as a graph that it is combined with may have values there.
            encoded.append(
                (Categories(name=name, values=()), np.empty((len(cells), 0), np.float32))
            )
            continue
        numeric = _is_numeric(cells[sample])
        values = read_numbers(table, place) if numeric else cells.to_numpy(object)
        column = (Numbers if numeric else Categories).fitted(name, values[sample])
        encoded.append((column, column.encode(values)))
    check_width(table.path, [column for column, _ in encoded])
    if numbers := [repr(own.name) for own, _ in encoded if isinstance(own, Numbers)]:
        say(f"Numbers, standardised: {listed(numbers)}.")
    if texts := [own for own, _ in encoded if isinstance(own, Categories) and own.width]:
        say(f"Text, one-hot: {listed([f'{own.name!r} ({own.width:,} values)' for own in texts])}.")
    return encoded


def check_width(source: object, columns: Sequence[Column]) -> None:
    texts = [column for column in columns if isinstance(column, Categories)]
    if sum(column.width for column in texts) > MOST_ONE_HOT_COLUMNS:
        widest = max(texts, key=lambda column: column.width)
        raise InputError(
            f"{source}: the text column {widest.name!r} has {widest.width:,} different values, "
            f"and the limit is {MOST_ONE_HOT_COLUMNS:,} one-hot features in all. Remove the "
            "column, or encode it yourself and pass --features."
        )


def read_feature_file(path: Path, nodes: int) -> FeatureMatrix:
    with reading(path, "a NumPy .npy or a SciPy sparse .npz file"), path.open("rb") as file:
        if path.suffix.lower() != ".npz":
            return checked_features(np.lib.format.read_array(file), nodes, str(path))
        matrix = sp.load_npz(file)
        if matrix.format in ("csr", "csc", "bsr"):
            matrix.check_format()
        return checked_features(matrix, nodes, str(path))


def _is_numeric(cells: pd.Series) -> bool:
    """By majority, so that one stray word is an error and not the start of a one-hot column."""
    stated = cells[~cells.str.fullmatch(f"(?:{NO_VALUE})")]
    return 2 * stated.str.fullmatch(_DRESSED_NUMBER).sum() >= len(stated)


def read_numbers(table: Table, column: int) -> np.ndarray:
    cells = table.columns[column].str.replace("−", "-")
    has_comma, has_point = (cells.str.contains(mark, regex=False) for mark in ",.")
    decimal_comma = has_comma.any() and not (has_point & ~has_comma).any()
    if decimal_comma or table.delimiter == ";":
        # Were every cell like 1,234, either reading would standardise to the same column.
        marked, grouped = has_comma | has_point, cells.str.fullmatch(r"-?[1-9]\d?\d?[.,]\d{3}")
        if grouped.equals(marked) and not marked.all():
            problem = "may hold a decimal mark or a thousands separator; write plain numbers"
            table.refuse(column, grouped, problem)
    if decimal_comma:
        cells = cells.str.replace(",", ".")
    values = cells.where(cells.str.fullmatch(NUMBER), "nan").astype("float64[pyarrow]")
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    table.refuse(
        column,
        ~(np.abs(numbers) <= np.finfo(np.float32).max),
        "is not a plain finite number, in a column of numbers; correct it or remove the column",
    )
    return numbers
