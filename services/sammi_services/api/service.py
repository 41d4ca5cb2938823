"""The lifecycle of a process that serves the API and runs no rules."""

import asyncio

from sammi_services.runtime import metrics
from sammi_services.runtime.retry import run_with_restart
from sammi_services.store import keys
from sammi_services.store.connection import RedisUnavailableError, Store


class ApiService:
    """Is ready while it reaches the durable Redis. It owns no camera, so it has no lease."""

    runs_site_tasks = True

    def __init__(self, store: Store) -> None:
        self._store = store
        self._redis_error: str | None = "starting"
        self._stop_requested = asyncio.Event()

    @property
    def is_leaving(self) -> bool:
        """Whether `stop` has been called."""
        return self._stop_requested.is_set()

    async def run(self) -> None:
        """Check Redis every second, until `stop`."""
        task = asyncio.create_task(run_with_restart("readiness", self._check_redis))
        await self._stop_requested.wait()
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    def stop(self) -> None:
        """Make `run` return."""
        self._stop_requested.set()

    def get_liveness_error(self) -> str | None:
        """Return None: a response shows that the event loop is running."""
        return None

    def get_readiness_error(self) -> str | None:
        """Return the reason why requests would fail now, or None."""
        return "stopping" if self.is_leaving else self._redis_error

    async def _check_redis(self) -> None:
        try:
            await self._store.durable.call("EXISTS", keys.FEED)
            self._redis_error = None
        except RedisUnavailableError as error:
            self._redis_error = str(error)
        metrics.READY.labels("api").set(self._redis_error is None)
