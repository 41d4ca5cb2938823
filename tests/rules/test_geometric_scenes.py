"""Uniform rectangles on a low-texture background."""

import numpy as np
import pytest
from PIL import Image

from sammi import Detector, Rules
from sammi.synthetic import encode_jpeg
from testkit.result_builders import summarize_events


def make_background(low, high, cell_size):
    grey_levels = np.random.default_rng(0).integers(low, high, (240 // cell_size, 320 // cell_size), np.uint8)
    return Image.fromarray(grey_levels).resize((320, 240), Image.Resampling.BICUBIC).convert("RGB")


BACKGROUNDS = {
    "coarse grey": make_background(60, 200, 13),
    "fine grey": make_background(90, 160, 2),
    "near black": make_background(16, 24, 2),
}


@pytest.mark.parametrize("speed", [1000, 75], ids=["appears", "slides in"])
@pytest.mark.parametrize("side", [32, 56])
@pytest.mark.parametrize("name", BACKGROUNDS)
def test_stationary_red_box_emits_one_abandoned_event(name, side, speed):
    detector, rules, events = Detector(), Rules(abandoned_after=10), []
    for time in np.arange(0, 28, 0.2):
        image, x = BACKGROUNDS[name].copy(), round(120 - speed * max(12 - time, 0))
        image.paste((230, 20, 20), (x, 100, x + side, 100 + side))
        events += rules.update(detector.process(encode_jpeg(image), time))
    assert summarize_events(events, "object") == ["object.abandoned start"]
    assert summarize_events(events, "camera") == []
