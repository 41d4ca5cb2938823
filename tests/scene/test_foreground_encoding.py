import numpy as np

from sammi.foreground import COVERAGE_PLANE, MAX_SKIP, PLANE_COUNT, SKIP_PLANE, TRACKING_RATE, is_tracking_due
from sammi.scene.foreground_encoding import encode_block_mask, encode_logits


def split_planes(encoded):
    return np.frombuffer(encoded, np.uint8).reshape(PLANE_COUNT, -1)


def test_block_indices_survive_runs_of_background_above_max_skip():
    mask = np.zeros((40, 60), bool)
    mask.flat[[0, 1, MAX_SKIP + 1, 2000]] = True
    planes = split_planes(encode_block_mask(mask, None, np.zeros((40, 60, 8), np.int16)))
    indices = planes[SKIP_PLANE].cumsum()
    assert indices[planes[COVERAGE_PLANE] > 0].tolist() == [0, 1, MAX_SKIP + 1, 2000]
    assert indices[-1] == 2000


def test_logits_give_each_cell_its_coverage():
    logits = np.array([[1, 1, 1, -1, 1, 1, -1, -1, -1, -1, 1, 1, -1, -1, -1, -1]], np.int16)
    classes, features = np.zeros((4, 4), np.int8), np.zeros((2, 2, 8), np.int16)
    planes = split_planes(encode_logits(np.array([[1, 0]], np.int16), logits, classes, features))
    assert planes[SKIP_PLANE].tolist() == [2]
    assert [planes[COVERAGE_PLANE, 0] >> shift & 3 for shift in (0, 2, 4, 6)] == [3, 1, 0, 2]


def test_tracked_frames_are_limited_to_tracking_rate():
    def count_due(fps):
        return sum(is_tracking_due(1.8e9 + (index - 1) / fps, 1.8e9 + index / fps) for index in range(10 * fps))

    assert [count_due(fps) for fps in (2, 8, 25, 60)] == [20, *[10 * TRACKING_RATE] * 3]
