import json
import shutil

import numpy as np
import pytest
from PIL import Image

from sammi import Detector
from sammi.config.methods import NETWORK_WEIGHT_COUNT, RefinedParameters, load_parameters
from sammi.evaluation.dataset import find_sequences
from sammi.scene.baseline.method import DEFAULT_PARAMETERS_PATH
from sammi.synthetic import Box, Scene
from sammi.training.baseline_fit import fit_baseline
from sammi.training.baseline_samples import BlockSamples, collect_samples
from sammi_services.cli.main import main


def make_samples(match_scales, mismatch_scales):
    """Return samples with a square object in each frame and exponential differences, whose log odds are linear."""
    mismatch = np.zeros((60, 30, 30), bool)
    mismatch[:, 8:20, 8:20] = True
    scales = np.where(mismatch[..., None], mismatch_scales, match_scales)
    return BlockSamples(np.random.default_rng(0).exponential(scales).round().astype(np.uint16), ~mismatch, mismatch)


def test_weights_equal_log_odds_slopes():
    match, mismatch = np.array([40, 20, 10, 20, 30, 30, 10, 50]), np.array([160, 80, 40, 40, 30, 60, 20, 25])
    slopes = (1 / match - 1 / mismatch).clip(0)
    assert fit_baseline([make_samples(match, mismatch)]).parameters.weights == pytest.approx(
        slopes / slopes.mean(), abs=0.1
    )


def test_threshold_is_at_equal_error_rate_and_spatial_term_raises_auc():
    samples = make_samples([20] * 8, [45] * 8)
    fitted = fit_baseline([samples])
    matched = samples.differences @ fitted.parameters.weights < fitted.parameters.threshold
    assert matched[samples.match].mean() + matched[samples.mismatch].mean() == pytest.approx(1, abs=0.01)
    assert all(offsets[0] > 0 > offsets[4] for offsets in fitted.parameters.spatial)
    assert fitted.iterated[-1].area > fitted.dct.area + 0.02


def test_first_frame_foreground_is_excluded_from_background(tmp_path):
    box = Box([(0, 0.3, 0.8), (0.5, 0.3, 0.8), (1, 1.5, 0.8)], height=0.5, initial_label=255)
    Scene([box], duration=2, size=(96, 72)).save(tmp_path)
    samples = collect_samples(*find_sequences([tmp_path]))
    assert not samples.mismatch[:4].any()
    assert samples.match[-1].all()
    assert np.median(samples.differences[-1].max(axis=2)) == 0
    assert samples.differences[-1].max() < 100


def test_train_writes_loadable_parameters_and_escaped_report(dataset_directory, tmp_path, capsys):
    shutil.copytree(dataset_directory / "road", tmp_path / "<b>road")
    output_path = tmp_path / "new/site.json"
    assert main(["train", str(dataset_directory / "hall"), str(tmp_path / "<b>road"), "--out", str(output_path)]) == 0
    output = capsys.readouterr().out
    assert "No sequence is scored with new parameters that were trained on it" in output
    assert float(next(line for line in output.splitlines() if line.startswith("iterations=3")).split()[3]) > 0.6
    report_html = output_path.with_suffix(".html").read_text()
    assert report_html.count("<polyline") > 8 + 4 + 6
    assert "&lt;b&gt;road" in report_html
    assert "<b>road" not in report_html

    frames = [(frame.jpeg, frame.timestamp) for frame in find_sequences([dataset_directory / "hall"])[0]]
    trained, default_detector = Detector(method="sammi", parameters=output_path), Detector(method="sammi")
    assert [result.blobs for result in trained.process_many(frames)] != [
        result.blobs for result in default_detector.process_many(frames)
    ]


def test_caption_warns_when_scoring_on_training_data(dataset_directory, tmp_path, capsys):
    command = ["train", str(dataset_directory / "hall"), "--out", str(tmp_path / "site.json")]
    assert main(command) == 0
    assert "trained on hall, so those scores are optimistic" in capsys.readouterr().out
    assert main([*command, "--check", str(dataset_directory / "road")]) == 0
    assert "optimistic" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("relabel", "cause"),
    [(lambda level: level // 255, "no block of foreground"), (lambda level: 255 - level, "inverted")],
)
def test_masks_without_usable_foreground_are_rejected(dataset_directory, tmp_path, capsys, relabel, cause):
    for mask in sorted(shutil.copytree(dataset_directory / "hall", tmp_path / "hall").glob("groundtruth/*"))[1:]:
        Image.open(mask).point(relabel).save(mask)
    assert main(["train", str(tmp_path), "--out", str(tmp_path / "site.json")]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "site.json").exists()


def test_train_does_not_overwrite_non_parameter_file(dataset_directory, tmp_path, capsys):
    (tmp_path / "events.json").write_text("{}")
    assert main(["train", str(dataset_directory), "--out", str(tmp_path / "events.json")]) == 1
    assert "not a parameter file" in capsys.readouterr().err
    assert json.loads((tmp_path / "events.json").read_text()) == {}


def test_network_weights_are_saved_and_scored(dataset_directory, tmp_path, capsys, monkeypatch):
    zero_parameters = RefinedParameters(version=1, method="refined", weights=[0] * NETWORK_WEIGHT_COUNT)

    def train_stub(sequences, seed, training_scale, progress):  # real training takes minutes; see test_network.py
        assert (sequences, seed, training_scale) == ([], 7, 0.5)
        progress("fitting", 1, 2)
        return zero_parameters

    monkeypatch.setattr("sammi.training.network.trainer.train_network", train_stub)
    output_path = tmp_path / "site.json"
    options = ["--method", "refined", "--seed", "7", "--effort", "0.5", "--out", str(output_path)]
    assert main(["train", *options, "--check", str(dataset_directory / "hall")]) == 0
    assert load_parameters(output_path) == zero_parameters
    rows = {line.split()[0]: line.split() for line in capsys.readouterr().out.splitlines() if line}
    assert float(rows["trained"][3]) < float(rows["shipped"][3])
    assert "synthetic scenes only" in output_path.with_suffix(".html").read_text()


def test_shipped_baseline_parameters_are_reproducible(reference):
    fitted = fit_baseline(
        [collect_samples(sequence) for sequence in find_sequences([reference / "footage/masks"])]
    ).parameters
    default_parameters = load_parameters(DEFAULT_PARAMETERS_PATH)
    assert fitted.weights == pytest.approx(default_parameters.weights, abs=0.01)
    assert fitted.threshold == pytest.approx(default_parameters.threshold, abs=1)
    assert np.allclose(fitted.spatial, default_parameters.spatial, atol=5)
