"""The start-up check that the durable Redis is configured to retain its data."""

import asyncio

import structlog

from sammi.errors import ConfigError
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.connection import RedisUnavailableError, Store
from sammi_services.store.key_rotation import reencrypt_secrets
from sammi_services.store.replication import is_replicated

RETRY_SECONDS = 0.5

log = structlog.get_logger()


async def check_redis_config(store: Store, settings: ServiceSettings) -> None:
    """Waits until the durable Redis responds. Raises ConfigError with each cause if a primary's settings are unsafe.

    It reads INFO, because managed services disable CONFIG. Settings that INFO does not report only log a warning.
    It then calls `reencrypt_secrets`, which raises EncryptionKeyError if a key is missing.
    """
    while True:
        try:
            infos = await store.durable.read_info()
            break
        except RedisUnavailableError:
            await asyncio.sleep(RETRY_SECONDS)
    causes = []
    if not settings.redis_accept_data_loss:
        if not all({"maxmemory_policy", "aof_enabled"} <= info.keys() for info in infos):
            log.warning("INFO does not report the durable Redis's eviction policy and persistence; check them yourself")
        if risks := sorted({risk for info in infos for risk in _find_data_loss_risks(info)}):
            causes += [*risks, "To run with this risk, set SAMMI_REDIS_ACCEPT_DATA_LOSS=true."]
    if settings.frames_url is None and any(info.get("aof_enabled") == "1" or is_replicated(info) for info in infos):
        causes.append(
            "SAMMI_FRAMES_URL is not set, so every frame would be persisted or replicated by the durable Redis. "
            "Set it to a second server without persistence, or to the value of SAMMI_REDIS_URL to accept that load."
        )
    if causes:
        raise ConfigError(" ".join(causes))
    while True:
        try:
            await reencrypt_secrets(store)
            return
        except RedisUnavailableError:
            await asyncio.sleep(RETRY_SECONDS)


def _find_data_loss_risks(info: dict[str, str]) -> list[str]:
    risks = []
    policy = info.get("maxmemory_policy", "noeviction")
    if policy != "noeviction" and info.get("maxmemory") != "0":
        risks.append(
            f"The durable Redis has maxmemory-policy {policy}, so it deletes data when it is full: set noeviction."
        )
    if info.get("aof_enabled") == "0" and not is_replicated(info):
        risks.append(
            "The durable Redis has neither an append-only file nor a replica, so a restart loses cameras and events: "
            "set appendonly yes, or add a replica."
        )
    return risks
