"""Limits the requests that make a replica connect to cameras."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException

from sammi_services.api.dependencies import MAX_CONCURRENT_CAMERA_TESTS, AppContext
from sammi_services.api.errors import describe_errors

BUSY_RESPONSES = describe_errors(busy=f"{MAX_CONCURRENT_CAMERA_TESTS} tests are running on this replica.")


@asynccontextmanager
async def acquire_connection_slot(context: AppContext) -> AsyncIterator[None]:
    """Occupy one of the replica's slots. Raises HTTPException with 429 if none is free."""
    if context.camera_test_slots.locked():
        detail = f"at most {MAX_CONCURRENT_CAMERA_TESTS} tests run concurrently; try again"
        raise HTTPException(429, detail, {"Retry-After": "2"})
    async with context.camera_test_slots:
        yield
