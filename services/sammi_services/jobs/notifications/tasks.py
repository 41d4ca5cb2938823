"""The RQ job that sends one notification."""

import asyncio
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from sammi.errors import FrameError
from sammi.render.overlay import draw_overlay, encode_image
from sammi_services.evidence.reading import read_evidence_file
from sammi_services.evidence.storage import StorageError
from sammi_services.integrations.apprise_client import send_message
from sammi_services.store import keys
from sammi_services.store.connection import Store
from sammi_services.store.evidence import index
from sammi_services.store.feed.notifications import CHANNELS
from sammi_services.store.live import read_frame, read_latest_frame
from sammi_services.store.privacy import read_masks
from sammi_services.store.streams import read_last_entry

PICTURE_TIMEOUT_SECONDS = 4  # for the evidence job, if the frame has left the stream; then the text is sent alone
PICTURE_POLL_SECONDS = 0.2
MAX_PICTURE_SIDE_PIXELS = 1280


async def send_notification(
    store: Store, channel_id: str, title: str, body: str, event: dict[str, Any] | None
) -> str | None:
    """Sends a message with the picture of `event`. Returns None if it was delivered, and otherwise the cause.

    The URL is not an argument, because RQ stores and logs a job's arguments.
    """
    if not (channel := await CHANNELS.read(store, channel_id)):
        return "the channel was deleted"
    picture = None
    if event and channel.picture and (jpeg := await _read_event_frame(store, event)):
        data = event["data"]
        masks = await read_masks(store, data["camera"])
        with suppress(FrameError):
            boxes = [data["box"]] if data["box"] else []
            picture = encode_image(draw_overlay(jpeg, boxes, max_size=MAX_PICTURE_SIDE_PIXELS, masks=masks))
    return await send_message(channel.url, title, body, picture)


async def _read_event_frame(store: Store, event: dict[str, Any]) -> bytes | None:
    camera, deadline = event["data"]["camera"], time.monotonic() + PICTURE_TIMEOUT_SECONDS
    frame_id = round(datetime.fromisoformat(event["time"]).timestamp() * 1000)
    is_start = event["data"]["phase"] == "start"
    if frame := await read_frame(store, camera, frame_id):
        return frame.jpeg
    while is_start and (record := await index.find_record(store, camera, event["subject"])):
        if "picture" in record.files:
            with suppress(StorageError, OSError):
                return read_evidence_file(record, "picture")
            break
        if record.state != "pending" or time.monotonic() > deadline:
            break
        await asyncio.sleep(PICTURE_POLL_SECONDS)
    # `frame_id` is a wall-clock time, which differs from the stream's IDs after a clock step.
    last_entry = await read_last_entry(store.volatile, keys.get_frames_key(camera))
    frame = await read_latest_frame(store, camera, frame_id - last_entry.offset) if last_entry else None
    return frame.jpeg if frame else None
