"""Finds ONVIF devices with a WS-Discovery probe. No credentials are involved.

Only the library's message codec is used. Its client joins the multicast group whatever the target is.
"""

import ipaddress
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

import ifaddr
from wsdiscovery import QName
from wsdiscovery.actions import constructProbe
from wsdiscovery.message import createSOAPMessage, parseSOAPMessage
from yarl import URL

from sammi.errors import ConfigError, SourceError
from sammi.net.address_filter import ForbiddenAddressError, check_address

MULTICAST_GROUP, DISCOVERY_PORT = "239.255.255.250", 3702
MAX_NETWORK_ADDRESSES = 1024
MAX_DEVICES = 4096
MAX_TEXT_LENGTH = 200  # characters of a name that a device reports
PROBE_COUNT = 2  # evenly spaced, since a datagram can be lost
_BUFFER_BYTES = 4 << 20  # requested for the socket, because all devices reply within half a second
_DEVICE_TYPE = QName("http://www.onvif.org/ver10/network/wsdl", "NetworkVideoTransmitter", "dn")


@dataclass(frozen=True)
class DiscoveredDevice:
    host: str  # the IP address that replied
    address: str  # the URL of its device service, at `host`
    name: str
    model: str
    location: str
    error: str | None = None  # why it cannot be used


def discover_devices(network: str | None = None, seconds: float = 3) -> list[DiscoveredDevice]:
    """Return the devices that reply within `seconds`, sorted by IP address. It blocks for that time.

    `network`, such as "192.168.1.0/24", is probed address by address, which also works across routers. Without it, the
    probe is multicast on every IPv4 interface. Raises ConfigError for an invalid `network`, ForbiddenAddressError,
    and SourceError if no probe could be sent.
    """
    hosts = None if network is None else _list_hosts(network)
    probe = constructProbe([_DEVICE_TYPE], [])
    datagram = createSOAPMessage(probe).encode()
    devices: dict[str, DiscoveredDevice] = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp_socket:
        with suppress(OSError):
            udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        for _ in range(PROBE_COUNT):
            udp_socket.settimeout(seconds)
            if not (
                _send_multicast(udp_socket, datagram) if hosts is None else _send_unicast(udp_socket, datagram, hosts)
            ):
                raise SourceError("the discovery probe could not be sent: this machine has no route to that network")
            for reply, host in _receive_replies(udp_socket, seconds / PROBE_COUNT):
                if len(devices) < MAX_DEVICES and (device := _parse_reply(reply, host, probe.getMessageId())):
                    devices[device.address] = device
    return sorted(devices.values(), key=lambda device: (ipaddress.ip_address(device.host), device.address))


def clean_text(text: object) -> str:
    """Return a device's `text` without control characters, and no longer than `MAX_TEXT_LENGTH`."""
    return "".join(filter(str.isprintable, str(text or "")[:MAX_TEXT_LENGTH])).strip()


def _list_hosts(network: str) -> list[str]:
    try:
        addresses = ipaddress.IPv4Network(network.strip(), strict=False)
    except ValueError:
        raise ConfigError("write the network as an IPv4 range, such as 192.168.1.0/24") from None
    if addresses.num_addresses > MAX_NETWORK_ADDRESSES:
        raise ConfigError(f"{addresses} has more than {MAX_NETWORK_ADDRESSES} addresses; use /22 or a smaller range")
    hosts = [str(address) for address in addresses.hosts()]
    for host in hosts:
        check_address(host)
    return hosts


def _send_unicast(udp_socket: socket.socket, datagram: bytes, hosts: list[str]) -> int:
    """Return the number of `hosts` to which `datagram` was sent."""
    sent_count = 0
    for host in hosts:
        with suppress(OSError):
            udp_socket.sendto(datagram, (host, DISCOVERY_PORT))
            sent_count += 1
    return sent_count


def _send_multicast(udp_socket: socket.socket, datagram: bytes) -> int:
    """Return the number of interfaces on which `datagram` was sent. Its default TTL of 1 confines it to each link."""
    sent_count = 0
    for address in {entry.ip for adapter in ifaddr.get_adapters() for entry in adapter.ips if entry.is_IPv4}:
        with suppress(OSError):
            udp_socket.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(str(address)))
            sent_count += _send_unicast(udp_socket, datagram, [MULTICAST_GROUP])
    return sent_count


def _receive_replies(udp_socket: socket.socket, seconds: float) -> Iterator[tuple[bytes, str]]:
    deadline = time.monotonic() + seconds
    while (remaining_seconds := deadline - time.monotonic()) > 0:
        udp_socket.settimeout(remaining_seconds)
        with suppress(TimeoutError, ConnectionError):
            reply, (host, _) = udp_socket.recvfrom(65535)
            yield reply, host


def _parse_reply(reply: bytes, host: str, message_id: str) -> DiscoveredDevice | None:
    """Return None unless `reply` is a valid match for the probe `message_id`."""
    try:
        envelope = parseSOAPMessage(reply, host)
        if envelope.getRelatesTo() != message_id:
            return None
        match = envelope.getProbeResolveMatches()[0]
        urls = [url for url in map(URL, match.getXAddrs()) if url.scheme in ("http", "https")]
        # A device lists the addresses of all its interfaces, and any of them may be unreachable or another host's.
        url = min(urls, key=lambda url: url.host != host).with_user(None).with_host(host)
    except AttributeError, IndexError, KeyError, ValueError:  # the codec does not validate
        return None
    scopes = [scope.getValue().removeprefix("onvif://www.onvif.org/").partition("/") for scope in match.getScopes()]
    name, model, location = (
        clean_text(", ".join(unquote(value) for key, _, value in scopes if key == scope_name))
        for scope_name in ("name", "hardware", "location")
    )
    try:
        check_address(host)
    except ForbiddenAddressError as error:
        return DiscoveredDevice(host, str(url), name, model, location, str(error))
    return DiscoveredDevice(host, str(url), name, model, location)
