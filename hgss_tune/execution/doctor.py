"""`hgss-tune doctor`: this machine or every node of a cluster, and the folders of the driver."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from textwrap import indent

from hgss_tune.datasets.cache import cache_dir, data_dir
from hgss_tune.errors import InputError
from hgss_tune.execution.hardware import Resources
from hgss_tune.execution.health import Finding, folder_findings, node_findings
from hgss_tune.execution.ray.executor import RayExecutor


def examine(resources: Resources, run_folder: Path) -> list[Finding]:
    use_gpus, found = resources.allows_gpus, []
    with closing(RayExecutor(resources)) as executor:
        try:
            found += executor.findings(use_gpus) if resources.address else node_findings(use_gpus)
            found.append(Finding("resources", "ok", f"a search would use {executor.hardware}"))
        except InputError as error:
            cause, _, remedy = str(error).partition(". ")
            found.append(
                Finding("resources", "error", cause, remedy or "Mend that, and try again.")
            )
    found += folder_findings("run", run_folder, "--out")
    flag = "--data-dir or HGSS_DATA_DIR"
    data = folder_findings("data", data_dir(), flag)
    if data_dir() == cache_dir():
        found += data
    else:  # a search on a stored graph only reads the data folder
        found += [own._replace(status="warning") if own.status == "error" else own for own in data]
        found += folder_findings("cache", cache_dir(), flag)
    return [own._replace(node=own.node or socket.gethostname()) for own in found]


def is_healthy(findings: Sequence[Finding]) -> bool:
    return all(own.status != "error" for own in findings)


def lines(findings: Sequence[Finding]) -> Iterator[str]:
    for node, own in groupby(findings, lambda finding: finding.node):
        yield node
        for finding in own:
            yield f"  {finding.status:8}{finding.check}: {finding.detail}"
            if finding.remedy:
                yield indent(finding.remedy, " " * 10)
    yield "Ready to search." if is_healthy(findings) else "Not ready: see the remedies above."
