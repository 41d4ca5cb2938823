import json
import socket
import time
from itertools import islice

from sammi_services.api import event_broadcaster, sse
from sammi_services.store.feed.retention import RetentionSettings, trim_feed
from testkit.api_server import ApiTestServer, make_event, open_event_stream
from testkit.polling import wait_until
from testkit.service_stack import VIEWER_TOKEN

STREAM_PATH = "/v1/events/stream"


def read_data(messages, count):
    return [message["data"] for message in islice(messages, count)]


def test_stream_starts_at_head_and_applies_tag_changes(api_server):
    api_server.add_camera("lobby", tags=["public"])
    api_server.add_camera("hall")
    api_server.publish(make_event())
    with open_event_stream(api_server.viewer, f"{STREAM_PATH}?tag=public") as messages:
        _, expected = api_server.publish(make_event("hall"), make_event("lobby"))
        assert read_data(messages, 1) == [expected]
        api_server.admin.patch("/v1/cameras/hall", json={"tags": ["public"]})
        assert api_server.publish(make_event("hall")) == read_data(messages, 1)


def test_replica_without_streams_buffers_no_event_and_serves_first_stream(api_server):
    with ApiTestServer(api_server.redis.url) as replica:
        broadcaster = replica.app.state.context.broadcaster
        initial_cursor = wait_until(lambda: broadcaster.head_cursor)
        missed = api_server.publish(make_event())
        wait_until(lambda: broadcaster.head_cursor != initial_cursor)
        assert not broadcaster._events
        with open_event_stream(replica.viewer, f"{STREAM_PATH}?cursor={initial_cursor}") as messages:
            assert read_data(messages, 1) == missed
            assert api_server.publish(make_event()) == read_data(messages, 1)


def test_stream_resumes_on_another_replica_without_loss_or_duplicates(api_server):
    with open_event_stream(api_server.viewer, STREAM_PATH) as messages:
        api_server.publish(make_event())
        last_event_id = next(messages)["id"]
    missed = api_server.publish(*(make_event() for _ in range(event_broadcaster.BUFFER_SIZE + 250)))
    with (
        ApiTestServer(api_server.redis.url) as other_replica,
        open_event_stream(
            other_replica.viewer, f"{STREAM_PATH}?cursor=0-0", headers={"Last-Event-ID": last_event_id}
        ) as messages,
    ):
        later = api_server.publish(make_event(), make_event())
        assert read_data(messages, len(missed) + 2) == missed + later


def test_review_changes_are_streamed_when_requested_and_resume_from_cursor(api_server):
    hall, lobby = api_server.publish(make_event("hall"), make_event("lobby"))
    with open_event_stream(api_server.viewer, f"{STREAM_PATH}?reviews=true&camera=lobby") as messages:
        for event in (hall, lobby):
            review = api_server.admin.put(f"/v1/events/{event['id']}/review", json={"verdict": "acknowledged"}).json()
        change = {"camera": "lobby", "type": "sammi.motion", "subject": lobby["subject"], "review": review}
        message = next(messages)
        assert message["event"] == "review" and change.items() <= message["data"].items()
    api_server.viewer.delete(f"/v1/events/{lobby['id']}/review").raise_for_status()
    with open_event_stream(api_server.viewer, f"{STREAM_PATH}?reviews=true&cursor={message['id']}") as messages:
        assert (change | {"review": None, "by": "viewer"}).items() <= next(messages)["data"].items()


def test_stalled_client_blocks_no_other_stream_and_receives_expired_message(api_server):
    with socket.socket() as stalled_socket:
        stalled_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled_socket.connect(("127.0.0.1", api_server.port))
        stalled_socket.sendall(
            f"GET {STREAM_PATH} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {VIEWER_TOKEN}\r\n\r\n".encode()
        )
        assert b"200 OK" in stalled_socket.recv(100)
        with open_event_stream(api_server.viewer, f"{STREAM_PATH}?camera=lobby") as messages:
            for _ in range(25):  # 15 MB, which exceeds the kernel's socket buffers
                api_server.publish(
                    *(make_event("hall", "line.crossed", at=time.time() - 9000, padding="x" * 6000) for _ in range(100))
                )
            assert api_server.publish(make_event("lobby")) == read_data(messages, 1)
        api_server.call(trim_feed(api_server.store, RetentionSettings(events_days=0.01)))
        stalled_socket.settimeout(60)
        assert any(line == b"event: expired\n" for line in stalled_socket.makefile("rb"))


def test_stream_ends_when_token_is_revoked(api_server, monkeypatch):
    monkeypatch.setattr(sse, "REAUTHENTICATION_INTERVAL_SECONDS", 0)
    guest = api_server.create_client(
        api_server.admin.post("/v1/tokens", json={"name": "guest", "role": "viewer"}).json()["token"]
    )
    with open_event_stream(guest, STREAM_PATH) as messages:
        api_server.admin.delete("/v1/tokens/guest")
        api_server.publish(make_event())
        assert list(messages) == []


def test_stream_limit_returns_429_until_a_stream_closes(api_server, monkeypatch):
    wait_until(lambda: not api_server.app.state.context.open_streams)
    monkeypatch.setattr(sse, "MAX_STREAMS", 1)
    with open_event_stream(api_server.viewer, STREAM_PATH):
        assert api_server.admin.get(STREAM_PATH).json()["code"] == "busy"
    wait_until(lambda: not api_server.app.state.context.open_streams, 5)


def test_stream_sends_documented_fields_in_order(api_server):
    [event] = api_server.publish(make_event())
    cursor = api_server.viewer.get("/v1/events").json()["head"]
    with api_server.viewer.stream("GET", STREAM_PATH, params={"cursor": "0-0"}) as response:
        lines = list(islice(response.iter_lines(), 5))
    assert response.headers["Content-Type"] == "text/event-stream; charset=utf-8"
    assert lines == ["retry: 1000", "", f"id: {cursor}", f"data: {json.dumps(event, separators=(',', ':'))}", ""]
