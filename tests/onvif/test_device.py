"""Reading a simulated ONVIF device, and selecting its profile."""

import hashlib
import logging
import ssl
from datetime import timedelta
from urllib.parse import quote

import pytest
import trustme
from aiohttp import web

from sammi import ConfigError, SourceError
from sammi.net.address_filter import ForbiddenAddressError
from sammi.net.connection import parse_credentials
from sammi.onvif.device import insert_password, inspect_device
from sammi.onvif.login import DeviceLogin
from sammi.onvif.profiles import Profile, select_profile
from testkit.fixtures.network import FORBIDDEN_ADDRESS
from testkit.onvif_device import PASSWORD, USERNAME, OnvifDevice, Stream

ENCODED_PASSWORD = quote(PASSWORD, safe="")


def read_device(address, **settings):
    return inspect_device(DeviceLogin(address=address, **{"username": USERNAME, "password": PASSWORD} | settings))


@pytest.mark.parametrize("options", [{}, {"authentication": "digest"}, {"clock_offset": timedelta(days=-4000)}])
def test_login_lists_profiles_and_exposes_no_password(options, caplog):
    with OnvifDevice(**options) as server, caplog.at_level(logging.DEBUG):
        device = read_device(server.address)
    assert (device.manufacturer, device.model, device.serial_number) == ("Acme", "FX-200", "0042")
    (channel,) = device.channels
    assert [profile.name for profile in channel.profiles] == ["main", "sub", "mobile"]
    assert str(channel.selected) == "H.264, 704×576, 12 fps"
    assert channel.selected.url == "rtsp://viewer:***@127.0.0.1:8554/sub?transport=unicast&audio=0"
    assert parse_credentials(insert_password(channel.selected.url, PASSWORD)) == (USERNAME, PASSWORD)
    assert not any("p@ss" in text or "p%40ss" in text for text in [*server.requests, caplog.text, repr(device)])


@pytest.mark.parametrize("authentication", ["token", "digest"])
@pytest.mark.parametrize(("settings", "cause"), [({"password": "other"}, "rejected"), ({"username": ""}, "requires")])
def test_wrong_or_missing_login_is_named(authentication, settings, cause):
    with OnvifDevice(authentication=authentication) as server, pytest.raises(SourceError, match=cause):
        read_device(server.address, **settings)


def test_recorder_has_channel_for_each_source_with_a_stream():
    streams = [
        Stream("a1", "H264", 1920, 1080, source="a"),
        Stream("a2", "JPEG", 640, 480, 10, source="a"),
        Stream("b1", None, source="b"),
        Stream("b2", "H264", 320, 240, source="b"),
        Stream("c1", "H264", 1920, 1080, source="unused", url=None),
    ]
    with OnvifDevice(streams, authentication=None) as server:
        channels = read_device(server.address, username="", password="").channels
    assert {channel.name: channel.selected.name for channel in channels} == {"a": "a2", "b": "b1"}
    assert "@" not in channels[0].selected.url


def test_password_in_reported_url_is_redacted():
    url = f"rtsp://admin:{ENCODED_PASSWORD}@127.0.0.1/live?pwd={ENCODED_PASSWORD}&channel=1"
    with OnvifDevice([Stream("main", "H264", 640, 480, url=url)]) as server:
        (channel,) = read_device(server.address).channels
    assert channel.selected.url == "rtsp://viewer:***@127.0.0.1/live?pwd=***&channel=1"


def test_other_host_that_device_reports_is_not_used(forbidden_port):
    with OnvifDevice(reported_host=FORBIDDEN_ADDRESS) as server:
        assert "@127.0.0.1:8554/" in read_device(server.address).channels[0].selected.url


@pytest.mark.parametrize("host", [FORBIDDEN_ADDRESS, "forbidden.test"])
def test_forbidden_address_is_not_contacted(forbidden_port, host):
    with pytest.raises(ForbiddenAddressError):
        read_device(f"{host}:{forbidden_port}")


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ({"status": 307}, r"no ONVIF service at this address \(307\)"),
        ({"text": "<html>Welcome</html>"}, "not valid ONVIF"),
        ({"text": "Welcome"}, "not valid ONVIF"),
        ({"body": bytes(5 << 20)}, "exceeds the limit"),
    ],
)
def test_response_of_another_server_is_reported_and_not_followed(forbidden_port, response, cause):
    with OnvifDevice() as server, pytest.raises(SourceError, match=cause):
        server.respond = lambda _: web.Response(
            headers={"Location": f"http://{FORBIDDEN_ADDRESS}:{forbidden_port}"}, **response
        )
        read_device(server.address)


def test_self_signed_certificate_requires_its_fingerprint():
    certificate, tls = trustme.CA().issue_cert("127.0.0.1"), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(tls)
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.cert_chain_pems[0].bytes().decode())).hexdigest()
    with OnvifDevice(tls=tls) as server:
        for settings in ({}, {"tls_fingerprint": "0" * 64}):
            with pytest.raises(SourceError, match="certificate") as error:
                read_device(server.address, **settings)
            assert error.value.fingerprint == fingerprint
        assert server.requests == []
        assert read_device(server.address, tls_fingerprint=fingerprint).channels


def test_login_in_address_is_rejected_without_being_quoted():
    with pytest.raises(ConfigError, match="separately") as error:
        DeviceLogin.from_settings(address="admin:hunter2@camera")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("formats", "expected_index", "reason"),
    [
        ([("H.264", 1920, 1080, 25), ("H.264", 640, 360, 25), ("H.264", 320, 240, 25)], 1, "cheapest"),
        ([("H.265", 1280, 720, 15), ("MJPEG", 1280, 720, 15)], 1, "cheapest"),
        ([("H.264", 1920, 1080, 25), ("MJPEG", 640, 480, 1)], 0, "cheapest"),
        ([("H.264", 2560, 1440, 25), ("MJPEG", 2560, 1440, 5)], 0, "cheapest"),
        ([("H.264", 176, 144, 25), ("H.264", 352, 288, 25)], 1, "closest"),
    ],
)
def test_cheapest_adequate_profile_is_selected(formats, expected_index, reason):
    profiles = [Profile(str(index), "", *values, "rtsp://camera") for index, values in enumerate(formats)]
    selected, actual_reason = select_profile(profiles)
    assert (selected, reason in actual_reason) == (profiles[expected_index], True)
