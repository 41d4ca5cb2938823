"""Renders random three-dimensional vehicles, people and cases from any viewpoint, by the painter's algorithm.

Coordinates are metres: x to the model's front, y to its left, and z up.
"""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageDraw

Colour = tuple[int, int, int]
ColourSampler = Callable[[], Colour]
Decal = tuple[np.ndarray, Colour]  # a polygon in fractions of a face, from its bottom left corner

CANVAS_SIDE = 96  # pixels
_FRONT, _LEFT, _BACK, _RIGHT, _TOP = range(5)
_FACE_CORNERS = ((0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7), (4, 5, 6, 7))
_ANGLES = np.linspace(0, 2 * np.pi, 14, endpoint=False)
_UNIT_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
# Length, width, body height, cabin height, and the x of the cabin's back and front as fractions of the length.
_CAR_SHAPES = (
    (4.5, 1.8, 0.9, 0.55, -0.33, 0.25),  # saloon
    (3.9, 1.7, 0.9, 0.6, -0.49, 0.27),  # hatchback
    (3.9, 1.7, 0.9, 0.6, -0.49, 0.27),
    (4.6, 1.9, 1.1, 0.65, -0.49, 0.24),  # estate
    (5.2, 2.0, 1.25, 0.95, -0.5, 0.38),  # van
    (9.0, 2.5, 1.5, 1.4, -0.5, 0.5),  # bus
)
# Degrees forward from straight down, of the thigh and the shin; degrees by which the torso leans forward.
_POSTURES = {
    "standing": (0, 0, 0),
    "seated": (85, 0, 5),
    "seated on the floor": (105, 65, 0),
    "crouching": (95, -45, 40),
    "bending": (10, -5, 60),
}


class _Canvas:
    """An orthographic view of a model that fits in a sphere of `radius` around `centre`."""

    def __init__(
        self, centre: Sequence[float] | np.ndarray, radius: float, max_elevation: float, rng: np.random.Generator
    ) -> None:
        azimuth, elevation = rng.uniform(0, 2 * np.pi), np.radians(rng.triangular(3, 22, max_elevation))
        to_camera = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)
        right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
        self.scale, self._centre = CANVAS_SIDE / 2 / radius, np.array(centre)
        self._axes = np.stack([right, np.cross(right, to_camera), to_camera], axis=1)
        self._face_gains = np.exp(rng.normal((0, 0, 0, 0, 0.15), 0.2))
        self.image = Image.new("RGBA", (CANVAS_SIDE, CANVAS_SIDE))
        self.draw = ImageDraw.Draw(self.image)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the column, the row and the nearness of each of `points`, in pixels."""
        return (points - self._centre) @ self._axes * self.scale + CANVAS_SIDE / 2

    def draw_frustum(
        self, bottom: Sequence[float], top: Sequence[float], colour: Colour, decals: dict[int, list[Decal]]
    ) -> None:
        """Draw the visible faces between two rectangles, each (back x, front x, half width, z)."""
        corners = self.project(
            np.array(
                [
                    corner
                    for back, front, y, z in (bottom, top)
                    for corner in ((front, -y, z), (front, y, z), (back, y, z), (back, -y, z))
                ]
            )
        )[:, :2]
        for face, indices in enumerate(_FACE_CORNERS):
            a, b, c, d = corners[list(indices)]
            if (b - a)[0] * (d - a)[1] >= (b - a)[1] * (d - a)[0]:
                continue
            for polygon, fill in ((_make_rectangle(0, 0, 1, 1), colour), *decals.get(face, ())):
                u, v = polygon[:, :1], polygon[:, 1:]
                points = (1 - v) * (a + u * (b - a)) + v * (d + u * (c - d))
                self.draw.polygon(points.ravel().tolist(), _scale_colour(fill, self._face_gains[face]))


def render_vehicle(sample_colour: ColourSampler, rng: np.random.Generator) -> Image.Image:
    """Return an RGBA image of a car, a van or a bus."""
    shape = np.array(_CAR_SHAPES[rng.integers(len(_CAR_SHAPES))])
    length, width, body_height, cabin_height = shape[:4] * np.exp(rng.normal(0, 0.06, 4))
    (back, front), x, y = shape[4:] * length, length / 2, width / 2
    colour = _make_grey(rng.uniform(120, 245)) if rng.random() < 0.4 else sample_colour()
    glass = _scale_colour((85, 100, 110), rng.uniform(0.2, 0.8) if rng.random() < 0.8 else rng.uniform(1, 2))
    dark, hub = _make_grey(rng.uniform(8, 40)), _make_grey(rng.uniform(40, 190))
    canvas = _Canvas((0, 0, body_height * 0.8), 0.62 * length, 65, rng)
    if rng.random() < 0.7:  # the shadow underneath
        canvas.draw_frustum((-x, x, y, -0.01), (-x, x, y, 0), dark, {})
    wheels = [
        (np.array([u, 0.14]) + _UNIT_CIRCLE * radius / (length, body_height - 0.22), fill)
        for u in (0.19, 0.81)
        for radius, fill in ((0.37, dark), (0.2, hub))
    ]
    side = [(_make_rectangle(0, 0, 1, rng.uniform(0, 0.3)), _scale_colour(colour, 0.6)), *wheels]
    decals = {_LEFT: side, _RIGHT: side}
    for face, lamp in ((_FRONT, _make_grey(rng.uniform(150, 255))), (_BACK, (int(rng.integers(90, 230)), 30, 30))):
        decals[face] = [
            (_make_rectangle(0.1, 0, 0.9, rng.uniform(0.1, 0.7)), dark),
            (_make_rectangle(0.37, 0.25, 0.63, 0.42), _make_grey(220)),
            *((_make_rectangle(u, 0.6, u + 0.22, 0.88), lamp) for u in (0.02, 0.76)),
        ]
    shoulder = 0.82 * body_height
    canvas.draw_frustum((-x, x, y, 0.22), (-x, x, y, shoulder + 0.06), colour, decals)
    canvas.draw_frustum(
        (-x, x, y, shoulder + 0.06), (-0.97 * x, max(0.8 * x, front), 0.92 * y, body_height), colour, {}
    )
    windscreen = [(_make_rectangle(0.05, 0.08, 0.95, 0.92), glass)]
    edges = np.linspace(0.05, 0.98, int(rng.integers(3, 5)) + 3 * (length > 7))
    windows = [(_make_rectangle(u, 0.08, u + edges[1] - edges[0] - 0.04, 0.85), glass) for u in edges[:-1]]
    rake = min(2.7 / cabin_height**2 / length, 1.4) * cabin_height * rng.uniform((0.25, 0.5), (0.7, 0.85))
    roof = back + rake[0], front - rake[1], 0.72 * y, body_height + cabin_height
    decals = {_FRONT: windscreen, _BACK: windscreen, _LEFT: windows, _RIGHT: windows}
    canvas.draw_frustum((back, front, 0.92 * y, body_height), roof, colour, decals)
    return canvas.image


def render_case(sample_colour: ColourSampler, rng: np.random.Generator) -> Image.Image:
    """Return an RGBA image of a carton, a suitcase or a long case, with straps, labels and piping."""
    x, y, height = np.exp(rng.uniform(np.log((0.18, 0.07, 0.15)), np.log((0.5, 0.25, 0.75))))
    colour = _make_grey(rng.uniform(150, 250)) if rng.random() < 0.25 else sample_colour()
    trim = sample_colour() if rng.random() < 0.5 else _scale_colour(colour, rng.uniform(0.2, 0.7))
    decals: dict[int, list[Decal]] = {face: [] for face in range(len(_FACE_CORNERS))}
    has_piping = rng.random() < 0.3
    for face_decals in decals.values():
        if has_piping:
            face_decals += [(_make_rectangle(0, 0, 1, 1), trim), (_make_rectangle(0.05, 0.1, 0.95, 0.9), colour)]
        for _ in range(rng.integers(3)):
            (left, bottom), (right, top) = np.sort(rng.random((2, 2)), axis=0)
            is_strap = rng.random() < 0.5
            corners = (0.9 * left, 0, 0.9 * left + 0.08, 1) if is_strap else (left, bottom, right, top)
            face_decals.append((_make_rectangle(*corners), trim if is_strap else _scale_colour(colour, 0.5 + top)))
    canvas, taper = _Canvas((0, 0, height / 2), float(np.linalg.norm((x, y, height / 2))), 75, rng), rng.uniform(0.8, 1)
    canvas.draw_frustum((-x, x, y, 0), (-x * taper, x * taper, y * taper, height), colour, decals)
    return canvas.image


def render_person(sample_colour: ColourSampler, rng: np.random.Generator) -> Image.Image:
    """Return an RGBA image of someone who stands, sits, crouches, bends or lies on the floor."""
    is_lying = rng.random() < 0.4
    postures = list(_POSTURES.values())
    thigh, shin, lean = postures[0 if is_lying and rng.random() < 0.7 else rng.integers(len(postures))]
    spread = 22 if is_lying else 7  # degrees; the deviation of each limb
    skin = _scale_colour((205, 155, 130), rng.uniform(0.4, 1.15))
    shirt, trousers, shoes = sample_colour(), _scale_colour(sample_colour(), rng.uniform(0.4, 1)), sample_colour()
    hair = _scale_colour((60, 45, 35), np.exp(rng.normal(-0.3, 0.5)))

    def extend_limb(joint: np.ndarray, length: float, forward: float, sideways: float) -> np.ndarray:
        pitch, roll = np.radians(rng.normal((forward, sideways), spread))
        return joint + length * np.array([np.sin(pitch) * np.cos(roll), np.sin(roll), -np.cos(pitch) * np.cos(roll)])

    spine = np.array([np.sin(np.radians(lean)), 0, np.cos(np.radians(lean))])
    head, front = 0.74 * spine, np.array([0.035, 0, -0.02])
    capsules = [(head, head, 0.11, hair), (head + front, head + front, 0.09, skin)]  # ends, radius and colour
    forearm_colour = shirt if rng.random() < 0.65 else skin
    for sign in (-1, 1):
        left = np.array([0, sign, 0])
        hip, shoulder = 0.09 * left, 0.5 * spine + 0.2 * left
        knee, elbow = (
            extend_limb(hip, 0.44, thigh, sign * 0.6 * spread),
            extend_limb(shoulder, 0.3, 5, sign * 1.5 * spread),
        )
        ankle, hand = extend_limb(knee, 0.43, shin - 5, 0), extend_limb(elbow, 0.28, 10 + thigh / 2, sign * spread)
        capsules += [
            (hip + 0.1 * spine, 0.46 * spine + 0.08 * left, 0.125, shirt),
            (hip, knee, 0.095, trousers),
            (knee, ankle, 0.07, trousers),
            (ankle, ankle + 3 * front, 0.055, shoes),
            (shoulder, elbow, 0.06, shirt),
            (elbow, hand, 0.048, forearm_colour),
            (hand, hand, 0.045, skin),
        ]
    ends = np.array([capsule[:2] for capsule in capsules])
    if is_lying:  # on the back, the front or the side
        ends = ends[..., [2, 1, 0] if thigh == 0 else [0, 2, 1]] * (1, 1, rng.choice([-1, 1]))
    canvas, girth = _Canvas(ends.mean(axis=(0, 1)), 1.15, 85, rng), rng.uniform(0.95, 1.35)
    points = canvas.project(ends)
    for index in np.argsort(points[..., 2].sum(axis=1)):
        radius = capsules[index][2] * canvas.scale * girth ** (index > 1)
        fill = _scale_colour(capsules[index][3], np.exp(rng.normal(0, 0.1)))
        canvas.draw.line(points[index, :, :2].ravel().tolist(), fill, round(2 * radius))
        for point in points[index, :, :2].tolist():
            canvas.draw.circle(point, radius, fill)
    return canvas.image


def _make_rectangle(left: float, bottom: float, right: float, top: float) -> np.ndarray:
    return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])


def _make_grey(level: float) -> Colour:
    return int(level), int(level), int(level)


def _scale_colour(colour: Colour, gain: float) -> Colour:
    red, green, blue = (min(int(level * gain), 255) for level in colour)
    return red, green, blue
