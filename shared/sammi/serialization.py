"""The envelope of stored state: its record type, format version and checksum."""

import struct
import zlib
from collections.abc import Callable, Collection, Sequence
from compression import zstd
from typing import Any

import msgpack
import numpy as np

from sammi.errors import CheckpointError, NewerFormatError

_MAGIC = b"SAMMI"
_CHECKSUM = struct.Struct(">I")
_HEADER = struct.Struct(">5s8sH")  # magic, record type, version; identical in every release
_ARRAY_EXTENSION = 1  # msgpack extension type


def rename_keys(new_names: dict[str, str], *records: dict[str, Any]) -> None:
    """Rename the keys of each of `records` in place. Raises KeyError if a record lacks a key of `new_names`."""
    for record in records:
        for old_name, new_name in new_names.items():
            record[new_name] = record.pop(old_name)


def check_keys(state: Any, expected_keys: Collection[str], section: str) -> None:
    """Raise CheckpointError, naming `section`, unless `state` is a dict with exactly `expected_keys`."""
    if not isinstance(state, dict):
        raise CheckpointError(f"the checkpoint's {section} must be a map, got {type(state).__name__}")
    missing_keys = [key for key in expected_keys if key not in state]
    unknown_keys = [key for key in state if key not in expected_keys]
    if missing_keys or unknown_keys:
        raise CheckpointError(
            f"the checkpoint's {section} has missing keys {missing_keys} and unknown keys {unknown_keys}"
        )


def serialize_state(record_type: str, version: int, state: Any) -> bytes:
    """Return `state`, plain data and NumPy arrays, as compressed bytes. `record_type` has at most 8 ASCII letters."""
    body = zstd.compress(msgpack.packb(state, default=_pack_array), 1)
    envelope = _HEADER.pack(_MAGIC, record_type.encode(), version) + body
    return envelope + _CHECKSUM.pack(zlib.crc32(envelope))


def deserialize_state(
    record_type: str, version: int, data: bytes, migrations: Sequence[Callable[[Any], Any]] = ()
) -> Any:
    """Return the state that `serialize_state` encoded, migrated to `version`, with tuples as lists.

    `migrations[0]` converts version 1 to 2, `migrations[1]` version 2 to 3, and so on. Raises NewerFormatError if
    `data` has a version above `version`, and CheckpointError if it is corrupt or has another `record_type`.
    """
    if len(data) < _HEADER.size + _CHECKSUM.size or data[: len(_MAGIC)] != _MAGIC:
        raise CheckpointError("this is not a SAMMI checkpoint")
    envelope = memoryview(data)[: -_CHECKSUM.size]
    if _CHECKSUM.unpack_from(data, len(envelope)) != (zlib.crc32(envelope),):
        raise CheckpointError("the checkpoint is corrupt: its checksum does not match")
    _, stored_type, stored_version = _HEADER.unpack_from(data)
    stored_type = stored_type.rstrip(b"\0").decode()
    if stored_type != record_type:
        raise CheckpointError(f"this is a {stored_type} checkpoint, not a {record_type} checkpoint")
    if stored_version > version:
        raise NewerFormatError(
            f"the checkpoint has format {stored_version} and this release reads up to {version}: upgrade SAMMI"
        )
    body = zstd.decompress(envelope[_HEADER.size :])
    state = msgpack.unpackb(body, ext_hook=_unpack_array, strict_map_key=False)
    for migrate in migrations[stored_version - 1 :]:
        try:
            state = migrate(state)
        except KeyError as error:
            raise CheckpointError(f"the checkpoint, of format {stored_version}, has no key {error}") from None
    return state


def _pack_array(array: np.ndarray) -> msgpack.ExtType:
    # Byte shuffle: the high bytes of the items rarely differ, so they compress well when stored contiguously.
    items = np.ascontiguousarray(array).reshape(-1)
    if array.dtype.kind == "i":  # Zigzag encoding gives small negative numbers zero high bytes too.
        items = (items << 1) ^ (items >> 8 * array.itemsize - 1)
    shuffled = items.view(np.uint8).reshape(-1, _get_record_size(array.dtype, array.shape)).T
    return msgpack.ExtType(_ARRAY_EXTENSION, msgpack.packb([array.dtype.str, array.shape, shuffled.tobytes()]))


def _unpack_array(_code: int, data: bytes) -> np.ndarray:
    dtype, shape, shuffled = msgpack.unpackb(data)
    planes = np.frombuffer(shuffled, np.uint8).reshape(_get_record_size(np.dtype(dtype), shape), -1)
    items = planes.T.copy().view(dtype).reshape(shape)
    if items.dtype.kind == "i":
        items = (items >> 1 & np.iinfo(dtype).max) ^ -(items & 1)
    return items


def _get_record_size(dtype: np.dtype, shape: Sequence[int]) -> int:
    """Return the shuffle stride in bytes. A short last axis holds distinct fields, such as a block's features."""
    return dtype.itemsize * (shape[-1] if len(shape) > 1 and 0 < shape[-1] <= 8 else 1)
