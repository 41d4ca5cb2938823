"""A push camera's inbox. Any replica adds frames, and the camera's owner returns a receipt for each one."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from sammi.errors import SammiError
from sammi_services.store import keys
from sammi_services.store.connection import Command, Store, parse_hash
from sammi_services.store.scripts import load_script
from sammi_services.store.streams import read_after

MAX_FRAMES, MAX_BYTES = 64, 32 << 20  # of one inbox
TIMEOUT_SECONDS = 5  # an older frame is discarded, because its timestamp would be too late
CAPACITY_TIMEOUT_SECONDS = 2  # for which a frame waits while other requests fill the inbox
CAPACITY_POLL_SECONDS = 0.025  # ingest's interval between reads
RECEIPT_TTL_SECONDS = 3600  # matters only for a request that ended without reading its receipts

# `accepted`: in the frame stream, or skipped because of the camera's `max_fps`. The others are reasons for a drop.
Outcome = Literal["accepted", "overload", "no_lease", "redis_unavailable"]

_ADD_FRAME_SCRIPT = load_script("push/add_frame")


class FramesNotStoredError(SammiError):
    """Ingest dropped pushed frames, or did not read them in time."""


class IngestOverloadedError(FramesNotStoredError):
    """Pushed frames were not stored only because they arrive faster than ingest accepts them."""


class PushedFrame(NamedTuple):
    camera: str
    jpeg: bytes
    receipt_key: str


class InboxWriter:
    """Adds the frames of one request to a camera's inbox, and counts their receipts."""

    def __init__(self, store: Store, camera: str) -> None:
        self._store, self._key = store, keys.get_inbox_key(camera)
        self._request_id = secrets.token_hex(8)
        self._receipt_key = keys.get_receipts_key(camera, self._request_id)
        self._outcomes: Counter[str] = Counter()
        self.frame_count = 0

    async def add_frame(self, jpeg: bytes) -> None:
        """Adds `jpeg` once the inbox has capacity. No other frame is evicted.

        Raises FramesNotStoredError if earlier frames are not being read, and IngestOverloadedError if other requests
        keep the inbox full for CAPACITY_TIMEOUT_SECONDS.
        """
        capacity = max(2, min(MAX_FRAMES, MAX_BYTES // len(jpeg)))
        await self._wait_for_receipts(self.frame_count + 1 - capacity)
        volatile, arguments = self._store.volatile, (capacity, TIMEOUT_SECONDS, self._request_id, jpeg)
        deadline = time.monotonic() + CAPACITY_TIMEOUT_SECONDS
        while not await volatile.call_script(_ADD_FRAME_SCRIPT, [self._key], *arguments, timeout=3 + len(jpeg) / 2**20):
            await self._wait_for_capacity(capacity, deadline)
        self.frame_count += 1

    async def confirm_frames(self) -> None:
        """Waits for every frame's receipt. Raises FramesNotStoredError unless all were accepted."""
        await self._wait_for_receipts(self.frame_count)
        if drop_reasons := self._outcomes.keys() - {"accepted"}:
            error_type = IngestOverloadedError if drop_reasons == {"overload"} else FramesNotStoredError
            raise error_type(self._describe_loss(", ".join(sorted(drop_reasons))))

    async def _wait_for_capacity(self, capacity: int, deadline: float) -> None:
        while time.monotonic() < deadline:
            await asyncio.sleep(CAPACITY_POLL_SECONDS)
            if await self._store.volatile.call("XLEN", self._key) < capacity:
                return
        await self.confirm_frames()
        raise IngestOverloadedError(
            f"frame {self.frame_count + 1} was not stored: other requests kept the camera's inbox full; try again"
        )

    async def _wait_for_receipts(self, count: int) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS + 1
        while self._outcomes.total() < count:
            if time.monotonic() > deadline:
                raise FramesNotStoredError(
                    self._describe_loss(f"no ingest worker read them within {TIMEOUT_SECONDS} s")
                )
            commands = [("BLPOP", self._receipt_key, 1), ("LPOP", self._receipt_key, MAX_FRAMES)]
            first, rest = await self._store.volatile.run(commands, timeout=4)
            self._outcomes.update(outcome.decode() for outcome in (first or [])[1:] + (rest or []))

    def _describe_loss(self, cause: str) -> str:
        lost_count = self.frame_count - self._outcomes["accepted"]
        return f"{lost_count} of {self.frame_count} frames were not stored: {cause}"


async def collect_frames(store: Store, cameras: Collection[str]) -> list[PushedFrame]:
    """Removes the frames from the inboxes of `cameras`, and returns those that have not timed out, in order."""
    inboxes = {keys.get_inbox_key(camera): camera for camera in cameras}
    streams = await read_after(store.volatile, [(dict.fromkeys(inboxes, 0), MAX_FRAMES)])
    entries = [(key, entry_id, parse_hash(fields)) for key in streams for entry_id, fields in streams[key]]
    if not entries:
        return []
    # XDEL succeeds for one caller, so two owners never store the same frame.
    clock, *deleted = await store.volatile.try_run([("TIME",), *(("XDEL", key, id) for key, id, _ in entries)])
    min_time = 0 if isinstance(clock, Exception) else (int(clock[0]) - TIMEOUT_SECONDS) * 1000 + int(clock[1]) // 1000
    return [
        PushedFrame(
            inboxes[key], fields["jpeg"], keys.get_receipts_key(inboxes[key], fields.get("request", b"").decode())
        )
        for (key, entry_id, fields), count in zip(entries, deleted, strict=True)
        if count == 1 and int(entry_id.partition(b"-")[0]) >= min_time
    ]


async def send_receipts(store: Store, receipts: Iterable[tuple[str, Outcome]]) -> None:
    """Sends each outcome to its receipt key without retrying: a request that misses a receipt fails."""
    commands: list[Command] = []
    for key, outcome in receipts:
        commands += [("RPUSH", key, outcome), ("EXPIRE", key, RECEIPT_TTL_SECONDS)]
    await store.volatile.try_run(commands)
