"""A simulated ONVIF device on loopback. Its XML follows the specifications, and uses no ONVIF library."""

import asyncio
import base64
import hashlib
import re
import socket
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from aiohttp import web

from testkit.camera_server import BackgroundLoop

USERNAME, PASSWORD = "viewer", "p@ss/w&rd 1"
MAX_CLOCK_DIFFERENCE = timedelta(seconds=30)

_ENVELOPE = (
    '<?xml version="1.0" encoding="UTF-8"?><s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" '
    'xmlns:tt="http://www.onvif.org/ver10/schema" xmlns:tds="http://www.onvif.org/ver10/device/wsdl" '
    'xmlns:trt="http://www.onvif.org/ver10/media/wsdl" xmlns:ter="http://www.onvif.org/ver10/error" '
    'xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing" xmlns:dn="http://www.onvif.org/ver10/network/wsdl" '
    'xmlns:d="http://schemas.xmlsoap.org/ws/2005/04/discovery"><s:Header>{}</s:Header><s:Body>{}</s:Body></s:Envelope>'
)


class Stream(NamedTuple):
    name: str
    encoding: str | None  # None omits the encoder configuration, as devices do for H.265
    width: int = 0
    height: int = 0
    fps: int = 25
    source: str = "source1"
    url: str | None = ""  # None makes GetStreamUri fail


STREAMS = [Stream("main", "H264", 2560, 1440), Stream("sub", "H264", 704, 576, 12), Stream("mobile", "H264", 352, 288)]


def build_elements(prefix, **children):
    return "".join(f"<{prefix}:{name}>{content}</{prefix}:{name}>" for name, content in children.items())


class OnvifDevice(BackgroundLoop):
    """Serves SOAP at `address`, and replies to probes on `discovery_port`. `requests` has each request's text.

    `authentication` is "token" (WS-UsernameToken), "digest" (HTTP) or None. The device claims to be `reported_host`,
    and its clock is `clock_offset` ahead. `respond`, if set, replaces the SOAP handler.
    """

    def __init__(self, streams=STREAMS, authentication="token", reported_host="127.0.0.1", tls=None, **options):
        self.streams, self.authentication, self.reported_host, self.tls = streams, authentication, reported_host, tls
        self.clock_offset = options.get("clock_offset", timedelta())
        self.name = options.get("name", "Loading%20bay")
        self.multicast_group = options.get("multicast_group")  # use it only inside a network namespace
        self.requests, self.respond = [], None

    def __enter__(self):
        super().__enter__()
        self.call(self._start())
        return self

    def __exit__(self, *_):
        self.loop.call_soon_threadsafe(self.loop.remove_reader, self._udp_socket)
        self.call(self._runner.cleanup())
        super().__exit__()
        self._udp_socket.close()

    async def _start(self):
        app = web.Application()
        app.router.add_post("/onvif/{service:device_service|media}", self._handle_request)
        self._runner = web.AppRunner(app)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self.tls).start()
        self.port = self._runner.addresses[0][1]
        self.address = f"{'https://' if self.tls else ''}127.0.0.1:{self.port}"
        self._udp_socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._udp_socket.bind(("", 3702) if self.multicast_group else ("127.0.0.1", 0))
        if self.multicast_group:
            membership = socket.inet_aton(self.multicast_group) + socket.inet_aton("127.0.0.1")
            self._udp_socket.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        self.discovery_port = self._udp_socket.getsockname()[1]
        asyncio.get_running_loop().add_reader(self._udp_socket, self._reply_to_probe)

    def _reply_to_probe(self):
        probe, sender = self._udp_socket.recvfrom(65535)
        root = ElementTree.fromstring(probe)
        assert root.findtext(".//{*}Probe/{*}Types").endswith(":NetworkVideoTransmitter")
        action = "http://schemas.xmlsoap.org/ws/2005/04/discovery/ProbeMatches"
        scopes = [f"name/{self.name}", "hardware/FX-200", "location/city/Leeds", "Profile/Streaming"]
        match = build_elements("a", EndpointReference=build_elements("a", Address="urn:uuid:1")) + build_elements(
            "d",
            Types="dn:NetworkVideoTransmitter",
            Scopes=" ".join(f"onvif://www.onvif.org/{scope}" for scope in scopes),
            XAddrs=f"http://{self.reported_host}:{self.port}/onvif/device_service",
            MetadataVersion=1,
        )
        header = build_elements("a", MessageID="urn:uuid:2", RelatesTo=root.findtext(".//{*}MessageID"), Action=action)
        body = build_elements("d", ProbeMatches=build_elements("d", ProbeMatch=match))
        # Other services on a network reply too.
        for reply in ("not XML", _ENVELOPE.format(header, ""), _ENVELOPE.format(header, body)):
            self._udp_socket.sendto(reply.encode(), sender)

    async def _handle_request(self, request):
        text = await request.text()
        self.requests.append(f"{dict(request.headers)}\n{text}")
        if self.respond:
            return self.respond(request)
        root = ElementTree.fromstring(text)
        operation = root.find("{*}Body")[0].tag.partition("}")[2]
        if operation != "GetSystemDateAndTime":
            if self.authentication == "digest" and not _has_valid_digest(request):
                return web.Response(status=401, headers={"WWW-Authenticate": 'Digest realm="r", nonce="n", qop="auth"'})
            if self.authentication == "token" and not self._has_valid_token(root):
                return _build_fault("NotAuthorized")
        if (content := self._build_content(operation, root.findtext(".//{*}ProfileToken"))) is None:
            return _build_fault("InvalidArgVal")
        prefix = "trt" if request.match_info["service"] == "media" else "tds"
        body = build_elements(prefix, **{f"{operation}Response": content})
        return web.Response(text=_ENVELOPE.format("", body), content_type="application/soap+xml")

    def _has_valid_token(self, root):
        username, digest, nonce, created = (
            root.findtext(f".//{{*}}UsernameToken/{{*}}{name}") for name in ("Username", "Password", "Nonce", "Created")
        )
        return (
            username == USERNAME
            and abs(datetime.fromisoformat(created) - datetime.now(UTC) - self.clock_offset) < MAX_CLOCK_DIFFERENCE
            and base64.b64decode(digest)
            == hashlib.sha1(base64.b64decode(nonce) + f"{created}{PASSWORD}".encode()).digest()
        )

    def _build_content(self, operation, profile_token):
        match operation:
            case "GetSystemDateAndTime":
                now = datetime.now(UTC) + self.clock_offset
                time = build_elements("tt", Hour=now.hour, Minute=now.minute, Second=now.second)
                date = build_elements("tt", Year=now.year, Month=now.month, Day=now.day)
                utc = build_elements("tt", Time=time, Date=date)
                clock = build_elements("tt", DateTimeType="Manual", DaylightSavings="false", UTCDateTime=utc)
                return build_elements("tds", SystemDateAndTime=clock)
            case "GetDeviceInformation":
                return build_elements(
                    "tds", Manufacturer="Acme", Model="FX-200", FirmwareVersion="1", SerialNumber="0042", HardwareId="1"
                )
            case "GetCapabilities":
                address = f"http://{self.reported_host}:{self.port}/onvif/media"
                media = build_elements("tt", XAddr=address, StreamingCapabilities="")
                return build_elements("tds", Capabilities=build_elements("tt", Media=media))
            case "GetProfiles":
                return "".join(map(_build_profile, self.streams))
        (stream,) = [stream for stream in self.streams if stream.name == profile_token]
        if stream.url is None:
            return None
        url = escape(stream.url or f"rtsp://{self.reported_host}:8554/{stream.name}?transport=unicast&audio=0")
        uri = build_elements("tt", Uri=url, InvalidAfterConnect="false", InvalidAfterReboot="false", Timeout="PT0S")
        return build_elements("trt", MediaUri=uri)


def _build_profile(stream):
    source = build_elements("tt", Name="source", UseCount=1, SourceToken=stream.source)
    content = f'<tt:VideoSourceConfiguration token="s">{source}<tt:Bounds x="0" y="0" width="8" height="8"/>'
    content += "</tt:VideoSourceConfiguration>"
    if stream.encoding:
        encoder = build_elements(
            "tt",
            Name="encoder",
            UseCount=1,
            Encoding=stream.encoding,
            Resolution=build_elements("tt", Width=stream.width, Height=stream.height),
            Quality=3,
            RateControl=build_elements("tt", FrameRateLimit=stream.fps, EncodingInterval=1, BitrateLimit=2048),
        )
        content += f'<tt:VideoEncoderConfiguration token="e">{encoder}</tt:VideoEncoderConfiguration>'
    return f'<trt:Profiles token="{stream.name}"><tt:Name>{stream.name}</tt:Name>{content}</trt:Profiles>'


def _build_fault(subcode):
    code = build_elements("s", Value="s:Sender", Subcode=build_elements("s", Value=f"ter:{subcode}"))
    fault = build_elements("s", Fault=build_elements("s", Code=code, Reason=build_elements("s", Text="Failed")))
    return web.Response(status=400, text=_ENVELOPE.format("", fault), content_type="application/soap+xml")


def _has_valid_digest(request):
    def hash_fields(*fields):
        return hashlib.md5(":".join(fields).encode()).hexdigest()

    fields = dict(re.findall(r'(\w+)="?([^",]*)', request.headers.get("Authorization", "")))
    nonces = "n", fields.get("nc", ""), fields.get("cnonce", ""), "auth"
    expected = hash_fields(hash_fields(USERNAME, "r", PASSWORD), *nonces, hash_fields("POST", request.path))
    return fields.get("response") == expected
