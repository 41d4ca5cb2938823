"""The schedule and the cache of a camera's classifications."""

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sammi import Blob, FrameResult
from sammi.classification import ClassScores, scorer
from sammi.classification.interface import Crop
from sammi.classification.scorer import BlobScorer

BAG = (80, 80, 24, 24)
FPS = 10


class RecordingClassifier:
    """Serves as the cropper too. Its scores differ for each call, so a change of schedule changes them."""

    crop_size = 40

    def __init__(self):
        self.boxes = []

    def get_crop(self, box, is_uncovered, size):
        self.boxes.append(box)
        image = np.full((size, size, 3), len(self.boxes) % 256, np.uint8)
        return Crop(image, np.zeros_like(image), (0, 0, size, size))

    def classify(self, crop):
        fraction = len(self.boxes) % 50 / 50
        return ClassScores(fraction, 1 - fraction, 0, 0, 0)


def score_frame(blob_scorer, classifier, timestamp, boxes, age=None):
    # Blobs wider than 32 pixels touch others, as people in a crowd do.
    blobs = [Blob(box, box[2] * box[3], age or timestamp + 2, adjacent_area=64 * (box[2] > 32)) for box in boxes]
    result = FrameResult(timestamp, 1, 4000, 4000, blobs)
    blob_scorer.update(result, classifier, lambda jpeg: classifier, b"")
    return [blob.scores for blob in result.blobs]


def test_stationary_blob_has_scores_in_every_frame_from_few_classifications():
    blob_scorer, classifier = BlobScorer(), RecordingClassifier()
    assert all(score_frame(blob_scorer, classifier, index / FPS, [BAG])[0] for index in range(120 * FPS))
    assert len(classifier.boxes) == 4


def test_upright_moving_blob_is_not_classified():
    classifier = RecordingClassifier()
    assert score_frame(BlobScorer(), classifier, 0, [(80, 80, 24, 72)], age=1) == [None]
    assert not classifier.boxes


@pytest.mark.parametrize(("box", "age"), [((80, 80, 32, 32), None), (BAG, 2)], ids=["grown", "replaced"])
def test_changed_blob_is_classified_again_within_two_seconds(box, age):
    blob_scorer, classifier = BlobScorer(), RecordingClassifier()
    for index in range(40 * FPS):
        (before,) = score_frame(blob_scorer, classifier, index / FPS, [BAG])
    for index in range(40 * FPS, 42 * FPS + 1):
        (after,) = score_frame(blob_scorer, classifier, index / FPS, [box], age)
    assert after not in (before, None)


def test_crowd_stays_within_limits_and_does_not_starve_a_small_blob():
    blob_scorer, classifier, seconds, bag_scores = BlobScorer(), RecordingClassifier(), 20, None
    for index in range(seconds * 2):
        crowd = [(200 + 100 * column, 80 * (index // 12), 64, 64) for column in range(30)]
        call_count = len(classifier.boxes)
        bag_scores = score_frame(blob_scorer, classifier, index / 2, crowd + [BAG] * (index >= 30))[-1]
        assert len(classifier.boxes) - call_count <= scorer.MAX_CROPS_PER_FRAME
        assert bag_scores or index < 32
    assert len(classifier.boxes) <= scorer.MAX_BURST_CROPS + seconds * scorer.CROPS_PER_SECOND


def test_distinct_blob_beside_ghosts_is_classified_before_them():
    blob_scorer, classifier = BlobScorer(), RecordingClassifier()
    for timestamp in range(30):
        ghosts = [Blob((200 + 50 * column, 0, 40, 40), 1600, timestamp + 9, adjacent_area=64) for column in range(30)]
        bag = Blob(BAG, 576, timestamp - 18, outline=0.6, adjacent_area=1600)
        result = FrameResult(timestamp, 1, 4000, 4000, ghosts + [bag] * (timestamp >= 20))
        blob_scorer.update(result, classifier, lambda jpeg: classifier, b"")
    assert result.blobs[-1].scores


def test_thousands_of_blobs_leave_a_bounded_state():
    blob_scorer, classifier = BlobScorer(), RecordingClassifier()
    for index in range(4):
        score_frame(blob_scorer, classifier, index, [(20 * column, 40 * index, 16, 16) for column in range(3000)])
    assert len(blob_scorer.get_state()["entries"]) <= scorer.MAX_ENTRIES


BOXES = st.tuples(*[st.integers(0, 3).map(lambda blocks: 8 * blocks)] * 2, *[st.sampled_from([8, 16, 24, 32])] * 2)


@given(st.lists(st.tuples(st.sampled_from([0, 0.1, 0.3, 0.6, 4]), st.lists(BOXES, max_size=6)), max_size=25))
def test_scorer_restored_before_every_frame_gives_equal_scores(frames):
    original, restored, timestamp = BlobScorer(), BlobScorer(), 0
    classifiers = RecordingClassifier(), RecordingClassifier()
    for interval, boxes in frames:
        timestamp += interval
        restored = BlobScorer.from_state(msgpack.unpackb(msgpack.packb(restored.get_state())))
        expected = score_frame(original, classifiers[0], timestamp, boxes)
        assert score_frame(restored, classifiers[1], timestamp, boxes) == expected
