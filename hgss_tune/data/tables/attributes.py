"""The other columns of the node table as features: numbers standardised, text one-hot."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hgss_tune.data.columns import one_hot, standardised
from hgss_tune.data.formats.arrays import checked_features, reading
from hgss_tune.data.tables.table import Table
from hgss_tune.errors import InputError, say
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


def encode_columns(table: Table) -> list[FeatureMatrix]:
    blocks: list[FeatureMatrix] = []
    numbers, widths = [], {}
    for column, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        if (cells == "").all():
            say(f"{table.path}: ignored the empty column {name!r}.")
        elif _is_numeric(cells):
            blocks.append(standardised(_numbers(table, column)))
            numbers.append(name)
        else:
            blocks.append(one_hot(pd.factorize(cells.where(cells != ""), sort=True)[0]))
            widths[name] = blocks[-1].shape[1]
            _check_width(table, widths)
    if numbers:
        say(f"Numbers, standardised: {listed([repr(name) for name in numbers])}.")
    if widths:
        say(f"Text, one-hot: {listed([f'{n!r} ({w:,} values)' for n, w in widths.items()])}.")
    return blocks


def read_feature_file(path: Path, nodes: int) -> FeatureMatrix:
    with reading(path, "a NumPy .npy or a SciPy sparse .npz file"), path.open("rb") as file:
        if path.suffix.lower() != ".npz":
            return checked_features(np.lib.format.read_array(file), nodes, str(path))
        matrix = sp.load_npz(file)
        if matrix.format in ("csr", "csc", "bsr"):
            matrix.check_format()
        return checked_features(matrix, nodes, str(path))


def listed(items: list[str], most: int = 12) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" * (len(items) > most))


def _is_numeric(cells: pd.Series) -> bool:
    """By majority, so that one stray word is an error and not the start of a one-hot column."""
    stated = cells[~cells.str.fullmatch(f"(?:{NO_VALUE})")]
    return 2 * stated.str.fullmatch(_DRESSED_NUMBER).sum() >= len(stated)


def _numbers(table: Table, column: int) -> np.ndarray:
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


def _check_width(table: Table, widths: dict[str, int]) -> None:
    if sum(widths.values()) > MOST_ONE_HOT_COLUMNS:
        widest = max(widths, key=widths.__getitem__)
        raise InputError(
            f"{table.path}: the text column {widest!r} has {widths[widest]:,} different values, "
            f"and the limit is {MOST_ONE_HOT_COLUMNS:,} one-hot features in all. Remove the "
            "column, or encode it yourself and pass --features."
        )
