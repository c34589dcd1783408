"""`hgss-tune data`: list, fetch, import and describe datasets.

The commands import the data layer themselves, so that `--help` need not wait for torch.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from tabulate import tabulate
from typer import Argument, Option

from hgss_tune.cli import options
from hgss_tune.cli.options import DataDir
from hgss_tune.errors import RunError
from hgss_tune.training.metrics import ACCURACY

if TYPE_CHECKING:
    from hgss_tune.data.dataset import Dataset

app = typer.Typer(help="List, fetch, import and describe datasets.", no_args_is_help=True)

_TABLE = "CSV, TSV or Parquet, compressed or not."


@app.command("list")
def list_datasets(data_dir: DataDir = None) -> None:
    """Show the catalogue and your imported graphs."""
    from hgss_tune.data.cache import cache_dir
    from hgss_tune.data.library import listing

    headers = ("dataset", "nodes", "metric", "ready", "about")
    print(tabulate(listing(), headers, intfmt=",", disable_numparse=[0]))
    print(f"\nCache: {cache_dir()}")


@app.command()
def fetch(
    names: Annotated[list[str], Argument(help="Datasets, separated by spaces or commas.")],
    data_dir: DataDir = None,
) -> None:
    """Download and prepare datasets now, so that a later job needs no network."""
    from hgss_tune.data.library import dataset_name, open_dataset

    requests = [request.strip() for text in names for request in text.split(",") if request]
    for request in requests:
        dataset_name(request)  # a misspelt name is refused before any download
    failures = []
    for request in requests:
        try:
            _print_ready(open_dataset(request))
        except RunError as error:
            failures.append(str(error))
    if failures:
        raise RunError("\n\n".join(failures))


@app.command("import")
def import_tables(
    name: Annotated[str, Argument(help="What --dataset will call the graph.")],
    edges: Annotated[Path, Option(help=f"Its first two columns are an edge's ends. {_TABLE}")],
    nodes: Annotated[Path, Option(help=f"One row per node. {_TABLE}")],
    id_column: Annotated[str, Option("--id", metavar="COL", help="The column of node ids.")],
    label: Annotated[str, Option(metavar="COL", help="The column to predict; blank: unlabelled.")],
    split: Annotated[
        str | None,
        Option(metavar="COL", help="A column of train, val and test. Default: 5 seeded splits."),
    ] = None,
    features: Annotated[
        Path | None,
        Option(help="More features, in the node table's order: .npy, or SciPy's sparse .npz."),
    ] = None,
    directed: Annotated[bool, Option("--directed", help="Keep the edges' direction.")] = False,
    metric: Annotated[str, options.metric("What searches optimise on it.")] = ACCURACY.name,
    data_dir: DataDir = None,
) -> None:
    """Add your own graph. The node table's other columns become features."""
    from hgss_tune.data.library import add_import, check_import_name
    from hgss_tune.data.tables.graph import read_tables

    check_import_name(name)
    raw = read_tables(edges, nodes, id_column, label, split, features, directed)
    _print_ready(add_import(name, raw, metric))


@app.command()
def info(
    name: Annotated[str, Argument(help="A catalogue name, an imported name or an .npz file.")],
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Describe a graph, and whether it has a shift that HEI could see."""
    from hgss_tune.data.describe import describe
    from hgss_tune.data.library import open_dataset

    description = describe(open_dataset(name))
    print(json.dumps(asdict(description), indent=2) if as_json else description.text())


def _print_ready(dataset: "Dataset") -> None:
    nodes, features = dataset.graph.features.shape
    print(
        f"{dataset.name} is ready: {nodes:,} nodes, {dataset.num_edges:,} edges, {features:,} "
        f"features, {dataset.num_classes} classes; fingerprint {dataset.fingerprint}"
    )
