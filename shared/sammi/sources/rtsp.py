"""RTSP cameras: the choice of transport, redirects, and the diagnosis of a failed handshake."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from urllib.parse import quote, urlsplit

from sammi.config.source import SourceSettings
from sammi.config.urls import check_url
from sammi.errors import ConfigError, SourceError
from sammi.net.connection import MAX_REDIRECTS, parse_credentials, translate_status
from sammi.sources.rtsp_proxy import RtspProxy
from sammi.sources.rtsp_reader import RtspReader
from sammi.sources.stream_info import StreamClosedError, StreamInfo
from sammi.sources.video_options import VideoOptions

# The response to a request for TCP: "Unsupported Transport", or a transport that is not TCP.
_TCP_REFUSAL = re.compile(rb"RTSP/1\.\d 461|\ntransport:[ \t]*RTP/AVP(?!/TCP)", re.IGNORECASE)


async def read_rtsp_frames(
    settings: SourceSettings, info: StreamInfo, filter_addresses: bool, analysis_width: int | None, is_live: bool
) -> AsyncGenerator[bytes]:
    """Yields what `RtspReader.read_frames` does until the connection fails, and then raises SourceError."""
    assert settings.url
    url, original_parts = settings.url, urlsplit(settings.url)
    options = VideoOptions(settings.max_fps, analysis_width, settings.hardware_decoder)
    redirect_count, uses_udp, is_playing = 0, False, False
    while redirect_count <= MAX_REDIRECTS:
        parts = urlsplit(url)
        is_trusted = parts.hostname == original_parts.hostname and parts.scheme in (original_parts.scheme, "rtsps")
        credentials = parse_credentials(settings.url) if is_trusted else None
        async with RtspProxy(url, settings, filter_addresses, uses_udp) as proxy:
            info.kind, info.timeout_reason = "RTSP", "the camera responded, but sends no video"
            if uses_udp:
                info.timeout_reason = "the camera offers only UDP, and no video arrives; check any firewall or NAT"
            userinfo = f"{quote(credentials[0], safe='')}:{quote(credentials[1], safe='')}@" if credentials else ""
            proxy_url = parts._replace(scheme="rtsp", netloc=f"{userinfo}127.0.0.1:{proxy.port}").geturl()
            async with aclosing(RtspReader(proxy_url, proxy, options, info, is_live).read_frames()) as frames:
                async for jpeg in frames:
                    if jpeg and not is_playing:
                        is_playing, info.timeout_reason = True, "the camera stopped sending video"
                        info.authentication = _get_authentication_scheme(proxy.handshake)
                    yield jpeg
        if is_playing:
            raise StreamClosedError
        if uses_udp or not _TCP_REFUSAL.search(proxy.handshake):
            url = _get_redirect_url(proxy.handshake, bool(credentials))
            redirect_count, uses_udp = redirect_count + 1, False
        elif parts.scheme == "rtsps":
            raise SourceError("the camera offers video only over UDP, which an rtsps URL does not encrypt")
        else:
            uses_udp = True
    raise SourceError(f"the camera redirects more than {MAX_REDIRECTS} times")


def _get_authentication_scheme(handshake: bytes) -> str:
    schemes = re.findall(rb"www-authenticate:\s*(\w+)", handshake.lower())
    return "Digest" if b"digest" in schemes else "Basic" if schemes else "none"


def _get_redirect_url(handshake: bytes, has_credentials: bool) -> str:
    """Returns the redirect target of a handshake that produced no frame. Raises SourceError for any other outcome."""
    statuses = re.findall(rb"RTSP/1\.\d (\d{3})", handshake)
    if not statuses:
        raise SourceError("the response is not RTSP; check the port, which is usually 554")
    status = int(statuses[-1])
    if status < 300:
        raise SourceError("the camera accepted the request, but sent no video that can be decoded")
    if status >= 400 or not (targets := re.findall(rb"\nlocation:[ \t]*(\S+)", handshake, re.IGNORECASE)):
        raise translate_status(status, has_credentials)
    try:
        return check_url(targets[-1].decode("latin-1"), ("rtsp", "rtsps"))
    except ConfigError:
        raise SourceError("the camera redirects to a location that is not an RTSP address") from None
