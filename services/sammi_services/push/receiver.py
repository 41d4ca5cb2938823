"""Authenticates and parses pushed frames. Any replica adds them to an inbox, which the camera's owner reads."""

import asyncio
from collections.abc import AsyncIterable, Sequence

from aiohttp import BasicAuth

from sammi.errors import FrameError, LimitExceededError, SourceError
from sammi.jpeg.markers import read_frame_size
from sammi.sources.frame import SourceFrame
from sammi.sources.jpeg_geometry import has_orientation, rotate_upright
from sammi.sources.splitter import Splitter
from sammi_services.push.upload_limiter import PushRejectedError, UploadLimiter
from sammi_services.runtime.authorization import parse_authorization
from sammi_services.runtime.token_policy import delay_failed_authentication
from sammi_services.store.cameras import get_camera
from sammi_services.store.connection import Store
from sammi_services.store.push_inbox import FramesNotStoredError, InboxWriter, IngestOverloadedError
from sammi_services.store.push_tokens import verify_push_token

RECHECK_SECONDS = 5  # between token checks during a streaming request, so that revocation ends it
FRAME_TIMEOUT_SECONDS = 30  # per frame, unless the camera's frame timeout is longer


async def accept_frames(
    store: Store, limiter: UploadLimiter, camera: str, authorization: str, body: AsyncIterable[bytes]
) -> int:
    """Reads one JPEG or an MJPEG stream, and returns its frame count once ingest has stored every frame.

    Raises PushRejectedError, which has the HTTP status, or RedisUnavailableError.
    """
    timeout = await _authorize(store, camera, authorization)
    splitter, chunks, frame_count, now = Splitter(), aiter(body), 0, asyncio.get_running_loop().time
    authorized_at = last_frame_at = now()
    inbox = InboxWriter(store, camera)
    try:
        with limiter.open_upload(camera) as upload:
            while (data := await upload.read(chunks, last_frame_at + timeout)) is not None:
                limiter.set_buffered_bytes(upload, upload.buffered_bytes + len(data))
                if added_count := await _add_frames(inbox, splitter.feed(data)):
                    frame_count, last_frame_at = frame_count + added_count, now()
                if added_count or not splitter.in_frame:
                    limiter.set_buffered_bytes(upload, len(data) if splitter.in_frame else 0)
                if now() - authorized_at > RECHECK_SECONDS:
                    timeout, authorized_at = await _authorize(store, camera, authorization), now()
            frame_count += await _add_frames(inbox, splitter.close())
            limiter.set_buffered_bytes(upload, 0)
            await inbox.confirm_frames()
    except TimeoutError:
        raise PushRejectedError(408, f"no complete frame arrived within {timeout:.0f} s") from None
    except IngestOverloadedError as error:
        raise PushRejectedError(429, str(error)) from None
    except FramesNotStoredError as error:
        raise PushRejectedError(503, str(error)) from None
    except LimitExceededError as error:
        raise PushRejectedError(413, str(error)) from None
    except (FrameError, SourceError) as error:
        raise PushRejectedError(422, str(error)) from None
    if not frame_count:
        raise PushRejectedError(422, "the body contains no JPEG image")
    return frame_count


async def _authorize(store: Store, camera: str, authorization: str) -> float:
    """Returns the camera's frame timeout in seconds. Raises PushRejectedError."""
    scheme, token = parse_authorization(authorization)
    if scheme == "basic":  # many cameras support no other scheme
        try:
            token = BasicAuth.decode(authorization).password
        except ValueError:
            token = ""
    if not await verify_push_token(store, camera, token.strip()):
        if token:
            await delay_failed_authentication()
        raise PushRejectedError(401, "send this camera's push token, as a bearer token or as the password of Basic")
    stored_camera = await get_camera(store, camera)
    if stored_camera is None or not stored_camera.config.is_push_source:
        raise PushRejectedError(409, "this camera is read from its URL; remove the URL to push frames")
    if not stored_camera.config.enabled:
        raise PushRejectedError(409, "this camera is disabled; set `enabled` to push frames")
    return max(FRAME_TIMEOUT_SECONDS, stored_camera.config.effective_frame_timeout)


async def _add_frames(inbox: InboxWriter, frames: Sequence[SourceFrame]) -> int:
    for frame in frames:
        read_frame_size(frame.jpeg)
        is_rotated = has_orientation(frame.jpeg)
        await inbox.add_frame(await asyncio.to_thread(rotate_upright, frame.jpeg) if is_rotated else frame.jpeg)
    return len(frames)
