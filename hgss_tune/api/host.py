"""A call leaves the program that made it as it was."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hgss_tune.datasets import cache
from hgss_tune.plugins import registry


@contextmanager
def one_call(data_dir: Path | None) -> Iterator[None]:
    """Neither its plugins nor its cache outlast a call."""
    drawn = random.getstate()  # some libraries draw from it as they are imported
    try:
        with registry.scope(), cache.located_at(data_dir):
            yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note("Finished work is saved. To resume, make the same call again.")
        raise
    finally:
        random.setstate(drawn)
