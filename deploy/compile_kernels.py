"""Populates Numba's cache, so that processes started together do not each compile the same kernels.

It covers the default method, or with --all every method.
"""

import sys
from typing import get_args

import av

from sammi.config.detection import DetectorSettings, MethodName
from sammi.sources.jpeg_encoder import JpegEncoder
from sammi.warm_up import warm_up, warm_up_tracker

if __name__ == "__main__":
    for method in get_args(MethodName) if "--all" in sys.argv else [DetectorSettings().method]:
        warm_up(method)
    warm_up_tracker()
    JpegEncoder().encode(av.VideoFrame(64, 64), scale=2)
