"""The executor that trains in the calling process, one job after another."""

import math
import time
from contextlib import closing

from hgss_tune.execution.dispatch import Dispatcher
from hgss_tune.execution.hardware import Resources, local_hardware
from hgss_tune.execution.jobs import JobSource, Workload
from hgss_tune.execution.trainer import Trainer


class InlineExecutor:
    def __init__(self, resources: Resources) -> None:
        self.hardware = local_hardware(resources)

    def run(self, source: JobSource, workload: Workload, deadline: float = math.inf) -> None:
        dispatcher = Dispatcher(source, workload.shares, self.hardware.gpus)
        data = workload.graphs.__getitem__, workload.supervisions.__getitem__
        trainer = Trainer(*data, self.hardware.device, worker="inline")
        while time.monotonic() < deadline and (attempt := dispatcher.next_attempt()):
            dispatcher.placed(attempt)
            with closing(trainer.train(attempt.job, attempt.share.threads)) as reports:
                for report in reports:
                    if dispatcher.reported(attempt, report) or time.monotonic() > deadline:
                        break

    def close(self) -> None:
        pass
