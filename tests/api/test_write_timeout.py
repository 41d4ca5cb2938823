import logging
import select
import socket

from prometheus_client import REGISTRY

from sammi_services.api import write_timeout
from testkit.api_server import make_event, open_event_stream
from testkit.polling import wait_until
from testkit.service_stack import VIEWER_TOKEN


def test_unread_stream_is_reset_and_counted_without_an_error_log(api_server, monkeypatch, caplog):
    monkeypatch.setattr(write_timeout, "WRITE_TIMEOUT_SECONDS", 0.3)
    initial_count = REGISTRY.get_sample_value("sammi_api_write_timeouts_total")
    request = f"GET /v1/events/stream HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {VIEWER_TOKEN}\r\n\r\n"
    with (
        socket.socket() as client,
        open_event_stream(api_server.viewer, "/v1/events/stream?camera=lobby") as idle_stream,
    ):
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", api_server.port))
        client.sendall(request.encode())
        assert b"200 OK" in client.recv(100)
        for _ in range(15):  # 9 MB, which exceeds the kernel's socket buffers
            api_server.publish(*(make_event("hall", "line.crossed", padding="x" * 6000) for _ in range(100)))

        poller = select.poll()
        poller.register(client, select.POLLHUP)
        assert poller.poll(30_000), "the server did not reset the connection"
        wait_until(lambda: len(api_server.app.state.context.open_streams) == 1)
        assert api_server.publish(make_event("lobby")) == [next(idle_stream)["data"]]
    assert REGISTRY.get_sample_value("sammi_api_write_timeouts_total") == initial_count + 1
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]
