"""How busy a search keeps its workers, measured on the real command.

sleep:    trials that sleep 2 s, from four studies, on 8 logical GPUs
ceiling:  trials that take no time, which leaves the driver as the limit
training: the default four studies on squirrel-filtered, on all cores
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.commands import TUNE, finished_trials, sleeping_search
from hgss_tune.execution.machine import this_node
from hgss_tune.storage.runs.journal import Trial

SLEEP_SECONDS = 2
FOUR_STUDIES = ["--backbone", "mlp,linkx,anp,gcn"]


def search(command: Callable[[Path], list[str]]) -> list[Trial]:
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        subprocess.run(command(run), check=True, capture_output=True)
        return list(finished_trials(run).values())


def steady_window(trials: Sequence[Trial], workers: int) -> tuple[float, float]:
    """From when every worker has finished a trial until the last trial starts."""
    firsts: dict[str, float] = {}
    for trial in sorted(trials, key=lambda trial: trial.ended_at):
        firsts.setdefault(trial.worker, trial.ended_at)
    ends = sorted(trial.ended_at for trial in trials)
    last_start = max(trial.ended_at - trial.seconds for trial in trials)
    return max(*firsts.values(), ends[workers - 1]), last_start


def training_share(trials: Sequence[Trial], workers: int) -> float:
    """Of the workers' time in the steady window, the part that went into epochs."""
    start, end = steady_window(trials, workers)
    inside = sum(
        max(min(t.ended_at, end) - max(t.ended_at - t.seconds, start), 0)
        * (t.training_seconds / t.seconds)
        for t in trials
    )
    return inside / (workers * (end - start))


def sleep() -> None:
    slots = ["--gpus", "8", "--device", "cpu"]
    trials = search(lambda run: [*sleeping_search(run, 50, SLEEP_SECONDS), *FOUR_STUDIES, *slots])
    print(f"8 logical GPUs, {len(trials)} sleeping trials: {training_share(trials, 8):.1%} busy")


def ceiling() -> None:
    slots = ["--gpus", "4", "--device", "cpu"]
    trials = search(lambda run: [*sleeping_search(run, 100, 0), *FOUR_STUDIES, *slots])
    start, end = steady_window(trials, 4)
    rate = sum(start < trial.ended_at <= end for trial in trials) / (end - start)
    print(f"The driver's ceiling: {rate:.1f} trials a second")
    for seconds in (SLEEP_SECONDS, 20):
        print(f"  enough for {rate * seconds:.0f} GPUs with one trial of {seconds} s on each")


def training() -> None:
    flags = ["--dataset", "squirrel-filtered", "--trials", "12", "--gpus", "0"]
    trials, cores = search(lambda run: [*TUNE, *flags, "--out", str(run)]), this_node().cpus
    print(f"squirrel-filtered, {cores} workers: {training_share(trials, cores):.1%} in training")


def main() -> None:
    parts = {part.__name__: part for part in (sleep, ceiling, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
