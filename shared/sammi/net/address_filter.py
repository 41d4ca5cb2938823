"""SSRF protection: rejects link-local and cloud metadata addresses, where instance credentials are served.

Private networks and loopback are allowed, since cameras and subscribers use them. The filter applies to the
resolved address of each connection, not to the host name, so neither DNS rebinding nor a redirect bypasses it.
"""

import ipaddress
import socket
from typing import Any

from sammi.errors import SourceError

FORBIDDEN_NETWORKS = [
    ipaddress.ip_network(network)
    for network in (
        "169.254.0.0/16",
        "fe80::/10",
        # Metadata services that are not link-local: AWS and Google over IPv6, and Alibaba.
        "fd00:ec2::/32",
        "fd20:ce::254/128",
        "100.100.100.200/32",
    )
]
# These embed an IPv4 address in their last four bytes: mapped, compatible and NAT64.
_IPV4_EMBEDDING_NETWORKS = [ipaddress.ip_network(network) for network in ("::ffff:0:0/96", "::/96", "64:ff9b::/96")]


class ForbiddenAddressError(SourceError):
    """The address is in FORBIDDEN_NETWORKS. Retrying cannot succeed."""


def check_address(address: str) -> None:
    """Raises ForbiddenAddressError if the IP address, or the IPv4 address embedded in it, is forbidden."""
    parsed = ipaddress.ip_address(address.partition("%")[0])
    if any(parsed in network for network in _IPV4_EMBEDDING_NETWORKS):
        parsed = ipaddress.IPv4Address(parsed.packed[-4:])
    if any(parsed in network for network in FORBIDDEN_NETWORKS):
        raise ForbiddenAddressError("the host has a link-local or cloud metadata address, which SAMMI never contacts")


def check_host(host: str) -> None:
    """Raises ForbiddenAddressError if `host` is a forbidden IP address in any notation. Host names are not resolved."""
    try:
        address_infos = socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)
    except socket.gaierror, UnicodeError:
        return
    check_address(str(address_infos[0][4][0]))


def resolve_allowed_addresses(host: str, port: int) -> list[str]:
    """Returns the IP addresses of `host`, after a blocking lookup. Connect to these, since a later lookup may differ.

    Raises ForbiddenAddressError if any is forbidden, and socket.gaierror if the lookup fails.
    """
    addresses = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    for address in addresses:
        check_address(address)
    return list(dict.fromkeys(addresses))


def create_filtered_socket(address_info: tuple[Any, ...]) -> socket.socket:
    """A `socket_factory` for aiohttp's connector. Raises ForbiddenAddressError for a forbidden address."""
    family, socket_type, protocol, _, address = address_info
    check_address(socket.getaddrinfo(address[0], None, flags=socket.AI_NUMERICHOST)[0][4][0])  # type: ignore[arg-type]
    return socket.socket(family, socket_type, protocol)
