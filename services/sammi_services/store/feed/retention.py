"""Deletes the oldest events, with their index entries and reviews, once they exceed an age or a total size."""

from pydantic import ByteSize, Field

from sammi_services.runtime.settings import EnvironmentSettings
from sammi_services.store.connection import Store
from sammi_services.store.feed.alarms import HISTORY_SUFFIX
from sammi_services.store.feed.append import ENTRY_CONSTANTS, KEYS, load_feed_script
from sammi_services.store.retention_clock import read_retention_time

BATCH_SIZE = 200  # events per script call, which blocks Redis

_TRIM_SCRIPT = load_feed_script("feed/trim", BATCH_SIZE=BATCH_SIZE, HISTORY_SUFFIX=HISTORY_SUFFIX, **ENTRY_CONSTANTS)


class RetentionSettings(EnvironmentSettings):
    events_days: float = Field(30, gt=0, le=36500)
    events_memory: ByteSize = Field(ByteSize(1 << 30), ge=1 << 16)


async def trim_feed(store: Store, retention: RetentionSettings) -> int:
    """Returns the number of events deleted. Replicas may call this concurrently."""
    min_time = await read_retention_time(store) - round(retention.events_days * 86_400_000)
    deleted_count = 0
    index_keys: list[str] = []
    while True:
        script_keys = [*KEYS, *index_keys]
        reply = await store.durable.call_script(_TRIM_SCRIPT, script_keys, min_time, int(retention.events_memory))
        if isinstance(reply, list):
            index_keys = [key.decode() for key in reply]
            continue
        deleted_count += reply
        if reply < BATCH_SIZE:
            return deleted_count
