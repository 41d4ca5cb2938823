import socket
import sys

import pytest

from sammi.errors import SammiError
from sammi_services.local.ports import reserve_port

LOOPBACK = "127.0.0.1"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reserve a port for another process")
def test_port_stays_reserved_across_server_restarts():
    with reserve_port() as port:
        for _ in range(2):
            with socket.socket() as other_socket, pytest.raises(OSError, match="in use"):
                other_socket.bind((LOOPBACK, port))
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection((LOOPBACK, port))
            with socket.create_server((LOOPBACK, port)) as server:
                assert server.getsockname()[1] == port


def test_port_in_time_wait_can_be_reserved():
    with reserve_port() as port:
        with socket.create_server((LOOPBACK, port)) as server, socket.create_connection((LOOPBACK, port)):
            server.accept()[0].close()  # the side that closes first waits in TIME_WAIT
        with reserve_port(port=port) as second_port:
            assert second_port == port


def test_unavailable_port_error_names_port_and_option():
    with socket.create_server((LOOPBACK, 0)) as listener:
        for port, cause in ((listener.getsockname()[1], "already in use"), (70000, "0-65535")):
            expected_message = f"port {port} .*{cause}.* --redis-port"
            with pytest.raises(SammiError, match=expected_message), reserve_port(port=port, option="--redis-port"):
                pass
