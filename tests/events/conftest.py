import pytest

from sammi_services.evidence.storage import open_storage
from sammi_services.store.analytics.settings import get_analytics_settings
from sammi_services.store.evidence.settings import get_evidence_settings
from tests.api.conftest import _shared_api_server, api_server  # noqa: F401


@pytest.fixture(autouse=True)
def configure(monkeypatch, tmp_path):
    """Sets SAMMI_* variables, which are otherwise read only once."""

    def configure(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"SAMMI_{name.upper()}", str(value))
        for cached in (get_analytics_settings, get_evidence_settings, open_storage):
            cached.cache_clear()

    configure(evidence_url=tmp_path / "evidence")
    yield configure
    configure()
