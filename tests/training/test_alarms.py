"""`sammi train --model alarms`, and the model file that it writes."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageOps

from sammi import ConfigError, Rules
from sammi.config.alarm_model import AlarmModel, load_alarm_model
from sammi.rules.stationary.decision import DEFAULT_MODEL_PATH, evaluate_features
from sammi.synthetic import Noise, Scene
from sammi.training.alarms.clips import (
    ABANDONED,
    REMOVED,
    Clip,
    TimedLabel,
    Transformation,
    decode_frame,
    reverse_clip,
    transform_clip,
)
from sammi.training.alarms.examples import Example
from sammi.training.alarms.fitting import fit_model, make_bags
from sammi.training.alarms.prior import make_prior_model
from sammi_services.cli.main import main
from testkit.result_builders import make_object, run_rules, summarize_events
from testkit.scenes import LEFT_BAG


def test_fit_learns_weight_that_separates_examples():
    examples = [Example("left", index, [{"border_contact": 0.0}] * 3) for index in range(100)]
    examples += [Example("left", None, [{"border_contact": 1.0}] * 3)] * 100
    prior, fitted = make_prior_model().left, fit_model(make_bags(examples, 1.0)).left
    assert (
        evaluate_features(fitted, {"border_contact": 1.0})[0]
        < 0.1
        < 0.5
        < evaluate_features(prior, {"border_contact": 1.0})[0]
    )
    assert evaluate_features(fitted, {"border_contact": 0.0})[0] > 0.9
    assert fitted.terms["sparse"] == prior.terms["sparse"]


def test_transformations_move_labels_with_frames():
    scene = Scene([], duration=4, fps=5)
    label = TimedLabel(ABANDONED, (10, 20, 30, 40), 1.0, 4.0, is_reversible=True)
    clip = Clip("clip", "view", [jpeg for jpeg, _ in scene.iter_frames()], 5.0, [label])
    (transformed,) = transform_clip(clip, [Transformation(first_index=5, scale=0.5, is_mirrored=True)])
    assert (len(transformed.frames), transformed.labels[0][1:3]) == (15, ((140, 10, 15, 20), 0.0))
    expected = ImageOps.mirror(decode_frame(clip.frames[5]).reduce(2))
    assert np.abs(np.asarray(decode_frame(transformed.frames[0]), float) - expected).mean() < 5
    assert reverse_clip(clip).labels == [label._replace(type=REMOVED, start=3.0)]


def test_train_command_writes_model_and_prints_held_out_scores(tmp_path, capsys):
    scene = Scene(LEFT_BAG, [Noise()], duration=20, fps=15)
    (footage := tmp_path / "site").mkdir()
    (footage / "hall.mjpeg").write_bytes(b"".join(jpeg for jpeg, _ in scene.iter_frames()))
    label = {"type": ABANDONED, "box": scene.get_box(LEFT_BAG[1], 19), "frames": [90, 300]}
    (footage / "labels.json").write_text(json.dumps({"hall": [label]}))
    output_path = tmp_path / "alarms.json"
    arguments = [
        "train",
        "--model",
        "alarms",
        str(footage),
        "--fps",
        "15",
        "--effort",
        "0.01",
        "--out",
        str(output_path),
    ]
    assert main(arguments) == 0
    site_row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("site "))
    assert site_row.split()[1:5] == ["2", "0", "0", "1.000"]
    assert Rules(alarm_model=output_path).settings.alarm_model == load_alarm_model(output_path) != make_prior_model()


def test_custom_model_decides_and_survives_checkpoint():
    model = json.loads(DEFAULT_MODEL_PATH.read_text())
    model["left_unclassified"]["bias"] = -1
    for alarm_model, expected in ((None, ["object.abandoned start"]), (model, [])):
        rules = Rules.restore(Rules(alarm_model=alarm_model).checkpoint())
        assert summarize_events(run_rules(rules, [make_object((320, 268, 32, 32), 5)], 45)) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "upgrade SAMMI"), ({"left": {"bias": 0, "terms": {"a": {"feature": "colour"}}}}, "feature")],
)
def test_invalid_model_file_raises_config_error(tmp_path, change, message):
    (path := tmp_path / "alarms.json").write_text(json.dumps(json.loads(DEFAULT_MODEL_PATH.read_text()) | change))
    with pytest.raises(ConfigError, match=message):
        load_alarm_model(path)


def test_model_given_as_string_is_not_opened_as_file():
    assert isinstance(Rules(alarm_model=Path(DEFAULT_MODEL_PATH)).settings.alarm_model, AlarmModel)
    with pytest.raises(ConfigError, match="alarm_model"):
        Rules(alarm_model=str(DEFAULT_MODEL_PATH))
