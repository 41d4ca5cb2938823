import numpy as np
import pytest

from sammi import Detector
from sammi.config.methods import load_parameters
from sammi.evaluation.dataset import find_sequences
from sammi.scene.refined.method import DEFAULT_WEIGHTS_PATH
from sammi.scene.refined.weights import ACTIVATION_SCALE, Weights
from sammi.scene.refined.workspace import get_workspace
from sammi.synthetic import Noise, Pedestrian, Scene, make_random_scene
from sammi.training.network import rollouts, trainer
from sammi.training.network.dataset import CELL_PIXELS, UNSCORED, make_augmented_clip, make_clip
from sammi.training.network.gradient import Buffers, compute_gradient
from sammi.training.network.optimizer import initialize_weights
from sammi.training.network.rollouts import collect_examples


def make_crossing_scene(seed):
    pedestrian = Pedestrian([(0.5, -0.2, 0.9), (3, 1.2, 0.8)], height=0.6, seed=seed)
    return Scene([pedestrian], [Noise()], duration=3, size=(160, 120), seed=seed)


def load_default_weights():
    return Weights.from_flat(load_parameters(DEFAULT_WEIGHTS_PATH).weights)


def collect_last_example(weights):
    """Return the example of a clip's last frame, and the fixed-point logits that the detector computed for it."""
    frames = list(make_crossing_scene(0).iter_labelled_frames())
    clip = make_clip([frames[0], *frames[14:18]])
    clip.ground_truth[:-1] = UNSCORED  # so that the example is the last frame, which is still in the workspace
    (example,) = collect_examples(clip, weights, np.random.default_rng(0), 1)
    logits = get_workspace(*clip.frames[0].blocks.shape[:2]).logits[1 : len(example.inputs) + 1]
    assert len(example.inputs) > 20
    return example, logits / ACTIVATION_SCALE


def compute_logits(weights, example):
    buffers = Buffers.allocate()
    compute_gradient(weights, [example], buffers)
    return buffers.logits[1 : len(example.inputs) + 1].astype(float)


def test_float_forward_pass_matches_fixed_point_inference(monkeypatch):
    monkeypatch.setattr(rollouts, "_EXPLORATION_DEVIATION", 0)
    weights = load_default_weights()
    example, fixed_point_logits = collect_last_example(weights)
    # The quantisation error, for logits that range over about ±15.
    errors = np.abs(compute_logits(weights, example) - fixed_point_logits)
    assert errors.mean() < 0.01
    assert errors.max() < 0.05


@pytest.mark.parametrize("layer", Weights._fields)
def test_gradient_matches_finite_difference_of_cross_entropy(layer):
    example, _ = collect_last_example(load_default_weights())
    example.ground_truth[::3, :5] = UNSCORED
    weights = initialize_weights(np.random.default_rng(0))
    weights.depthwise[:, -1] = 0.05  # A zero bias puts ReLUs with all-zero inputs at their non-differentiable point.
    gradient = getattr(compute_gradient(weights, [example], Buffers.allocate())[0], layer)

    def compute_loss(offset):
        logits = compute_logits(weights._replace(**{layer: getattr(weights, layer) + offset}), example)
        losses = np.logaddexp(0, logits) - logits * example.ground_truth / CELL_PIXELS
        return example.weight * losses[example.ground_truth != UNSCORED].sum()

    step = 2e-4 * np.sign(gradient) * np.random.default_rng(1).random(gradient.shape, np.float32)
    assert (compute_loss(step) - compute_loss(-step)) / 2 == pytest.approx(np.vdot(gradient, step), rel=0.01)


def test_short_training_is_deterministic_and_generalizes(monkeypatch):
    monkeypatch.setattr(trainer, "PRETRAINING", trainer.Schedule(2, 3, 80, 8e-3))
    monkeypatch.setattr(trainer, "FINE_TUNING", [trainer.Schedule(1, 3, 20, 2e-3)] * 2)
    clips = [trainer.NamedClip("", make_clip(make_crossing_scene(seed).iter_labelled_frames())) for seed in range(3)]
    monkeypatch.setattr(trainer, "make_clips", lambda *_: clips)
    first_parameters, second_parameters = (trainer.train_network([]) for _ in range(2))
    assert first_parameters == second_parameters
    detector = Detector(parameters=first_parameters)
    pairs = [
        (detector.process(jpeg, time).mask(), ground_truth == 255)
        for jpeg, time, ground_truth in make_crossing_scene(7).iter_labelled_frames()
    ]
    assert 2 * sum((a & b).sum() for a, b in pairs) / sum(a.sum() + b.sum() for a, b in pairs) > 0.7


def test_pretraining_uses_no_real_clip(monkeypatch):
    monkeypatch.setattr(trainer, "_run_schedule", lambda clips, *_: clips)
    clips = [trainer.NamedClip("lobby", "real"), trainer.NamedClip("", "synthetic")]
    assert trainer.pretrain_network(clips, 0, 1, lambda *_: None) == ["synthetic"]


def test_augmented_clip_has_labels_for_every_block(dataset_directory):
    clip = make_augmented_clip(find_sequences([dataset_directory])[0], seed=1)
    rows, columns, _ = clip.frames[0].blocks.shape
    assert clip.ground_truth.shape == (len(clip.frames), rows * columns, 16)
    assert {0, 4} <= set(np.unique(clip.ground_truth)) <= {0, 1, 2, 3, 4, UNSCORED}


@pytest.mark.parametrize("condition", trainer._CONDITION_CLIP_COUNTS)
def test_condition_scene_is_deterministic_and_has_labelled_foreground(condition):
    first_scene, second_scene = (
        condition(make_random_scene(1, (160, 120)), np.random.default_rng(1)) for _ in range(2)
    )
    assert first_scene.render_jpeg(4) == second_scene.render_jpeg(4)
    assert any((ground_truth == 255).any() for *_, ground_truth in first_scene.iter_labelled_frames(fps=1))
