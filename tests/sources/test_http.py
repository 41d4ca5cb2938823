import base64
import hashlib
import re
import socket
import ssl
import time
from itertools import count

import pytest
import trustme

from sammi import SourceError, read_frames
from sammi.sources.stream_info import StreamInfo
from testkit.fake_sources import (
    FRAMES,
    JPEG_A,
    JPEG_B,
    JPEG_C,
    MULTIPART_HEADERS,
    encode_part,
    encode_parts,
    encode_response,
    receive_frames,
    run_fake_server,
)

PASSWORD, ENCODED_PASSWORD = "hunter2 @/é", "hunter2%20%40%2F%C3%A9"


def add_credentials(url, password=ENCODED_PASSWORD):
    return url.replace("://", f"://admin:{password}@") + "?channel=1&subtype=0"


def encode_headers(content_type, version=b"1.1", extra=b""):
    return b"HTTP/%s 200 OK\r\nContent-Type: %s\r\n%s\r\n" % (version, content_type, extra)


def encode_chunked(data, size):
    chunks = (data[offset : offset + size] for offset in range(0, len(data), size))
    return b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)


MIXED, CHUNKED = b"multipart/x-mixed-replace", b"Transfer-Encoding: chunked\r\n"
NONSTANDARD_STREAMS = {
    "dashes in the declared boundary": encode_headers(MIXED + b"; boundary=--B", b"1.0") + encode_parts(),
    "quoted boundary": encode_headers(MIXED + b';boundary="B"') + encode_parts(),
    "space before the equals sign": encode_headers(MIXED + b"; boundary =B") + encode_parts(),
    "no boundary declared": encode_headers(MIXED) + encode_parts(),
    "declared multipart, sent bare": encode_headers(MIXED + b";boundary=ipcam264") + JPEG_A + JPEG_B + JPEG_C,
    "bare line feeds": MULTIPART_HEADERS.replace(b"\r", b"") + encode_parts(b"--B\nContent-Length: %d\n\n", tail=b"\n"),
    "chunked": encode_headers(MIXED + b"; boundary=B", extra=CHUNKED) + encode_chunked(encode_parts(), 57),
    "chunked between FF and D9": encode_headers(MIXED, extra=CHUNKED)
    + encode_chunked(encode_parts(), len(encode_part(JPEG_A)) - 3),
    "chunked HTTP/1.0": encode_headers(MIXED + b"; boundary=data-boundary--", b"1.0", CHUNKED)
    + encode_chunked(encode_parts(b"--data-boundary--\r\nContent-Length: %d\r\n\r\n"), 500),
    "bare frames after garbage": encode_headers(b"application/octet-stream") + b"\0junk" + JPEG_A + JPEG_B + JPEG_C,
    "bare frames labelled as one image": encode_headers(b"image/jpeg") + JPEG_A + JPEG_B + JPEG_C,
}


@pytest.mark.parametrize("case", NONSTANDARD_STREAMS)
def test_nonstandard_stream_yields_all_frames_at_any_chunk_size(case):
    data, info = NONSTANDARD_STREAMS[case], StreamInfo()
    for step in (len(data), 13):
        with run_fake_server(
            lambda _, step=step: (data[offset : offset + step] for offset in range(0, len(data), step)), keep_open=True
        ) as camera:
            assert receive_frames(camera.url, info=info) == FRAMES
        assert (info.kind, len(camera.requests)) == ("MJPEG stream", 1)


def test_closed_connection_ends_the_stream_after_its_complete_frames():
    with run_fake_server(MULTIPART_HEADERS + encode_parts() + encode_part(JPEG_A)[:900]) as camera:
        assert list(read_frames(camera.url, fps=2)) == [(JPEG_A, 0), (JPEG_B, 0.5), (JPEG_C, 1)]
        with pytest.raises(SourceError, match="closed the stream"):
            receive_frames(camera.url, 4)


def test_live_timestamps_are_arrival_times_and_ignore_x_timestamp():
    timestamped_parts = (
        encode_part(JPEG_A, b"--B\r\nX-Timestamp: %s\r\n\r\n" % timestamp)
        for timestamp in (b"184659.6", b"5.04", b"5.04")
    )
    with run_fake_server(MULTIPART_HEADERS + b"".join(timestamped_parts), keep_open=True) as camera:
        frames = read_frames(camera.url)
        first, second, third = (next(frames)[1] for _ in range(3))
        frames.close()
    assert time.time() - 300 < first < second < third < time.time() + 1


def send_endless_frame(_):
    yield MULTIPART_HEADERS + encode_part(JPEG_A)[:700]
    for _ in range(3000):
        time.sleep(0.01)
        yield b"\0"


@pytest.mark.parametrize(
    "reply", [b"", MULTIPART_HEADERS, send_endless_frame], ids=["silent", "headers only", "endless frame"]
)
def test_frame_timeout_expires_without_a_complete_frame(reply):
    with (
        run_fake_server(reply, keep_open=True) as camera,
        pytest.raises(SourceError, match=r"no frame for 0\.2 s: the camera"),
    ):
        receive_frames(camera.url, frame_timeout=0.2)


def test_max_fps_drops_stream_frames():
    def reply(_):
        yield MULTIPART_HEADERS
        for _ in range(3000):
            time.sleep(0.005)
            yield encode_parts()

    info = StreamInfo()
    with run_fake_server(reply) as camera:
        assert len(receive_frames(camera.url, 4, info=info, max_fps=10)) == 4
    assert info.dropped_count > 0


def test_failed_poll_counts_as_one_missed_frame():
    busy = encode_response(b"<busy/>", "503 Service Unavailable", "Content-Type: application/xml")
    replies = iter(
        [
            busy,
            encode_response(JPEG_A),
            encode_response(b""),
            busy,
            b"",
            encode_response(JPEG_B)[:900],
            encode_response(JPEG_B),
            b"HTTP/1.0 200 OK\r\n\r\n" + JPEG_C,
        ]
    )
    info = StreamInfo()
    with run_fake_server(lambda _: next(replies)) as camera:
        assert receive_frames(camera.url, info=info, max_fps=500) == FRAMES
    assert info.kind == "snapshots"
    assert info.missed_count >= 4


def test_repeated_poll_failures_time_out_with_the_last_cause():
    replies = iter([encode_response(JPEG_A)])
    with (
        run_fake_server(lambda _: next(replies, encode_response(b"", "503 Busy"))) as camera,
        pytest.raises(SourceError, match=r"no frame for .* busy"),
    ):
        receive_frames(camera.url, frame_timeout=1, max_fps=50)


def respond_with_basic_auth(request):
    expected = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
    if f"Authorization: Basic {expected}" in request:
        return MULTIPART_HEADERS + encode_parts()
    return encode_response(b"", "401 Unauthorized", 'WWW-Authenticate: Basic realm="cam"')


def make_digest_responder(algorithm="MD5", other_challenges=()):
    nonces, issued = count(), set()

    def hash_fields(*fields):
        return hashlib.new(algorithm.replace("SHA-", "SHA").replace("-", "_"), ":".join(fields).encode()).hexdigest()

    def reply(request):
        parameters = dict(re.findall(r'(\w+)="?([^",\r]*)', request.partition("Authorization: Digest")[2]))
        if parameters.get("nonce") in issued and 'cnonce="' in request:
            issued.remove(parameters["nonce"])
            uri = request.split()[1]
            secret, qop_fields = (
                hash_fields("admin", "cam", PASSWORD),
                (parameters["nonce"], parameters["nc"], parameters["cnonce"], "auth"),
            )
            expected = {"uri": uri, "opaque": "o", "algorithm": algorithm}
            if (
                parameters.items()
                >= (expected | {"response": hash_fields(secret, *qop_fields, hash_fields("GET", uri))}).items()
            ):
                return MULTIPART_HEADERS + encode_parts()
        issued.add(nonce := f"n{next(nonces)}")
        challenge = f'WWW-Authenticate: Digest realm="cam", qop="auth", nonce="{nonce}", opaque="o"'
        return encode_response(b"no", "401 Unauthorized", *other_challenges, f"{challenge}, algorithm={algorithm}")

    return reply


@pytest.mark.parametrize(
    ("reply", "scheme"),
    [
        (respond_with_basic_auth, "Basic"),
        (make_digest_responder(), "Digest"),
        (make_digest_responder("SHA-256"), "Digest"),
        (make_digest_responder("SHA-512-256"), "Digest"),
        (
            make_digest_responder(
                other_challenges=['WWW-Authenticate: Digest realm="cam", nonce="n", algorithm=SHA3-999']
            ),
            "Digest",
        ),
        (make_digest_responder(other_challenges=['WWW-Authenticate: Basic realm="cam"']), "Digest"),
    ],
)
def test_credentials_use_the_challenged_scheme_on_every_connection(reply, scheme):
    with run_fake_server(reply) as camera:
        for _ in range(2):
            assert receive_frames(add_credentials(camera.url), info=(info := StreamInfo())) == FRAMES
        assert info.authentication == scheme
        assert any("Authorization: Basic" in request for request in camera.requests) == (scheme == "Basic")
        with pytest.raises(SourceError, match="rejected the user name or password"):
            receive_frames(add_credentials(camera.url, "wrong"))
        with pytest.raises(SourceError, match="requires credentials"):
            receive_frames(camera.url)


def test_credentials_follow_a_redirect_only_to_the_same_host():
    with run_fake_server(respond_with_basic_auth) as camera:
        with run_fake_server(encode_response(b"", "302 Found", f"Location: {camera.url}")) as redirector:
            assert receive_frames(add_credentials(redirector.url)) == FRAMES
        camera.requests.clear()
        redirect = encode_response(b"", "302 Found", f"Location: {camera.url.replace('127.0.0.1', 'localhost')}")
        with run_fake_server(
            lambda request: redirect if "Authorization" in request else respond_with_basic_auth("")
        ) as redirector:
            with pytest.raises(SourceError, match="401"):
                receive_frames(add_credentials(redirector.url))
            assert "Authorization" not in "".join(camera.requests)


@pytest.mark.parametrize(
    "reply",
    [encode_response(b"", "403 Forbidden"), encode_response(b"", "401 Unauthorized", "WWW-Authenticate: Negotiate")],
)
def test_password_is_not_sent_without_a_supported_challenge(reply):
    with run_fake_server(reply) as camera, pytest.raises(SourceError, match=r"403|unsupported authentication scheme"):
        receive_frames(add_credentials(camera.url))
    assert "Authorization" not in "".join(camera.requests)


def test_digest_is_repeated_after_a_redirect_to_another_port():
    with run_fake_server(make_digest_responder()) as camera:
        redirect, authenticate = encode_response(b"", "302 Found", f"Location: {camera.url}"), make_digest_responder()
        with run_fake_server(
            lambda request: redirect if "Authorization" in request else authenticate(request)
        ) as redirector:
            assert receive_frames(add_credentials(redirector.url)) == FRAMES


def test_percent_encoding_is_preserved_in_the_url_and_in_a_redirect():
    target = "/a%3Ab%7E/video?sig=a%2Fb%3Ac%2b"
    with run_fake_server(MULTIPART_HEADERS + encode_parts()) as camera:
        redirect = encode_response(b"", "302 Found", f"Location: http://127.0.0.1:{camera.port}{target}")
        with run_fake_server(redirect) as redirector:
            assert receive_frames(f"http://127.0.0.1:{redirector.port}{target}&name=é 5%") == FRAMES
    assert redirector.requests[0].split()[1] == f"{target}&name=%C3%A9%205%25"
    assert camera.requests[0].split()[1] == target


def create_rsa_server_context(ciphers):
    certificate = trustme.CA().issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(ciphers)
    return context, hashlib.sha256(
        ssl.PEM_cert_to_DER_cert(certificate.cert_chain_pems[0].bytes().decode())
    ).hexdigest()


@pytest.mark.parametrize("cipher", ["AES256-GCM-SHA384", "AES128-SHA"])
def test_camera_with_only_rsa_key_exchange_is_readable(cipher):
    context, fingerprint = create_rsa_server_context(cipher)
    with run_fake_server(MULTIPART_HEADERS + encode_parts(), tls=context, keep_open=True) as camera:
        assert (
            receive_frames(camera.url, tls_fingerprint=fingerprint)
            == receive_frames(camera.url, verify_tls=False)
            == FRAMES
        )


def test_tls_without_a_common_cipher_is_reported_as_a_handshake_failure():
    context, _ = create_rsa_server_context("AES128-CCM")
    with (
        run_fake_server(MULTIPART_HEADERS, tls=context) as camera,
        pytest.raises(SourceError, match="TLS handshake failed"),
    ):
        receive_frames(camera.url, verify_tls=False)


@pytest.mark.parametrize("scheme", ["http", "https", "rtsp", "rtsps"])
def test_connection_error_contains_no_part_of_the_url(scheme):
    with socket.socket() as closed_socket, run_fake_server(b"") as disconnecting_server:
        closed_socket.bind(("127.0.0.1", 0))
        for port in (closed_socket.getsockname()[1], disconnecting_server.port):
            with pytest.raises(SourceError) as error:
                receive_frames(f"{scheme}://127.0.0.1:{port}/streamkey", frame_timeout=2)
            assert not re.search(rf"127\.0|{port}|streamkey", str(error.value))


def test_self_signed_certificate_requires_a_fingerprint_or_disabled_verification():
    issued, context = trustme.CA().issue_cert("127.0.0.1"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    issued.configure_cert(context)
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(issued.cert_chain_pems[0].bytes().decode())).hexdigest()
    with run_fake_server(MULTIPART_HEADERS + encode_parts(), tls=context, keep_open=True) as camera:
        with pytest.raises(SourceError, match=r"not trusted .* tls_fingerprint"):
            receive_frames(camera.url)
        with pytest.raises(SourceError, match="does not match tls_fingerprint"):
            receive_frames(camera.url, tls_fingerprint="00" * 32)
        assert not "".join(camera.requests)
        assert (
            receive_frames(camera.url, tls_fingerprint=fingerprint)
            == receive_frames(camera.url, verify_tls=False)
            == FRAMES
        )


ERROR_RESPONSES = {
    "no stream at this path": encode_response(b"", "404 No /video?pwd=hunter2"),
    "busy": encode_response(b"", "503 Busy"),
    r"Internal Server Error \(500\)": encode_response(b"", "500 Oops"),
    "web page": encode_response(b"<html>hunter2</html>", "200 OK", "Content-Type: text/html"),
    "video/mp2t with no JPEG": encode_headers(b"video/mp2t") + bytes(2**19),
    "empty": encode_response(b""),
    "not HTTP": b"SSH-2.0-hunter2\r\n\r\n",
    "was lost": b"",
    "redirects more than": encode_response(b"", "302 Found", "Location: /again?pwd=hunter2"),
    "not an HTTP address": encode_response(b"", "302 Found", "Location: file:///hunter2"),
    "16 KiB": MULTIPART_HEADERS + b"--B\r\nX: " + b"x" * 20_000,
    "kind of Digest": encode_response(b"", "401 No", 'WWW-Authenticate: Digest realm="a", nonce="b", algorithm=ROT13'),
}


@pytest.mark.parametrize("message", ERROR_RESPONSES)
def test_error_message_names_the_cause_and_omits_the_password(message):
    with run_fake_server(ERROR_RESPONSES[message]) as camera, pytest.raises(SourceError, match=message) as error:
        receive_frames(add_credentials(camera.url) + "&pwd=hunter2", max_fps=1000)
    assert "hunter2" not in str(error.value)
    assert error.value.__cause__ is None


def test_closed_port_unknown_host_and_malformed_host_have_distinct_errors(monkeypatch):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        with pytest.raises(SourceError, match="refused the connection"):
            receive_frames(f"http://127.0.0.1:{closed_socket.getsockname()[1]}/")

    def fail_lookup(*args, **options):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", fail_lookup)
    for scheme in ("http", "rtsp"):
        with pytest.raises(SourceError, match="host name was not found"):
            receive_frames(f"{scheme}://camera.test/")
    with pytest.raises(SourceError, match="host is malformed"):
        receive_frames("http://xn--/")
