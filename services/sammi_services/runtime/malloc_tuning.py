"""Tunes glibc's allocator for services that allocate and free megabytes per tick. Other allocators are not changed."""

import asyncio
import ctypes
import platform

TRIM_INTERVAL_SECONDS = 10  # shorter returns memory sooner, and causes more page faults
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from malloc.h

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def retain_freed_memory() -> None:
    """Stop glibc from returning each batch's memory, which the next batch would page-fault in again.

    Call it before any thread starts.
    """
    if _glibc:
        _glibc.mallopt(_TRIM_THRESHOLD, 32 << 20)
        _glibc.mallopt(_MMAP_THRESHOLD, 16 << 20)
        _glibc.mallopt(_ARENA_MAX, 1)


def trim_heap_periodically() -> None:
    """Return free heap memory to the system, now and every `TRIM_INTERVAL_SECONDS`."""
    if _glibc:
        _glibc.malloc_trim(0)
        asyncio.get_running_loop().call_later(TRIM_INTERVAL_SECONDS, trim_heap_periodically)
