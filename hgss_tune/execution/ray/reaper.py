"""Clears up after a driver that was killed outright.

Two of Ray's agents outlive such a driver by a minute, and its scratch folder would stay for good.
"""

import os
import select
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def reaping(scratch: str) -> Iterator[None]:
    """If this process dies inside the block, its descendants and `scratch` go with it."""
    command = [sys.executable, "-P", __file__, str(os.getpid()), scratch]
    # In a session of its own, out of reach of Ctrl-C.
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as reaper:
        try:
            yield
        finally:
            reaper.kill()


def _reap(driver_id: int, scratch: str) -> None:
    myself = psutil.Process()
    descendants: set[psutil.Process] = set()
    # Orphans cannot be traced back, so they are noted in time. The pipe closes with the driver.
    with suppress(psutil.NoSuchProcess):
        driver = psutil.Process(driver_id)
        while not select.select([sys.stdin], [], [], 0.5)[0]:
            descendants.update(driver.children(recursive=True))
    for process in descendants - {myself}:
        with suppress(psutil.NoSuchProcess):  # also raised when its id has been reused
            process.kill()
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _reap(int(sys.argv[1]), sys.argv[2])
