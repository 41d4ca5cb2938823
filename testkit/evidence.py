"""Triggers alarms that have evidence, and inspects the resulting files."""

import io

import av
from PIL import Image

from testkit.processor_harness import BAG, ProcessorHarness, make_drop_actors, read_timecode
from testkit.result_builders import make_object, make_pedestrian


def trigger_abandoned_alarm(api_server, camera="yard", until=12, **settings):
    """Returns a harness that has processed `until` seconds of a scene in which a bag is dropped at 4 s."""
    harness = ProcessorHarness(api_server, camera, frames=True, **{"abandoned_after": 2, "fps": 2} | settings)
    harness.process_scene(make_drop_actors(4), until)
    return harness


def trigger_offline_alarms(api_server, camera="yard", count=1, epoch=None):
    """Returns a harness whose camera has gone offline `count` times. This is the fastest way to create evidence."""
    harness = ProcessorHarness(api_server, camera, epoch, fps=1, frames=True)
    for _ in range(count):
        harness.process_scene([], harness.now + 1)
        harness.interrupt(harness.now + 6, "offline")
    return harness


def read_image_timecode(api_server, path):
    """Returns the scene time, in whole seconds, of the image that the API serves at `path`."""
    return read_timecode(Image.open(io.BytesIO(api_server.viewer.get(path).raise_for_status().content)))


def read_clip_timecodes(api_server, path, name="clip"):
    """Returns the distinct scene times, in whole seconds, in the clip of the evidence at `path`."""
    with av.open(io.BytesIO(api_server.viewer.get(f"{path}/{name}").raise_for_status().content)) as clip:
        return sorted({read_timecode(frame.to_image()) for frame in clip.decode(video=0)})


def list_evidence_files(tmp_path):
    """Returns the sorted paths of the files in the test's evidence directory."""
    return sorted(path for path in (tmp_path / "evidence").rglob("*") if path.is_file())


def make_incident_actors():
    """Returns actors: a bag is put down at 4 s, its owner waits until 12 s, and someone else takes it at 44 s."""
    waypoints = (1, 20, 400), (3.5, 280, 400), *((4 + step, 280 - 12 * (step % 2), 400) for step in range(9))
    taker = make_pedestrian((40, 620, 400), (43, 355, 400), (44.5, 355, 400), (47, 620, 400))
    return [make_pedestrian(*waypoints, (15, 20, 400)), make_object(BAG, 4, 44), taker]
