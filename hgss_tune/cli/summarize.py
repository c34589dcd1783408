"""`python -m analysis.summarize`, which is also `hgss-summarize`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from hgss_tune.cli import options
from hgss_tune.cli.running import new_app, resume_advice, run
from hgss_tune.cli.stopping import stoppable
from hgss_tune.errors import InputError, say
from hgss_tune.estimators.allocator import keep_freed_memory

app = new_app()


@app.command()
def summarize(
    context: Context,
    runs: Annotated[
        list[Path] | None, Argument(help="Run folders. Default: the latest under runs/.")
    ] = None,
    seeds: Annotated[
        int | None,
        options.number(
            int, 1, 1000, help="Final runs per study. Default: the search's, which is 5."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="For the report; needed for several runs. Default: RUN/report."),
    ] = None,
    against: options.Against = None,
    margin: options.Margin = None,
    ensemble: options.Ensemble = False,
    data_dir: options.DataDir = None,
    executor: options.Executor = "ray",
    gpus: options.Gpus = None,
    gpus_per_trial: options.GpusPerTrial = None,
    cpus: options.Cpus = None,
    device: options.Device = "auto",
    device_memory: options.DeviceMemory = None,
    address: options.Address = None,
) -> None:
    """Choose each study's configuration, train it with several seeds, and write the report."""
    with stoppable(resume_advice()):
        from hgss_tune.api import open_run

        if executor == "inline":
            keep_freed_memory()
        others = runs[1:] if runs else []
        if others and out is None:
            raise InputError("Several runs make one report. Say where with --out DIR.")
        opened = open_run(runs[0] if runs else None)
        if not runs:
            say(f"Summarizing the latest run, {opened.path}.")
        results = opened.summarize(
            *others,
            seeds=seeds,
            out=out,
            against=against,
            margin=margin,
            ensemble=ensemble,
            **options.resources(context),
        )
    results.show()


def main() -> None:
    run(app)
