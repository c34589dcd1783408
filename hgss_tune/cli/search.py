"""`hgss-tune search`, which is also `python launch/tune.py`."""

import re
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from hgss_tune.cli import options
from hgss_tune.cli.handover import become, summarize_arguments
from hgss_tune.cli.running import resume_advice
from hgss_tune.errors import InputError
from hgss_tune.execution.stopping import Stopped, stoppable

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def search(
    dataset: Annotated[
        str | None,
        Option(metavar="A,B", help="Catalogue names, imported names or .npz paths. Default: demo."),
    ] = None,
    method: Annotated[
        str | None,
        Option(metavar="A,B", help="METHOD or METHOD@BACKBONE. Default: erm,hei,erm@anp,inpl."),
    ] = None,
    backbone: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="For each method that pins none; auto searches it. Default: linkx; mlp on demo.",
        ),
    ] = None,
    shift: Annotated[
        str | None,
        Option(metavar="A,B", help="none (default), hom-high, hom-low, degree-low, degree-high."),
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
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the studies, ranges, memory and packing, and end.")
    ] = False,
    summarize: Annotated[
        bool, Option("--summarize", help="Then make the final runs and the report.")
    ] = False,
    data_dir: options.DataDir = None,
    gpus: options.Gpus = None,
    gpus_per_trial: options.GpusPerTrial = None,
    cpus: options.Cpus = None,
    device: options.Device = "auto",
    device_memory: options.DeviceMemory = None,
    address: options.Address = None,
) -> None:
    """Tune each method on each dataset. The same command again resumes."""
    planned = None
    try:
        with stoppable(resume_advice(), _duration(time_budget) if time_budget else None):
            from hgss_tune.execution.hardware import Resources, assumed_hardware, local_hardware
            from hgss_tune.runs.status import status
            from hgss_tune.search.driver import Order, Search
            from hgss_tune.search.dry_run import describe
            from hgss_tune.search.request import make_request
            from hgss_tune.spaces import overrides
            from hgss_tune.toml_files import read_toml

            resources = Resources(gpus, gpus_per_trial, cpus, device, device_memory, address)
            if not address:  # refuses too many GPUs before any download
                (assumed_hardware if dry_run else local_hardware)(resources)
            lists = {"dataset": dataset, "method": method, "backbone": backbone, "shift": shift}
            flags = {"metric": metric, "protocol": protocol, "trials": trials, "epochs": epochs}
            flags |= {"seed": seed, "seeds": seeds}
            request = make_request(study, flags | {k: _listed(k, v) for k, v in lists.items()})
            written = overrides.from_table(read_toml(space), space) if space else []
            written += overrides.from_flags(fixed or [])
            planned = Search(Order(request, written, out, plugin or [], warm_start))
            if dry_run:
                print(*describe(planned, resources), sep="\n")
                return
            planned.run(resources)
    except Stopped as stop:
        if stop.exit_code or not summarize or planned is None or not planned.folder.exists():
            raise

    print(status(planned.folder), flush=True)
    command = summarize_arguments(planned.folder.path, {**asdict(resources), "data_dir": data_dir})
    if summarize:
        become(command)
    print(f"\nNext: {shlex.join(['python', *command])}", file=sys.stderr)


def _listed(flag: str, text: str | None) -> list[str] | None:
    if text is None:
        return None
    names = [name.strip() for name in text.split(",") if name.strip()]
    if not names:
        raise InputError(f"--{flag} is empty. Give names with commas between them.")
    return names


def _duration(text: str) -> float:
    part = r"(\d+(?:\.\d+)?)([smhd])"
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))
    if not re.fullmatch(f"(?:{part})+", text) or not 0 < seconds <= 365 * _SECONDS["d"]:
        raise InputError(f"--time-budget cannot be {text!r}. Accepted: 90s, 30m, 1h30m, 2d.")
    return seconds
