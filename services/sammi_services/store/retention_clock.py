"""The time from which retention periods are measured. It follows a step of the wall clock at a bounded rate."""

import time

from sammi_services.store import keys
from sammi_services.store.connection import Store
from sammi_services.store.scripts import load_script

MAX_RATE = 10  # times real time; it recovers a week's downtime in 19 hours, and deletes no faster after a step
MAX_INTERVAL_MS = 60_000  # a longer interval between two reads is clamped to this, since it may be a step
MIN_WRITE_INTERVAL_MS = 1000  # limits writes to the durable Redis
KEY = keys.build_site_key("retention_clock:1")  # hash: `time`, and Redis's clock when `updated`, in milliseconds

_ADVANCE_SCRIPT = load_script(
    "retention_clock/advance",
    MAX_RATE=MAX_RATE,
    MAX_INTERVAL_MS=MAX_INTERVAL_MS,
    MIN_WRITE_INTERVAL_MS=MIN_WRITE_INTERVAL_MS,
)


async def read_retention_time(store: Store) -> int:
    """Returns the retention time in milliseconds, which is never later than this host's clock or Redis's.

    It falls behind them unless this is called every few minutes. Raises RedisUnavailableError.
    """
    return int(await store.durable.call_script(_ADVANCE_SCRIPT, [KEY], round(time.time() * 1000)))
