"""The driver's own time for a trial, early and late in a study: python -m benchmarks.engine

Nothing is trained. A trial is chosen, proposed, judged at each rung, and written to the journal
and to TensorBoard's files. Its scores are made up from its settings.
"""

import argparse
import gc
import io
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, redirect_stderr
from itertools import islice
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmarks.searches import study_on
from hgss_tune.estimators.training import Epoch
from hgss_tune.execution.jobs import Job, Report
from hgss_tune.settings import WIDTH
from hgss_tune.storage.runs.folder import RunFolder
from hgss_tune.storage.runs.journal import Journal
from hgss_tune.storage.runs.record import Study
from hgss_tune.tuning.trials import TrialSource

# Each figure is a mean, as TPE and the cheaper nudges take turns and trials differ in length.
STARTS, WINDOW = (10, 280, 1000), 20


def reports(job: Job) -> Iterator[Report]:
    draw = random.Random(job.seed)
    level = 80 - 100 * abs(float(job.values["optim.lr"]) - 0.005) + draw.gauss(0, 1)
    work = 1e6 * float(job.values.get(WIDTH, 64))
    for number in (*job.rungs, job.epochs):
        epoch = Epoch(number, {"validation": level - 50 / number}, 0.0)
        last = number == job.epochs
        yield Report([epoch], epoch, number, epoch_work=work, ending="complete" if last else None)


def milliseconds(study: Study, seed: int) -> Iterator[float]:
    """Of processor time, for each trial."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(Path(scratch))
        with closing(Journal(folder.journal_file)) as journal:
            source = TrialSource(folder, journal, [study], seed)
            while True:
                began = time.process_time()
                job = source.take(source.waiting()[0])
                source.starting(job)
                for report in reports(job):
                    if source.reported(job, report):
                        report.ending = "pruned"
                        break
                source.ended(job, report)
                yield 1000 * (time.process_time() - began)


def measure(study: Study, seed: int) -> np.ndarray:
    """One search for each start. They take turns, so that a busy machine slows them alike."""
    searches = [milliseconds(study, seed) for _ in STARTS]
    for search, start in zip(searches, STARTS, strict=True):
        list(islice(search, start))
    gc.collect()  # or a rare full collection would fall to one of them by chance
    return np.mean([[next(search) for search in searches] for _ in range(WINDOW)], axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["erm", "hei", "erm@auto"])
    parser.add_argument("--seeds", type=int, default=3)
    flags = parser.parse_args()
    rows = []
    for method in flags.methods:
        study = study_on("demo", method)
        with redirect_stderr(io.StringIO()):
            means = np.mean([measure(study, seed) for seed in range(flags.seeds)], axis=0)
        rows.append([method, *means, means[-1] / means[0]])
    columns = ["ms from trial", *map(str, STARTS), "last / first"]
    print(tabulate(rows, columns, floatfmt=".2f"))


if __name__ == "__main__":
    main()
