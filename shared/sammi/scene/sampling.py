"""Low-discrepancy sampling of the block grid."""

from sammi.jit.decorators import inline_kernel

_GOLDEN_RATIO_STEP = 40503  # 2**16 / φ; this step distributes samples evenly for any grid width


@inline_kernel
def get_sample_index(sample: int, count: int) -> int:
    """Return the index, from 0 to `count` - 1, of the item to use for sample number `sample`."""
    return (sample * _GOLDEN_RATIO_STEP & 0xFFFF) * count >> 16
