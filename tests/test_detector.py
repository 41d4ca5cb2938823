import math

import msgpack
import numpy as np
import pytest

from sammi import ConfigError, Detector, FrameError, FrameResult
from sammi.synthetic import (
    Bag,
    Infrared,
    Light,
    Noise,
    Pedestrian,
    Scene,
    Shake,
    encode_jpeg,
    make_drop_path,
    make_stationary_path,
)

SECONDS_PER_DAY = 86400
all_methods = pytest.mark.parametrize("method", ["refined", "sammi", "zhu"])
mode_methods = pytest.mark.parametrize("method", ["refined", "sammi"])


@pytest.fixture(scope="module")
def frames():
    """Frames that exercise every part of the model's state: motion, a stationary object, illumination and jitter."""
    owner = Pedestrian([(0.5, -0.1, 0.7), (2.5, 0.5, 0.7), (3, 0.5, 0.7), (6, 1.1, 0.7)])
    effects = [Light([(4, 1), (4.3, 0.7)]), Shake(3, start=5, end=7), Noise(), Infrared(start=7.5, end=8.5)]
    return list(Scene([owner, Bag(make_drop_path(owner, 2.8))], effects, size=(250, 187)).iter_frames())


@pytest.fixture(scope="module")
def empty_and_bag():
    scene = Scene([Bag(make_stationary_path(0.5, 0.7, start=1), height=0.2)])
    return scene.render_jpeg(0), scene.render_jpeg(2), scene.get_box(scene.actors[0], 2)


def serialize_result(result):
    return result.pack(), result.ages.tobytes(), result.mask().tobytes()


def process_frames(detector, frames):
    return [serialize_result(detector.process(*frame)) for frame in frames]


@all_methods
def test_process_many_matches_process_and_results_are_immutable(method, frames):
    expected = process_frames(Detector(method=method), frames)
    assert [serialize_result(result) for result in Detector(method=method).process_many(iter(frames))] == expected
    assert any(packed[4] for packed, _, _ in expected)


def test_interleaved_detectors_do_not_affect_each_other(frames):
    detectors = [Detector(method=method) for method in ("refined", "zhu", "refined")]
    results = [detector.process(*frame) for frame in frames for detector in detectors]
    for index, detector in enumerate(detectors):
        assert list(map(serialize_result, results[index::3])) == process_frames(Detector(detector.settings), frames)


@all_methods
def test_restore_before_every_frame_gives_identical_results(method, frames):
    uninterrupted, restored = Detector(method=method, absorb_after=5), Detector(method=method, absorb_after=5)
    for frame in frames:
        restored = Detector.restore(restored.checkpoint())
        assert serialize_result(restored.process(*frame)) == serialize_result(uninterrupted.process(*frame))
    assert restored.checkpoint() == uninterrupted.checkpoint()


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda jpeg, time: (jpeg[: len(jpeg) // 2], time), "truncated"),
        (lambda jpeg, time: (b"<html>", time), "JPEG"),
        (lambda jpeg, time: (jpeg, math.nan), "timestamp"),
        (lambda jpeg, time: (jpeg, time - 1), "earlier"),
    ],
)
def test_invalid_frame_raises_and_leaves_state_unchanged(corrupt, cause, frames):
    detector = Detector()
    detector.process_many(frames[:20])
    before = detector.checkpoint()
    with pytest.raises(FrameError, match=cause):
        detector.process(*corrupt(*frames[20]))
    assert detector.checkpoint() == before
    error, result = detector.process_many([corrupt(*frames[20]), frames[20]])
    assert isinstance(error, FrameError)
    assert result.frame == 21


@all_methods
@pytest.mark.parametrize("size", [(1, 1), (7, 300), (300, 9), (65, 33)])
def test_extreme_frame_size_gives_consistent_shapes(method, size):
    rng = np.random.default_rng(0)
    detector = Detector(method=method)
    for step in range(12):
        result = detector.process(encode_jpeg(rng.integers(0, 256, (*size[::-1], 3), np.uint8)), step / 2)
        assert result.mask().shape == size[::-1]
        assert result.mask().dtype == bool
        assert result.ages.shape == (math.ceil(size[1] / 8), math.ceil(size[0] / 8))
        assert all(x + w <= size[0] and y + h <= size[1] for x, y, w, h in (blob.box for blob in result.blobs))


def test_lasting_frame_size_change_resets_model(frames):
    detector = Detector()
    detector.process_many(frames[:20])
    *skipped, result = detector.process_many((Scene().render_jpeg(0), timestamp) for timestamp in (3, 4.5, 6))
    assert all(skipped_result.skip_reason for skipped_result in skipped)
    assert (result.view.relearned, result.blobs, result.mask().shape) == ("resized", [], (240, 320))


@mode_methods
def test_ages_are_exact_after_400_days(method, empty_and_bag):
    empty, bag, (x, y, width, height) = empty_and_bag
    detector, start = Detector(method=method), 1.8e9
    for hours in range(0, 400 * 24 + 1, 12):
        detector.process(empty, start + hours * 3600)
    for second in range(1, 12):
        result = detector.process(bag, start + 400 * SECONDS_PER_DAY + second)
    assert result.ages[0, 0] == pytest.approx(400 * SECONDS_PER_DAY + 11, abs=0.02)
    assert result.ages[(y + height // 2) // 8, (x + width // 2) // 8] == pytest.approx(10, abs=0.02)
    assert [blob.age for blob in result.blobs] == [pytest.approx(10, abs=0.02)]


@mode_methods
@pytest.mark.parametrize("start", [2**32 / 50 - 5, 1.8e9])
def test_ages_are_preserved_when_tick_counter_is_rebased(method, start, empty_and_bag):
    empty, bag, _ = empty_and_bag
    detector = Detector(method=method)
    detector.process_many([(empty, 0), (empty, 1), (empty, start - 1)])
    *_, result = detector.process_many((bag, start + second) for second in range(11))
    assert [blob.age for blob in result.blobs] == [pytest.approx(10, abs=0.02)]
    assert result.ages[0, 0] > 700 * SECONDS_PER_DAY


@mode_methods
def test_stationary_object_is_absorbed_at_absorb_after(method, empty_and_bag):
    empty, bag, _ = empty_and_bag
    results = Detector(method=method, absorb_after=20).process_many(
        (bag if second >= 10 else empty, second) for second in range(40)
    )
    assert [result.timestamp for result in results if result.blobs and result.timestamp != 30] == list(range(10, 30))


def test_baseline_model_size_is_within_published_figure():
    detector = Detector(method="sammi")
    detector.process(Scene(size=(768, 576)).render_jpeg(0), 0)
    assert 500 * 1024 < detector.nbytes <= 1080 * 1024


def test_result_round_trips_through_msgpack(frames):
    result = Detector().process_many(frames[:60])[-1]
    unpacked = FrameResult.unpack(msgpack.unpackb(msgpack.packb(result.pack())))
    assert result.blobs
    assert unpacked.pack() == result.pack()


def test_configure_resets_model_only_when_method_changes(frames):
    detector = Detector()
    detector.process_many(frames[:30])
    detector.configure(absorb_after=60)
    assert detector.process(*frames[30]).ages.max() == pytest.approx(3)
    detector.configure(method="sammi")
    assert detector.process(*frames[31]).ages.max() == 0
    assert detector.settings.absorb_after == 60


def test_background_matches_scene_colour():
    detector = Detector()
    detector.process(encode_jpeg(np.full((32, 48, 3), (200, 90, 40), np.uint8), 95), 0)
    assert detector.background().shape == (4, 6, 3)
    assert np.abs(detector.background() - np.array([200, 90, 40])).max() <= 3


@pytest.mark.parametrize("settings", [{"method": "mog"}, {"iterations": 4}, {"absorb_afer": 5}, {"survival": math.nan}])
def test_invalid_setting_raises_config_error_with_its_name(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        Detector(**settings)
