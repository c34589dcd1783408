"""The workers of one command: Ray starts only once they are needed."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property

from hgss_tune.data.dataset import Dataset
from hgss_tune.execution.hardware import Hardware, Resources, local_hardware
from hgss_tune.execution.jobs import JobSource, TaskKey
from hgss_tune.execution.packing import Share, share_for
from hgss_tune.execution.progress import Progress
from hgss_tune.execution.ray.cluster import connect
from hgss_tune.runs.record import RunRecord, Study
from hgss_tune.training.memory import graph_bytes


class Workers(ExitStack):
    """A context manager, which leaves Ray at its end."""

    def __init__(self, resources: Resources) -> None:
        super().__init__()
        self.resources = resources

    @cached_property
    def hardware(self) -> Hardware:
        """Only a cluster has to be joined to be known."""
        if self.resources.address:
            return self.enter_context(connect(self.resources))
        return local_hardware(self.resources)

    def run(
        self,
        source: JobSource,
        progress: Progress,
        record: RunRecord,
        studies: Sequence[Study],
        datasets: Mapping[str, Dataset],
        tasks: Iterable[TaskKey],
    ) -> None:
        """Run the source's jobs, which come from `studies` and train on `tasks`."""
        hardware = self.hardware
        shares = dataset_shares(studies, datasets, hardware, self.resources)
        graphs = {name: datasets[name].graph for name in shares}
        supervisions = {
            task: datasets[task.dataset].supervision(
                task.split, task.shift, record.datasets[task.dataset].metric
            )
            for task in tasks
        }
        print(f"Starting workers: {hardware}.", file=sys.stderr)
        with ExitStack() as stack:
            if not self.resources.address:
                labels = sum(16 * graphs[task.dataset].num_nodes for task in supervisions)
                size = labels + sum(map(graph_bytes, graphs.values()))
                stack.enter_context(connect(self.resources, size))
            from hgss_tune.execution.ray.pool import run_jobs

            with progress.shown():
                run_jobs(source, graphs, supervisions, shares, hardware)


def dataset_shares(
    studies: Sequence[Study],
    datasets: Mapping[str, Dataset],
    hardware: Hardware,
    resources: Resources,
) -> dict[str, Share]:
    by_dataset: dict[str, list[Study]] = {}
    for study in studies:
        by_dataset.setdefault(study.key.dataset, []).append(study)
    return {
        name: share_for(own, datasets[name], hardware, resources.gpus_per_trial)
        for name, own in by_dataset.items()
    }
