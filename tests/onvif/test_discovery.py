"""WS-Discovery. Probes go to loopback only, and the multicast one stays inside a new network namespace."""

import json
import shutil
import subprocess
import sys

import pytest

from sammi import ConfigError
from sammi.net.address_filter import ForbiddenAddressError
from sammi.onvif import discovery
from testkit.fixtures.network import FORBIDDEN_ADDRESS
from testkit.onvif_device import OnvifDevice
from testkit.polling import wait_until

UNSHARE = ["unshare", "--map-root-user", "--net"]
MULTICAST_SCRIPT = """
import fcntl, socket, struct
from sammi.onvif.discovery import MULTICAST_GROUP
from sammi_services.cli.main import main
from testkit.onvif_device import OnvifDevice
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
with OnvifDevice(multicast_group=MULTICAST_GROUP):
    main(["discover", "--json"])
"""


def test_unicast_probe_lists_device_once_at_the_address_that_replied(monkeypatch):
    with OnvifDevice(reported_host="127.0.0.9", name="Bay%20%1B[2J%C3%A9") as server:
        monkeypatch.setattr(discovery, "DISCOVERY_PORT", server.discovery_port)
        (device,) = wait_until(lambda: discovery.discover_devices("127.0.0.1", 0.4))
    address = f"http://127.0.0.1:{server.port}/onvif/device_service"
    assert device == discovery.DiscoveredDevice("127.0.0.1", address, "Bay [2Jé", "FX-200", "city/Leeds")


def test_multicast_probe_finds_device_in_network_namespace():
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs permission to create a network namespace")
    output = subprocess.check_output([*UNSHARE, sys.executable, "-c", MULTICAST_SCRIPT], text=True)
    assert [device["name"] for device in json.loads(output)] == ["Loading bay"]


def test_network_with_forbidden_address_is_not_probed(forbidden_port):
    with pytest.raises(ForbiddenAddressError):
        discovery.discover_devices(f"{FORBIDDEN_ADDRESS}/32")


@pytest.mark.parametrize(("network", "cause"), [("127.0.0.0/8", "more than 1024"), ("", "IPv4"), ("lobby", "IPv4")])
def test_invalid_network_is_rejected(network, cause):
    with pytest.raises(ConfigError, match=cause):
        discovery.discover_devices(network)
