"""The per-camera detector: frames and timestamps to `FrameResult`s."""

import copy
import math
from collections.abc import Iterable
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from sammi.absorption import AbsorptionClock
from sammi.classification.cropper import FrameCropper
from sammi.classification.interface import Classifier
from sammi.classification.registry import load_classifier
from sammi.classification.scorer import BlobScorer
from sammi.config.base import Settings
from sammi.config.detection import DetectorSettings
from sammi.detector_migrations import CHECKPOINT_VERSION, MIGRATIONS
from sammi.errors import CheckpointError, ConfigError, FrameError
from sammi.foreground import is_tracking_due
from sammi.frame_checks import RepeatDetector, ResizeDebouncer
from sammi.frames.enlargement import enlarge_result
from sammi.frames.reader import Frame, FrameFeatures, is_jpeg, read_frame
from sammi.idle_monitor import IdleMonitor
from sammi.jpeg import Features
from sammi.jpeg.reduced import read_camera_size
from sammi.result import FrameResult, ViewStatus
from sammi.scale import MAX_ANALYSIS_WIDTH, get_applied_scale, reduce_size
from sammi.scene.constants import DC_PER_GREY_LEVEL
from sammi.scene.method import SegmentationMethod, make_empty_result
from sammi.scene.mode_model import ModeModel
from sammi.scene.registry import import_method
from sammi.scene.tamper.model_rollback import ModelRollback
from sammi.scene.tamper.monitor import TamperMonitor
from sammi.serialization import check_keys, deserialize_state, serialize_state

type Size = tuple[int, int]  # width and height, in pixels
type ProcessArguments = tuple[Frame, float] | tuple[Frame, float, Size | None]

_CHECKPOINT_KEYS = (
    "settings",
    "size",
    "scale",
    "keeps_full_size",
    "frame",
    "timestamp",
    "tamper_monitor",
    "model_rollback",
    "resize",
    "repeats",
    "absorption",
    "idle_monitor",
    "scorer",
    "model",
)

_YIQ_TO_RGB = np.array([[1, 1, 1], [0.956, -0.272, -1.106], [0.619, -0.647, 1.703]])


class Detector:
    """Maintains the background model of one fixed camera, and segments the foreground of each frame.

    Accepts a camera's `config`, `DetectorSettings` fields as keyword arguments, or both, and raises ConfigError for an
    invalid setting. It reads no clock, so the same frames and timestamps always give the same results.
    """

    def __init__(self, config: Settings | None = None, **settings: Any) -> None:
        self.settings = DetectorSettings.from_settings(config, **settings)
        self._method = import_method(self.settings.method)
        self._model: SegmentationMethod | None = None
        self._tamper_monitor, self._model_rollback = TamperMonitor(), ModelRollback()
        self._absorption = AbsorptionClock()
        self._absorption_age = self.settings.absorb_after  # seconds; `absorb_after` plus recent gaps
        self._resize, self._repeats = ResizeDebouncer(), RepeatDetector()
        self.idle_monitor = IdleMonitor()
        self._scorer = BlobScorer()
        # Loaded by the next frame, so that a process can restore and reconfigure a detector whose plug-in it lacks.
        self._classifier: Classifier | None = None
        self._classifier_error = ""
        self._size, self._scale = (0, 0), 1  # the camera's frame size, and the factor by which the model divides it
        self._keeps_full_size = False  # The model is from a release without `analysis_width`.
        self._frame = 0
        self._timestamp = -math.inf

    def process(self, jpeg: Frame, timestamp: float, size: tuple[int, int] | None = None) -> FrameResult:
        """Update the model with a frame captured at `timestamp` in seconds, and return the frame's result.

        `jpeg` is JPEG bytes, a uint8 grey, RGB or RGBA array, or a PyAV frame. If it has been reduced by an integer
        factor, rounding up, `size` is the camera's (width, height), and the result is in the camera's pixels.
        Raises FrameError, and leaves the model unchanged, if an argument is invalid or the classifier cannot be loaded.
        """
        result = self._process_frame(jpeg, timestamp, size)
        if isinstance(result, FrameError):
            raise result
        return result

    def process_many(self, frames: Iterable[ProcessArguments]) -> list[FrameResult | FrameError]:
        """Return the result of `process` for each tuple of arguments, with a FrameError at an invalid frame's index."""
        return [self._process_frame(*arguments) for arguments in frames]

    def process_if_unchanged(self, frame: Frame, timestamp: float, skipped_count: int) -> FrameResult | None:
        """Return the result of `process` if the scene is idle and `frame` shows no change, and else None.

        With a result, the `skipped_count` frames before it are added to the frame count. With None, nothing changes.
        """
        frame_features = self._read_frame(frame, None)
        if isinstance(frame_features, FrameError) or self.idle_monitor.has_changed(frame_features.features):
            return None
        result = self._analyze_frame(frame, timestamp, *frame_features)
        if isinstance(result, FrameError):
            return None
        result.frame = self._frame = self._frame + skipped_count
        return result

    def configure(self, config: Settings | None = None, **settings: Any) -> None:
        """Apply new settings, and reset the model if `method` changes. Raises ConfigError for an invalid setting."""
        previous, self.settings = self.settings, DetectorSettings.from_settings(config or self.settings, **settings)
        self._classifier, self._classifier_error = None, ""
        if self.settings != previous:
            self.idle_monitor = IdleMonitor()
        self._keeps_full_size &= self.settings.analysis_width == previous.analysis_width
        if (self.settings.method, self.settings.classifier) != (previous.method, previous.classifier):
            self._scorer = BlobScorer()
        if self.settings.method != previous.method:
            self._method, self._model, self._model_rollback = (
                import_method(self.settings.method),
                None,
                ModelRollback(),
            )
        elif self._model:
            self._model.configure(self.settings)
        self._absorption_age = self.settings.absorb_after

    def background(self) -> np.ndarray:
        """Return the background as a uint8 RGB array with one pixel per block; empty if there is no model."""
        if self._model is None:
            return np.zeros((0, 0, 3), np.uint8)
        return (
            (self._model.get_background() / DC_PER_GREY_LEVEL @ _YIQ_TO_RGB + 128).round().clip(0, 255).astype(np.uint8)
        )

    def get_cropper(self, frame: Frame) -> FrameCropper:
        """Return the source of crops for `frame`, the last one processed. Raises ValueError for method zhu."""
        if not isinstance(self._model, ModeModel):
            raise ValueError("crops need a frame that method refined or sammi has analysed")
        return FrameCropper(frame, self._get_analysis_width(), self._model)

    @property
    def nbytes(self) -> int:
        """The scene model's size in memory, in bytes."""
        return self._model.nbytes if self._model else 0

    def checkpoint(self) -> bytes:
        """Return the detector's settings and complete state, for `restore`."""
        state = {
            "settings": self.settings.model_dump(mode="json"),
            "size": self._size,
            "scale": self._scale,
            "keeps_full_size": self._keeps_full_size,
            "frame": self._frame,
            "timestamp": self._timestamp,
            "tamper_monitor": asdict(self._tamper_monitor),
            "model_rollback": asdict(self._model_rollback),
            "resize": asdict(self._resize),
            "repeats": asdict(self._repeats),
            "absorption": asdict(self._absorption),
            "idle_monitor": asdict(self.idle_monitor),
            "scorer": self._scorer.get_state(),
            "model": self._model and self._model.get_state(),
        }
        return serialize_state("detector", CHECKPOINT_VERSION, state)

    @classmethod
    def restore(cls, checkpoint: bytes, config: Settings | None = None) -> Detector:
        """Return a detector that continues exactly from `checkpoint`, with `config` applied if it is given.

        Raises CheckpointError if `checkpoint` is corrupt, has a missing or unknown key, or is from a later release.
        """
        state = deserialize_state("detector", CHECKPOINT_VERSION, checkpoint, MIGRATIONS)
        check_keys(state, _CHECKPOINT_KEYS, "detector state")
        try:
            detector = cls(**state["settings"])
        except ConfigError as error:
            raise CheckpointError(f"the checkpoint's settings are invalid: {error}") from None
        detector._size, detector._frame, detector._timestamp = tuple(state["size"]), state["frame"], state["timestamp"]
        detector._scale, detector._keeps_full_size = state["scale"], state["keeps_full_size"]
        detector._tamper_monitor = _restore_section(TamperMonitor, state, "tamper_monitor")
        detector._model_rollback = _restore_section(ModelRollback, state, "model_rollback")
        detector._absorption = _restore_section(AbsorptionClock, state, "absorption")
        detector._resize = _restore_section(ResizeDebouncer, state, "resize")
        detector._repeats = _restore_section(RepeatDetector, state, "repeats")
        detector.idle_monitor = _restore_section(IdleMonitor, state, "idle_monitor")
        detector._scorer = BlobScorer.from_state(state["scorer"])
        if state["model"] is not None:
            detector._model = detector._method(detector.settings, *reduce_size(*detector._size, detector._scale))
            # Validate it now, and not at the next obstruction.
            if (snapshot := detector._model_rollback.snapshot) is not None:
                detector._model.restore_state(copy.deepcopy(snapshot))
            detector._model.restore_state(state["model"])
        detector.configure(config)
        return detector

    def _get_analysis_width(self) -> int:
        return MAX_ANALYSIS_WIDTH if self._keeps_full_size else self.settings.analysis_width

    def _process_frame(self, frame: Frame, timestamp: float, size: Size | None = None) -> FrameResult | FrameError:
        # One frame at a time, so that its features are still in the CPU's cache when the model reads them.
        frame_features = self._read_frame(frame, size)
        if isinstance(frame_features, FrameError):
            return frame_features
        return self._analyze_frame(frame, timestamp, *frame_features)

    def _read_frame(self, frame: Frame, camera_size: Size | None) -> FrameFeatures | FrameError:
        """Return the features of `frame`, with the camera's size and the total scale. The model is unchanged."""
        if self._classifier is None and self.settings.classifier != "none" and not self._classifier_error:
            try:
                self._classifier = load_classifier(self.settings.classifier)
            except ConfigError as error:
                self._classifier_error = str(error)
        if self._classifier_error:
            return FrameError(self._classifier_error)
        try:
            frame_features = read_frame(frame, self._method.luma_count, self._get_analysis_width())
            if camera_size := camera_size or (read_camera_size(frame) if isinstance(frame, bytes) else None):
                features, size, scale = frame_features
                scale *= get_applied_scale(camera_size, size)
                return FrameFeatures(features, (camera_size[0], camera_size[1]), scale)
        except FrameError as error:
            return error.with_traceback(None)  # A traceback would retain every frame of a batch.
        return frame_features

    def _analyze_frame(
        self, frame: Frame, timestamp: float, features: Features, size: Size, scale: int
    ) -> FrameResult | FrameError:
        result = self._update(features, timestamp, size, scale)
        if isinstance(result, FrameError):
            return result
        if not result.skip_reason:
            # Decoded video has no sensor noise, so equal pixels do not mean that the camera is frozen.
            result.repeated = is_jpeg(frame) and self._repeats.is_repeat(bytes(frame), features.blocks)  # type: ignore[arg-type]
            if self._classifier and isinstance(self._model, ModeModel):  # Method zhu raises no object events.
                self._scorer.update(result, self._classifier, self.get_cropper, frame)
        if self.settings.idle_fps:
            self.idle_monitor.record_frame(frame, features, result)
        if scale > 1:
            enlarge_result(result, size, scale)
        return result

    def _update(self, features: Features, timestamp: float, size: Size, scale: int) -> FrameResult | FrameError:
        """Return the result in the pixels of `features`, which is a frame of `size` divided by `scale`."""
        timestamp = float(timestamp)
        if not math.isfinite(timestamp):
            return FrameError(f"the timestamp must be a finite number of seconds, got {timestamp}")
        if timestamp < self._timestamp:
            return FrameError(f"the timestamp {timestamp} is earlier than the last frame's, {self._timestamp}")
        analysis_size = features.width, features.height
        if self._resize.should_skip(size == self._size, timestamp, self._frame):
            return self._skip_frame(size, analysis_size, timestamp)
        view = self._tamper_monitor.update(features, timestamp)
        if self._frame and (size != self._size or scale != self._scale):
            view = ViewStatus(relearned="resized")
        if view.relearned:
            self._model, self._model_rollback, self._scorer = None, ModelRollback(), BlobScorer()
            self._keeps_full_size = False
        elif self._model:
            view = self._model_rollback.filter_view(view, self._model, features, timestamp)
        is_tracked = is_tracking_due(self._timestamp, timestamp)
        self._size, self._scale, self._timestamp = size, scale, timestamp
        self._frame += 1
        if view.obstructed:
            segmentation = make_empty_result(*analysis_size)
        else:
            if self._model is None:
                self._model, self._absorption = self._method(self.settings, *analysis_size), AbsorptionClock()
                self._absorption_age = self.settings.absorb_after
            self._update_absorption_age(self._model, timestamp)
            segmentation = self._model.update(features, timestamp)
        blobs, uncovered, make_ages, make_mask, encode_foreground = segmentation
        settings = self.settings.method, self._absorption_age
        result = FrameResult(
            timestamp, self._frame, *analysis_size, blobs, uncovered, view, *settings, make_ages, make_mask
        )
        if is_tracked:
            result.foreground = encode_foreground(features.blocks) if blobs else b""
        return result

    def _update_absorption_age(self, model: SegmentationMethod, timestamp: float) -> None:
        age = self._absorption.advance(timestamp, self.settings.absorb_after)
        if age != self._absorption_age:
            self._absorption_age = age
            model.configure(self.settings.model_copy(update={"absorb_after": age}))

    def _skip_frame(self, size: Size, analysis_size: Size, timestamp: float) -> FrameResult:
        _, _, make_ages, make_mask, _ = make_empty_result(*analysis_size)
        result = FrameResult(timestamp, self._frame, *analysis_size, [], make_ages=make_ages, make_mask=make_mask)
        result.skip_reason = "the frame is {}×{}, and the camera's other frames are {}×{}".format(*size, *self._size)
        return result


def _restore_section(section_class: Any, state: dict[str, Any], key: str) -> Any:
    """Return the dataclass `section_class` built from `state[key]`. Raises CheckpointError if their fields differ."""
    check_keys(state[key], [field.name for field in fields(section_class)], key)
    return section_class(**state[key])
