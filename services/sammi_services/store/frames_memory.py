"""The memory budget for all cameras' frames in the volatile Redis."""

from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.connection import Store

MAXMEMORY_FRACTION = 0.6  # the remainder is for results, pinned frames, fragmentation and entries awaiting a trim


async def get_frames_memory(store: Store, settings: ServiceSettings) -> int:
    """Returns the budget in bytes. It sends Redis one INFO command. Raises RedisUnavailableError.

    The budget is MAXMEMORY_FRACTION of the server's `maxmemory`. `settings.frames_memory` caps it if that was set
    explicitly or if the server also stores durable data, and replaces it if the server has no `maxmemory`.
    """
    server_budget = int(MAXMEMORY_FRACTION * await store.volatile.read_max_memory())
    if not server_budget:
        return settings.frames_memory
    if "frames_memory" in settings.model_fields_set or store.volatile.url == store.durable.url:
        return min(settings.frames_memory, server_budget)
    return server_budget
