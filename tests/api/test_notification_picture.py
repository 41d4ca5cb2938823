"""The frame that a notification shows."""

import io

import pytest
from PIL import Image

from sammi_services.jobs.notifications import tasks
from sammi_services.store import keys
from sammi_services.store.feed.notifications import CHANNELS, Channel
from sammi_services.store.streams import Entry, StreamWriter, flush_writers
from testkit.api_server import make_event

FIRST_FRAME_ID = 1_800_000_000_000


def make_jpeg(width):
    Image.new("RGB", (width, 48)).save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


@pytest.mark.parametrize("offset_ms", [0, 5000, -5000])
def test_notification_of_thinned_frame_shows_preceding_frame_with_any_clock_offset(api_server, monkeypatch, offset_ms):
    widths = []

    async def capture_message(_url, _title, _body, picture):
        widths.append(picture and Image.open(io.BytesIO(picture)).width)

    monkeypatch.setattr(tasks, "send_message", capture_message)
    channel = Channel(url="json://127.0.0.1:9", service="JSON", created_at="2027")
    api_server.call(CHANNELS.create(api_server.store, channel, "0-0"))
    writer = StreamWriter(keys.get_frames_key("yard"), 60, 1 << 20)
    writer.pending += [
        Entry(FIRST_FRAME_ID + 500 * index, "frame", 0, 1, data=make_jpeg(width), offset=offset_ms)
        for index, width in enumerate([64, 80, 96])
    ]
    api_server.call(flush_writers(api_server.store.volatile, [writer]))
    event = make_event("yard", at=(FIRST_FRAME_ID + 700 + offset_ms) / 1000)
    event["data"]["box"] = None
    api_server.call(tasks.send_notification(api_server.store, channel.id, "title", "body", event))
    assert widths == [80]
