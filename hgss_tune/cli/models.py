"""`hgss-tune export` and `hgss-tune predict`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hgss_tune.cli import options
from hgss_tune.errors import InputError, say
from hgss_tune.ingest.options import ScoringOptions
from hgss_tune.keywords import as_path, as_paths

_WHICH, _GRAPH = "Which study of a run", "Another graph"

Dataset = Annotated[
    str | None, Option(help="Needed if the run has several.", rich_help_panel=_WHICH)
]
Shift = Dataset
Method = Annotated[
    str | None,
    Option(
        help="METHOD or METHOD@BACKBONE. Default: the best on validation.", rich_help_panel=_WHICH
    ),
]
Variant = Annotated[str | None, Option(help="A variant's name.", rich_help_panel=_WHICH)]
Ensemble = Annotated[
    bool,
    Option("--ensemble", help="The ensemble of `summarize --ensemble`.", rich_help_panel=_WHICH),
]


def export(
    out: Annotated[Path, Option(metavar="DIR", help="A folder. It replaces a model there.")],
    run: options.Run = None,
    dataset: Dataset = None,
    method: Method = None,
    variant: Variant = None,
    ensemble: Ensemble = False,
    shift: Shift = None,
    plugin: options.Plugins = None,
    device: options.Device = "auto",
    data_dir: options.DataDir = None,
) -> None:
    """Save a run's best model as a folder that needs neither the run nor the cache."""
    from hgss_tune.api import open_run
    from hgss_tune.api.overwriting import check_export
    from hgss_tune.plugins import registry

    opened, plugin, out = open_run(run), as_paths("plugin", plugin), as_path("out", out) or out
    check_export(out, opened.path, plugin)
    with registry.scope():
        registry.load_files(plugin)
        model = opened.model(
            dataset=dataset,
            method=method,
            variant=variant,
            shift=shift,
            ensemble=ensemble,
            device=device,
        )
    print(f"The model is in {model.save(out)}")


def predict(
    run: Annotated[
        Path | None,
        Argument(
            metavar="[RUN|MODEL]", help="A run or a saved model. Default: the latest under runs/."
        ),
    ] = None,
    dataset: Dataset = None,
    method: Method = None,
    variant: Variant = None,
    ensemble: Ensemble = False,
    shift: Shift = None,
    on: Annotated[
        str | None,
        Option(metavar="DATASET", help="A dataset's name or .npz path.", rich_help_panel=_GRAPH),
    ] = None,
    nodes: Annotated[
        Path | None, Option(help="A node table with the training columns.", rich_help_panel=_GRAPH)
    ] = None,
    edges: Annotated[Path | None, Option(help="Its edge table.", rich_help_panel=_GRAPH)] = None,
    id_column: Annotated[
        str | None,
        Option(
            "--id",
            metavar="COL",
            help="Of node ids. Default: as in training.",
            rich_help_panel=_GRAPH,
        ),
    ] = None,
    features: Annotated[
        Path | None, Option(help="If training had --features.", rich_help_panel=_GRAPH)
    ] = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="COL", help=ScoringOptions.declared()["label"].help, rich_help_panel=_GRAPH),
    ] = None,
    source: options.Source = None,
    target: options.Target = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    embeddings: Annotated[
        bool, Option("--embeddings", help="Write each node's embedding instead.")
    ] = False,
    plugin: options.Plugins = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv or .parquet file. Default: CSV on stdout.")
    ] = None,
    data_dir: options.DataDir = None,
) -> None:
    """Write each node's class and probabilities, for the model's own graph or another.

    It runs on the CPU. Given a run and no graph, it answers from what the final
    runs stored, so summarize first. It replaces a file only if that is empty or
    holds earlier predictions or embeddings. In CSV, text that a spreadsheet would
    run as a formula gets a leading apostrophe.
    """
    from hgss_tune.api import load_model, open_run
    from hgss_tune.api.overwriting import check_predictions
    from hgss_tune.models.chosen import Chosen, Wish
    from hgss_tune.models.folder import holds_model
    from hgss_tune.models.predictions import check_file, write_table
    from hgss_tune.plugins import registry
    from hgss_tune.storage.runs.folder import RunFolder, latest_run

    out, plugin = as_path("out", out), as_paths("plugin", plugin)
    check_file(out)
    run = as_path("run", run) or latest_run().path
    if out:
        check_predictions(out, run, as_paths("on", [on, nodes, edges, features, *plugin]))
    wish = Wish(dataset, method, variant, shift, ensemble)
    with registry.scope():
        registry.load_files(plugin)
        if holds_model(run):
            for flag in (flag for flag, value in asdict(wish).items() if value):
                hint = " To name the graph to score, use --on." * (flag == "dataset")
                raise InputError(f"--{flag} picks a study of a run, and {run} is one model.{hint}")
            model = load_model(run)
        elif any((on, nodes, edges, id_column, features, label, embeddings)):
            model = open_run(run).model(**asdict(wish))
        else:  # the stored logits answer this without any weights
            chosen = Chosen.of(RunFolder(open_run(run).path), wish)
            say(f"Predicting with {chosen.label}.")
            write_table(chosen.table(), out)
            return
    table = (model.embed if embeddings else model.predict)(
        on,
        nodes=nodes,
        edges=edges,
        id=id_column,
        features=features,
        label=label,
        source=source,
        target=target,
        sep=sep,
        decimal=decimal,
    )
    write_table(table, out)
