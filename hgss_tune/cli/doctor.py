"""`hgss-tune doctor`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hgss_tune.cli import options


def doctor(
    context: typer.Context,
    out: Annotated[Path, Option(metavar="DIR", help="The run folder to check.")] = Path("runs"),
    as_json: options.Json = False,
    data_dir: options.DataDir = None,
    executor: options.Executor = "ray",
    gpus: options.Gpus = None,
    gpus_per_trial: options.GpusPerTrial = None,
    cpus: options.Cpus = None,
    device: options.Device = "auto",
    device_memory: options.DeviceMemory = None,
    address: options.Address = None,
) -> None:
    """Check that a search can run on this machine, or on every node of a cluster."""
    from hgss_tune.execution.doctor import examine, is_healthy, lines
    from hgss_tune.execution.hardware import Resources

    findings = examine(Resources.asked(options.resources(context)), out)
    if as_json:
        listed = [own._asdict() for own in findings]
        print(json.dumps({"ok": is_healthy(findings), "findings": listed}, indent=1))
    else:
        print(*lines(findings), sep="\n")
    raise typer.Exit(0 if is_healthy(findings) else 1)
