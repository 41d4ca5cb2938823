import json
import re
import ssl

import trustme

from sammi_services.cli.main import main
from testkit.fake_sources import JPEG_A, MULTIPART_HEADERS, encode_parts, encode_response, run_fake_server


def test_probe_reports_stream_format_and_cost(capsys):
    with run_fake_server(MULTIPART_HEADERS + encode_parts(frames=[JPEG_A, JPEG_A[:900], JPEG_A, JPEG_A])) as camera:
        url = camera.url.replace("//", "//me:hunter2@")
        assert main(["probe", url, "--seconds", "60"]) == 0
        output = capsys.readouterr().out
        assert main(["probe", url, "--seconds", "60", "--json"]) == 0
    for expected_text in (
        "me:***@",
        "MJPEG stream",
        "48×32",
        "ms to analyse",
        "1 of 4 frames cannot be used",
        "closed",
    ):
        assert expected_text in output
    result = json.loads(capsys.readouterr().out)
    assert (result["frames"], result["width"], result["codec"]) == (4, 48, "mjpeg")
    assert result["model_bytes"] > 0


def test_probe_reports_authentication_error(capsys):
    with run_fake_server(encode_response(b"", "401 Unauthorized")) as camera:
        assert main(["probe", camera.url]) == 1
    assert "requires credentials" in capsys.readouterr().err


def test_probe_prints_fingerprint_of_self_signed_certificate(capsys):
    trustme.CA().issue_cert("camera.test").configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    with run_fake_server(MULTIPART_HEADERS + encode_parts(), tls=context, keep_open=True) as camera:
        assert main(["probe", camera.url]) == 1
        [fingerprint] = re.findall(r"tls_fingerprint: (\w+)", capsys.readouterr().err)
        assert main(["probe", camera.url, "--seconds", "0.1", "--set", f"tls_fingerprint={fingerprint}"]) == 0
