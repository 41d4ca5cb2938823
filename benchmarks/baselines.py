"""OpenCV baselines, from JPEG bytes to connected components on one thread. They need the `peers` extra."""

import cv2
import simplejpeg

cv2.setNumThreads(1)


def decode_scaled_grey(jpeg):
    """Return libjpeg-turbo's cheapest decode: greyscale, at 1/8 scale."""
    return simplejpeg.decode_jpeg(jpeg, "GRAY", min_width=1, min_height=1)


def create_mog2(decode):
    """Return a function that applies a new MOG2 model to a batch of frames and labels connected components."""
    model = cv2.createBackgroundSubtractorMOG2()
    return lambda frames: [cv2.connectedComponentsWithStats(model.apply(decode(jpeg))) for jpeg, _ in frames]


def create_scaled_mog2():
    """Return the fastest known baseline: MOG2 on a 1/8-scale greyscale decode."""
    return create_mog2(decode_scaled_grey)


def create_full_mog2():
    """Return MOG2 on a full colour decode."""
    return create_mog2(simplejpeg.decode_jpeg)
