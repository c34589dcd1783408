"""`hgss-tune search`, which is also `python launch/tune.py`."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Option

from hgss_tune.cli import options
from hgss_tune.cli.running import resume_advice
from hgss_tune.cli.stopping import stoppable
from hgss_tune.errors import say
from hgss_tune.estimators.allocator import keep_freed_memory
from hgss_tune.keywords import as_seconds, one_or_many


def search(
    context: Context,
    dataset: Annotated[
        str | None,
        Option(metavar="A,B", help="Catalogue names, imported names or .npz paths. Default: demo."),
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="METHOD or METHOD@BACKBONE. Default: erm,hei,inpl, and erm on their backbones.",
        ),
    ] = None,
    backbone: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help=f"For each method that pins none; auto searches it. {options.DEFAULT_BACKBONE}",
        ),
    ] = None,
    shift: Annotated[
        str | None,
        Option(metavar="A,B", help=options.SHIFTS),
    ] = None,
    metric: options.MetricFlag = None,
    trials: Annotated[
        int | None,
        options.number(
            int, 1, help="Per study; raise it to extend a run. Default: 100; fewer on demo."
        ),
    ] = None,
    epochs: options.Epochs = None,
    space: Annotated[
        Path | None, Option(metavar="FILE", help="Your ranges (TOML), over the built-in ones.")
    ] = None,
    fixed: options.SetFlag = None,
    protocol: Annotated[
        Literal["shared", "nested"] | None,
        Option(help="shared (default) searches on split 0; nested, on each final split."),
    ] = None,
    seeds: Annotated[
        int | None,
        options.number(
            int, 1, help="Final runs per study; nested searches a split for each. Default: 5."
        ),
    ] = None,
    study: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="A saved set of these flags, which others override."),
    ] = None,
    warm_start: Annotated[
        Path | None,
        Option(metavar="RUN", help="Open new studies with that run's best on other graphs."),
    ] = None,
    plugin: options.Plugins = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder. Default: runs/<datasets>.")
    ] = None,
    seed: Annotated[
        int | None, options.number(int, 0, help="Of the whole search. Default: 0.")
    ] = None,
    time_budget: Annotated[
        str | None, Option(metavar="2h", help="Stop after this long, such as 90s, 30m or 1h30m.")
    ] = None,
    widen: Annotated[
        bool, Option("--widen", help="Take larger ranges or more epochs into an existing run.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the plan and its cost, without a download, and end.")
    ] = False,
    summarize: Annotated[
        bool, Option("--summarize", help="Then make the final runs and the report.")
    ] = False,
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
    """Tune each method on each dataset. The same command again resumes."""
    resources = options.resources(context)
    seconds = as_seconds(time_budget) if time_budget else None
    with stoppable(resume_advice(), seconds), _advice_with_own_flags(context):
        from hgss_tune import api
        from hgss_tune.storage.runs.folder import RunFolder
        from hgss_tune.storage.runs.status import Status

        if executor == "inline":
            keep_freed_memory()
        run = api.search(
            dataset,
            method=method,
            backbone=backbone,
            shift=shift,
            metric=metric,
            trials=trials,
            epochs=epochs,
            space=space,
            set=fixed,
            protocol=protocol,
            seeds=seeds,
            study=study,
            warm_start=warm_start,
            plugin=plugin,
            out=out,
            seed=seed,
            time_budget=time_budget or None,
            widen=widen,
            dry_run=dry_run,
            against=against,
            margin=margin,
            ensemble=ensemble,
            **resources,
        )
    if dry_run:
        return
    print(Status.of(RunFolder(run.path)).text(), flush=True)
    if summarize:
        with stoppable(resume_advice()):
            results = run.summarize()
        results.show()
    else:
        flags = {"against": against, "margin": margin, "ensemble": ensemble or None}
        command = summarize_command(run.path, {**flags, **resources, "data_dir": data_dir})
        say(f"\nNext: {command}")


@contextmanager
def _advice_with_own_flags(context: Context) -> Iterator[None]:
    from hgss_tune.execution.hardware import NoGpuHere

    try:
        yield
    except NoGpuHere as error:
        words = []
        for flag in context.command.params:
            given = context.params[str(flag.name)]
            if flag.name != "gpus" and given != flag.default:
                for value in one_or_many(given):
                    words += [flag.opts[0], *([] if value is True else [str(value)])]
        raise NoGpuHere(error.gpus, shlex.join(words)) from None


def summarize_command(run: Path, flags: Mapping[str, object]) -> str:
    """With those of the search's flags that were given."""
    words = ["python", "-m", "analysis.summarize", str(run)]
    for name, value in flags.items():
        if value is not None and (name, value) not in (("device", "auto"), ("executor", "ray")):
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return shlex.join(words)
