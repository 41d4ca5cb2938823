"""Test videos of a square that moves over a uniform background."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image

BACKGROUND_RGB = (200, 60, 30)
ENCODER_OPTIONS = {
    "libx264": {"preset": "ultrafast", "g": "5"},
    "libx265": {"preset": "ultrafast", "tune": "zerolatency", "x265-params": "log-level=none:keyint=5"},
    "mjpeg": {"huffman": "default", "force_duplicated_matrix": "1"},
}


def add_video_stream(container, codec, **attributes):
    stream = container.add_stream(codec, 10, ENCODER_OPTIONS.get(codec, {}) | attributes.pop("options", {}))
    defaults = {"width": 160, "height": 96, "time_base": Fraction(1, 10), "thread_count": 1}
    for name, value in (defaults | {"pix_fmt": "yuvj420p" if codec == "mjpeg" else "yuv420p"} | attributes).items():
        setattr(stream.codec_context, name, value)
    return stream


def make_video_frame(stream, frame_pts):
    pixels = np.full((96, 160, 3), BACKGROUND_RGB, np.uint8)
    pixels[:16, :16], pixels[:16, 16:32] = 0, 255
    pixels[64:, (x := frame_pts * 4 % 128) : x + 32] = 128
    matrix = "ITU709" if stream.codec_context.colorspace == 1 else "ITU601"
    is_full_range = stream.codec_context.pix_fmt == "yuvj420p" or stream.codec_context.color_range == 2
    frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
        format=stream.codec_context.pix_fmt, dst_colorspace=matrix, dst_color_range="JPEG" if is_full_range else "MPEG"
    )
    frame.pts, frame.time_base = frame_pts, Fraction(1, 10)
    return frame


def write_video(path, codec="libx264", pts_values=range(12), **attributes):
    """Writes one frame for each of `pts_values`, in tenths of a second. Returns the encoded packets."""
    with av.open(str(path), "w") as container:
        stream = add_video_stream(container, codec, **attributes)
        packets = [packet for frame_pts in pts_values for packet in stream.encode(make_video_frame(stream, frame_pts))]
        packets += stream.encode()
        data = [bytes(packet) for packet in packets]
        container.mux(packets)
    return data


def make_numbered_image(number, size=(160, 96)):
    """Returns an RGB array whose eight vertical stripes are the bits of `number`, above a mid-grey lower half."""
    width, height = size
    image = np.full((height, width, 3), 128, np.uint8)
    image[: height // 2] = (255 * (number >> np.arange(width) * 8 // width & 1))[:, None]
    return image


def read_frame_number(frame):
    """Returns the number of an upright `make_numbered_image`, from its JPEG or its video frame."""
    image = (Image.open(io.BytesIO(frame)) if isinstance(frame, bytes) else frame.to_image()).convert("L")
    return sum(
        (image.getpixel((image.width * (2 * bit + 1) // 16, image.height // 4)) > 128) << bit for bit in range(8)
    )


def write_numbered_video(
    target, numbers, *, codec="libx264", size=(160, 96), edit_packet=None, edit_image=None, prepare=None, **options
):
    """Writes a `make_numbered_image` for each of `numbers` at 10 fps, and returns the packets' bytes.

    `edit_packet(index, packet)` may change a packet, and returns False to drop it. `prepare(container, stream)` runs
    before the first frame. `options` are the encoder's, but for `format` and `muxer_options`.
    """
    with av.open(target, "w", options.pop("format", None), options.pop("muxer_options", None)) as container:
        images = [make_numbered_image(number, size) for number in numbers]
        images = [np.ascontiguousarray(edit_image(image)) for image in images] if edit_image else images
        height, width, _ = images[0].shape
        stream = add_video_stream(container, codec, width=width, height=height, options=options)
        if prepare:
            prepare(container, stream)
        packets = []
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = index, Fraction(1, 10)
            packets += stream.encode(frame)
        packets += stream.encode()
        data = [bytes(packet) for packet in packets]
        for index, packet in enumerate(packets):
            if not edit_packet or edit_packet(index, packet) is not False:
                container.mux(packet)
    return data


def encode_numbered_frames(frame_count, **options):
    """Returns H.264 access units in Annex B, with the parameter sets before each key frame."""
    return write_numbered_video(io.BytesIO(), range(frame_count), format="h264", **options)
