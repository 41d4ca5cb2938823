"""Decodes the crops of one frame, against the scene model that it has just updated."""

import numpy as np

from sammi.classification.background import get_background_blocks
from sammi.classification.crop import IMAGE_COEFFICIENT_COUNT, decode_crop
from sammi.classification.interface import Crop
from sammi.frames.reader import Frame, read_frame
from sammi.result import Box
from sammi.scene.mode_model import ModeModel


class FrameCropper:
    """Decodes crops of `frame`, the last that updated `model`, at its analysis scale. It reads `frame` at most once."""

    __slots__ = "_analysis_width", "_frame", "_image", "_model"

    def __init__(self, frame: Frame, analysis_width: int, model: ModeModel) -> None:
        self._frame, self._analysis_width, self._model = frame, analysis_width, model
        self._image: tuple[np.ndarray, tuple[int, int]] | None = None

    def get_crop(self, box: Box, is_uncovered: bool, size: int) -> Crop:
        """Return the crop around `box`, in analysis pixels, `size` pixels square. Raises `FrameError`."""
        if self._image is None:
            features = read_frame(self._frame, IMAGE_COEFFICIENT_COUNT, self._analysis_width).features
            self._image = features.blocks, (features.width, features.height)
        background = get_background_blocks(self._model, box, is_uncovered)
        return decode_crop(self._image[0], background, self._image[1], box, size)
