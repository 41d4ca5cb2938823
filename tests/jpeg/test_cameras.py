"""Encoding quirks of real cameras, and a JPEG conformance set."""

import io
import re

import numpy as np
import pytest
from PIL import Image

from sammi import FrameError, read_frames
from sammi.jpeg import read_features
from sammi.jpeg.markers import APP0, DHT, DQT, iterate_segments, read_frame_size
from testkit.jpeg_frames import (
    assert_features_match,
    encode_coefficients,
    find_scan_start,
    make_coefficients,
    make_image,
    make_segment,
    read_frame,
    read_with_libjpeg,
    replace_segments,
    save_jpeg,
)

BASELINE, WITH_RESTARTS = save_jpeg(), save_jpeg(restart_marker_rows=1)
RESTART_PATTERN = re.compile(rb"\xff[\xd0-\xd7]")
NOISE = np.random.default_rng(0).integers(0, 255, 600, np.uint8).tobytes()


def insert_before_restarts(stray):
    start = find_scan_start(WITH_RESTARTS)
    return WITH_RESTARTS[:start] + RESTART_PATTERN.sub(lambda match: stray + match[0], WITH_RESTARTS[start:])


def merge_segments(marker):
    payloads = iter(
        [
            b"".join(
                BASELINE[start:end]
                for segment_marker, start, end in iterate_segments(BASELINE)
                if segment_marker == marker
            )
        ]
    )
    return replace_segments(BASELINE, marker, lambda _: next(payloads, None))


EQUIVALENT_FRAMES = {
    "an EXIF thumbnail": BASELINE[:2] + make_segment(0xE1, b"Exif\0\0" + save_jpeg(make_image((16, 8)))) + BASELINE[2:],
    "trailing bytes after the end": BASELINE + NOISE[:513],
    "a second end marker": BASELINE + b"\xff\xd9",
    "no end marker": BASELINE[:-2],
    "no end marker, then the next frame": BASELINE[:-2] + WITH_RESTARTS,
    "no end marker, then a line end": BASELINE[:-2] + b"\r\n",
    "zeros before the end marker": BASELINE[:-2] + bytes(100_000) + BASELINE[-2:],
    "noise before the end marker": BASELINE[:-2] + NOISE + BASELINE[-2:],
    "no Huffman tables, tagged AVI1": replace_segments(
        replace_segments(BASELINE, DHT, lambda _: None), APP0, lambda _: b"AVI1\0\0"
    ),
    "no Huffman tables and no APP0": replace_segments(
        replace_segments(BASELINE, DHT, lambda _: None), APP0, lambda _: None
    ),
    "no chroma Huffman tables": replace_segments(BASELINE, DHT, lambda table: None if table[0] & 1 else table),
    "restart markers": WITH_RESTARTS,
    "a stuffed FF before each restart": insert_before_restarts(b"\xff\0"),
    **{
        f"{count} stray bytes before each restart": insert_before_restarts(NOISE[count:][:count])
        for count in range(1, 10)
    },
    "a restart after the last MCU": WITH_RESTARTS[:-2] + b"\xff\xd7\xff\xd9",
    "fill before each restart": insert_before_restarts(b"\xff\xff"),
    "fill before the other markers": BASELINE[:2] + b"\xff\xff" + BASELINE[2:-2] + b"\xff\xff\xff\xd9",
    "stray bytes between segments": BASELINE[:20] + b"\0\0\0" + BASELINE[20:],
    "both quantisation tables in one segment": merge_segments(DQT),
    "all Huffman tables in one segment": merge_segments(DHT),
    "zeros for the scan's spectral range": replace_segments(BASELINE, 0xDA, lambda header: header[:-3] + bytes(3)),
}


@pytest.mark.parametrize("quirk", EQUIVALENT_FRAMES)
def test_encoding_quirk_yields_same_features(quirk):
    assert EQUIVALENT_FRAMES[quirk] != BASELINE
    assert read_frame_size(EQUIVALENT_FRAMES[quirk]) == (160, 120)
    assert_features_match(read_frame(EQUIVALENT_FRAMES[quirk]), *read_with_libjpeg(BASELINE))


def test_missing_huffman_tables_default_to_standard_after_custom_tables():
    read_frame(save_jpeg(optimize=True))
    assert_features_match(read_frame(replace_segments(BASELINE, DHT, lambda _: None)), *read_with_libjpeg(BASELINE))


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9", BASELINE])
def test_truncated_scan_raises_frame_error(ending):
    with pytest.raises(FrameError, match="truncated"):
        read_frame(BASELINE[:-100] + ending)


@pytest.mark.parametrize("sampling", [((2, 1), (1, 1), (1, 1)), ((1, 1),) * 3, ((2, 2), (1, 2), (1, 2)), ((1, 1),)])
def test_sampling_factors_determine_mcu_layout(sampling):
    rng = np.random.default_rng(0)
    planes = make_coefficients(rng, (70, 50), sampling)
    assert_features_match(read_frame(encode_coefficients(planes, (70, 50), sampling, rng)), planes, sampling)


def test_tables_and_size_changing_per_frame_match_libjpeg():
    for quality, size in [(90, (320, 180)), (40, (320, 180)), (40, (240, 180)), (90, (320, 180))]:
        jpeg = save_jpeg(make_image(size), quality=quality)
        assert_features_match(read_frame(jpeg), *read_with_libjpeg(jpeg))


def test_real_camera_frames_match_libjpeg(reference):
    for file in (reference / "jpeg/cameras").iterdir():
        jpegs = [file.read_bytes()] if file.suffix == ".jpg" else [jpeg for jpeg, _ in read_frames(file, fps=25)]
        assert jpegs
        for index, jpeg in enumerate(jpegs):
            features = read_frame(jpeg)
            if index % 20 == 0:
                assert_features_match(features, *read_with_libjpeg(jpeg))


UNSUPPORTED_CAUSES = {"_dnl": "DNL", "lossless": "lossless", "x12_": "12-bit", "cmyk": "CMYK"}


def test_conformance_set_matches_libjpeg_or_raises_named_error(reference):
    files = sorted((reference / "jpeg/jpegsuite").glob("*/*.jpg"))
    assert len(files) > 200
    for file in files:
        jpeg = file.read_bytes()
        if cause := next(
            (cause for name, cause in UNSUPPORTED_CAUSES.items() if name in file.parent.name + file.name), None
        ):
            with pytest.raises(FrameError, match=cause):
                read_frame(jpeg)
        elif isinstance(error := read_features([jpeg])[0], FrameError):  # libjpeg-turbo 3 transcodes these; 2 does not.
            assert re.search("(progressive|arithmetic).*2x2_2x1_1x2", str(file)) and "sampling" in str(error)
        elif "_rgb" in file.name:
            means = np.asarray(Image.open(io.BytesIO(jpeg)).convert("L").reduce(8))
            np.testing.assert_allclose(read_frame(jpeg).blocks[..., 0] / 8 + 128, means, atol=1.5)
        else:
            assert_features_match(read_frame(jpeg, 25), *read_with_libjpeg(jpeg))
