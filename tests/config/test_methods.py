import json

import pytest
from pydantic import ValidationError

from sammi import ConfigError, Detector
from sammi.config.camera import CameraConfig
from sammi.config.file import dump_config, load_config
from sammi.config.methods import load_parameters
from sammi.synthetic import Scene

PARAMETERS = {"version": 1, "method": "sammi", "weights": [1] * 8, "threshold": 90, "spatial": [[9, 0, 0, 0, -9]] * 3}


@pytest.fixture
def parameters_path(tmp_path):
    (tmp_path / "site.json").write_text(json.dumps(PARAMETERS))
    return tmp_path / "site.json"


def test_parameters_file_is_embedded_in_config_and_checkpoint(parameters_path):
    config = parameters_path.with_name("cameras.yaml")
    config.write_text("cameras:\n  - {id: a, method: sammi, parameters: site.json}\n")
    [camera] = load_config(config).cameras
    parameters_path.unlink()
    assert camera.parameters.threshold == 90
    assert CameraConfig.model_validate_json(camera.model_dump_json()) == camera
    config.write_text(dump_config([camera]))
    assert load_config(config).cameras == [camera]
    detector = Detector(camera)
    detector.process(Scene().render_jpeg(0), 0)
    assert Detector.restore(detector.checkpoint()).settings.parameters == camera.parameters


def test_string_path_is_rejected_without_revealing_file_existence(parameters_path):
    messages = set()
    for name in (parameters_path, parameters_path.with_name("absent.json")):
        body = {"id": "a", "method": "sammi", "parameters": str(name)}
        for validate in (CameraConfig.model_validate, lambda body: CameraConfig.model_validate_json(json.dumps(body))):
            with pytest.raises(ValidationError) as error:
                validate(body)
            messages.add(error.value.errors()[0]["msg"])
    [message] = messages
    assert "give the file's contents" in message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_load_parameters_accepts_bom_utf16_and_crlf(parameters_path, encoding):
    expected = load_parameters(parameters_path)
    expected.save(parameters_path)
    parameters_path.write_text(parameters_path.read_text(), encoding, newline="\r\n")
    assert load_parameters(parameters_path) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(PARAMETERS | {"version": 2, "method": "later"}), "upgrade SAMMI"),
        (json.dumps(PARAMETERS | {"weights": [1] * 7}), "weights"),
        (json.dumps(PARAMETERS | {"threshold": float("nan")}), "threshold"),
        (json.dumps({"version": 1, "method": "refined", "weights": [0.0]}), "weights"),
        ("{", "line 1"),
        ("[" * 100_000, "cannot be read"),
        (" " * (2**20 + 1), "limit of 1 MiB"),
    ],
    ids=range(7),
)
def test_invalid_parameters_file_error_names_cause(parameters_path, text, cause):
    parameters_path.write_text(text)
    with pytest.raises(ConfigError, match=cause):
        Detector(method="sammi", parameters=parameters_path)


def test_parameters_for_another_method_are_rejected(parameters_path):
    with pytest.raises(ConfigError, match="set `method: sammi`"):
        Detector(parameters=parameters_path)
