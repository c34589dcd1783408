"""One search on two nodes, hit at random times, must end with exactly its budget of trials.

The blows: SIGKILL, SIGTERM or SIGINT to the driver, SIGKILL to a trial's process, and the loss of
the worker node. The run folder moves whenever the driver is down. It needs a network namespace
with loopback alone.
"""

import argparse
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.commands import distinct_count, finished_trials, sleeping_search
from benchmarks.local_cluster import LocalCluster, wait_until
from hgss_tune.storage.runs.journal import Trial

BLOWS = ("SIGKILL", "SIGTERM", "SIGINT", "trial", "node")
ENDLESS = 100_000


class Soak:
    def __init__(self, folder: Path, cluster: LocalCluster) -> None:
        self.cluster, self.run, self.trace = cluster, folder / "run", folder / "trace"
        self.log = folder / "log"
        self.kept: dict[tuple[str, int], Trial] = {}
        self.slowest_stop = 0.0
        cluster.add_node()
        cluster.add_node()
        self.driver = self.launch(ENDLESS)

    def launch(self, trials: int) -> subprocess.Popen[bytes]:
        command = sleeping_search(self.run, trials, 1, self.trace)
        flags = ["--address", self.cluster.address, "--device", "cpu", "--gpus", "4"]
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [*command, *flags], env=self.cluster.environment, stdout=log, stderr=log
            )

    def check_kept(self) -> None:
        trials = finished_trials(self.run)
        assert trials.items() >= self.kept.items(), "a finished trial was lost or changed"
        self.kept = trials

    def wait_for_a_trial(self) -> None:
        def progressed() -> bool:
            assert self.driver.poll() is None, self.log.read_text()[-3000:]
            return len(finished_trials(self.run)) > len(self.kept)

        wait_until(progressed, "a trial")

    def strike(self, blow: str) -> None:
        if blow == "trial":
            with suppress(ProcessLookupError):
                os.kill(self.worker_ids()[-1], signal.SIGKILL)
        elif blow == "node":
            self.cluster.kill(self.cluster.nodes[-1])
            self.cluster.add_node()
        else:
            number, sent = signal.Signals[blow], time.monotonic()
            self.driver.send_signal(number)
            assert self.driver.wait(20) == (-number if blow == "SIGKILL" else 128 + number)
            self.slowest_stop = max(self.slowest_stop, time.monotonic() - sent)
            self.run = self.run.rename(self.run.with_name(f"{self.run.name}+"))

    def worker_ids(self) -> list[int]:
        return [int(line.split()[0]) for line in self.trace.read_text().splitlines()]


def soak(blows: int, seed: int, folder: Path, cluster: LocalCluster) -> None:
    rng, search = random.Random(seed), Soak(folder, cluster)
    plan = rng.sample(BLOWS * blows, blows)
    try:
        for blow in [*plan, "SIGTERM"]:
            search.wait_for_a_trial()
            time.sleep(rng.uniform(0, 3))
            search.check_kept()
            search.strike(blow)
            search.check_kept()
            if search.driver.poll() is not None:
                search.driver = search.launch(ENDLESS)
        search.driver.kill()  # while it starts up
        search.driver.wait()
        budget = len(finished_trials(search.run)) + 20
        search.driver = search.launch(budget)
        assert search.driver.wait() == 0, search.log.read_text()[-3000:]
    finally:
        search.driver.kill()
    search.check_kept()
    assert distinct_count(search.kept) == len(search.kept) == budget
    wait_until(lambda: not any(map(_is_running, search.worker_ids())), "workers to end", 30)
    states = Counter(trial.state for trial in search.kept.values())
    print(f"Blows: {dict(Counter(plan))}. The slowest stop took {search.slowest_stop:.1f} s.")
    print(f"{budget} distinct trials of {budget}, {dict(states)}; none lost, no worker left.")


def _is_running(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blows", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, LocalCluster(gpus_per_node=2) as cluster:
        soak(flags.blows, flags.seed, Path(folder), cluster)


if __name__ == "__main__":
    main()
