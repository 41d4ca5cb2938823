"""Poor visibility: haze, falling snow, and the glare of headlights at night."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from sammi.scene.components import find_components
from sammi.synthetic.rendered_frame import FOREGROUND, Colour, Effect, RenderedFrame, to_image

_LIGHT_MAP_REDUCTION = 4  # Beams and halos are smooth, so they are computed at this fraction of the frame size.
_MIN_VEHICLE_CELLS = 6  # A smaller foreground region of the light map has no lamps.
_TAIL_LIGHT_COLOUR = (255, 70, 90)


@dataclass(eq=False)
class Haze(Effect):
    """Fog or blowing snow. A transmission is the fraction of the scene's contrast that remains."""

    top_transmission: float = 0.2
    bottom_transmission: float = 0.5
    colour: Colour = (150, 148, 152)

    def draw(self, frame: RenderedFrame, time: float) -> None:
        transmissions = np.linspace(self.top_transmission, self.bottom_transmission, frame.image.height)
        frame.image.paste(self.colour, None, to_image(255 * (1 - transmissions[:, None])).resize(frame.image.size))


@dataclass(eq=False)
class Snow(Effect):
    """Defocused flakes at new random positions in every frame. `radius` is in pixels."""

    flake_count: int = 40
    radius: float = 2.0

    def draw(self, frame: RenderedFrame, time: float) -> None:
        width, height = frame.image.size
        opacity = Image.new("L", frame.image.size)
        draw = ImageDraw.Draw(opacity)
        for x, y, proximity, alpha in self.make_rng(time).random((self.flake_count, 4)).tolist():
            draw.circle((x * width, y * height), self.radius * (0.4 + 2 * proximity**4), int(20 + 130 * alpha))
        frame.image.paste((235, 235, 240), None, opacity.filter(ImageFilter.BoxBlur(self.radius / 2)))


@dataclass(eq=False)
class Headlights(Effect):
    """Dims the scene to `ambient`, and gives each foreground region two lamps, their halo and a beam on the ground."""

    ambient: tuple[float, float, float] = (0.45, 0.4, 0.25)  # gain of red, green and blue
    _: KW_ONLY
    heading: float = math.pi / 2  # of the beams, in radians: 0 is rightward and π/2 is toward the camera
    beam_length: float = 3.0  # in sizes of the region
    beam_colour: Colour = (200, 215, 255)
    beam_gain: float = 1.0  # added to `ambient` at the centre of a beam
    halo_gain: float = 0.6  # brightness of the light that the lens scatters around a lamp, as a fraction of the lamp's

    def draw(self, frame: RenderedFrame, time: float) -> None:
        size = frame.image.size
        foreground = frame.ground_truth.point(lambda label: 255 * (label == FOREGROUND))
        coverage = foreground.reduce(_LIGHT_MAP_REDUCTION)
        beams, lamps = Image.new("RGB", coverage.size), Image.new("RGB", size)
        radius = 1.0
        for left, top, right, bottom, cell_count, _ in find_components(np.asarray(coverage) > 127)[1].tolist():
            if cell_count >= _MIN_VEHICLE_CELLS:
                self._draw_beams(beams, (left, top, right, bottom), math.sqrt(cell_count))
                self._draw_lamps(lamps, (left, top, right, bottom), math.sqrt(cell_count))
                radius = max(radius, math.sqrt(cell_count) / 5)
        halos = lamps.reduce(_LIGHT_MAP_REDUCTION).filter(ImageFilter.GaussianBlur(radius))

        def enlarge(light_map: Image.Image) -> np.ndarray:
            return np.asarray(light_map.resize(size, Image.Resampling.BILINEAR), np.float32)

        # A beam lights the ground, and not the vehicle. Part of it is specular, and so independent of the albedo.
        albedo, is_ground = np.asarray(frame.image, np.float32), np.asarray(foreground)[..., None] == 0
        beam_gains = enlarge(beams) * is_ground * np.float32(self.beam_gain / 255)
        lit = albedo * np.array(self.ambient, np.float32) + (0.6 * albedo + 50) * beam_gains
        glare = np.asarray(lamps.filter(ImageFilter.BoxBlur(1))) + enlarge(halos) * np.float32(4 * self.halo_gain)
        frame.image = to_image(lit + glare)

    def _draw_beams(self, beams: Image.Image, box: tuple[int, int, int, int], extent: float) -> None:
        """Add the headlight beam and the tail lights' glow of the region in `box`, whose mean side is `extent`."""
        y, x = np.ogrid[: beams.height, : beams.width]
        x, y = (x - (box[0] + box[2]) / 2) / extent, (y - (box[1] + 3 * box[3]) / 4) / extent
        cosine, sine = math.cos(self.heading), math.sin(self.heading)
        ahead, aside = x * cosine + y * sine, y * cosine - x * sine
        spread = np.exp(-((aside / (0.5 + 0.25 * np.abs(ahead))) ** 2))
        beam = spread * np.exp(-((2.2 * (ahead - 0.3) / self.beam_length - 1) ** 4))
        glow = 0.2 * spread * np.exp(-((ahead + 1.2) ** 2))
        added = beam[..., None] * self.beam_colour + glow[..., None] * _TAIL_LIGHT_COLOUR
        beams.paste(to_image(np.asarray(beams) + added))

    def _draw_lamps(self, lamps: Image.Image, box: tuple[int, int, int, int], extent: float) -> None:
        left, top, right, bottom = (_LIGHT_MAP_REDUCTION * side for side in box)
        cosine, sine = math.cos(self.heading), math.sin(self.heading)
        colour = self.beam_colour if sine > -0.5 else _TAIL_LIGHT_COLOUR
        for side in (-1, 1):
            x = (left + right) / 2 + (right - left) * (0.3 * cosine + 0.25 * side * sine)
            y = top + (bottom - top) * (0.65 - 0.12 * side * cosine)
            ImageDraw.Draw(lamps).circle((x, y), 0.09 * extent * _LIGHT_MAP_REDUCTION, colour)
