import numpy as np
import pytest

from sammi.jit.decorators import no_alloc_kernel
from sammi.jit.nonzero import list_nonzero
from sammi.jit.simd_float import (
    extract_lane,
    load_vector,
    make_vector,
    multiply_add,
    reduce_sum,
    store_vector,
    sum_quads,
)
from sammi.jit.simd_int import (
    accumulate_pair_products,
    apply_relu,
    compute_pair_distances,
    load_int_vector,
    multiply_high,
    saturating_add,
    saturating_subtract,
    shift_and_narrow,
    store_int_vector,
)


@no_alloc_kernel
def run_float_operations(source, output):
    a, b = load_vector(source, (0,), 16), load_vector(source, (16,), 16)
    store_vector(output, (0, 0), (a + b) * 2 - a / (abs(b) + 1))
    store_vector(output, (1, 0), max(min(a, 3), b))
    store_vector(output, (2, 0), multiply_add(extract_lane(a, 5), b, a))
    store_vector(output, (3, 0), sum_quads(a) * make_vector((1, 2, 0.5, True)))
    return reduce_sum(a)


@no_alloc_kernel
def run_int_operations(source, sums, output, floats):
    a = load_int_vector(source, (0, 0), 32)
    b = load_int_vector(source, (1, 0), 32)
    c = load_int_vector(source, (2, 0), 32)
    store_int_vector(output, (0, 0), saturating_add(a, b))
    store_int_vector(output, (1, 0), apply_relu(saturating_subtract(a, b)))
    store_int_vector(output, (2, 0), multiply_high(a, b))
    store_int_vector(
        output,
        (3, 0),
        shift_and_narrow(accumulate_pair_products(load_int_vector(sums, (0,), 16), source, (0, 6), source, (2, 0)), 2),
    )
    store_vector(floats, (0,), compute_pair_distances(a, b, c))


@no_alloc_kernel
def convert_vector(source, output):
    store_vector(output, (0,), load_vector(source, (0,), 8))


@no_alloc_kernel
def run_list_nonzero(flags, indices):
    return list_nonzero(flags, indices)


def test_float_vector_operations_match_numpy():
    source, output = np.random.default_rng(0).integers(-99, 99, 32).astype(np.int16), np.zeros((4, 16), np.float32)
    a, b = source.reshape(2, 16).astype(float)
    assert run_float_operations(source, output) == a.sum()
    assert output[0] == pytest.approx((a + b) * 2 - a / (abs(b) + 1))
    assert output[1] == pytest.approx(np.maximum(np.minimum(a, 3), b))
    assert output[2] == pytest.approx(a[5] * b + a)
    assert output[3, :4] == pytest.approx(a.reshape(4, 4).sum(axis=1) * [1, 2, 0.5, 1])


@pytest.mark.parametrize("max_value", [99, 32767])
def test_int_vector_operations_match_numpy_and_saturate(max_value):
    rng = np.random.default_rng(0)
    a, b, c = source = np.vstack([rng.integers(-max_value, max_value, (2, 32)), rng.integers(-9, 9, 32)])
    sums, output, floats = rng.integers(-999, 999, 16), np.zeros((4, 32), np.int16), np.zeros(16, np.float32)
    run_int_operations(source.astype(np.int16), sums.astype(np.int32), output, floats)
    assert output[0].tolist() == (a + b).clip(-32768, 32767).tolist()
    assert output[1].tolist() == (a - b).clip(0, 32767).tolist()
    assert output[2].tolist() == (a * b >> 16).tolist()
    assert output[3, :16].tolist() == (sums + c.reshape(16, 2) @ a[6:8] >> 2).clip(-32768, 32767).tolist()
    assert floats.tolist() == (abs(a - b).clip(0, 32767) * c).reshape(16, 2).sum(axis=1).tolist()


def test_store_to_integer_array_rounds_and_saturates():
    output = np.zeros(8, np.int16)
    convert_vector(np.array([0.4, 0.6, -0.6, 2.5, 1e9, -1e9, 32767.4, np.inf], np.float32), output)
    assert output.tolist() == [0, 1, -1, 2, 32767, -32767, 32767, 32767]


@pytest.mark.parametrize("size", [1, 63, 64, 65, 1000])
@pytest.mark.parametrize("density", [0, 0.02, 1])
def test_list_nonzero_returns_indices_in_order(size, density):
    flags, indices = (np.random.default_rng(size).random(size) < density).astype(np.int8), np.zeros(size, np.uint32)
    assert indices[: run_list_nonzero(flags, indices)].tolist() == np.flatnonzero(flags).tolist()
