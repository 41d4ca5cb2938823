"""The storage back ends for evidence files: a directory, or an S3-compatible bucket. Every call blocks."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from sammi.errors import SammiError
from sammi_services.store.evidence.record import DIRECTORY_PATTERN, EVENT_FILE, is_evidence_file

RESERVED_BYTES = 512 << 20  # of disk space that evidence does not use, for other programs such as Redis


class StorageError(SammiError):
    """The directory or bucket is currently unusable."""


class EvidenceStorage(Protocol):
    """Every method raises StorageError if the storage is unusable."""

    def write_file(self, directory: str, name: str, data: bytes, media_type: str) -> None:
        """Stores a file atomically, replacing any with the same name."""

    def fetch_file(self, directory: str, name: str, cleanup: ExitStack) -> Path | None:
        """Returns a local path of the file, valid until `cleanup` is closed, or None if it does not exist."""

    def delete_files(self, directory: str, predicate: Callable[[str], bool] = is_evidence_file) -> None:
        """Permanently deletes the files whose names satisfy `predicate`, and `directory` if it is then empty."""

    def list_files(self, directory: str) -> dict[str, int]:
        """Returns the size in bytes of each file in `directory`, by name."""

    def list_directories(self) -> Iterator[str]:
        """Yields each directory that matches DIRECTORY_PATTERN, even if it contains only deleted object versions."""

    def get_free_bytes(self) -> float:
        """Returns the number of bytes that may still be written."""


@cache
def open_storage(url: str) -> EvidenceStorage:
    """Returns the cached back end for an s3:// URL or a directory path. Raises StorageError."""
    return BucketStorage(url) if url.startswith("s3://") else DirectoryStorage(Path(url).expanduser().absolute())


class DirectoryStorage:
    """Stores evidence in the local directory `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def write_file(self, directory: str, name: str, data: bytes, media_type: str) -> None:
        with self._translate_errors():
            self.root.mkdir(0o750, parents=True, exist_ok=True)
            parent = self.root / directory
            parent.mkdir(parents=True, exist_ok=True)
            # If a crash leaves this file, it is deleted with the directory.
            temporary_path = parent / f".{name}.{os.urandom(4).hex()}"
            try:
                with temporary_path.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                temporary_path.replace(parent / name)
            finally:
                temporary_path.unlink(missing_ok=True)

    def fetch_file(self, directory: str, name: str, cleanup: ExitStack) -> Path | None:
        with self._translate_errors():
            path = self.root / directory / name
            return path if path.is_file() else None

    def delete_files(self, directory: str, predicate: Callable[[str], bool] = is_evidence_file) -> None:
        with self._translate_errors():
            # EVENT_FILE identifies the directory as evidence, so it is deleted last.
            for name in sorted(filter(predicate, self.list_files(directory)), key=lambda name: name == EVENT_FILE):
                (self.root / directory / name).unlink(missing_ok=True)
        for path in (Path(directory), *Path(directory).parents[:-1]):
            with suppress(OSError):  # it is not empty
                (self.root / path).rmdir()

    def list_files(self, directory: str) -> dict[str, int]:
        sizes = {}
        with self._translate_errors(), suppress(FileNotFoundError, NotADirectoryError):
            for path in (self.root / directory).iterdir():
                with suppress(FileNotFoundError):  # it was deleted or renamed concurrently
                    if path.is_file(follow_symlinks=False):
                        sizes[path.name] = path.stat().st_size
        return sizes

    def list_directories(self) -> Iterator[str]:
        for parent, subdirectories, _ in self.root.walk():  # which follows no symbolic link
            relative_parent = parent.relative_to(self.root)
            if len(relative_parent.parts) == 2:
                directories = ((relative_parent / name).as_posix() for name in subdirectories)
                yield from filter(DIRECTORY_PATTERN.fullmatch, directories)
                subdirectories.clear()

    def get_free_bytes(self) -> float:
        with self._translate_errors():
            disk = shutil.disk_usage(next(path for path in (self.root, *self.root.parents) if path.exists()))
        return disk.free - min(RESERVED_BYTES, disk.total // 10)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"the evidence directory cannot be used: {error.strerror}") from None


class BucketStorage:
    """Stores evidence in a bucket. boto3 reads the endpoint, region and credentials, as from `AWS_*` variables."""

    def __init__(self, url: str) -> None:
        import boto3  # an optional extra
        from botocore.config import Config

        self.bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self.prefix = f"{prefix.strip('/')}/".lstrip("/")
        # Many S3-compatible servers reject the checksums that boto3 adds by default.
        checksums = {"request_checksum_calculation": "when_required", "response_checksum_validation": "when_required"}
        config = Config(connect_timeout=3, read_timeout=10, retries={"total_max_attempts": 2}, **checksums)
        with self._translate_errors():
            self.client = boto3.Session().client("s3", config=config)

    def write_file(self, directory: str, name: str, data: bytes, media_type: str) -> None:
        with self._translate_errors():
            self.client.put_object(
                Bucket=self.bucket, Key=self._get_key(directory, name), Body=data, ContentType=media_type
            )

    def fetch_file(self, directory: str, name: str, cleanup: ExitStack) -> Path | None:
        with self._translate_errors(), suppress(self.client.exceptions.NoSuchKey):
            data = self.client.get_object(Bucket=self.bucket, Key=self._get_key(directory, name))["Body"].read()
            path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sammi-")), name)
            path.write_bytes(data)
            return path
        return None

    def delete_files(self, directory: str, predicate: Callable[[str], bool] = is_evidence_file) -> None:
        prefix = self._get_key(directory)
        with self._translate_errors():
            entries = [entry for entry in self._list_versions(prefix) if predicate(entry["Key"].removeprefix(prefix))]
            for entry in sorted(entries, key=lambda entry: entry["Key"] == prefix + EVENT_FILE):
                self._delete_version(entry["Key"], entry.get("VersionId"))

    def list_files(self, directory: str) -> dict[str, int]:
        prefix = self._get_key(directory)
        with self._translate_errors():
            return {entry["Key"].removeprefix(prefix): entry["Size"] for entry in self._list_objects(prefix)}

    def list_directories(self) -> Iterator[str]:
        with self._translate_errors():
            keys = (entry["Key"].removeprefix(self.prefix) for entry in self._list_versions(self.prefix))
            yield from {match[0] for key in keys if (match := DIRECTORY_PATTERN.fullmatch(key.rpartition("/")[0]))}

    def _delete_version(self, key: str, version_id: str | None) -> None:
        """`version_id` is None if versions cannot be listed, and "null" if the object was stored unversioned."""
        address = {"Bucket": self.bucket, "Key": key}
        if version_id is None and self.client.head_object(**address).get("VersionId", "null") != "null":
            raise StorageError(
                "the evidence bucket is versioned, so deletion needs the permissions "
                "s3:ListBucketVersions and s3:DeleteObjectVersion"
            )
        if version_id not in (None, "null"):
            self.client.delete_object(**address, VersionId=version_id)
        # A plain deletion needs no version permission. It adds a marker only if versioning was enabled later.
        elif (marker_id := self.client.delete_object(**address).get("VersionId")) is not None:
            for remaining_id in dict.fromkeys(("null", marker_id)):
                self.client.delete_object(**address, VersionId=remaining_id)

    def _list_objects(self, prefix: str) -> Iterator[dict[str, Any]]:
        for page in self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix):
            yield from page.get("Contents", [])

    def _list_versions(self, prefix: str) -> Iterator[dict[str, Any]]:
        """Yields all versions and delete markers, or the current objects if the server refuses to list versions."""
        try:
            for page in self.client.get_paginator("list_object_versions").paginate(Bucket=self.bucket, Prefix=prefix):
                yield from page.get("Versions", []) + page.get("DeleteMarkers", [])
        except self.client.exceptions.ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] not in (403, 405, 501):
                raise
            yield from self._list_objects(prefix)

    def get_free_bytes(self) -> float:
        return math.inf

    def _get_key(self, directory: str, name: str = "") -> str:
        return f"{self.prefix}{directory}/{name}"

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError, OSError, ValueError) as error:
            raise StorageError(f"the evidence bucket cannot be used: {error}") from None
