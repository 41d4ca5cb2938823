import os
import subprocess
import sys
from pathlib import Path

# The script first verifies that bounds checking is enabled in the decoder's intrinsics.
SCRIPT = """
import numba, numpy as np, pytest
from sammi.jpeg.intrinsics import load_word
from testkit.jpeg_fuzzer import run_fuzzer

with pytest.raises(IndexError):
    numba.njit(lambda data: load_word(data, 1))(np.zeros(8, np.uint8))
assert 100 < run_fuzzer(4000) < 2000
"""


def test_corrupted_frames_cause_no_crash_or_out_of_bounds_access():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    subprocess.run([sys.executable, "-c", SCRIPT], env=environment, cwd=Path(__file__).parents[2], check=True)
