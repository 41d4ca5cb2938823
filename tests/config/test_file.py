from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from pydantic import ValidationError

from sammi import ConfigError
from sammi.config.camera import CameraConfig
from sammi.config.file import dump_config, load_config

CONFIG_TEXT = """\
defaults:
  abandoned_after: 45
  tags: [Indoor]
cameras:
  - id: lobby
    name: Café
    url: http://user:${LOBBY_PASSWORD}@lobby-cam/video.mjpg
    method: sammi
    ignore: [[[0, 0], [0.3, 0], [0.3, 0.06], [0, 0.06]]]
    zones: [{name: door, polygon: [[0.6, 0.2], [0.9, 0.2], [0.9, 0.9]], loitering_after: 60}]
    lines: [{name: gate, from: [0.5, 0.1], to: [0.5, 0.9]}]
    schedules: [{from: 18:30, to: 06:00}]
  - id: 007
    name: No
    abandoned_after: 10
"""


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, **variables):
        path = tmp_path / "site.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, {"LOBBY_PASSWORD": "hunter2"} | variables)

    return load_text


def test_defaults_apply_to_omitted_settings(load_text):
    config = load_text(CONFIG_TEXT)
    lobby, other = config.cameras
    assert (config.defaults.abandoned_after, lobby.abandoned_after, other.abandoned_after) == (45, 45, 10)
    assert (lobby.tags, lobby.zones[0].loitering_after, lobby.schedules[0].start) == (("indoor",), 60, "18:30")
    assert (other.id, other.name, other.is_push_source, lobby.is_push_source) == ("007", "No", True, False)


@pytest.mark.parametrize(
    "variant",
    [
        CONFIG_TEXT.encode("utf-8-sig"),
        CONFIG_TEXT.encode("utf-16"),
        CONFIG_TEXT.replace("\n", "\r\n"),
        CONFIG_TEXT + "    zones:\n    # - name: door\n",
        "---\n" + CONFIG_TEXT + "---\n",
        CONFIG_TEXT.replace("abandoned_after", "Abandoned-After")
        .replace("cameras", "CAMERAS")
        .replace("sammi", "SAMMI"),
        CONFIG_TEXT.replace("http:", "HTTP:").replace("45", '"45"'),
        "x-quick: &quick {abandoned_after: 10}\n" + CONFIG_TEXT.replace("    abandoned_after: 10", "    <<: *quick"),
    ],
)
def test_encoding_and_syntax_variants_load_equally(load_text, variant):
    assert load_text(variant) == load_text(CONFIG_TEXT)


@pytest.mark.parametrize("password", ["p@ss/w#r?d", "100%41 &=+", "a: b\n- c", "${HOME}", "[ü]:"])
def test_password_variable_with_special_characters_is_encoded(load_text, password):
    url = urlsplit(load_text("cameras:\n- id: a\n  url: http://me:${P}@cam/v?pwd=${P}", P=password).cameras[0].url)
    assert (url.hostname, unquote(url.password), parse_qs(url.query)) == ("cam", password, {"pwd": [password]})


def test_variable_expands_to_url_or_number(load_text):
    text = "cameras:\n- id: a\n  url: ${URL}\n  max_fps: ${FPS:-5}\n  name: $5 $${X}"
    [camera] = load_text(text, URL="rtsp://a:b@cam/1?x=1").cameras
    assert (camera.url, camera.max_fps, camera.name) == ("rtsp://a:b@cam/1?x=1", 5, "$5 ${X}")


def test_camera_config_expands_no_variable_and_exposes_no_password():
    camera = CameraConfig(id="a", name="${HOME}", url="http://me:hunter2@cam/")
    assert camera.name == "${HOME}"
    assert "hunter2" not in f"{camera} {camera!r} {camera.dump_redacted()}"
    with pytest.raises(ValidationError) as error:
        CameraConfig(url="ftp://me:hunter2@cam/")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("id", ["", "a b", "a/b", "..", "{a}", "a:b", "a+", "#", "-a", "é", "a\n", "a" * 65])
def test_id_unsafe_in_key_topic_or_path_is_rejected(id):
    with pytest.raises(ConfigError, match="an id is 1 to 64"):
        CameraConfig.from_settings(id=id)


ALIAS_BOMB = "x-0: &a0 [x, x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
POLYGON = "[" + "[0, 0], [0, 1], [1, 1], " * 80 + "]"
INVALID_FILES = {
    r"line 2: defaults.abandonned_after: .* did you mean `abandoned_after`": CONFIG_TEXT.replace("oned", "onned", 1),
    r"line 10: cameras\[0\].zones\[0\].loitering_after: expected a number": CONFIG_TEXT.replace("60", "1m"),
    r"line 10: cameras\[0\].zones\[0\].polygon\[0\]\[0\]: .* less than or equal to 1": CONFIG_TEXT.replace(
        "0.6,", "460,"
    ),
    r"line 7: cameras\[0\].url: the environment variable OTHER is not set": CONFIG_TEXT.replace(
        "LOBBY_PASSWORD", "OTHER"
    ),
    r"line 13: cameras\[1\].id: duplicates the id on line 5": CONFIG_TEXT.replace("007", "Lobby"),
    r"line 16: `abandoned_after` was already set on line 15": CONFIG_TEXT + "    ABANDONED_AFTER: 3",
    r"line 1: camera: .* did you mean `cameras`": "camera: []",
    r"line 2: cameras\[0\].id: this key is required": "cameras:\n- url: http://me:hunter2@cam/",
    r"cameras\[0\].url…: unknown key": "cameras:\n- {id: a, url:http://me:hunter2@cam/}",
    r"line 3: not valid YAML": "cameras:\n- id: a\n\turl: http://me:hunter2@cam/",
    r"cameras: expected a list": "cameras:\n  lobby: {}",
    r"defaults.url: this key has no default": "defaults: {url: 'http://me:hunter2@cam/'}",
    r"line 2: tags such as !secret": "cameras:\n- url: !secret lobby",
    r"a second document": CONFIG_TEXT + "---\n" + CONFIG_TEXT,
    r"line 13: cameras\[1\]: .* raise absorb_after": CONFIG_TEXT.replace("after: 10", "after: 7200"),
    r"parameters: .*missing.json: No such file": "defaults: {parameters: missing.json}",
    r"upgrade SAMMI": "version: 2",
    r"no `cameras:` or `defaults:`": "",
    r"save the file as UTF-8": CONFIG_TEXT.encode("cp1252"),
    r"limited to 4 MiB": "#" * (4 * 2**20 + 1),
    r"aliases expanded, .* 16 MiB": ALIAS_BOMB,
    r"no anchor": "cameras: &loop [*loop]",
    r"nesting is limited": "[" * 50 + "]" * 50,
    r"line 1: .*nesting": "[" * 100_000,
    r"for every camera, .* 16 MiB": f"defaults: {{ignore: [&p {POLYGON}{', *p' * 60}]}}\ncameras: [{'{}, ' * 999}]",
    r"at most 256": f"defaults: {{ignore: [[{'[0, 0], [0, 1], [1, 1], ' * 86}]]}}",
}


@pytest.mark.parametrize("message", INVALID_FILES)
def test_invalid_file_error_names_file_key_and_correction(load_text, message):
    with pytest.raises(ConfigError, match=rf"site\.yaml: .*{message}") as error:
        load_text(INVALID_FILES[message])
    assert "hunter2" not in str(error.value)


def test_dump_config_round_trips_and_omits_secrets(load_text):
    cameras = [
        *load_text(CONFIG_TEXT).cameras,
        CameraConfig(id="1-a", name="null", tags=["${x}"], url="http://c/?key=hunter2"),
    ]
    text = dump_config(cameras)
    assert "hunter2" not in text
    assert load_text(text, CAMERA_1_A_KEY="hunter2").cameras == cameras
