"""Probabilities as a table with each node's id and class, and that table as a file."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hgss_tune.errors import InputError
from hgss_tune.files import replacing
from hgss_tune.spreadsheet import as_text
from hgss_tune.tasks.target import Target


def prediction_table(
    ids: Sequence[str] | None, classes: Sequence[str], probabilities: np.ndarray
) -> pd.DataFrame:
    ids = ids or [*map(str, range(len(probabilities)))]
    return pd.DataFrame({"id": ids, **Target(len(classes)).columns(classes, probabilities)})


def check_file(out: Path | None) -> None:
    if out and (out.is_dir() or out.suffix.lower() not in (".csv", ".parquet")):
        raise InputError(f"--out cannot be {out}. Accepted: a .csv or .parquet file.")


def write_table(table: pd.DataFrame, out: Path | None) -> None:
    """Without a file, as CSV on stdout."""
    if out and out.suffix.lower() == ".parquet":
        with replacing(out) as file:
            table.to_parquet(file, index=False)
        return
    table = table.assign(**{name: table[name].map(as_text) for name in ("id", "class")})
    if out is None:
        table.to_csv(sys.stdout, index=False, float_format="%.6g")
        return
    with replacing(out) as file:
        table.to_csv(file, index=False, float_format="%.6g")
