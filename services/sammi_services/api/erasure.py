"""Deletes every kind of personal data that a camera has in a period."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from sammi.errors import CheckpointError, ConfigError
from sammi_services.coordination.stream_cursor import decode_position
from sammi_services.evidence.retention import delete_evidence
from sammi_services.evidence.storage import open_storage
from sammi_services.store import keys
from sammi_services.store.analytics.tracks import erase_tracks
from sammi_services.store.connection import Store
from sammi_services.store.evidence import index
from sammi_services.store.evidence.settings import get_evidence_settings
from sammi_services.store.explanations import erase_explanations_in_period
from sammi_services.store.feed.append import parse_event_time
from sammi_services.store.feed.erasure import erase_events
from sammi_services.store.feed.outbox import erase_outbox_copies
from sammi_services.store.feed.webhooks import erase_failures
from sammi_services.store.generations import Generation, read_current_generation
from sammi_services.store.result_archive import erase_results
from sammi_services.store.suppressions import erase_suppressions

MAX_ERASURE_SECONDS = 5  # after which `erase_camera_data` returns, with `complete` false


class CameraPeriod(NamedTuple):
    camera: str
    since: int  # Unix milliseconds
    until: int  # exclusive


class ErasureResult(BaseModel):
    evidence: int = Field(0, description="The number of alarms whose pictures, clips and story were erased.")
    events: int = 0
    tracks: int = 0
    suppressions: int = Field(0, description="The number of remembered false alarms that were erased.")
    held: int = Field(0, description="The number of alarms in the period that were kept, because they are held.")
    complete: bool = Field(False, description="If false, repeat the request to erase the rest.")


async def erase_camera_data(store: Store, period: CameraPeriod) -> ErasureResult:
    """Delete the period's data, except held incidents and open episodes. See also `erase_failed_deliveries`.

    Raises StorageError, StaleEditError and RedisUnavailableError, after which the call can be repeated.
    """
    camera, since, until = period
    result, deadline = ErasureResult(), time.monotonic() + MAX_ERASURE_SECONDS
    held_times = {record.subject: record.time for record in await index.list_held_records(store, camera)}
    result.held = sum(since <= time_ms < until for time_ms in held_times.values())
    with suppress(ConfigError):  # unreadable settings must not prevent the erasure of the other data
        result.suppressions = await erase_suppressions(store, *period, held_times)  # it reads their alarms' events
    await index.index_records(store, camera)
    for record_id in await index.list_ids_in_periods(store, {camera: (since, until)}):
        if record_id.partition("/")[2] not in held_times:
            storage = await asyncio.to_thread(open_storage, get_evidence_settings().evidence_url)
            await delete_evidence(store, storage, await index.read_record(store, record_id))
            result.evidence += 1
            if time.monotonic() > deadline:
                return result
    async for erased_count in erase_events(store, *period, held_times):
        result.events += erased_count
        if erased_count and time.monotonic() > deadline:
            return result
    await erase_outbox_copies(store.durable, *period)
    await erase_explanations_in_period(store, *period, held_times)
    for number in range(1, (await read_current_generation(store, camera)).number + 1):
        result.tracks += await erase_tracks(store, Generation(camera, number).history_id, since, until)
    await erase_results(store, *period, await _read_committed_position(store, camera))
    result.complete = True
    return result


async def erase_failed_deliveries(store: Store, periods: Iterable[CameraPeriod]) -> None:
    """Delete the copies of the periods' events in the webhooks' lists of failures. It reads each list once."""
    periods_by_camera = defaultdict(list)
    for period in periods:
        periods_by_camera[period.camera].append(period)

    def is_in_period(event: dict[str, Any]) -> bool:
        camera_periods = periods_by_camera.get(event["data"]["camera"], ())
        return any(since <= parse_event_time(event) < until for _, since, until in camera_periods)

    await erase_failures(store, is_in_period)


async def _read_committed_position(store: Store, camera: str) -> int:
    """Return the ID of the last result that the rules have committed, or 0 if that is unknown."""
    if encoded_cursor := await store.durable.call("HGET", keys.get_checkpoint_key(camera, "events"), "place"):
        with suppress(CheckpointError):  # the checkpoint's owner reports the error
            return decode_position(encoded_cursor)
    return 0
