"""Measures the JPEG reader's CPU per frame, compared with libjpeg-turbo's cheapest decode and the fastest baseline.

    python -m benchmarks.jpeg [SOURCE]

SOURCE is anything that `read_frames` takes; without one, a synthetic scene is used. Its frames are re-encoded
for each row. The baseline is a 1/8-scale greyscale decode, MOG2 and connected components. Needs the `peers` extra.
"""

import io
import itertools
import sys
import time

import av
from PIL import Image

from benchmarks import baselines
from sammi import FrameError, read_frames
from sammi.jpeg import read_features
from sammi.synthetic import make_demo_scene

FRAME_COUNT, BATCH_SIZE, ROUND_COUNT = 32, 16, 7
DEFAULT_SIZE = (768, 576)


def encode_with_pillow(images, size=DEFAULT_SIZE, quality=75, **options):
    for image in images:
        file = io.BytesIO()
        image.resize(size, Image.Resampling.BILINEAR).save(file, "JPEG", quality=quality, **options)
        yield file.getvalue()


def encode_with_ffmpeg(images):
    """Yield JPEGs with FFmpeg's defaults, which have new Huffman tables in every frame."""
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = *DEFAULT_SIZE, "yuvj420p", 1
    encoder.qmin = encoder.qmax = 4
    for image in images:
        yield from map(bytes, encoder.encode(av.VideoFrame.from_image(image).reformat(*DEFAULT_SIZE, "yuvj420p")))


ROWS = {
    "768×576": (encode_with_pillow, {}),
    "320×240": (encode_with_pillow, {"size": (320, 240)}),
    "1920×1080": (encode_with_pillow, {"size": (1920, 1080)}),
    "3840×2160": (encode_with_pillow, {"size": (3840, 2160)}),
    "Quality 50": (encode_with_pillow, {"quality": 50}),
    "Quality 95": (encode_with_pillow, {"quality": 95}),
    "4:2:2": (encode_with_pillow, {"subsampling": 1}),
    "Restart every row": (encode_with_pillow, {"restart_marker_rows": 1}),
    "Restart every MCU": (encode_with_pillow, {"restart_marker_blocks": 1}),
    "New tables every frame": (encode_with_ffmpeg, {}),
    "Progressive": (encode_with_pillow, {"progressive": True}),
}


def measure_cpu_ms(jpegs):
    """Return each candidate's CPU milliseconds per frame, as the minimum of interleaved rounds."""
    baseline = baselines.create_scaled_mog2()
    candidates = {
        "single": (1, read_features),
        "batch": (BATCH_SIZE, read_features),
        "decode": (1, lambda batch: baselines.decode_scaled_grey(*batch)),
        "baseline": (1, lambda batch: baseline([(*batch, 0)])),
    }
    min_times = dict.fromkeys(candidates, float("inf"))
    for _, (name, (batch_size, run)) in itertools.product(range(ROUND_COUNT), candidates.items()):
        start_time = time.thread_time()
        for start in range(0, len(jpegs), batch_size):
            run(jpegs[start : start + batch_size])
        min_times[name] = min(min_times[name], 1000 * (time.thread_time() - start_time) / len(jpegs))
    return min_times


def main():
    frames = read_frames(sys.argv[1], fps=25) if sys.argv[1:] else make_demo_scene().iter_frames(2)
    images = [Image.open(io.BytesIO(jpeg)).convert("RGB") for jpeg, _ in itertools.islice(frames, FRAME_COUNT)]
    print(
        f"| Input | KB | One frame, ms | In batches of {BATCH_SIZE}, ms "
        "| 1/8 decode ÷ one frame | Baseline ÷ one frame |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for name, (encode, options) in ROWS.items():
        jpegs = list(encode(images, **options))
        if errors := [result for result in read_features(jpegs) if isinstance(result, FrameError)]:
            raise errors[0]
        single_ms, batch_ms, decode_ms, baseline_ms = measure_cpu_ms(jpegs).values()
        size_kb = sum(map(len, jpegs)) / len(jpegs) / 1000
        print(
            f"| {name} | {size_kb:.0f} | {single_ms:.3f} | {batch_ms:.3f} "
            f"| {decode_ms / single_ms:.1f}× | {baseline_ms / single_ms:.1f}× |"
        )


if __name__ == "__main__":
    main()
