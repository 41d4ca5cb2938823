"""Encodes the clips that the simulated cameras loop, once for all the measurements of a run."""

import io
from itertools import islice

import numpy as np
from PIL import Image

from sammi.synthetic import encode_jpeg
from sammi_services.simulator.frame_loop import FrameLoop
from testkit.polling import wait_until

IDLE_FRAME_COUNT = 50
MEDIAN_FRAME_COUNT = 15  # whose median is the empty scene
NOISE_GREY_LEVELS = 2  # the standard deviation of an idle camera's sensor noise


def write_clips(args, directory):
    """Write the busy clip and its empty scene to `directory` as MJPEG, and return both paths."""
    size = tuple(map(int, args.size.split("x")))
    options = args.fps, size, args.quality, args.clip_seconds
    loop = FrameLoop.from_file(args.source, *options) if args.source else FrameLoop.from_demo_scene(0, *options)
    wait_until(lambda: loop.is_complete, 900, "the clip to be encoded")
    jpegs = [loop.get_jpeg(index) for index in range(round(args.clip_seconds * args.fps))]
    paths = directory / "busy.mjpeg", directory / "idle.mjpeg"
    _write_mjpeg(paths[0], jpegs, args.fps)
    _write_mjpeg(paths[1], islice(_render_idle_frames(jpegs, args.quality), IDLE_FRAME_COUNT), args.fps)
    return paths


def _render_idle_frames(jpegs, quality):
    samples = jpegs[:: max(len(jpegs) // MEDIAN_FRAME_COUNT, 1)]
    background = np.median([np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB")) for jpeg in samples], axis=0)
    rng = np.random.default_rng(0)
    while True:
        pixels = background + rng.normal(0, NOISE_GREY_LEVELS, (*background.shape[:2], 1))
        yield encode_jpeg(Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)), quality)


def _write_mjpeg(path, jpegs, fps):
    with path.open("wb") as file:
        for index, jpeg in enumerate(jpegs):
            file.write(b"--frame\r\nX-Timestamp: %.6f\r\n\r\n%b\r\n" % (1 + index / fps, jpeg))
