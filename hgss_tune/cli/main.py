"""The `hgss-tune` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hgss_tune.cli import data, options
from hgss_tune.cli.running import new_app, run
from hgss_tune.cli.search import search
from hgss_tune.cli.train import train
from hgss_tune.importable import own_analysis

Run = Annotated[Path | None, Argument(help="A run folder. Default: the latest under runs/.")]

app = new_app()
app.info.help = "Fair, sealed and resumable tuning of invariant learning on heterophilic graphs."
app.info.no_args_is_help = True
app.command()(search)
app.command()(train)
app.add_typer(data.app, name="data")


@app.command()
def status(run: Run = None) -> None:
    """Show each study's trials and best validation score, also while the search runs."""
    from hgss_tune.runs import status
    from hgss_tune.runs.folder import RunFolder, latest_run

    print(status.status(RunFolder(run) if run else latest_run()))


@app.command()
def predict(
    run: Run = None,
    dataset: Annotated[str | None, Option(help="Needed if the run has several.")] = None,
    method: Annotated[
        str | None, Option(help="METHOD or METHOD@BACKBONE. Default: the best on validation.")
    ] = None,
    variant: Annotated[str | None, Option(help="A variant's name.")] = None,
    ensemble: Annotated[
        bool, Option("--ensemble", help="Use the ensemble that `summarize --ensemble` made.")
    ] = False,
    shift: Annotated[str | None, Option(help="Needed if the run has several.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv or .parquet file. Default: CSV on stdout.")
    ] = None,
    data_dir: options.DataDir = None,
) -> None:
    """Write each node's class and probabilities: the mean over a summarized study's seeds."""
    from hgss_tune.runs.folder import RunFolder, latest_run
    from hgss_tune.runs.predictions import Wish, write_predictions

    folder = RunFolder(run) if run else latest_run()
    write_predictions(folder, Wish(dataset, method, variant, shift, ensemble), out)


@app.command("list")
def list_components(
    name: Annotated[
        str | None,
        Argument(
            help="A backbone or method, for its settings; `chosen`, for tuned configurations."
        ),
    ] = None,
    plugin: options.Plugins = None,
) -> None:
    """List the backbones, methods and saved studies."""
    from hgss_tune.search import listing
    from hgss_tune.spaces import plugins

    plugins.load_files(plugin or [])
    if name == "chosen":
        with own_analysis():
            from analysis.replay import shipped_configurations
        print(*shipped_configurations(), sep="\n")
    else:
        print(listing.settings_of(name) if name else listing.everything())


def main() -> None:
    run(app)


def search_main() -> None:
    """`launch/tune.py`."""
    search_app = new_app()
    search_app.command()(search)
    run(search_app, sys.argv[1:])
