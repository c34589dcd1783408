"""Driving the real commands from outside, for tests and benchmarks."""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from hgss_tune.storage.runs.folder import RunFolder
from hgss_tune.storage.runs.journal import Trial, read_trials, spent

ROOT = Path(__file__).resolve().parents[1]
HGSS_TUNE = [sys.executable, "-m", "hgss_tune"]
# A child starts with the peak of the process that forks it, so a small one stands between.
_WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
TUNE = [sys.executable, str(ROOT / "launch" / "tune.py")]


def timed(command: list[str]) -> tuple[float, str]:
    """Its seconds by the clock, and its output."""
    started = time.perf_counter()
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - started, done.stdout


def measured(command: Sequence[object]) -> tuple[float, int]:
    """Its seconds by the clock, and its peak resident bytes."""
    seconds, peak = timed([sys.executable, "-c", _WATCHER, *map(str, command)])
    return seconds, int(peak) * (1 if sys.platform == "darwin" else 1024)


def family_cost(command: subprocess.Popen[bytes], folder: Path) -> tuple[float, int]:
    """Seconds until it ends, and the peak of its descendants and of all that work in `folder`.

    Memory is the proportional set size, so that shared pages count once.
    """
    started, peak = time.perf_counter(), 0
    while command.poll() is None:
        family: set[psutil.Process] = set()
        for process in psutil.process_iter(["cwd"]):
            with suppress(psutil.Error):
                if process.pid == command.pid or process.info["cwd"] == str(folder):
                    family |= {process, *process.children(recursive=True)}
        total = 0
        for process in family:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        peak = max(peak, total)
        time.sleep(2)
    return time.perf_counter() - started, peak


def sleeping_search(run: Path, trials: int, seconds: float, trace: Path | None = None) -> list[str]:
    """A search on `demo` whose trials sleep for that long, in two epochs."""
    return [
        *TUNE,
        *("--plugin", str(ROOT / "benchmarks" / "sleeper.py"), "--method", "sleeper"),
        *("--set", f"method.seconds={seconds / 2}", "--set", f"method.trace={trace or ''}"),
        *("--epochs", "2", "--trials", str(trials), "--out", str(run)),
    ]


def finished_trials(run: Path) -> dict[tuple[str, int], Trial]:
    """By study name and trial number."""
    folder = RunFolder(run)
    studies = read_trials(folder, folder.read().studies) if folder.exists() else {}
    return {(key.name, t.number): t for key, trials in studies.items() for t in spent(trials)}


def distinct_count(trials: dict[tuple[str, int], Trial]) -> int:
    return len({(study, *sorted(trial.values.items())) for (study, _), trial in trials.items()})
