"""Test frames. `encode_coefficients` is a minimal encoder for layouts and tables that libraries do not write."""

import io
import itertools
import tempfile
from unittest import mock

import jpeglib
import numpy as np
from PIL import Image

from sammi import FrameError
from sammi.jpeg import read_features
from sammi.jpeg.markers import SOS, iterate_segments

ZIGZAG = sorted(
    itertools.product(range(8), repeat=2), key=lambda position: (sum(position), position[1 - sum(position) % 2])
)
SAMPLING_420, SAMPLING_422, SAMPLING_GREY = ((2, 2), (1, 1), (1, 1)), ((2, 1), (1, 1), (1, 1)), ((1, 1),)

_YCC_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
_RGB_TO_IQ = np.array([[0.5959, -0.2746, -0.3213], [0.2115, -0.5227, 0.3112]])


def read_frame(jpeg, luma_count=6):
    (features,) = read_features([jpeg], luma_count)
    if isinstance(features, FrameError):
        raise features
    return features


def make_image(size=(160, 120), seed=0, noise=12):
    """Return an image of coloured patches with hard edges and Gaussian noise."""
    rng = np.random.default_rng(seed)
    patches = Image.fromarray(rng.integers(0, 256, (7, 9, 3), np.uint8)).resize(size, Image.Resampling.NEAREST)
    return Image.fromarray((patches + rng.normal(0, noise, (*size[::-1], 3))).clip(0, 255).astype(np.uint8))


def save_jpeg(image=None, **options):
    file = io.BytesIO()
    with mock.patch("PIL.ImageFile.MAXBLOCK", 1 << 20):  # Pillow's buffer is too small for optimised noise.
        (image or make_image()).save(file, "JPEG", **options)
    return file.getvalue()


def make_segment(marker, payload):
    return bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload


def replace_segments(jpeg, target_marker, transform):
    """Return `jpeg` with `transform` applied to the payload of each `target_marker` segment. None deletes it."""
    for marker, start, end in reversed(list(iterate_segments(jpeg))):
        if marker == target_marker:
            payload = transform(jpeg[start:end])
            jpeg = jpeg[: start - 4] + (b"" if payload is None else make_segment(marker, payload)) + jpeg[end:]
    return jpeg


def find_scan_start(jpeg):
    return next(end for marker, _, end in iterate_segments(jpeg) if marker == SOS)


def read_with_libjpeg(jpeg):
    """Return libjpeg's dequantised coefficients in zigzag order, and the sampling."""
    with tempfile.NamedTemporaryFile() as file, jpeglib.version("turbo210"):
        file.write(jpeg)
        file.flush()
        frame = jpeglib.read_dct(file.name)
        planes = [frame.Y, frame.Cb, frame.Cr] if frame.has_chrominance else [frame.Y]
        planes = [plane * frame.qt[table].astype(int) for plane, table in zip(planes, frame.quant_tbl_no, strict=False)]
    return [plane[..., *zip(*ZIGZAG, strict=True)] for plane in planes], frame.samp_factor[:, ::-1]


def assert_features_match(features, planes, sampling):
    """Assert that luma equals `planes` exactly, and that I and Q match within rounding error."""
    rows, columns, count = features.blocks.shape
    assert (rows, columns) == (-(-features.height // 8), -(-features.width // 8))
    assert features.blocks.dtype == np.int16 and features.blocks.flags.c_contiguous
    np.testing.assert_array_equal(features.blocks[..., :-2], planes[0][:rows, :columns, : count - 2])
    ycc = np.zeros((rows, columns, 3))
    for index in range(1, len(planes)):
        h_sampling, v_sampling = np.array(sampling[0]) // sampling[index]
        ycc[..., index] = planes[index][..., 0].repeat(v_sampling, 0).repeat(h_sampling, 1)[:rows, :columns]
    np.testing.assert_allclose(features.blocks[..., -2:], ycc @ _YCC_TO_RGB.T @ _RGB_TO_IQ.T, atol=1.5)


def make_coefficients(rng, size, sampling, density=0.2, max_value=1023):
    """Return random quantised blocks for each component, in whole MCUs."""
    mcu_width, mcu_height = np.max(sampling, axis=0) * 8
    planes = []
    for h_sampling, v_sampling in sampling:
        shape = (-(-size[1] // mcu_height) * v_sampling, -(-size[0] // mcu_width) * h_sampling, 64)
        values = rng.integers(-max_value, max_value + 1, shape) >> rng.integers(0, 10, shape)
        planes.append(values * (rng.random(shape) < density))
    return planes


def encode_coefficients(planes, size, sampling, rng, step=1, interval=0, interleaved=True, one_table=False):
    """Return a baseline frame with random Huffman codes, which change from scan to scan."""
    jpeg = b"\xff\xd8" + make_segment(0xDB, bytes([0, *[step] * 64]) if step < 256 else b"\x10" + step.to_bytes(2) * 64)
    components = b"".join(
        bytes([index + 1, h_sampling << 4 | v_sampling, 0]) for index, (h_sampling, v_sampling) in enumerate(sampling)
    )
    header = b"\x08" + size[1].to_bytes(2) + size[0].to_bytes(2) + bytes([len(planes)]) + components
    jpeg += make_segment(0xC1, header) + make_segment(0xDD, interval.to_bytes(2))
    for scan_components in [range(len(planes))] if interleaved else [[index] for index in range(len(planes))]:
        tables = {component: 0 if one_table else component + 1 for component in scan_components}
        mcus = list(_iterate_mcus(planes, size, sampling, scan_components))
        length = interval or len(mcus)
        intervals = [
            list(_iterate_symbols(mcus[start : start + length], tables)) for start in range(0, len(mcus), length)
        ]
        codes = {}
        for name in {name for interval_symbols in intervals for name, _, _ in interval_symbols}:
            used = sorted(
                {symbol for interval_symbols in intervals for table, symbol, _ in interval_symbols if table == name}
            )
            codes[name], payload = _make_random_codes(rng, used)
            jpeg += make_segment(0xC4, bytes([name]) + payload)
        selectors = b"".join(bytes([component + 1, table * 0x11]) for component, table in tables.items())
        jpeg += make_segment(SOS, bytes([len(scan_components)]) + selectors + b"\0\x3f\0")
        for number, interval_symbols in enumerate(intervals):
            bits = "".join(codes[name][symbol] + extra for name, symbol, extra in interval_symbols)
            bits += "1" * (-len(bits) % 8)
            jpeg += bytes([0xFF, 0xD0 + (number - 1) % 8]) if number else b""
            jpeg += int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")
    return jpeg + b"\xff\xd9"


def _iterate_mcus(planes, size, sampling, scan_components):
    if len(scan_components) == 1:
        (component,) = scan_components
        columns, rows = -(-np.array(size) * sampling[component] // (8 * np.max(sampling, axis=0)))
        yield from ([(component, block)] for block in planes[component][:rows, :columns].reshape(-1, 64))
        return
    for row, column in np.ndindex(planes[0].shape[0] // sampling[0][1], planes[0].shape[1] // sampling[0][0]):
        yield [
            (component, planes[component][row * v_sampling + y, column * h_sampling + x])
            for component, (h_sampling, v_sampling) in enumerate(sampling)
            for y, x in np.ndindex(v_sampling, h_sampling)
        ]


def _iterate_symbols(mcus, tables):
    """Yield (table ID, symbol, value bits) for each symbol (T.81 F.1.2)."""
    dc_predictors = dict.fromkeys(tables, 0)
    for component, block in itertools.chain(*mcus):
        values, last_index = block.tolist(), 0
        yield tables[component], *_encode_value(0, values[0] - dc_predictors[component])
        dc_predictors[component] = values[0]
        for index in (np.flatnonzero(block[1:]) + 1).tolist():
            zrl_count, run = divmod(index - last_index - 1, 16)
            yield from [(0x10 + tables[component], 0xF0, "")] * zrl_count
            yield 0x10 + tables[component], *_encode_value(run, values[index])
            last_index = index
        if last_index < 63:
            yield 0x10 + tables[component], 0, ""


def _encode_value(run, value):
    size = abs(value).bit_length()
    return run << 4 | size, f"{value if value > 0 else value + (1 << size) - 1:0{size}b}" if size else ""


def _make_random_codes(rng, symbols):
    """Return a random, possibly incomplete, Huffman code for `symbols`, and its DHT payload."""
    lengths, code_space = [], 2**16 - 1
    for remaining_count in reversed(range(len(symbols))):
        shortest = 17 - (code_space - remaining_count).bit_length()
        lengths.append(min(16, shortest + int(rng.geometric(0.25)) - 1))
        code_space -= 1 << 16 - lengths[-1]
    symbols = rng.permutation(symbols).tolist()
    codes, code = {}, 0
    for symbol, length in zip(symbols, sorted(lengths), strict=True):
        codes[symbol] = f"{code:016b}"[:length]
        code += 1 << 16 - length
    return codes, bytes([lengths.count(length) for length in range(1, 17)] + symbols)
