"""Fuzzes the JPEG reader with corrupted frames. For a longer run than the test's:

NUMBA_BOUNDSCHECK=1 python -m testkit.jpeg_fuzzer COUNT [SEED]
"""

import sys
from random import Random

import numpy as np
from PIL import Image

from sammi import FrameError
from sammi.jpeg import read_features
from testkit.jpeg_frames import (
    SAMPLING_420,
    SAMPLING_GREY,
    encode_coefficients,
    find_scan_start,
    make_coefficients,
    make_image,
    read_frame,
    save_jpeg,
)


def make_seed_frames(rng):
    frames = [save_jpeg(make_image((90, 70), noise=noise), quality=quality) for noise, quality in [(0, 20), (40, 100)]]
    frames += [
        save_jpeg(optimize=True),
        save_jpeg(restart_marker_blocks=1),
        save_jpeg(make_image((30, 20)), progressive=True),
    ]
    frames += [save_jpeg(make_image((30, 20)), keep_rgb=True), save_jpeg(Image.new("L", (900, 700)), optimize=True)]
    for sampling in SAMPLING_GREY, SAMPLING_420, ((4, 2), (1, 1), (1, 1)):
        for options in {}, {"interval": 2}, {"interleaved": False}:
            frames.append(
                encode_coefficients(make_coefficients(rng, (50, 40), sampling), (50, 40), sampling, rng, **options)
            )
    return frames


def corrupt_frame(jpeg, rng):
    data, header_size = bytearray(jpeg), find_scan_start(jpeg)
    for _ in range(rng.choice([1, 1, 2, 6])):
        offset = rng.randrange(header_size if rng.random() < 0.4 else len(data) + 1)
        length = rng.choice([1, 1, 1, 2, 9, 200, 20_000])
        match rng.randrange(6):
            case 0:
                data[offset : offset + 1] = [rng.choice([0, 1, 2, 4, 0x11, 0x22, 0x41, 0x7F, 0xFF])]
            case 1:
                data[offset : offset + length] = rng.randbytes(length)
            case 2:
                del data[offset : offset + length]
            case 3:
                data[offset:offset] = rng.choice([b"\0", b"\xff", b"\xff\0", b"\xff\xd0", rng.randbytes(2)]) * length
            case 4:
                data[offset:offset] = rng.randbytes(length).replace(b"\xff", b"\xff\0")
            case 5:
                data[offset:offset] = data[rng.randrange(len(data) + 1) :][:length]
    return bytes(data)


def run_fuzzer(count, seed=0):
    """Return how many of `count` corrupted frames were accepted. Assert that none affects the next valid frame."""
    rng, frames = Random(seed), make_seed_frames(np.random.default_rng(seed))
    expected = [read_frame(jpeg).blocks for jpeg in frames]
    accepted_count = 0
    for _ in range(count):
        index = rng.randrange(len(frames))
        (result,) = read_features([corrupt_frame(frames[index], rng)], rng.choice([6, 6, 48]))
        if not isinstance(result, FrameError):
            accepted_count += 1
            assert np.abs(result.blocks.astype(int)).max() <= 2200
        assert np.array_equal(read_frame(frames[index]).blocks, expected[index])
    return accepted_count


if __name__ == "__main__":
    print(run_fuzzer(*map(int, sys.argv[1:])))
