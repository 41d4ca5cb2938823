"""The video that the cameras play. In each cycle a pedestrian crosses a line, and a box is left and collected."""

import random
from functools import cache

from sammi.synthetic import Pedestrian, Scene, encode_jpeg
from sammi_services.simulator.frame_loop import FrameLoop

SIZE, FPS = (320, 192), 10
CYCLE_SECONDS = 12
CYCLE_FRAME_COUNT = CYCLE_SECONDS * FPS
BOX_FRAMES = range(15, 95)
CAMERA_SETTINGS = {
    "abandoned_after": 3,
    "motion_ends_after": 2,
    "frame_timeout": 30,
    "lines": [{"name": "gate", "from": [0.5, 0], "to": [0.5, 0.6]}],
}
_SLOT_COLUMNS = [16, 80, 144, 208, 272]
# Not white: on this light floor the detector takes most of a white box for illumination, with or without faults.
_COLOURS = [(200, 30, 30), (20, 40, 190), (20, 150, 40), (240, 220, 20), (10, 10, 10), (0, 150, 170), (190, 20, 190)]


@cache
def _render_crossing(rightward):
    path = [(1, -0.1, 0.45), (4, 1.1, 0.45)] if rightward else [(1, 1.1, 0.45), (4, -0.1, 0.45)]
    scene = Scene([Pedestrian(path, height=0.35, colour=(20, 60, 160))], size=SIZE)
    return [scene.render_rgb(frame / FPS) for frame in range(CYCLE_FRAME_COUNT)]


@cache
def _render_jpeg(frame, rightward, box):
    pixels = _render_crossing(rightward)[frame].copy()
    if box:
        left, colour = box
        pixels[144:176, left : left + 32] = colour
    return encode_jpeg(pixels, 80)


class Scenario(FrameLoop):
    """A frame source whose box changes position and colour each cycle. A JPEG comment holds each frame's number."""

    def __init__(self, seed):
        self._slot_columns = random.Random(seed).sample(_SLOT_COLUMNS, len(_SLOT_COLUMNS))
        self._colours = random.Random(seed).sample(_COLOURS, len(_COLOURS))
        self.start_frame = 1 << 30  # the scene is empty before this frame
        self.current_frame = 0
        super().__init__([_render_jpeg(0, True, None)], FPS)

    def is_scripted(self, event_type, position, cycle):
        """Return whether the video shows an event of `event_type` at `position`, a slot or a crossing, in `cycle`."""
        return position == {
            "sammi.motion": None,
            "sammi.line.crossed": "gate right" if cycle % 2 else "gate left",
            "sammi.object.abandoned": _SLOT_COLUMNS.index(self._slot_columns[cycle % len(_SLOT_COLUMNS)]),
        }.get(event_type, "never")

    def get_part(self, index):
        self.current_frame = index
        number = max(index - self.start_frame, 0)
        cycle, frame = divmod(number, CYCLE_FRAME_COUNT)
        box = (
            (self._slot_columns[cycle % len(_SLOT_COLUMNS)], self._colours[cycle % len(_COLOURS)])
            if frame in BOX_FRAMES
            else None
        )
        jpeg = _render_jpeg(min(frame, 45), cycle % 2 == 0, box)
        return b"--frame\r\n\r\n\xff\xd8\xff\xfe\x00\x0a%08d%b\r\n" % (number, jpeg[2:])


def get_slot_index(box):
    """Return the index of the box position nearest to `box`."""
    return min(range(len(_SLOT_COLUMNS)), key=lambda index: abs(_SLOT_COLUMNS[index] - box[0]))


def read_frame_number(jpeg):
    return int(jpeg[6:14])
