"""The background image of the demo scene: an empty station concourse."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from sammi.synthetic.actors import scale_colour
from sammi.synthetic.rendered_frame import Colour, Size
from sammi.synthetic.textures import make_pink_noise

HORIZON = -0.08

# Coordinates below are pixels of a fixed-size image, which is then resized.
_WIDTH, _HEIGHT, _FLOOR_ROW = 1600, 1200, 500
_BAY_WIDTH = 400
_BLACK, _GREY, _AMBER, _WHITE = (22, 26, 34), (66, 74, 86), (255, 190, 60), (245, 245, 240)
_THEMES = [  # wall, floor, signs
    ((214, 198, 172), (200, 192, 178), (24, 62, 112)),
    ((196, 204, 210), (184, 190, 194), (20, 96, 88)),
    ((186, 128, 102), (204, 190, 168), (40, 44, 56)),
    ((222, 218, 208), (180, 178, 174), (136, 36, 44)),
]
_DEPARTURES = ["10:04  Airport", "10:09  Harbour", "10:15  Old Town", "10:22  University", "10:30  Lakeside"]


def draw_demo_background(size: Size, seed: int = 0) -> np.ndarray:
    """Return the background as a height × width × 3 float array. `seed` selects the colours and the layout."""
    rng = np.random.default_rng(seed)
    wall_colour, floor_colour, sign_colour = _THEMES[seed % len(_THEMES)]
    image = Image.new("RGB", (_WIDTH, _HEIGHT), wall_colour)
    draw = ImageDraw.Draw(image, "RGBA")
    _draw_wall(draw, wall_colour)
    bay_renderers = [_draw_cafe, _draw_platform_gate, _draw_departure_board, _draw_platform_gate]
    for index in range(len(bay_renderers)):
        bay_renderers[(index + seed) % len(bay_renderers)](
            draw, index * _BAY_WIDTH + _BAY_WIDTH // 2, sign_colour, index
        )
    for x in range(0, _WIDTH + 1, _BAY_WIDTH):
        _draw_pillar(draw, x, wall_colour)
    _draw_floor(draw, rng, floor_colour)
    mirrored = ImageOps.flip(image.crop((0, 0, _WIDTH, _FLOOR_ROW))).filter(ImageFilter.BoxBlur((5, 16)))
    gradient = Image.linear_gradient("L").resize(mirrored.size).point(lambda level: 105 * (1 - level / 255) ** 2)
    image.paste(mirrored, (0, _FLOOR_ROW), gradient)
    for x in (_BAY_WIDTH, 3 * _BAY_WIDTH):
        _draw_plant(draw, rng, x)
    squared_radius = np.add.outer(np.linspace(-1, 1, size[1]) ** 2, np.linspace(-1, 1, size[0]) ** 2)
    vignette = 1.07 - 0.11 * squared_radius + 0.012 * make_pink_noise(rng, size, -0.2)
    return np.asarray(image.resize(size, Image.Resampling.LANCZOS)) * vignette[..., None]


def _draw_text(
    draw: ImageDraw.ImageDraw, x: float, y: float, text: str, size: int, fill: Colour, anchor: str = "mm"
) -> None:
    draw.text((x, y), text, fill, ImageFont.load_default(size), anchor, stroke_width=0.4)


def _draw_wall(draw: ImageDraw.ImageDraw, wall_colour: Colour) -> None:
    for row, y in enumerate(range(0, _FLOOR_ROW, 44)):
        draw.line((0, y, _WIDTH, y), scale_colour(wall_colour, 0.9), 2)
        for x in range(row % 2 * 50, _WIDTH, 100):
            draw.line((x, y, x, y + 44), scale_colour(wall_colour, 0.92), 2)
    draw.rectangle((0, _FLOOR_ROW - 46, _WIDTH, _FLOOR_ROW), scale_colour(wall_colour, 0.62))
    draw.rectangle((0, 0, _WIDTH, 26), scale_colour(wall_colour, 0.74))


def _draw_pillar(draw: ImageDraw.ImageDraw, x: int, wall_colour: Colour) -> None:
    draw.rectangle((x + 28, 0, x + 44, _FLOOR_ROW), (0, 0, 0, 36))
    for offset in range(-28, 28, 4):
        draw.rectangle(
            (x + offset, 0, x + offset + 4, _FLOOR_ROW), scale_colour(wall_colour, 1.07 - ((offset + 10) / 70) ** 2)
        )
    draw.rectangle((x - 36, 26, x + 36, 50), scale_colour(wall_colour, 0.86))
    draw.rectangle((x - 36, _FLOOR_ROW - 56, x + 36, _FLOOR_ROW), scale_colour(wall_colour, 0.54))


def _draw_platform_gate(draw: ImageDraw.ImageDraw, x: int, sign_colour: Colour, index: int) -> None:
    """Draw an arch with ticket gates, and a train behind it, centred on column `x`."""
    left, right = x - 140, x + 140
    draw.rounded_rectangle((left - 12, 50, right + 12, _FLOOR_ROW), 152, _GREY, corners=(True, True, False, False))
    draw.rounded_rectangle((left, 62, right, _FLOOR_ROW), 140, (196, 222, 240), corners=(True, True, False, False))
    for angle in np.linspace(0, np.pi, 7):
        draw.line((x, 202, x + 142 * np.cos(angle), 202 - 142 * np.sin(angle)), _GREY, 5)
    draw.arc((x - 76, 126, x + 76, 278), 180, 360, _GREY, 5)
    draw.rectangle((left, 296, right, 430), (232, 234, 236))
    draw.rectangle((left, 286, right, 300), (150, 156, 164))
    draw.rectangle((left, 386, right, 404), (200, 48, 48))
    for window in range(left + 12, right - 50, 68):
        draw.rounded_rectangle((window, 320, window + 52, 368), 8, (48, 70, 90))
    draw.rectangle((left, 424, right, 440), _BLACK)
    draw.rectangle((left, 440, right, _FLOOR_ROW), (176, 176, 172))
    draw.rectangle((left, 444, right, 450), (236, 200, 60))
    for gate in range(left + 10, right, 79):
        draw.rounded_rectangle((gate, 418, gate + 24, _FLOOR_ROW), 5, (120, 128, 138))
        draw.ellipse((gate + 7, 426, gate + 17, 436), (70, 230, 130))
    draw.rectangle((left - 12, 202, right + 12, 256), sign_colour)
    _draw_text(draw, x, 229, f"Platforms {2 * index + 1}-{2 * index + 2}", 32, _WHITE)


def _draw_departure_board(draw: ImageDraw.ImageDraw, x: int, sign_colour: Colour, index: int) -> None:
    """Draw a clock, the departure board and ticket machines, centred on column `x`."""
    draw.ellipse((x - 44, 36, x + 44, 124), _WHITE, _BLACK, 6)
    draw.line((x - 19, 68, x, 80, x + 2, 48), _BLACK, 5)
    draw.rounded_rectangle((x - 152, 136, x + 152, 334), 8, _BLACK, _GREY, 5)
    _draw_text(draw, x - 134, 160, "Departures", 24, _WHITE, "lm")
    for row, line in enumerate(_DEPARTURES):
        _draw_text(draw, x - 134, 194 + 29 * row, line, 22, _AMBER, "lm")
        _draw_text(draw, x + 134, 194 + 29 * row, str(1 + (3 * row + index) % 8), 22, _WHITE, "rm")
    for left in (x - 128, x - 36, x + 56):
        draw.rounded_rectangle((left, 354, left + 72, _FLOOR_ROW), 7, sign_colour)
        draw.rectangle((left + 10, 372, left + 62, 412), (170, 220, 240))
        draw.rectangle((left + 10, 424, left + 62, 452), (170, 176, 184))
        draw.rectangle((left + 20, 466, left + 52, 474), _BLACK)


def _draw_cafe(draw: ImageDraw.ImageDraw, x: int, sign_colour: Colour, index: int) -> None:
    left, right = x - 150, x + 150
    draw.rectangle((left, 130, right, _FLOOR_ROW), (62, 42, 32))
    _draw_text(draw, x, 168, "COFFEE", 42, (250, 226, 176))
    draw.rectangle((left + 12, 240, right - 12, 420), (240, 200, 140))
    for shelf_row in (330, 372):
        draw.rectangle((left + 12, shelf_row, right - 12, shelf_row + 5), (120, 80, 50))
        for jar in range(left + 24, right - 30, 26):
            draw.rectangle(
                (jar, shelf_row - 14 - jar % 9, jar + 15, shelf_row), (150 + jar * 7 % 90, 80 + jar * 3 % 70, 60)
            )
    for lamp in (x - 90, x, x + 90):
        draw.line((lamp, 240, lamp, 282), _BLACK, 2)
        draw.ellipse((lamp - 11, 278, lamp + 11, 298), (255, 250, 224))
    draw.rectangle((left, 412, right, 424), (226, 220, 208))
    for stripe in range(10):
        edge = left + 30 * stripe
        draw.rounded_rectangle(
            (edge, 206, edge + 30, 266), 14, _WHITE if stripe % 2 else sign_colour, corners=(False, False, True, True)
        )
        draw.rectangle((edge + 4, 432, edge + 26, _FLOOR_ROW - 8), (128, 86, 54))


def _draw_floor(draw: ImageDraw.ImageDraw, rng: np.random.Generator, floor_colour: Colour) -> None:
    def project_corner(column: int, row: int) -> tuple[float, float]:
        perspective_scale = 1 / (1 - 0.052 * row)
        vanishing_row = HORIZON * _HEIGHT
        return _WIDTH / 2 + 100 * column * perspective_scale, vanishing_row + (
            _FLOOR_ROW - vanishing_row
        ) * perspective_scale

    for row in range(11):
        for column in range(-8, 8):
            gain = 0.84 if row == 1 or column in (-4, 3) else 1 - 0.04 * ((row + column) % 2)
            outline = [
                project_corner(column + offset_x, row + offset_y)
                for offset_x, offset_y in ((0, 0), (1, 0), (1, 1), (0, 1))
            ]
            draw.polygon(outline, scale_colour(floor_colour, gain + rng.normal(0, 0.012)))
            draw.line([*outline, outline[0]], scale_colour(floor_colour, 0.8), 2)


def _draw_plant(draw: ImageDraw.ImageDraw, rng: np.random.Generator, x: int) -> None:
    base_row = _FLOOR_ROW + 26
    draw.ellipse((x - 40, base_row - 10, x + 54, base_row + 10), (0, 0, 0, 50))
    draw.line((x, base_row - 60, x, base_row - 130), (70, 52, 38), 6)
    draw.polygon(
        [(x - 36, base_row - 64), (x + 36, base_row - 64), (x + 28, base_row), (x - 28, base_row)], (56, 60, 68)
    )
    for offset_x, offset_y in rng.normal(0, 1, (260, 2)).clip(-2, 2):
        leaf_x, leaf_y = x + 21 * offset_x, base_row - 150 + 26 * offset_y
        green = scale_colour((62, 116, 58), rng.uniform(0.7, 1.25) - 0.1 * (offset_x + offset_y))
        draw.ellipse((leaf_x - 8, leaf_y - 6, leaf_x + 8, leaf_y + 6), green)
