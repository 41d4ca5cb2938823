"""The data directory of a stack on one machine: its lock, secrets and connection variables."""

import asyncio
import fcntl
import os
import secrets
from pathlib import Path

from dotenv import dotenv_values

from sammi.errors import SammiError

DEFAULT_DATA_DIR = Path("sammi-data")
LOCK_TIMEOUT_SECONDS = 6  # longer than the servers of a killed stack take to stop


class DataDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.variables_file = self.path / "stack.env"

    async def acquire_lock(self) -> int:
        """Create and lock the directory, and return the lock's descriptor. Children that inherit it share the lock.

        Raises SammiError if another stack still has the lock after `LOCK_TIMEOUT_SECONDS`.
        """
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock_descriptor = os.open(self.path / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        for _ in range(LOCK_TIMEOUT_SECONDS * 10):
            try:
                fcntl.flock(lock_descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return lock_descriptor
            except BlockingIOError:
                await asyncio.sleep(0.1)
        raise SammiError(f"another stack is using {self.path}; stop it, or give this one another --data-dir")

    def get_or_create_secret(self, name: str) -> str:
        """Return the secret in the file `name`. It is generated once, so that clients keep working after a restart."""
        path = self.path / name
        if not path.exists() or not path.read_text().strip():
            write_private_file(path, secrets.token_hex(24) + "\n")
        return path.read_text().strip()

    def write_variables(self, variables: dict[str, str]) -> None:
        """Write stack.env, from which `sammi apply` and subscribers read the stack's addresses and token."""
        write_private_file(self.variables_file, "".join(f"{name}={value}\n" for name, value in variables.items()))

    def read_variables(self) -> dict[str, str | None]:
        """Return the variables in stack.env, or none if no stack is running."""
        return dotenv_values(self.variables_file)


def write_private_file(path: Path, text: str) -> None:
    """Write `text` to `path`, which is created with mode 0600."""
    path.touch(mode=0o600)
    with path.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())  # an encryption key must be durable before the data that it encrypts
