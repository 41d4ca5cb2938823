import pytest

from sammi import ConfigError
from sammi.config.urls import check_url, redact_for_log, redact_url, restore_secrets


@pytest.mark.parametrize(
    ("url", "redacted"),
    [
        ("http://cam/video.mjpg?fps=5", "http://cam/video.mjpg?fps=5"),
        ("http://admin:hunter2@cam:8080/v", "http://admin:***@cam:8080/v"),
        ("http://admin:p@ss:w@rd@cam/v", "http://admin:***@cam/v"),
        ("http://me@example.com:hunter2@cam/v", "http://me@example.com:***@cam/v"),
        ("https://token@cam/v", "https://***@cam/v"),
        ("rtsp://admin:x@[::1]:554/v", "rtsp://admin:***@[::1]:554/v"),
        ("http://admin:@cam/v", "http://admin:@cam/v"),
        ("http://cam:88/cgi?usr=a&pwd=p@ss&cmd=snap", "http://cam:88/cgi?usr=a&pwd=***&cmd=snap"),
        (
            "http://cam/v?access_token=a&loginpas=b&Password=c",
            "http://cam/v?access_token=***&loginpas=***&Password=***",
        ),
        ("http://cam/v?u=admin&p=x&step=2", "http://cam/v?u=admin&p=***&step=2"),
        ("rtsp://cam/user=admin_password=x_channel=1.sdp", "rtsp://cam/user=admin_password=***"),
        ("rtsps://nvr:7441/5nPr7RCmueGTKMP7?enableSrtp", "rtsps://nvr:7441/***?enableSrtp"),
        ("http://nvr/live/3f2b8c1e-77aa-4d0e-9b1c-52e6f0a9d4c3/0.mjpg?key=a", "http://nvr/live/***/0.mjpg?key=***"),
        ("rtsp://cam/h264Preview_01_main", "rtsp://cam/h264Preview_01_main"),
    ],
)
def test_redact_url_hides_secrets_and_restore_reverses_it(url, redacted):
    assert redact_url(check_url(url)) == redacted
    assert restore_secrets(redacted, url) == url


@pytest.mark.parametrize(
    "url",
    [
        "file:///etc/hunter2",
        "/dev/hunter2",
        "cam/hunter2",
        "http://",
        "http://admin:hunter2#1@cam/",
        "http://admin:hunter2/1@cam/",
        "http://admin:123/hunter2@cam/",
        "http://admin:123?hunter2@cam/",
        "http://admin:[hunter2@cam/",
        "http://cam/hunter2\r\nHost: other",
        "http://cam:99999/hunter2",
        "http://my cam/hunter2",
        "http://cam/hunter2" + "x" * 3000,
    ],
)
def test_malformed_url_error_omits_url(url):
    with pytest.raises(ConfigError) as error:
        check_url(url)
    assert "hunter2" not in str(error.value)


def test_redact_for_log_hides_the_whole_path_and_query():
    assert redact_for_log("rtsp://admin:hunter2@cam:554/short?x=hunter2") == "rtsp://admin:***@cam:554/***"
    assert redact_for_log("http://cam?hunter2") == "http://cam/***"
    assert redact_for_log("http://cam/") == "http://cam/"


def test_restore_secrets_requires_same_origin():
    stored = "http://admin:hunter2@cam/old"
    assert restore_secrets("http://admin:***@cam/new", stored) == "http://admin:hunter2@cam/new"
    assert restore_secrets("http://admin:other@elsewhere/", stored) == "http://admin:other@elsewhere/"
    for edited_url in ("http://admin:***@elsewhere/old", "http://admin:***@cam:81/old", "http://cam/?password=***"):
        with pytest.raises(ConfigError, match="enter the secret again"):
            restore_secrets(edited_url, stored)
