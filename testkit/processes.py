"""Child processes that end with a `with` block, and their resource usage."""

import subprocess
from contextlib import contextmanager


@contextmanager
def run_process(command, **popen_options):
    """Yield the `Popen` of `command`, in text mode. Terminate it and wait for it on exit."""
    with subprocess.Popen(command, text=True, **popen_options) as process:
        try:
            yield process
        finally:
            process.terminate()


def get_cpu_seconds(process):
    """Return the user and system CPU time of a `psutil.Process`, without that of its children."""
    times = process.cpu_times()
    return times.user + times.system
