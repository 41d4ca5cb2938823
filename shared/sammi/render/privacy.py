"""Blanks privacy masks. Every image of a camera's view passes through `blank_masks` before it is served or stored."""

from PIL import Image, ImageDraw

type Masks = tuple[tuple[tuple[float, float], ...], ...]  # polygons, in fractions of the frame

# Pixels blanked outside a polygon. It covers those into which downscaling, or a block's mean, has mixed masked ones.
MARGIN_PIXELS = 2


def blank_masks(image: Image.Image, masks: Masks) -> Image.Image:
    """Return `image`, which shows a whole frame at any scale, after setting the pixels in `masks` to 0 in place."""
    for polygon in masks:
        image.info.clear()  # Pillow would save the source's comment segment
        draw = ImageDraw.Draw(image)
        points = [(int(x * image.width), int(y * image.height)) for x, y in polygon]
        for index, (x, y) in enumerate(points):
            draw.line([points[index - 1], (x, y)], 0, 2 * MARGIN_PIXELS + 1)
            draw.rectangle((x - MARGIN_PIXELS, y - MARGIN_PIXELS, x + MARGIN_PIXELS, y + MARGIN_PIXELS), 0)
        draw.polygon(points, 0)
    return image
