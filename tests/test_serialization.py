import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from sammi.errors import CheckpointError, NewerFormatError
from sammi.serialization import deserialize_state, serialize_state


@given(arrays(st.sampled_from([np.int8, np.int16, np.uint32, np.float32, bool]), array_shapes(min_side=0)))
def test_array_round_trip_is_equal_and_writable(array):
    restored = deserialize_state("test", 1, serialize_state("test", 1, {"array": array}))["array"]
    assert (restored.dtype, restored.shape, restored.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert restored.flags.writeable and restored.flags.c_contiguous


def test_truncation_or_bit_flip_at_any_offset_raises_checkpoint_error():
    data = serialize_state("test", 1, {"ages": list(range(20))})
    for offset in range(len(data)):
        for corrupted in (data[:offset], data[:offset] + bytes([data[offset] ^ 4]) + data[offset + 1 :]):
            with pytest.raises(CheckpointError) as error_info:
                deserialize_state("test", 1, corrupted)
            assert not isinstance(error_info.value, NewerFormatError)


def test_newer_version_raises_newer_format_error():
    with pytest.raises(NewerFormatError, match="format 2"):
        deserialize_state("test", 1, serialize_state("test", 2, {}))


def test_other_record_type_raises_checkpoint_error():
    with pytest.raises(CheckpointError, match="a rules checkpoint, not a detector"):
        deserialize_state("detector", 1, serialize_state("rules", 1, {}))
