import platform
import subprocess
import sys

import pytest

from hgss_tune.estimators import allocator

SCRIPT = """
import psutil, runpy, sys
allocator = runpy.run_path(sys.argv[1])
def after_freeing_100_mb():
    len(b"x" * 10**8)
    return psutil.Process().memory_info().rss
default = after_freeing_100_mb()
allocator["keep_freed_memory"]()
kept = after_freeing_100_mb()
allocator["return_freed_memory"]()
print(kept - default, psutil.Process().memory_info().rss - default)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_freed_memory_is_kept_until_it_is_returned():
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, allocator.__file__])
    kept, left = map(int, output.split())
    assert kept > 9e7 and left < 1e7
