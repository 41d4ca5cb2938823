import io
import math

import jpeglib
import numpy as np
import pytest
from PIL import Image

from sammi import ConfigError, Detector
from sammi.config.methods import check_stationary_object_support
from sammi.config.rules import RuleSettings
from sammi.jpeg import read_features
from sammi.scene.zhu.block_model import AC_FEATURE, AC_WEIGHTS, DC_FEATURE, ZHU_LUMA_COUNT, extract_features
from sammi.synthetic import Box, Light, Noise, Pedestrian, Scene, Shadow, Shape, encode_jpeg, make_stationary_path
from sammi.synthetic.textures import draw_default_background

GREY_IMAGE = np.full((96, 128), 150, np.uint8)


def run_detector(scene, **zhu):
    """Return {timestamp: (result, ground truth)} for each frame of `scene`."""
    detector = Detector(method="zhu", zhu=zhu)
    return {
        time: (detector.process(jpeg, time), ground_truth) for jpeg, time, ground_truth in scene.iter_labelled_frames()
    }


def compute_recall(frame, label=255):
    result, ground_truth = frame
    return result.mask()[ground_truth == label].mean()


def draw_patches(*patches):
    """Return the grey image with black patches at (row, column, rows, columns) in blocks."""
    image = GREY_IMAGE.copy()
    for row, column, rows, columns in patches:
        image[8 * row : 8 * (row + rows), 8 * column : 8 * (column + columns)] = 0
    return image


def detect_blobs(images, **zhu):
    frames = [(encode_jpeg(image), index / 25) for index, image in enumerate([GREY_IMAGE] * 10 + images)]
    return [result.blobs for result in Detector(method="zhu", zhu=zhu).process_many(frames)[10:]]


def test_features_match_published_formulas(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(np.random.default_rng(0).integers(0, 256, (16, 24), np.uint8)))
    stored = jpeglib.read_dct(str(tmp_path / "a.jpg"))
    dct = (stored.Y * stored.qt[0].astype(int)).reshape(6, 8, 8)
    [frame] = read_features([(tmp_path / "a.jpg").read_bytes()], ZHU_LUMA_COUNT)
    features = np.empty((2, 6), np.float32)
    extract_features(frame.blocks.reshape(6, -1), AC_WEIGHTS, features)
    assert features[DC_FEATURE].tolist() == (dct[:, 0, 0] + 1024).tolist()
    assert (
        features[AC_FEATURE].tolist()
        == sum((i * i + j * j) * abs(dct[:, i, j]) for i in range(4) for j in range(4)).tolist()
    )


def test_moved_background_object_is_absorbed_at_both_positions():
    box = Box([(0, 0.3, 0.7), (2, 0.3, 0.7), (3, 0.7, 0.7), (math.inf, 0.7, 0.7)], height=0.25)
    pedestrian = Pedestrian([(9, 1.1, 0.72), (11, 0.3, 0.72)], colour=(240, 240, 240))
    frames = run_detector(Scene([box, pedestrian], [Noise()], duration=11))
    assert len(frames[4][0].blobs) == 2
    assert all(not result.blobs for time, (result, _) in frames.items() if 7.5 <= time <= 9)
    # The absorbed region must still detect foreground.
    assert frames[10][0].mask()[115:135, 216:232].mean() > 0.7


def test_interior_of_slow_uniform_object_is_foreground():
    slab = Box([(1, -0.3, 0.8), (11, 0.7, 0.8)], height=0.5, colour=(70, 70, 70), texture=0)
    frames = run_detector(Scene([slab], [Noise()], duration=11))
    assert min(compute_recall(frames[time]) for time in (4, 6, 8, 10)) > 0.95


def test_bootstrapping_converges_without_empty_frame():
    initial_people = [Pedestrian([(0, x, 0.6), (0.5, x, 0.6), (3, x + 1, 0.6)]) for x in (0.2, 0.5)]
    passing_people = [Pedestrian([(start, -0.1, 0.97), (start + 4, 1.1, 0.97)]) for start in (-2, 0, 2, 4, 6, 8)]
    frames = run_detector(Scene(initial_people + passing_people, [Noise()], duration=10))
    assert all(ground_truth.any() for _, ground_truth in frames.values())
    assert frames[3][0].mask()[:150].any()
    for time in (8, 9):
        assert compute_recall(frames[time]) > 0.9
        assert not frames[time][0].mask()[:144].any()


def test_weak_shadow_is_not_foreground():
    pedestrian = Pedestrian([(2, -0.2, 0.6), (6, 0.8, 0.6)], height=0.5, width_scale=1.5)
    scene = Scene([pedestrian], [Noise()], duration=6, shadows=[Shadow(0.7, 0.7, darkness=0.1)])
    frames = [frame for time, frame in run_detector(scene).items() if time > 3.5]
    assert np.mean([compute_recall(frame) for frame in frames]) > 0.9
    assert np.mean([compute_recall(frame, 50) for frame in frames]) < 0.15
    without_margin = [frame for time, frame in run_detector(scene, margin=0).items() if time > 3.5]
    assert np.mean([compute_recall(frame, 50) for frame in without_margin]) > 0.4


def test_global_gain_is_compensated_immediately_and_pedestrian_is_detected():
    pedestrian = Pedestrian([(1, -0.1, 0.8), (6, 1.1, 0.8)], colour=(20, 30, 60))
    frames = run_detector(Scene([pedestrian], [Light([(3, 1), (3.1, 0.6)]), Noise()], duration=5))
    assert max(result.mask().mean() for result, _ in frames.values()) < 0.06
    assert min(compute_recall(frames[time]) for time in (3.1, 3.5, 4.5)) > 0.8


def test_new_view_resets_model_within_one_second():
    first = Scene([], [Noise()])
    second = Scene([Shape([(5, 0, 0.7), (7, 1, 0.7)], height=0.3, colour=(255, 255, 255))], [Noise()])
    second.background = np.random.default_rng(0).integers(0, 200, (40, 50, 3)) - draw_default_background((50, 40)) / 4
    detector = Detector(method="zhu")
    results = {
        time: detector.process((first if time < 3 else second).render_jpeg(time), time)
        for time in first.get_timestamps()[:61]
    }
    assert all(not result.blobs for time, result in results.items() if 4 <= time < 5)
    assert results[6].mask()[second.render_ground_truth(6) == 255].mean() > 0.9


def test_alpha_is_chosen_by_least_squared_error():
    def select_alpha(light):
        detector = Detector(method="zhu")
        detector.process_many(Scene([], [light, Noise(4)], duration=4.2, size=(96, 72), fps=25).iter_frames())
        return detector._model.alphas[DC_FEATURE]

    assert select_alpha(Light(1)) < select_alpha(Light([(0, 1), (5, 0.9)]))


def test_small_blobs_are_rejected_and_diagonal_blocks_are_connected():
    images = [draw_patches((1, 1, 1, 1), (5, 5, 1, 1), (6, 6, 1, 1))] * 4
    assert [blob.box for blob in detect_blobs(images)[-1]] == [(40, 40, 16, 16)]
    assert len(detect_blobs(images, min_blocks=1, history=0)[0]) == 2


def test_holes_are_filled():
    ring = draw_patches((2, 2, 1, 5), (6, 2, 1, 5), (2, 2, 5, 1), (2, 6, 5, 1))
    assert [detect_blobs([ring] * 4, fill=fill)[-1][0].area // 64 for fill in (True, False)] == [25, 16]


def test_temporally_isolated_blobs_are_removed_and_moving_ones_kept():
    flashes = [
        draw_patches((1, 1, 2, 2)),
        draw_patches((8, 12, 2, 2)),
        GREY_IMAGE,
        GREY_IMAGE,
        draw_patches((8, 1, 2, 2)),
    ]
    assert not any(detect_blobs(flashes))
    assert [len(blobs) for blobs in detect_blobs(flashes, history=0)] == [1, 1, 0, 0, 1]
    assert [len(blobs) for blobs in detect_blobs([draw_patches((4, 2 * n, 2, 2)) for n in range(5)])] == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("frame_index", [1, 12, 45])
def test_restored_detector_gives_identical_results(frame_index):
    actors = [
        Pedestrian([(0, 0.1, 0.8), (6, 1, 0.8)], height=0.6),
        Box(make_stationary_path(0.3, 0.5, 0.5), height=0.3),
    ]
    frames = list(Scene(actors, [Noise(3)], duration=6, size=(100, 75)).iter_frames())
    uninterrupted = Detector(method="zhu")
    uninterrupted.process_many(frames[:frame_index])
    restored = Detector.restore(uninterrupted.checkpoint())
    for actual, expected in zip(
        restored.process_many(frames[frame_index:]), uninterrupted.process_many(frames[frame_index:]), strict=True
    ):
        assert actual.blobs == expected.blobs
        assert np.array_equal(actual.ages, expected.ages)
    assert restored.checkpoint() == uninterrupted.checkpoint()
    grey = np.asarray(Image.open(io.BytesIO(frames[-1][0])).convert("L").reduce(8))
    assert np.median(np.abs(restored.background()[..., 1].astype(int) - grey)) <= 2


def test_stationary_object_settings_raise_config_error():
    for rules, explicit_keys in ((RuleSettings(abandoned_after=10), ()), (RuleSettings(), ["removed_after"])):
        with pytest.raises(ConfigError, match="cannot find abandoned or removed objects"):
            check_stationary_object_support("zhu", rules, explicit_keys)
        check_stationary_object_support("sammi", rules, explicit_keys)
    check_stationary_object_support("zhu", RuleSettings(abandoned_after=10, disabled=["object.abandoned"]))
