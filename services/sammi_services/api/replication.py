"""Delays the response to a write until a Redis replica has the write."""

from collections.abc import AsyncIterator

from fastapi import Request

from sammi_services.api.auth import SAFE_METHODS
from sammi_services.api.dependencies import StoreDep
from sammi_services.store import keys


async def replicate_writes(request: Request, store: StoreDep) -> AsyncIterator[None]:
    """A dependency for `scope="function"`, so that a failover cannot undo an edit that was reported as saved."""
    yield
    if request.method not in SAFE_METHODS:
        await store.durable.wait_for_replicas([keys.CAMERAS, keys.FEED])
