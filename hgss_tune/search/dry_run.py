"""What a search would do, in text."""

from collections.abc import Iterator

from hgss_tune.execution.hardware import GB, Resources, assumed_hardware
from hgss_tune.execution.workers import dataset_shares
from hgss_tune.search.driver import Search


def describe(search: Search, resources: Resources) -> Iterator[str]:
    hardware = assumed_hardware(resources)
    studies = search.studies(search.stored(), hardware)
    for study in studies:
        yield f"{study.key}: {study.budget} trials of at most {study.epochs} epochs"
        yield f"  memory per trial: up to {study.peak_bytes / GB:.3g} GB"
        for key, value in study.start.items():
            allowed = study.ranges.get(key)
            searched = allowed is not None and allowed.size > 1
            yield f"  {key}: {allowed}; first {value}" if searched else f"  {key}: {value}"
        yield ""
    assumed = " (assumed: a dry run does not join the cluster)" if resources.address else ""
    yield f"Packing on {hardware}{assumed}:"
    for name, share in dataset_shares(studies, search.datasets, hardware, resources).items():
        yield f"  {name}: {share}"
    yield f"Run folder: {search.folder.path}"
