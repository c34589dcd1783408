"""Keeps glibc from handing an epoch's temporaries back to the system.

By default each large tensor is unmapped when it is freed, and the next epoch pays a page fault for
every 4 KB of it again. The setting holds for the whole process and cannot be read back, so only the
commands and the workers make it. Other C libraries are left as they are.
"""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h
_keeping = False


def keep_freed_memory() -> None:
    """From now on, this process reuses the memory that it frees."""
    global _keeping
    if _GLIBC:
        _keeping = True
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, -1)


def return_freed_memory() -> None:
    """Hand back what has been kept, so that one wide trial does not burden those after it."""
    if _GLIBC and _keeping:
        _GLIBC.malloc_trim(0)
