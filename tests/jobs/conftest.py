import pytest


@pytest.fixture(autouse=True)
def _isolate_evidence(configure):
    """Give each test an evidence directory of its own."""
