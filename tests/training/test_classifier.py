"""Training of the crop classifier."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from sammi import Blob
from sammi.classification import NetworkClassifier
from sammi.synthetic import Bag, Noise, Pedestrian, Scene, make_stationary_path
from sammi.training.classifier.dataset import Clip, load_dataset
from sammi.training.classifier.labels import FrameAnnotation, label_blob
from sammi.training.classifier.solids import render_case, render_person, render_vehicle
from sammi.training.classifier.training import build_samples
from sammi_services.cli.main import main

BAG_BOX = (140, 120, 48, 48)
CLIP = Clip(path="lobby.mp4", regions=[{"label": "object", "box": BAG_BOX, "frames": (100, 200)}])


@pytest.fixture(scope="module")
def dataset_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("footage")
    actors = [Pedestrian([(0, -0.1, 0.95), (3, 1.1, 0.95)]), Bag(make_stationary_path(0.51, 0.7, 1), height=0.2)]
    frames = Scene(actors, [Noise()], duration=5).iter_frames(5)
    (directory / "lobby.mjpeg").write_bytes(b"".join(jpeg * 5 for jpeg, _ in frames))  # at 25 fps
    clip = {"path": "lobby.mjpeg", "regions": [{"label": "object", "box": list(BAG_BOX), "frames": [30, 125]}]}
    (path := directory / "dataset.yaml").write_text(yaml.safe_dump({"version": 1, "clips": [clip]}))
    return path


@pytest.mark.parametrize(
    ("box", "kind", "number", "boxes", "expected"),
    [
        (BAG_BOX, "settled", 150, None, {"object"}),
        (BAG_BOX, "settled", 90, None, None),
        (BAG_BOX, "uncovered", 210, None, None),
        ((8, 8, 24, 64), "moving", 150, None, {"person"}),
        ((8, 8, 24, 64), "settled", 150, None, {"person", "light", "departed"}),
        ((8, 40, 16, 24), "settled", 150, [("person", (6, 4, 30, 70))], {"person"}),
        ((8, 8, 24, 64), "uncovered", 150, [], {"light", "departed"}),
    ],
)
def test_blob_label_follows_annotations(box, kind, number, boxes, expected):
    assert label_blob(Blob(box, box[2] * box[3], 3), box, kind, CLIP, FrameAnnotation(number, boxes, None)) == expected


def test_samples_have_every_label_and_depend_only_on_the_seed(dataset_path):
    clips = load_dataset(dataset_path, dataset_path.parent)
    first, second = (build_samples(clips, 3, 0.001) for _ in range(2))
    assert {min(sample.label) for sample in first if sample.source} >= {"object", "person"}
    assert len({sample.label for sample in first if not sample.source}) == 6
    assert all(np.array_equal(a.crop[:2], b.crop[:2]) for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize("render", [render_case, render_person, render_vehicle])
def test_solid_model_is_visible_and_keeps_clear_of_most_of_canvas_border(render):
    rng = np.random.default_rng(0)
    for _ in range(20):
        is_opaque = np.asarray(render(lambda: (90, 60, 30), rng))[..., 3] > 0
        assert is_opaque.mean() > 0.02
        assert is_opaque[[0, -1]].mean() + is_opaque[:, [0, -1]].mean() < 0.1


def test_train_writes_weights_that_fit_the_footage(dataset_path, tmp_path):
    pytest.importorskip("jax")
    output_path = tmp_path / "lobby.weights"
    arguments = ["--dataset", str(dataset_path), "--effort", "0.004", "--out", str(output_path)]
    assert main(["train", "--model", "classifier", *arguments]) == 0
    classifier = NetworkClassifier.load(output_path)
    samples = build_samples(load_dataset(dataset_path, dataset_path.parent), 1, 0.0001)
    for label in ("object", "person"):
        scores = [classifier.classify(sample.crop) for sample in samples if sample.source and sample.label == {label}]
        assert np.mean([getattr(score, label) for score in scores]) > 0.5


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("version: 2\nclips: [{path: dataset.yaml}]", [], "version"),
        ("version: 1\nclips: [{path: absent.mp4}]", [], "absent.mp4, which does not exist"),
        ("version: 1\nclips: [{path: dataset.yaml, colour: red}]", [], "colour"),
        ("version: 1\nclips: [{path: dataset.yaml}]", ["--cross-validate"], "two folds"),
        ("version: 1\nclips: [{path: dataset.yaml}]", ["--initial", "absent.weights"], "absent.weights"),
        ("version: 1\nclips: [{path: dataset.yaml}]", ["--out", "notes.txt"], "must end in .weights"),
    ],
)
def test_invalid_training_input_is_refused_with_its_cause(tmp_path, capsys, content, options, cause):
    (path := tmp_path / "dataset.yaml").write_text(content)
    assert main(["train", "--model", "classifier", "--dataset", str(path), *options]) != 0
    assert cause in capsys.readouterr().err


def test_default_dataset_lists_existing_files_with_each_view_in_one_fold(reference):
    clips = load_dataset(Path(__file__).parents[2] / "training/classifier_dataset.yaml", reference / "footage")
    views = [("aboda7", "aboda8", "aboda9", "aboda10"), ("events/caviar",), ("counting/caviar", "CAVIAR1")]
    for names in views:
        assert len({clip.fold for clip in clips if any(name in str(clip.path) for name in names)}) == 1
