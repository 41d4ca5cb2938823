"""Repairs and diagnoses the files of the Redis servers that `sammi up` starts."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

LOW_DISK_BYTES = 32 << 20  # below this a write can fail: Redis truncates a partial write, so some space stays free
_CHUNK_BYTES = 1 << 20
_LOG_TAIL_BYTES = 4096


def truncate_zero_tail(directory: Path) -> None:
    """Removes trailing zero bytes from the incremental append-only files of the stopped server in `directory`.

    A power cut can extend a file without writing its data, and Redis refuses to load the zeros. Every complete command
    ends with a newline, so no acknowledged write is removed. Redis itself discards an incomplete last command.
    """
    for path in directory.glob("appendonlydir/*.incr.aof"):
        with path.open("r+b") as file:
            size = end = path.stat().st_size
            while end:
                start = file.seek(max(end - _CHUNK_BYTES, 0))
                end = start + len(file.read(end - start).rstrip(b"\0"))
                if end > start:
                    break
            if end < size:
                file.truncate(end)
                print(f"removed {size - end} trailing zero bytes from {path}", file=sys.stderr, flush=True)


def diagnose_failure(log_file: Path) -> str:
    """Returns the likely cause for which the server that logs to `log_file` has exited, or "" if none is known."""
    with suppress(OSError):
        free_bytes = shutil.disk_usage(log_file.parent).free
        if free_bytes < LOW_DISK_BYTES:  # the server could not log this cause
            return f"the disk that holds {log_file.parent} is full ({free_bytes >> 10} KiB free)"
        with log_file.open("rb") as file:
            file.seek(max(log_file.stat().st_size - _LOG_TAIL_BYTES, 0))
            lines = file.read().decode(errors="replace").splitlines()
        messages = [line.partition(" # ")[2] for line in lines[-2:] if " # " in line]
        return f"{log_file} ends with: {' / '.join(messages)}" if messages else ""
    return ""
