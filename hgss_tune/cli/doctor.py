"""`hgss-tune doctor`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from hgss_tune.cli import options
from hgss_tune.execution.resources import Resources
from hgss_tune.keywords import taking


@taking(*options.RESOURCES)
def doctor(
    out: Annotated[Path, Option(metavar="DIR", help="The run folder to check.")] = Path("runs"),
    as_json: options.Json = False,
    data_dir: options.DataDir = None,
    **flags: Any,
) -> None:
    """Check that a search can run on this machine, or on every node of a cluster."""
    from hgss_tune.execution.doctor import examine, is_healthy, lines

    findings = examine(Resources.asked(flags), out)
    if as_json:
        listed = [own._asdict() for own in findings]
        print(json.dumps({"ok": is_healthy(findings), "findings": listed}, indent=1))
    else:
        print(*lines(findings), sep="\n")
    raise typer.Exit(0 if is_healthy(findings) else 1)
