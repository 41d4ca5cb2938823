"""Reads an ONVIF device's identity and the streams of each of its video sources."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlsplit

from onvif.client import ONVIFService
from onvif.definition import SERVICES
from yarl import URL
from zeep.exceptions import Error as ZeepError
from zeep.exceptions import Fault

from sammi.config.source import SourceSettings
from sammi.config.urls import REDACTED, check_url, replace_secrets
from sammi.errors import ConfigError, SourceError
from sammi.net.connection import UntrustedCertificateError
from sammi.onvif.discovery import clean_text
from sammi.onvif.login import DeviceLogin
from sammi.onvif.profiles import Profile, select_profile
from sammi.onvif.transport import AuthenticationError, FilteredTransport
from sammi.sources.probe import fetch_fingerprint

TIMEOUT_SECONDS = 60  # for all requests to one device
MAX_PROFILES = 512
_CODEC_NAMES = {"JPEG": "MJPEG", "MPEG4": "MPEG-4", "H264": "H.264", "H265": "H.265"}
_STREAM_SETUP = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}


@dataclass(frozen=True)
class Channel:
    """One video source. A camera has one, and a recorder or a multi-sensor camera has several."""

    name: str
    profiles: list[Profile]
    selected: Profile
    reason: str  # why `selected` was chosen


@dataclass(frozen=True)
class Device:
    host: str
    manufacturer: str
    model: str
    serial_number: str
    channels: list[Channel]


def inspect_device(login: DeviceLogin) -> Device:
    """Return the device at `login.address`, after blocking requests. Raises SourceError.

    The login goes to no other host, and every stream URL has that host, whatever the device reports.
    """
    try:
        return asyncio.run(asyncio.wait_for(_DeviceClient(login).read_device(), TIMEOUT_SECONDS))
    except UntrustedCertificateError as error:
        error.fingerprint = asyncio.run(fetch_fingerprint(SourceSettings(url=login.address), filter_addresses=True))
        raise
    except TimeoutError:
        raise SourceError(f"the device did not list its streams within {TIMEOUT_SECONDS} s") from None
    except Fault as fault:  # its text is not used, since a device may quote the request
        if _is_authentication_fault(fault):
            raise AuthenticationError(bool(login.username)) from None
        raise SourceError("the device refused an ONVIF request; check that this user may access its media") from None
    except ZeepError, AttributeError, LookupError, TypeError, ValueError:  # zeep returns whatever it can parse
        raise SourceError("the response is not valid ONVIF; enable ONVIF in the device, and check its port") from None


def insert_password(url: str, password: str) -> str:
    """Return a profile's `url` with `password` in place of each `***`."""
    return url.replace(REDACTED, quote(password, safe=""))


class _DeviceClient:
    def __init__(self, login: DeviceLogin) -> None:
        self._login, self._password, self._url = login, login.password.get_secret_value(), URL(login.address)
        self._exit_stack = AsyncExitStack()
        self._clock_offset = timedelta()

    async def read_device(self) -> Device:
        login = self._login
        credentials = (login.username, self._password) if login.username else None
        self._transport = FilteredTransport(credentials, login.verify_tls, login.tls_fingerprint)
        async with self._exit_stack:
            # A device rejects a login whose timestamp is not within seconds of its own clock.
            with suppress(Fault, AuthenticationError, AttributeError, TypeError, ValueError):
                self._clock_offset = await _read_clock_offset(await self._open_service("devicemgmt", self._url, False))
            device_service = await self._open_service("devicemgmt", self._url, bool(credentials))
            identity = await device_service.GetDeviceInformation()
            media = (await device_service.GetCapabilities(Category=["All"])).Media
            if not media:
                raise SourceError("the device lacks ONVIF's Media service (Profile S); add it by its stream's URL")
            channels = await self._read_channels(
                await self._open_service("media", self._resolve(media.XAddr), bool(credentials))
            )
        manufacturer, model = clean_text(identity.Manufacturer), clean_text(identity.Model)
        return Device(self._url.host or "", manufacturer, model, clean_text(identity.SerialNumber), channels)

    async def _open_service(self, name: str, url: URL, is_authenticated: bool) -> Any:
        definition = SERVICES[name]
        service = ONVIFService(
            str(url),
            self._login.username,
            self._password,
            str(files("onvif") / "wsdl" / definition["wsdl"]),
            no_cache=True,
            dt_diff=self._clock_offset,
            binding_name=f"{{{definition['ns']}}}{definition['binding']}",
        )
        service.transport = self._transport
        self._exit_stack.push_async_callback(service.close)
        await service.setup()
        return service.ws_client if is_authenticated else service.ws_client_authless

    async def _read_channels(self, media_service: Any) -> list[Channel]:
        profiles_by_source: dict[str, list[Profile]] = defaultdict(list)
        for entry in (await media_service.GetProfiles())[:MAX_PROFILES]:
            if not entry.VideoSourceConfiguration:  # audio or metadata only
                continue
            try:
                stream = await media_service.GetStreamUri(StreamSetup=_STREAM_SETUP, ProfileToken=entry.token)
                url = self._build_stream_url(stream.Uri or "")
            except Fault as fault:  # a recorder also lists its unused channels
                if _is_authentication_fault(fault):
                    raise
            except ConfigError:
                pass
            else:
                profiles_by_source[entry.VideoSourceConfiguration.SourceToken].append(_build_profile(entry, url))
        if not profiles_by_source:
            raise SourceError("the device offers no video stream; enable RTSP in it")
        return [
            Channel(clean_text(source), profiles, *select_profile(profiles))
            for source, profiles in profiles_by_source.items()
        ]

    def _resolve(self, reported_address: str) -> URL:
        """Return a service's URL. Behind NAT, a device reports its own address, which is not the one that works."""
        url = URL(reported_address.strip())
        is_trusted = url.host == self._url.host and url.scheme in (self._url.scheme, "https")
        return (url if is_trusted else self._url).with_path(url.path).with_user(None)

    def _build_stream_url(self, reported_url: str) -> str:
        """Return `reported_url` with the device's host, the user name, and `***` for the password."""
        parts, password = urlsplit(reported_url.strip()), self._password
        login = f"{quote(self._login.username, safe='')}:{REDACTED * bool(password)}@" if self._login.username else ""
        authority = f"{login}{self._url.host_subcomponent}" + (f":{parts.port}" if parts.port else "")
        url = check_url(parts._replace(netloc=authority).geturl())
        if not password:
            return url
        # Some devices repeat the password in the path or the query.
        return replace_secrets(
            url, lambda _, secret: secret.replace(quote(password, safe=""), REDACTED).replace(password, REDACTED)
        )


async def _read_clock_offset(device_service: Any) -> timedelta:
    clock = (await device_service.GetSystemDateAndTime()).UTCDateTime
    date, time = clock.Date, clock.Time
    return datetime(date.Year, date.Month, date.Day, time.Hour, time.Minute, time.Second, tzinfo=UTC) - datetime.now(
        UTC
    )


def _build_profile(entry: Any, url: str) -> Profile:
    token, name = clean_text(entry.token), clean_text(entry.Name or entry.token)
    if not ((encoder := entry.VideoEncoderConfiguration) and encoder.Resolution):
        return Profile(token, name, None, None, None, None, url)
    rate = encoder.RateControl
    fps = rate.FrameRateLimit / max(rate.EncodingInterval or 1, 1) if rate and rate.FrameRateLimit else None
    codec = _CODEC_NAMES.get(encoder.Encoding, clean_text(encoder.Encoding))
    return Profile(token, name, codec, encoder.Resolution.Width, encoder.Resolution.Height, fps, url)


def _is_authentication_fault(fault: Fault) -> bool:
    codes = [str(code).lower() for code in (fault.code, fault.message, *(fault.subcodes or ()))]
    return any(word in code for code in codes for word in ("authoriz", "authentic", "securitytoken"))
