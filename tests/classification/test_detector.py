"""Classification in the detector: plug-ins, checkpoints and the wire encoding."""

import shutil
from functools import cache

import msgpack
import pytest

from sammi import ConfigError, Detector, FrameError, FrameResult
from sammi.classification import ClassScores, register_classifier, registry
from sammi.classification.weights import DEFAULT_WEIGHTS_PATH
from sammi.synthetic import Bag, Noise, Scene, make_stationary_path

VEHICLE = ClassScores(0, 0, 1, 0, 0)


class ConstantClassifier:
    crop_size = 64

    def __init__(self, scores=VEHICLE):
        self.scores, self.crops = scores, []

    def classify(self, crop):
        self.crops.append(crop)
        return self.scores


@pytest.fixture(autouse=True)
def empty_registry(monkeypatch):
    monkeypatch.setattr(registry, "_classifiers", {})


@cache
def get_frames():
    return list(Scene([Bag(make_stationary_path(0.5, 0.7, 5), height=0.2)], [Noise()], duration=11).iter_frames(5))


def get_last_scores(detector):
    return max(detector.process_many(get_frames())[-1].blobs, key=lambda blob: blob.area).scores


@pytest.mark.parametrize("method", ["refined", "sammi"])
def test_default_classifier_scores_a_bag_as_object(method):
    assert get_last_scores(Detector(method=method)).object > 0.5


def test_classifier_none_gives_no_scores():
    assert get_last_scores(Detector(classifier="none")) is None


def test_detector_restored_before_every_frame_gives_equal_results():
    expected, detector = Detector().process_many(get_frames()), Detector()
    for frame, result in zip(get_frames(), expected, strict=True):
        detector = Detector.restore(detector.checkpoint())
        assert detector.process(*frame).pack() == result.pack()


def test_wire_encoding_keeps_scores_exactly():
    result = Detector().process_many(get_frames())[-1]
    assert any(blob.scores for blob in result.blobs)
    assert FrameResult.unpack(msgpack.unpackb(msgpack.packb(result.pack()))).blobs == result.blobs


def test_blob_of_result_stream_version_1_has_no_scores():
    row = [[8, 8, 16, 16], 256, 3.0, 1.0, 0.5, 9.0, 0.1, 0.7, 0.0, 64.0]
    (blob,) = FrameResult.unpack([1.0, 1, 320, 240, [row], [], [None, None], "refined", 3600.0]).blobs
    assert (blob.adjacent_area, blob.scores) == (64, None)


def test_registered_classifier_receives_crops_of_its_size():
    register_classifier("constant", classifier := ConstantClassifier())
    assert get_last_scores(Detector(classifier="constant")) == VEHICLE
    assert {crop.image.shape for crop in classifier.crops} == {(64, 64, 3)}


def test_changing_classifier_discards_cached_scores():
    register_classifier("constant", ConstantClassifier())
    detector = Detector()
    detector.process_many(get_frames()[:-1])
    detector.configure(classifier="constant")
    assert {blob.scores for blob in detector.process(*get_frames()[-1]).blobs} - {None} == {VEHICLE}


def test_entry_point_is_loaded_by_name(tmp_path, monkeypatch):
    (tmp_path / "site_model.py").write_text(
        "class Model:\n    crop_size = 8\n    def classify(self, crop):\n        return 0, 0, 1, 0, 0\n"
    )
    (metadata := tmp_path / "site_model-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: site-model\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[sammi.classifiers]\nsite = site_model:Model\nbroken = absent:Model\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert get_last_scores(Detector(classifier="site")) == VEHICLE
    with pytest.raises(FrameError, match="'broken' failed to load"):
        Detector(classifier="broken").process(*get_frames()[0])


def test_weights_file_is_loaded_by_name(tmp_path, monkeypatch):
    shutil.copy(DEFAULT_WEIGHTS_PATH, tmp_path / "depot.weights")
    monkeypatch.setenv("SAMMI_CLASSIFIER_DIRECTORY", str(tmp_path))
    assert get_last_scores(Detector(classifier="depot")) == get_last_scores(Detector())


@pytest.mark.parametrize("name", ["site_model:Model", "site.model", "../depot", "", "default\n"])
def test_import_path_or_file_path_as_classifier_raises_config_error(name):
    with pytest.raises(ConfigError, match="classifier"):
        Detector(classifier=name)


def test_unknown_classifier_fails_every_frame_until_reconfigured():
    detector = Detector.restore(Detector(classifier="json").checkpoint())
    for error in detector.process_many(get_frames()[:2]):
        assert "no classifier named 'json'; the choices are default, none" in str(error)
    detector.configure(classifier="default")
    assert get_last_scores(detector).object > 0.5


@pytest.mark.parametrize("scores", [None, (1, 0), ClassScores(float("nan"), 0, 0, 0, 0), ClassScores(2, 0, 0, 0, 0)])
def test_invalid_scores_are_dropped_and_logged_once(scores, caplog):
    register_classifier("faulty", ConstantClassifier(scores))
    assert get_last_scores(Detector(classifier="faulty")) is None
    assert caplog.text.count("The classifier failed") == 1


@pytest.mark.parametrize(("name", "classifier"), [("default", ConstantClassifier()), ("mine", object())])
def test_invalid_registration_raises_config_error(name, classifier):
    with pytest.raises(ConfigError, match=name):
        register_classifier(name, classifier)
