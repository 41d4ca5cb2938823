"""No test connects to a link-local address. Those that connect forbid a second loopback address instead."""

import asyncio
import ssl

import aiohttp
import pytest
import trustme

from sammi import SourceError
from sammi.net.address_filter import ForbiddenAddressError, check_address, check_host, create_filtered_socket
from testkit.fake_sources import (
    FRAMES,
    MULTIPART_HEADERS,
    encode_parts,
    encode_response,
    receive_frames,
    run_fake_server,
)
from testkit.fixtures.network import FORBIDDEN_ADDRESS


@pytest.mark.parametrize(
    "host",
    ["169.254.0.1", "0xa9fe0001", "2851995649", "169.254.1", "fe80::1", "::ffff:169.254.0.1", "64:ff9b::a9fe:1"],
)
def test_link_local_address_is_rejected_in_any_notation(host):
    with pytest.raises(ForbiddenAddressError, match="link-local"):
        check_host(host)  # parses, and sends nothing


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "10.0.0.5", "192.168.1.64", "172.16.0.1", "fd12::1"])
def test_private_address_is_allowed(address):
    assert check_address(address) is None


def post_request(url, **options):
    async def send_request():
        connector = aiohttp.TCPConnector(socket_factory=create_filtered_socket, **options)
        async with aiohttp.ClientSession(connector=connector) as session, session.post(url) as response:
            return await response.text()

    return asyncio.run(send_request())


def make_rtsp_redirect(location, split_chunks=lambda data: data):
    return lambda _: split_chunks(f"RTSP/1.0 302 Moved\r\nCSeq: 1\r\n{location}\r\n\r\n".encode())


@pytest.mark.parametrize("host", [FORBIDDEN_ADDRESS, "forbidden.test", f"[::ffff:{FORBIDDEN_ADDRESS}]"])
def test_forbidden_address_is_rejected_directly_by_name_and_after_a_redirect(forbidden_port, host):
    for client, scheme in ((receive_frames, "http"), (receive_frames, "rtsp"), (post_request, "http")):
        target = f"{scheme}://{host}:{forbidden_port}/"
        redirect = (
            make_rtsp_redirect(f"Location: {target}")
            if scheme == "rtsp"
            else encode_response(b"", "307 Moved", f"Location: {target}")
        )
        with run_fake_server(redirect, keep_open=True) as redirector:
            for url in (target, f"{scheme}://open.test:{redirector.port}/"):
                with pytest.raises(ForbiddenAddressError):
                    client(url)
            assert len(redirector.requests) == 1


@pytest.mark.parametrize("header", ["LOCATION:", "Loc\ration: "])
def test_ffmpeg_cannot_follow_a_redirect_itself(forbidden_port, header):
    reply = make_rtsp_redirect(
        f"{header}rtsp://{FORBIDDEN_ADDRESS}:{forbidden_port}/", lambda data: (bytes([byte]) for byte in data)
    )
    with run_fake_server(reply, keep_open=True) as redirector, pytest.raises(SourceError):
        receive_frames(f"rtsp://127.0.0.1:{redirector.port}/")


def test_rtsp_redirect_to_a_file_is_rejected():
    with run_fake_server(make_rtsp_redirect(f"Location: file://{__file__}"), keep_open=True) as redirector:
        url = f"rtsp://127.0.0.1:{redirector.port}/"
        with pytest.raises(SourceError, match="not an RTSP address"):
            receive_frames(url)


def test_dns_rebinding_cannot_change_a_cameras_checked_address(forbidden_port):
    with run_fake_server(MULTIPART_HEADERS + encode_parts()) as camera:
        assert receive_frames(f"http://rebinding.test:{camera.port}/") == FRAMES
        with pytest.raises(ForbiddenAddressError):
            receive_frames(f"http://rebinding.test:{forbidden_port}/")


def test_filtered_socket_verifies_tls_against_the_host_name(forbidden_port):
    authority = trustme.CA()
    server_context, client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("rebinding.test").configure_cert(server_context)
    authority.configure_trust(client_context)
    with run_fake_server(encode_response(b"thanks"), tls=server_context, keep_open=True) as server:
        assert post_request(f"https://rebinding.test:{server.port}/", ssl=client_context) == "thanks"
        assert f"host: rebinding.test:{server.port}" in server.requests[0].lower()
        with pytest.raises(aiohttp.ClientConnectorCertificateError, match="mismatch"):
            post_request(f"https://open.test:{server.port}/", ssl=client_context)
