"""Reserves a port for a child process that is not listening yet."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sammi.errors import SammiError


@contextmanager
def reserve_port(host: str = "127.0.0.1", port: int = 0, option: str = "--port") -> Iterator[int]:
    """Yield `port`, or a free port for 0, and keep it bound. Raises SammiError, naming the CLI `option`, if it is in
    use.

    An unbound port can be assigned to another socket while the child starts or restarts. Linux never assigns a bound
    port, but lets a server with SO_REUSEADDR bind it explicitly if nothing listens on it.
    """
    with ExitStack() as exit_stack:
        try:
            bound_socket = exit_stack.enter_context(socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET))
            bound_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if bound_socket.family == socket.AF_INET6:
                bound_socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)  # as the child will
            bound_socket.bind((host, port))
        except (OSError, OverflowError) as error:
            error_number = getattr(error, "errno", None) or 0
            cause = os.strerror(error_number) if error_number > 0 else str(error)
            raise SammiError(f"cannot listen on {host} port {port} ({cause}); choose another with {option}") from None
        port = bound_socket.getsockname()[1]
        if sys.platform != "linux":
            bound_socket.close()  # macOS would not let the child bind the port
        yield port
