"""One interface over SAMMI's methods and OpenCV's two background subtractors."""

import importlib.util
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, get_args

import numpy as np

from sammi.config.base import Settings
from sammi.config.camera import CameraSettings
from sammi.config.detection import MethodName
from sammi.config.methods import supports_stationary_objects
from sammi.config.overrides import split_override
from sammi.detector import Detector
from sammi.errors import ConfigError, FrameError
from sammi.event_types import STATIONARY_OBJECT_TYPES
from sammi.result import Box

METHODS: tuple[str, ...] = get_args(MethodName)
BASELINES = ("mog2", "knn")


class Detections(NamedTuple):
    """One frame's boxes in pixels, and a function that returns its foreground mask."""

    boxes: list[Box]
    mask: Callable[[], np.ndarray]


class DetectorAdapter(Protocol):
    """A stateful detector for one sequence."""

    def process_frames(self, frames: Sequence[tuple[bytes, float]]) -> list[Detections | FrameError]: ...

    @property
    def nbytes(self) -> int: ...


class MethodSpec(NamedTuple):
    """A method to evaluate, with its settings."""

    name: str
    settings: CameraSettings | None  # None for an OpenCV baseline

    @classmethod
    def parse(cls, text: str, base: Settings | None = None) -> MethodSpec:
        """Parse `mog2`, `zhu:zhu.fill=false` or `sammi:iterations=0,parameters=site.json`, over the `base` settings.

        Raises ConfigError for an unknown method or an invalid setting.
        """
        method, _, options = text.partition(":")
        method = method.strip().lower()
        if method in BASELINES:
            if options:
                raise ConfigError(f"{method} runs at OpenCV's defaults, and takes no settings")
            if not importlib.util.find_spec("cv2"):
                raise ConfigError(f"{method} needs OpenCV: pip install opencv-python-headless")
            return cls(method, None)
        if method not in METHODS:
            raise ConfigError(f"there is no method {method!r}: choose from {', '.join(METHODS + BASELINES)}")
        overrides: dict[str, Any] = {"method": method}
        if (parameters := getattr(base, "parameters", None)) and parameters.method != method:
            overrides["parameters"] = None
        for option in filter(None, options.split(",")):
            name, value = split_override(option)
            if name.startswith("zhu."):
                overrides.setdefault("zhu", dict(getattr(base, "zhu", {})))[name.removeprefix("zhu.")] = value
            else:
                overrides[name] = Path(value) if name == "parameters" else value
        if not supports_stationary_objects(method):  # the delays in `base` do not apply
            overrides["disabled"] = STATIONARY_OBJECT_TYPES
        return cls(text, CameraSettings.from_settings(base, **overrides))

    def create_detector(self) -> DetectorAdapter:
        """Return a new detector with an empty model."""
        return _SammiAdapter(self.settings) if self.settings else _OpenCvAdapter(self.name)


def list_installed_methods() -> tuple[str, ...]:
    """Return the method names, including the baselines if OpenCV is installed."""
    return METHODS + (BASELINES if importlib.util.find_spec("cv2") else ())


class _SammiAdapter:
    def __init__(self, settings: Settings) -> None:
        self._detector = Detector(settings, classifier="none")  # masks do not depend on it

    def process_frames(self, frames: Sequence[tuple[bytes, float]]) -> list[Detections | FrameError]:
        return [
            result if isinstance(result, FrameError) else Detections([blob.box for blob in result.blobs], result.mask)
            for result in self._detector.process_many(frames)
        ]

    @property
    def nbytes(self) -> int:
        return self._detector.nbytes


class _OpenCvAdapter:
    """An OpenCV subtractor at its defaults, on colour pixels, without shadows and with a 5×5 median filter."""

    def __init__(self, name: str) -> None:
        import cv2

        cv2.setNumThreads(0)  # so that thread CPU time includes all of OpenCV's work
        cv2.setRNGSeed(0)
        self._cv2: Any = cv2
        self._model: Any
        self.nbytes = 0
        # OpenCV does not report its memory, so it is counted from the layout of the model.
        if name == "mog2":
            self._model = cv2.createBackgroundSubtractorMOG2()
            self._bytes_per_pixel = self._model.getNMixtures() * 5 * 4 + 1  # weight, variance, 3 means; and a count
        else:
            self._model = cv2.createBackgroundSubtractorKNN()
            self._bytes_per_pixel = self._model.getNSamples() * 3 * 4 + 6  # 3 histories of colour and flag; 6 indexes

    def process_frames(self, frames: Sequence[tuple[bytes, float]]) -> list[Detections | FrameError]:
        return [self._process_frame(jpeg) for jpeg, _ in frames]

    def _process_frame(self, jpeg: bytes) -> Detections | FrameError:
        cv2 = self._cv2
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), flags) if jpeg else None
        if image is None:
            return FrameError("OpenCV cannot decode it")
        mask = cv2.medianBlur((self._model.apply(image) == 255).view(np.uint8), 5)
        self.nbytes = mask.size * self._bytes_per_pixel
        boxes = cv2.connectedComponentsWithStats(mask)[2][1:, :4]
        return Detections(boxes.tolist(), lambda: mask.view(bool))
