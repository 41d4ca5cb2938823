"""The silhouette that is fitted to the foreground: a stack of bands, each with a width and a colour."""

from sammi.jit.decorators import inline_kernel
from sammi.tracking.estimate import POSITION, Record, is_upright

ROWS, COLUMNS = 20, 8  # samples
BAND_ROWS = (0, 3, 7, 12, ROWS)  # the limits of the head, the chest, the hips and the legs
UPRIGHT_WIDTHS = (0.5, 1.0, 1.0, 0.75)  # of each band, as a fraction of the box
COMPACT_WIDTHS = (0.75, 1.0, 1.0, 1.0)
UPRIGHT_FILL = 0.825  # the fraction of its box that an upright silhouette covers


@inline_kernel
def get_band_width(estimate: Record, band: int) -> float:
    """Return the width of `band` as a fraction of the box."""
    return UPRIGHT_WIDTHS[band] if is_upright(estimate) else COMPACT_WIDTHS[band]


@inline_kernel
def find_band(row: float) -> int:
    """Return the band of a silhouette's `row`, in samples from its top."""
    return int(row >= BAND_ROWS[1]) + int(row >= BAND_ROWS[2]) + int(row >= BAND_ROWS[3])


@inline_kernel
def get_span(estimate: Record, y: float) -> tuple[int, float]:
    """Return the band of `estimate` that is nearest to `y`, and half its width in cells."""
    band = find_band(ROWS + (y - estimate.y[POSITION]) * ROWS / estimate.height)
    return band, estimate.aspect * estimate.height * get_band_width(estimate, band) / 2
