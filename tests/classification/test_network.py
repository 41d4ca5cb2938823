"""The built-in network: its arithmetic, its weights file and the default weights."""

import numpy as np
import pytest

from sammi import ConfigError, Detector
from sammi.classification import Crop, NetworkClassifier
from sammi.classification.network import normalize_crop
from sammi.classification.weights import (
    DEFAULT_WEIGHTS_PATH,
    MATRIX_SHAPES,
    WEIGHTS_VERSION,
    dequantize_weights,
    load_weights,
    quantize_weights,
    save_weights,
)
from sammi.serialization import serialize_state
from sammi.synthetic import Bag, Box, Car, Infrared, Light, Noise, Pedestrian, Scene, make_stationary_path

STATIONARY_PATH = make_stationary_path(0.5, 0.7, 1)


def make_crop(rng):
    return Crop(*rng.integers(0, 256, (2, 40, 40, 3), np.uint8), (12, 10, 16, 20))


def test_fixed_point_logits_match_floating_point():
    optimizer = pytest.importorskip("sammi.training.classifier.optimizer")
    rng = np.random.default_rng(0)
    matrices = [rng.normal(0, (2 / shape[0]) ** 0.5, shape).astype(np.float32) for shape in MATRIX_SHAPES]
    crop, inputs = make_crop(rng), np.empty((1, 40, 40, 8), np.int16)
    normalize_crop(crop.image, crop.background, *crop.box, inputs[0])
    expected = np.asarray(optimizer.compute_logits([(matrix[:-1], matrix[-1]) for matrix in matrices], inputs))[0]
    assert np.ptp(expected) > 0.5
    assert NetworkClassifier(quantize_weights(matrices)).compute_logits(crop) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("level", [0, 255])
def test_uniform_crop_gives_probabilities(level):
    pixels = np.full((40, 40, 3), level, np.uint8)
    scores = NetworkClassifier.load().classify(Crop(pixels, pixels, (0, 0, 40, 40)))
    assert sum(scores[:5]) == pytest.approx(1)
    assert 0 <= scores.departed <= scores.background


def test_crop_of_other_size_raises_value_error():
    pixels = np.zeros((32, 32, 3), np.uint8)
    with pytest.raises(ValueError, match=r"\(32, 32, 3\)"):
        NetworkClassifier.load().classify(Crop(pixels, pixels, (0, 0, 8, 8)))


def test_dequantized_weights_give_equal_logits():
    classifier = NetworkClassifier(quantize_weights(dequantize_weights(load_weights(DEFAULT_WEIGHTS_PATH))))
    crop = make_crop(np.random.default_rng(1))
    assert classifier.compute_logits(crop) == pytest.approx(NetworkClassifier.load().compute_logits(crop), abs=0.03)


def test_saved_weights_give_equal_scores(tmp_path):
    save_weights(load_weights(DEFAULT_WEIGHTS_PATH), path := tmp_path / "copy.weights")
    crop = make_crop(np.random.default_rng(1))
    assert NetworkClassifier.load(path).classify(crop) == NetworkClassifier.load().classify(crop)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "cannot load"),
        (DEFAULT_WEIGHTS_PATH.read_bytes()[:-9], "corrupt"),
        (serialize_state("classify", WEIGHTS_VERSION + 1, []), "upgrade SAMMI"),
        (serialize_state("classify", WEIGHTS_VERSION, []), "do not match"),
        (serialize_state("classify", WEIGHTS_VERSION, [{"matrix": 1}]), "cannot load"),
    ],
    ids=["empty", "truncated", "newer", "no layers", "other keys"],
)
def test_invalid_weights_file_raises_config_error(tmp_path, content, cause):
    (path := tmp_path / "invalid.weights").write_bytes(content)
    with pytest.raises(ConfigError, match=cause):
        load_weights(path)


@pytest.mark.parametrize("effects", [[], [Infrared()], [Light(0.4)]], ids=["day", "infrared", "dim"])
@pytest.mark.parametrize(
    ("actor", "expected"),
    [
        (Bag(STATIONARY_PATH), "object"),
        (Box(STATIONARY_PATH, height=0.2), "object"),
        (Box(STATIONARY_PATH, height=10 / 240, aspect=1, colour=(50, 45, 45)), "object"),
        (Bag(make_stationary_path(0.01, 0.8, 1), height=0.16), "object"),
        (Pedestrian(STATIONARY_PATH), "person"),
        (Pedestrian(STATIONARY_PATH, sitting_interval=(0, 99)), "person"),
        (Car(STATIONARY_PATH), "vehicle"),
        (Bag(make_stationary_path(0.5, 0.7, 0, 1), height=0.16), "background"),
    ],
    ids=["bag", "box", "10 pixels", "at the edge", "standing", "sitting", "car", "taken"],
)
def test_default_weights_classify_synthetic_actor(actor, expected, effects, request):
    if request.node.callspec.id == "at the edge-infrared":
        request.applymarker(
            pytest.mark.xfail(reason="half of a bag in grey scores highest as an object, but below 0.5")
        )
    scene = Scene([actor], [*effects, Noise()], duration=8)
    result = Detector().process_many(scene.iter_frames(2))[-1]
    scored = [blob for blob in (*result.blobs, *result.uncovered) if blob.scores]
    scores = max(scored, key=lambda blob: blob.area).scores
    assert getattr(scores, expected) > 0.5, scores
