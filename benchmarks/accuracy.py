"""Method refined's F-measure on held-out scenes.

    python -m benchmarks.accuracy FOOTAGE/masks FOOTAGE/masks-hard --weights DIR

It trains on two of three fixed folds and scores the third, each in turn. Then it scores three of the scenes
re-encoded with other camera settings. Weights that are already in DIR are reused.
"""

import argparse
import io
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from PIL import Image

from sammi import Detector
from sammi.config.camera import CameraSettings
from sammi.evaluation.dataset import LabelledSequence, find_sequences
from sammi.evaluation.detectors import MethodSpec
from sammi.evaluation.mask_metrics import score_sequence
from sammi.synthetic import encode_jpeg
from sammi.training.network.trainer import fine_tune_network, make_clips, pretrain_network

# Each has a road, an indoor scene, one of the three hardest older scenes, and snow, water or night.
FOLDS = (
    ("fall", "Board", "CAVIAR1", "HighwayI", "blizzard"),
    ("traffic", "office", "CaVignal", "IBMtest2", "canoe"),
    ("highway", "Foliage", "Candela_m1.10", "HallAndMonitor", "fluidHighway"),
)
REENCODED_SEQUENCES = ("HighwayI", "IBMtest2", "HallAndMonitor")


class CameraProfile(NamedTuple):
    quality: Callable[[int], int] = lambda index: 85
    frame_step: int = 1  # One frame in this many is processed.
    fps: float = 25  # of the footage
    width: int | None = None
    image_mode: str = "RGB"


CAMERA_PROFILES = {
    "quality 85, 25 fps": CameraProfile(),
    "quality 30": CameraProfile(lambda index: 30),
    "quality 50": CameraProfile(lambda index: 50),
    "quality 95": CameraProfile(lambda index: 95),
    "quality changing": CameraProfile(lambda index: (95, 30, 70, 40, 85)[index // 10 % 5]),
    "2 fps": CameraProfile(frame_step=12, fps=24),
    "5 fps": CameraProfile(frame_step=5),
    "30 fps": CameraProfile(fps=30),
    "grey": CameraProfile(image_mode="L"),
    "768 wide": CameraProfile(width=768),
    "1920 wide, 5 fps": CameraProfile(frame_step=5, width=1920),
    "3840 wide, 5 fps": CameraProfile(frame_step=5, width=3840),
}


def train_folds(sequences: list[LabelledSequence], directory: Path, training_scale: float) -> dict[str, Path]:
    """Return, by sequence name, the path of weights that were trained without that sequence."""

    def print_progress(stage: str, done: int, total: int) -> None:
        print(f"{stage}: {done} of {total}  ", end="\r", file=sys.stderr)

    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"fold{number}.json" for number in range(1, len(FOLDS) + 1)]
    if not all(path.exists() for path in paths):
        clips = make_clips(sequences, 0, training_scale, print_progress)
        pretrained = pretrain_network(clips, 0, training_scale, print_progress)
        for path, fold in zip(paths, FOLDS, strict=True):
            training_clips = [clip for clip in clips if clip.sequence_name not in fold]
            fine_tune_network(pretrained, training_clips, 0, training_scale, print_progress).save(path)
    return {name: path for path, fold in zip(paths, FOLDS, strict=True) for name in fold}


def compute_reencoded_f_measure(sequence: LabelledSequence, weights: Path, profile: CameraProfile) -> float:
    """Return the pixel F-measure on `sequence`, re-encoded as `profile` specifies."""
    detector = Detector(parameters=weights)
    true_positives = error_count = 0
    for index, frame in enumerate(sequence):
        if index % profile.frame_step:
            continue
        image = Image.open(io.BytesIO(frame.jpeg)).convert(profile.image_mode)
        size = image.size
        if profile.width:
            image = image.resize((profile.width, profile.width * size[1] // size[0]), Image.Resampling.BICUBIC)
        result = detector.process(encode_jpeg(image, profile.quality(index)), index / profile.fps)
        # The first frame only initialises the model and is not scored: at 2 fps it would be an eighth of a scene.
        if frame.ground_truth is not None and index:
            mask = np.asarray(Image.fromarray(result.mask()).resize(size, Image.Resampling.NEAREST))
            true_positives += np.count_nonzero(mask & (frame.ground_truth == 255))
            error_count += np.count_nonzero(np.where(mask, frame.ground_truth <= 50, frame.ground_truth == 255))
    return 2 * true_positives / (2 * true_positives + error_count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("masks", type=Path, nargs="+")
    parser.add_argument("--weights", type=Path, required=True, help="a directory for the folds' weights")
    parser.add_argument("--effort", dest="training_scale", type=float, default=1.0)
    parser.add_argument("--no-cameras", action="store_true", help="skip the table of camera settings")
    args = parser.parse_args()
    sequences = find_sequences(args.masks)
    weights = train_folds(sequences, args.weights, args.training_scale)

    print(f"{'scene':20} precision  recall       F")
    scores_by_directory = defaultdict(list)
    for sequence in sequences:
        (counts,) = score_sequence(sequence, [MethodSpec("refined", CameraSettings(parameters=weights[sequence.name]))])
        metrics = counts.compute_metrics()
        scores_by_directory[sequence.directory.parent.name].append(metrics["f"])
        print(
            f"{sequence.name:20} {metrics['precision']:9.3f} {metrics['recall']:7.3f} {metrics['f']:7.3f}", flush=True
        )
    for name, scores in scores_by_directory.items():
        print(f"mean of {name:30} {fmean(scores):7.3f}")

    reencoded_sequences = [sequence for sequence in sequences if sequence.name in REENCODED_SEQUENCES]
    for name, profile in {} if args.no_cameras else CAMERA_PROFILES.items():
        scores = [
            compute_reencoded_f_measure(sequence, weights[sequence.name], profile) for sequence in reencoded_sequences
        ]
        print(f"{name:20} {fmean(scores):7.3f}", flush=True)


if __name__ == "__main__":
    main()
