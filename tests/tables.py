"""A small network of accounts over time, as a user's two tables."""

import numpy as np
import pandas as pd

from tests.commands import call

VAL_FROM, TEST_FROM = "2023-07-01", "2023-10-01"
PERIODS = ("--time", "joined", "--val-from", VAL_FROM, "--test-from", TEST_FROM)


def accounts(count=90, seed=0, fraud=0.4):
    """The nodes and the edges. Rows are not in the order of time."""
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(count) < fraud
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 365, count), "D")
    nodes = pd.DataFrame(
        {
            "account": [f"a{number}" for number in range(count)],
            "joined": days.strftime("%Y-%m-%d"),
            "region": rng.choice(["north", "south", "east"], count),
            "device": rng.choice(["phone", "laptop"], count),
            "amount": (50 + 10 * rng.normal(size=count) + 15 * is_fraud).round(2),
            "kind": np.where(is_fraud, "fraud", "honest"),
        }
    )
    ends = rng.choice(nodes["account"], (2, 4 * count))
    return nodes, pd.DataFrame({"source": ends[0], "target": ends[1]})


def imported(folder, name, nodes, edges, *flags, code=0):
    """What the import said."""
    paths = folder / f"{name}-nodes.csv", folder / f"{name}-edges.csv"
    for table, path in zip((nodes, edges), paths, strict=True):
        table.to_csv(path, index=False)
    files = "--nodes", paths[0], "--edges", paths[1], "--id", "account", "--label", "kind"
    return call("data", "import", name, *files, *flags, code=code).stderr
