import pytest

from sammi_services.jobs import supervisor
from sammi_services.jobs.webhooks import dispatcher
from testkit.jobs_service import run_jobs_service


@pytest.fixture(autouse=True)
def _shorten_delays(monkeypatch):
    monkeypatch.setattr(dispatcher, "INITIAL_BACKOFF_SECONDS", 0.02)
    monkeypatch.setattr(dispatcher, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(supervisor, "POLL_SECONDS", 0.1)


@pytest.fixture
def webhook_replicas(api_server):
    """Runs two replicas of the jobs service, which deliver the webhooks of `api_server`."""
    with run_jobs_service(api_server, "webhooks"), run_jobs_service(api_server, "webhooks"):
        yield
