"""Makes the row length of an array a compile-time constant in a kernel."""

import numpy as np

from sammi.jit.decorators import inline_kernel


@inline_kernel
def assert_row_length(array: np.ndarray, length: int) -> None:
    """Raise AssertionError unless the last axis of `array` has the constant `length`.

    LLVM then substitutes the constant in the rest of the kernel, which saves a register and a multiplication for
    each access.
    """
    assert array.shape[-1] == length
