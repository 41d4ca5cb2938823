"""Runs the kernels with Numba's bounds checks enabled, on extreme frame sizes and objects at every border."""

import os
import subprocess
import sys

import av
import numpy as np
from PIL import Image

from sammi import Detector
from sammi.frames.reader import read_frame
from sammi.synthetic import Box, Infrared, Light, Noise, Scene, Shake, encode_jpeg, make_stationary_path


def process_edge_cases():
    rng, frame_count = np.random.default_rng(0), 0
    corners = [Box(make_stationary_path(x, y, start=1), height=0.4) for x in (0, 1) for y in (0.2, 1.1)]
    effects = [Light([(4, 1), (4.1, 0.5)], (0.4, 0, 1, 1)), Infrared(start=6), Noise()]
    scenes = Scene(corners, effects, duration=8, size=(160, 120), fps=3), Scene([], [Shake(12)], duration=4, fps=5)
    for scene in scenes:
        images = [(scene.render(time).image, time) for time in scene.get_timestamps()]
        images.append((Image.fromarray(rng.integers(0, 256, (120, 160, 3), np.uint8)), 9))
        for size in ((1, 1), (9, 130), (130, 7), (33, 33), (317, 235)):
            detector = Detector()
            for image, time in images:
                frame_count += detector.process(encode_jpeg(image.resize(size), 80), time).mask().shape == size[::-1]
    for size in ((1, 1), (9, 130), (317, 235), (3001, 9), (643, 485)):
        image = Image.fromarray(rng.integers(0, 256, (*size[::-1], 3), np.uint8))
        for frame in (
            encode_jpeg(image, 80),
            np.asarray(image),
            av.VideoFrame.from_image(image).reformat(format="nv12"),
        ):
            frame_count += all(read_frame(frame, luma_count, 160).size == size for luma_count in (6, 25))
    return frame_count


def test_kernels_make_no_out_of_bounds_access():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}  # optimising the checks would take a minute
    process = subprocess.run([sys.executable, __file__], env=environment, capture_output=True)
    assert process.stdout.split() == [b"245"], process.stderr.decode()


if __name__ == "__main__":
    print(process_edge_cases())
