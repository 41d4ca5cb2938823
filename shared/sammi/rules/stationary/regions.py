"""Groups stationary blobs into regions, because the detector splits an object whose blocks differ in age."""

from typing import Literal, NamedTuple

from sammi.result import Blob, Box
from sammi.tracking.geometry import bounding_box, box_distance, overlap_coefficient

Kind = Literal["left", "removed"]  # whether a contour appeared or disappeared

GHOST_EDGE_SCORE = -0.2  # At or below this `Blob.outline`, a contour has disappeared.
ILLUMINATION_TEXTURE = 0.4  # From this `get_retained_texture`, a blob is the same surface under other illumination.
MIN_PART_OVERLAP = 0.3  # overlap coefficient from which two boxes are parts of one object
MAX_PART_AREA_RATIO = 4.0  # Blobs that only touch are one object if their areas differ by at most this factor.
MIN_PART_CONTRAST_RATIO = 0.6  # A blob that only touches, and has less contrast, is a shadow or a reflection.
# Largest age difference between parts, in seconds. An owner can occlude one part for longer than another.
MAX_AGE_DIFFERENCE = {"left": 4.0, "removed": 8.0}
MAX_OVERLAPPING_AGE_DIFFERENCE = 15.0


class Region(NamedTuple):
    """The stationary blobs of one object, largest first."""

    kind: Kind
    box: Box
    area: int  # pixels
    age: float  # seconds; of the largest part
    parts: list[Blob]


def get_retained_texture(texture_correlation: float, contrast: float) -> float:
    """Return how much background texture remains. Illumination preserves texture, and changes contrast little."""
    return texture_correlation - 0.4 * contrast


def is_illumination(blob: Blob) -> bool:
    """Return whether `blob` is clearly the background under other illumination."""
    return get_retained_texture(blob.texture_correlation, blob.contrast) >= ILLUMINATION_TEXTURE


def is_ghost(blob: Blob) -> bool:
    """Return whether a contour has disappeared at `blob`, for a reason other than illumination."""
    return blob.outline <= GHOST_EDGE_SCORE and not is_illumination(blob)


def group_regions(kind: Kind, blobs: list[Blob], block_size: int) -> list[Region]:
    """Return `blobs` grouped into regions. Each blob joins the first larger region that it is a part of."""
    regions: list[Region] = []
    for blob in sorted(blobs, key=lambda blob: -blob.area):
        for index, region in enumerate(regions):
            if box_distance(blob.box, region.box) <= block_size and _is_part(blob, region):
                box = bounding_box((region.box, blob.box))
                regions[index] = Region(kind, box, region.area + blob.area, region.age, [*region.parts, blob])
                break
        else:
            regions.append(Region(kind, blob.box, blob.area, blob.age, [blob]))
    return regions


def _is_part(blob: Blob, region: Region) -> bool:
    largest = region.parts[0]
    age_difference = abs(blob.age - largest.age)
    if age_difference > MAX_OVERLAPPING_AGE_DIFFERENCE or is_illumination(largest):
        return False
    if overlap_coefficient(blob.box, region.box) >= MIN_PART_OVERLAP:
        return True
    if blob.contrast < MIN_PART_CONTRAST_RATIO * largest.contrast:
        return False
    is_similar = largest.area <= MAX_PART_AREA_RATIO * blob.area and not is_illumination(blob)
    return is_similar and age_difference <= MAX_AGE_DIFFERENCE[region.kind]
