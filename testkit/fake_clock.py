"""A wall clock for child processes that a test can step, through libfaketime. The machine's clock is not changed."""

from pathlib import Path

LIBRARY_PATH = next(Path("/usr").glob("lib*/*/faketime/libfaketimeMT.so.1"), None)
# With a real monotonic clock, libfaketime 0.9.10 fails the absolute clock_nanosleep behind time.sleep with EINVAL.
_SITE_CUSTOMIZATION = "import select, time; time.sleep = lambda seconds: select.select([], [], [], seconds)"


class FakeClock:
    """Processes that start with `environment` follow `set_offset` within a second. Their monotonic clock is real."""

    def __init__(self, directory):
        if not LIBRARY_PATH:
            raise FileNotFoundError("stepping a process's clock needs libfaketime")
        self._offset_file = Path(directory, "clock-offset")
        self._offset_file.parent.mkdir(parents=True, exist_ok=True)
        Path(directory, "sitecustomize.py").write_text(_SITE_CUSTOMIZATION)
        self.environment = {
            "PYTHONPATH": str(directory),
            "LD_PRELOAD": str(LIBRARY_PATH),
            "FAKETIME_TIMESTAMP_FILE": str(self._offset_file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_DISABLE_SHM": "1",
            "NO_FAKE_STAT": "1",  # bytecode and kernel caches compare modification times
        }
        self.set_offset(0)

    def set_offset(self, seconds):
        temporary_file = self._offset_file.with_suffix(".new")
        temporary_file.write_text(f"{seconds:+}\n")
        temporary_file.replace(self._offset_file)
