"""The state that an application's requests share, and the typed dependencies that provide it."""

import asyncio
from typing import Annotated, Protocol
from weakref import WeakSet

from fastapi import Depends, Request, Response

from sammi_services.api.encoded_settings import EncodedSettingsCache
from sammi_services.api.event_broadcaster import EventBroadcaster
from sammi_services.api.oidc import OidcClient
from sammi_services.api.oidc_settings import OidcSettings
from sammi_services.api.stats_cache import StatsCache
from sammi_services.push.upload_limiter import UploadLimiter
from sammi_services.runtime.service import Service
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.audit import AuditSettings
from sammi_services.store.camera_list import CameraList
from sammi_services.store.connection import Store
from sammi_services.store.feed.queue_filter import AlarmQueueFilter
from sammi_services.store.feed.retention import RetentionSettings
from sammi_services.store.tags import TagIndex

MAX_CONCURRENT_CAMERA_TESTS = 4  # per replica; a further request gets 429


class ApiWorker(Service, Protocol):
    """The worker that runs in the same process as the API."""

    @property
    def is_leaving(self) -> bool:
        """Whether the replica is shutting down, so that its SSE streams must end."""

    @property
    def runs_site_tasks(self) -> bool:
        """Whether the replica is to run the background tasks that visit every camera."""


class AppContext:
    """The connections, caches and limiters of one API replica."""

    def __init__(self, store: Store, settings: ServiceSettings, worker: ApiWorker) -> None:
        self.store = store
        self.settings = settings
        self.worker = worker
        self.cameras = CameraList(store)
        self.tags = TagIndex(self.cameras)
        self.encoded_settings = EncodedSettingsCache(self.cameras)
        self.stats = StatsCache(store)
        self.queue_filter = AlarmQueueFilter(store)
        self.broadcaster = EventBroadcaster(store)
        self.retention = RetentionSettings.from_environment()
        self.audit_settings = AuditSettings.from_environment()
        self.oidc = OidcClient(OidcSettings.from_environment())
        self.upload_limiter = UploadLimiter()
        self.camera_test_slots = asyncio.Semaphore(MAX_CONCURRENT_CAMERA_TESTS)
        self.apprise_lock = asyncio.Lock()  # limits the subprocesses that check notification URLs to one
        self.trial_lock = asyncio.Lock()  # limits trials of settings to one, so that they cannot occupy every RQ worker
        self.open_streams: WeakSet[Response] = WeakSet()


# The providers are coroutines because FastAPI would run a plain function in a thread.
async def _get_context(request: Request) -> AppContext:
    return request.app.state.context


ContextDep = Annotated[AppContext, Depends(_get_context)]


async def _get_store(context: ContextDep) -> Store:
    return context.store


StoreDep = Annotated[Store, Depends(_get_store)]
