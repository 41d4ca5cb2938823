"""Full-size stills of a camera whose stream holds reduced frames. Ingest decodes them on request."""

import asyncio
import secrets
from typing import NamedTuple

from sammi.jpeg.reduced import read_camera_size
from sammi_services.store import keys
from sammi_services.store.connection import Store, parse_hash
from sammi_services.store.live import Frame
lazy from sammi.render.overlay import enlarge_jpeg

REQUESTS = keys.build_site_key("still_requests")  # stream: read by every ingest worker that has reduced frames
MAX_REQUESTS = 256  # retained in that stream
TTL_SECONDS = 30  # of that stream, and of a reply that nobody reads
_BLOCK_MS = 2000


class StillRequest(NamedTuple):
    stream_id: bytes
    camera: str
    frame_id: int
    request_id: str


async def read_full_size_jpeg(store: Store, camera: str, frame: Frame, timeout: float) -> bytes:
    """Returns `frame` at the camera's size. A reduced frame is enlarged unless ingest replies within `timeout` seconds.

    Raises RedisUnavailableError, and FrameError if the frame must be enlarged and cannot be decoded.
    """
    if not read_camera_size(frame.jpeg):
        return frame.jpeg
    request_id = secrets.token_hex(8)
    request = ("XADD", REQUESTS, "MAXLEN", MAX_REQUESTS, "*", "camera", camera, "frame", frame.id, "id", request_id)
    await store.volatile.run([request, ("EXPIRE", REQUESTS, TTL_SECONDS)])
    reply = await store.volatile.call("BLPOP", _get_reply_key(camera, request_id), timeout, timeout=timeout + 3)
    return reply[1] if reply and reply[1] else await asyncio.to_thread(enlarge_jpeg, frame.jpeg)


async def wait_for_requests(store: Store, after_id: bytes) -> list[StillRequest]:
    """Returns the requests after the stream ID `after_id`, or none after 2 s. Raises RedisUnavailableError."""
    reply = await store.volatile.call("XREAD", "BLOCK", _BLOCK_MS, "STREAMS", REQUESTS, after_id, timeout=5)
    entries = [(stream_id, parse_hash(fields)) for stream_id, fields in reply[0][1]] if reply else []
    return [
        StillRequest(stream_id, fields["camera"].decode(), int(fields["frame"]), fields["id"].decode())
        for stream_id, fields in entries
    ]


async def send_reply(store: Store, request: StillRequest, jpeg: bytes | None) -> None:
    """Sends `jpeg`, or None if there is no still, without retrying: the requester has a timeout."""
    key = _get_reply_key(request.camera, request.request_id)
    await store.volatile.try_run([("RPUSH", key, jpeg or b""), ("EXPIRE", key, TTL_SECONDS)])


def _get_reply_key(camera: str, request_id: str) -> str:
    return keys.build_camera_key(camera, f"still:{request_id}")
