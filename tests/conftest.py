import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = [
    "testkit.fixtures.api",
    "testkit.fixtures.bucket",
    "testkit.fixtures.datasets",
    "testkit.fixtures.network",
    "testkit.fixtures.script_guard",
    "testkit.fixtures.services",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """Return the directory of public footage and JPEG test files, which is outside the project.

    Without its footage the test skips, except in CI when the directory exists, where it fails.
    """
    directory = Path(__file__).parents[2] / "shared"
    if not (directory / "footage").is_dir():
        if os.environ.get("CI") and directory.is_dir():
            pytest.fail(f"{directory} exists but has no footage directory")
        pytest.skip("needs the reference footage in ../shared")
    return directory


@pytest.fixture(autouse=True)
def _isolate_encryption_key(monkeypatch):
    """Remove the key file variable after each test, since `sammi apply` sets it in its own process."""
    monkeypatch.setenv("SAMMI_ENCRYPTION_KEY_FILE", "")
