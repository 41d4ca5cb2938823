"""Regression thresholds for the default method's F-measure. When a change raises a score, raise its minimum."""

import pytest

from sammi.config.camera import CameraSettings
from sammi.evaluation.dataset import find_sequences
from sammi.evaluation.detectors import MethodSpec
from sammi.evaluation.mask_metrics import score_sequence
from sammi.synthetic import make_random_scene

# Each is up to 0.006 below the measured score, because CPUs and JPEG encoders round differently.
MIN_SYNTHETIC_SCORES = {10: 0.576, 11: 0.909, 12: 0.812, 13: 0.802, 14: 0.934, 15: 0.868}
# The default weights were trained on these, so docs/accuracy.md has lower, cross-validated scores.
MIN_FOOTAGE_SCORES = {
    "masks/Board": 0.978,
    "masks/CAVIAR1": 0.966,
    "masks/CaVignal": 0.479,
    "masks/Candela_m1.10": 0.959,
    "masks/Foliage": 0.947,
    "masks/HallAndMonitor": 0.955,
    "masks/HighwayI": 0.948,
    "masks/IBMtest2": 0.97,
    "masks/fall": 0.92,
    "masks/highway": 0.969,
    "masks/office": 0.965,
    "masks/traffic": 0.941,
    "masks-hard/blizzard": 0.927,
    "masks-hard/canoe": 0.884,
    "masks-hard/fluidHighway": 0.732,
}


def compute_f_measure(directory):
    (sequence,) = find_sequences([directory])
    (counts,) = score_sequence(sequence, [MethodSpec("refined", CameraSettings())])
    return counts.compute_metrics()["f"]


@pytest.mark.parametrize("seed", MIN_SYNTHETIC_SCORES)
def test_held_out_synthetic_scene_meets_minimum_f_measure(seed, tmp_path):
    make_random_scene(seed).save(tmp_path, fps=25)
    assert compute_f_measure(tmp_path) >= MIN_SYNTHETIC_SCORES[seed]


@pytest.mark.parametrize("name", MIN_FOOTAGE_SCORES)
def test_real_footage_meets_minimum_f_measure(name, reference):
    assert compute_f_measure(reference / "footage" / name) >= MIN_FOOTAGE_SCORES[name]
