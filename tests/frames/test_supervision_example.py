import subprocess
import sys
from pathlib import Path

import av

from sammi.synthetic import Scene
from testkit.scenes import LEFT_BAG

EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "supervision_overlay.py"


def test_example_prints_abandoned_object_and_writes_every_frame(tmp_path):
    scene, source_path, target_path = Scene(LEFT_BAG, duration=42, fps=3), tmp_path / "in.mp4", tmp_path / "out.mp4"
    with av.open(source_path, "w") as container:
        stream = container.add_stream("mpeg4", 3, width=scene.size[0], height=scene.size[1], bit_rate=2_000_000)
        for timestamp in scene.get_timestamps():
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene.render_rgb(timestamp), "rgb24")))
        container.mux(stream.encode())

    output = subprocess.check_output([sys.executable, EXAMPLE_PATH, source_path, target_path], text=True)

    assert output.count("object.abandoned") == 1
    with av.open(target_path) as container:
        assert container.streams.video[0].frames == len(scene.get_timestamps())
