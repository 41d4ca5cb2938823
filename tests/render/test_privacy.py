import base64
import io
import re

import av
import numpy as np
import pytest
from PIL import Image

from sammi.analysis import Analysis
from sammi.config.camera import CameraConfig
from sammi.render.privacy import blank_masks
from sammi.render.report import HtmlReport
from sammi.synthetic import Pedestrian, Scene


@pytest.mark.parametrize("mode", ["RGB", "L", "F"])
@pytest.mark.parametrize("size", [(7, 5), (80, 60), (641, 479)])
def test_blank_masks_covers_every_pixel_that_touches_polygon(mode, size):
    image = Image.new("L", size, 255).convert(mode)
    pixels = np.array(blank_masks(image, (((0.5, 0.5), (1, 0.5), (1, 1)),)).convert("L"))
    x, y = np.random.default_rng(0).uniform(0.5, 1, (2, 20_000))
    assert not pixels[(y * size[1]).astype(int), (x * size[0]).astype(int)][y <= x].any()
    assert pixels[0, 0] == 255


def test_analysis_outputs_are_blanked(tmp_path):
    config = CameraConfig(id="yard", privacy_masks=[[(0, 0), (1, 0), (1, 1), (0, 1)]])
    scene = Scene([Pedestrian([(2, -0.1, 0.75), (6, 1.1, 0.75)])], duration=6, size=(320, 240))
    analysis = Analysis(config, tmp_path, HtmlReport("yard", config, False), write_masks=True, write_video=True)
    assert analysis.process_batch([(number, *frame) for number, frame in enumerate(scene.iter_frames(fps=5), 1)])
    analysis.close()
    encoded = re.findall(r"data:image/(?:jpeg|png);base64,([\w+/=]+)", (tmp_path / "report.html").read_text())
    assert encoded
    images = [Image.open(io.BytesIO(base64.b64decode(text))) for text in encoded]
    with av.open(tmp_path / "annotated.mp4") as clip:
        images += [frame.to_image() for frame in clip.decode(video=0)]
    assert max(np.median(np.array(image.convert("L"))) for image in images) < 8
    assert not any(np.array(Image.open(path)).any() for path in (tmp_path / "masks").iterdir())
