"""Shortens the start-up of a command that imports the detector."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def reduce_import_cost() -> Iterator[None]:
    """Wrap the first import of NumPy and Numba. It saves about a third of the CPU time of a short run."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Each idle thread would busy-wait for 0.1 s.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # excludes the imported objects from every later collection, including the one at exit
        gc.enable()
