import numpy as np
import pytest

from sammi import Detector, FrameError, FrameResult
from sammi.detector_migrations import CHECKPOINT_VERSION
from sammi.serialization import deserialize_state, serialize_state
from sammi.synthetic import Bag, Scene, make_stationary_path
from sammi.tracking.geometry import intersection_area

SIZE = (643, 481)
APPEARS_AT = 4  # seconds
SCENE = Scene([Bag(make_stationary_path(0.9, 0.95, start=APPEARS_AT), height=0.2)], size=SIZE)


@pytest.fixture(scope="module")
def images():
    return SCENE.render_rgb(0), SCENE.render_rgb(APPEARS_AT + 1)


@pytest.fixture(scope="module")
def jpegs():
    return SCENE.render_jpeg(0), SCENE.render_jpeg(APPEARS_AT + 1)


def process_scene(detector, empty_and_bag, *size, until=9):
    timestamps = np.arange(0, until, 0.2).tolist()
    return [detector.process(empty_and_bag[timestamp >= APPEARS_AT], timestamp, *size) for timestamp in timestamps][-1]


def assert_finds_bag(result, scale):
    expected = SCENE.get_box(SCENE.actors[0], APPEARS_AT + 1)
    (blob,) = result.blobs
    x, y, width, height = blob.box
    assert (result.width, result.height, result.block_size) == (*SIZE, 8 * scale)
    assert intersection_area(blob.box, expected) > 0.6 * max(width * height, expected[2] * expected[3])
    assert x + width <= SIZE[0]
    assert y + height <= SIZE[1]
    assert result.mask().shape == SIZE[::-1]
    assert result.mask().sum() == pytest.approx(blob.area, rel=0.35)
    assert FrameResult.unpack(result.pack()).block_size == 8 * scale


@pytest.mark.parametrize("method", ["refined", "sammi"])
def test_reduced_jpeg_gives_boxes_in_camera_pixels(method, jpegs):
    assert_finds_bag(process_scene(Detector(method=method, analysis_width=400), jpegs), scale=2)


def test_zhu_finds_part_of_bag_in_reduced_jpeg(jpegs):
    (blob,) = process_scene(Detector(method="zhu", analysis_width=400), jpegs, until=APPEARS_AT + 1).blobs
    assert intersection_area(blob.box, SCENE.get_box(SCENE.actors[0], APPEARS_AT + 1)) > blob.area / 2


@pytest.mark.parametrize(("analysis_width", "scale"), [(960, 1), (400, 2)])
def test_array_gives_classified_bag_and_no_frozen_picture(images, analysis_width, scale):
    result = process_scene(Detector(analysis_width=analysis_width), images)
    assert_finds_bag(result, scale)
    assert result.blobs[0].scores.object > 0.5
    assert not result.repeated


def test_frame_reduced_beforehand_gives_boxes_in_camera_pixels(images):
    assert_finds_bag(process_scene(Detector(), [image[::2, ::2] for image in images], SIZE), scale=2)


def test_size_that_is_no_multiple_of_frame_raises_error(images):
    with pytest.raises(FrameError, match="643×481, which is not size=1000×700"):
        Detector().process(images[0], 0, (1000, 700))


def test_restored_detector_continues_at_its_scale(jpegs):
    detector = Detector(analysis_width=400)
    process_scene(detector, jpegs)
    restored = Detector.restore(detector.checkpoint())
    assert restored.process(jpegs[1], 9).pack() == detector.process(jpegs[1], 9).pack()


def test_analysis_width_relearns_scene_only_if_scale_changes(jpegs):
    detector = Detector(analysis_width=400)
    process_scene(detector, jpegs)
    detector.configure(analysis_width=420)
    assert detector.process(jpegs[1], 9).blobs
    detector.configure(analysis_width=960)
    result = detector.process(jpegs[1], 9.2)
    assert (result.view.relearned, result.scale, result.blobs) == ("resized", 1, [])


def test_model_of_version_3_continues_at_full_size_until_setting_changes(jpegs):
    detector = Detector()
    process_scene(detector, jpegs)
    state = deserialize_state("detector", CHECKPOINT_VERSION, detector.checkpoint())
    state["settings"]["analysis_width"] = 400  # stands for a frame that is larger than the default
    restored = Detector.restore(serialize_state("detector", CHECKPOINT_VERSION, state | {"keeps_full_size": True}))
    assert restored.process(jpegs[1], 9).pack() == detector.process(jpegs[1], 9).pack()
    restored.configure(analysis_width=401)
    assert restored.process(jpegs[1], 9.2).scale == 2
