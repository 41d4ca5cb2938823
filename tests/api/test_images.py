"""The image routes, with real detector and events workers."""

import base64
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from sammi.render.age_map import BACKGROUND_COLOUR
from sammi_services.detector.worker import DetectorWorker
from sammi_services.events.worker import EventsWorker
from sammi_services.store import keys
from testkit.api_server import open_event_stream
from testkit.camera_server import SIZE, make_test_frame
from testkit.polling import wait_until
from testkit.workers import FrameStreamWriter, run_worker

CAMERA_PATH = "/v1/cameras/yard"


def decode_image(data):
    return Image.open(io.BytesIO(data))


def decode_data_url(url):
    return base64.b64decode(url.partition(",")[2])


@pytest.fixture
def stream_writer(api_server):
    return api_server.call(FrameStreamWriter.create(api_server.store, abandoned_after=600))


@pytest.fixture
def workers(api_server, stream_writer):
    contexts = [
        run_worker(worker_class, api_server.redis.url, checkpoint_seconds=0.1)
        for worker_class in (DetectorWorker, EventsWorker)
    ]
    yield [api_server.call(context.__aenter__()) for context in contexts]
    for context in contexts:
        api_server.call(context.__aexit__(None, None, None))


def test_frame_route_returns_latest_or_requested_frame(api_server, stream_writer):
    assert api_server.viewer.get(f"{CAMERA_PATH}/picture").json()["detail"] == "the camera has no recent frame"
    api_server.call(stream_writer.write_frames([make_test_frame(), make_test_frame(box=True)]))
    api_server.call(stream_writer.add_entry("offline", "connection timed out"))
    latest = api_server.viewer.get(f"{CAMERA_PATH}/picture")
    assert (latest.content, latest.headers["content-type"]) == (make_test_frame(box=True), "image/jpeg")
    assert (
        api_server.viewer.get(f"{CAMERA_PATH}/picture", params={"frame": int(latest.headers["x-frame"]) - 100}).content
        == make_test_frame()
    )
    assert decode_image(api_server.viewer.get(f"{CAMERA_PATH}/picture?width=60").content).size == (64, 48)
    assert (
        api_server.viewer.get(f"{CAMERA_PATH}/picture", headers={"If-None-Match": latest.headers["etag"]}).status_code
        == 304
    )
    assert not api_server.redis.client.exists(keys.WATCHED)  # requesting frames does not enable live results


def test_view_returns_frame_that_matches_its_results(api_server, stream_writer, workers):
    def process_frames(jpegs):
        api_server.call(stream_writer.write_frames(jpegs))
        api_server.call(stream_writer.wait_until_processed(workers[1]))

    def get_while_processing(path):
        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(
                lambda: wait_until(lambda: (response := api_server.viewer.get(path)).status_code == 200 and response)
            )
            wait_until(lambda: process_frames([make_test_frame(box=True)] * 5) or future.done())
        return future.result()

    process_frames([make_test_frame()] * 30)
    assert not api_server.redis.client.exists(keys.get_live_key("yard"))
    assert api_server.viewer.get(f"{CAMERA_PATH}/view").status_code == 204
    api_server.redis.client.zadd(keys.WATCHED, {"yard": 1 << 48})
    wait_until(lambda: all("yard" in worker.consumer.watched_cameras for worker in workers))
    process_frames([make_test_frame(box=True)] * 50)
    view_with_ages = get_while_processing(f"{CAMERA_PATH}/view?ages=true").json()
    for ages in (
        decode_image(decode_data_url(view_with_ages["ages"])),
        decode_image(get_while_processing(f"{CAMERA_PATH}/ages").content),
    ):
        assert (ages.size, ages.getpixel((2, 2))) == ((32, 24), BACKGROUND_COLOUR)
        assert ages.getpixel((8, 18)) != BACKGROUND_COLOUR
    last_processed_id = stream_writer.position
    for worker in workers:
        api_server.call(worker.stop_and_wait())
    api_server.call(stream_writer.write_frames([make_test_frame()]))  # newer, but not processed

    view = api_server.viewer.get(f"{CAMERA_PATH}/view").json()
    assert (view["frame"], decode_data_url(view["picture"]), view["width"]) == (
        last_processed_id,
        make_test_frame(box=True),
        SIZE[0],
    )
    assert [blob["box"] for blob in view["blobs"] if blob["settled"]] == [pytest.approx([48, 128, 48, 48], abs=8)]
    [candidate] = view["objects"]
    assert candidate["remaining"] == pytest.approx(600 - (view["timestamp"] - candidate["since"]), abs=5)
    assert api_server.viewer.get(f"{CAMERA_PATH}/view?width=64").json()["ages"] is None
    background = np.array(decode_image(api_server.viewer.get(f"{CAMERA_PATH}/background").content), int)
    assert (
        np.abs(background - np.array(decode_image(make_test_frame()).reduce(8)))[16:22, 6:12].mean() < 8
    )  # without the box
    assert api_server.viewer.get("/v1/legends").json()["ages"][-1] == {
        "seconds": 3600,
        "colour": f"#{bytes(BACKGROUND_COLOUR).hex()}",
        "label": "background",
    }


def test_unavailable_image_returns_error_with_cause(api_server, stream_writer):
    api_server.call(stream_writer.write_frames([make_test_frame()[:900]]))
    assert "truncated" in api_server.viewer.get(f"{CAMERA_PATH}/picture?width=64").json()["detail"]
    assert "20 seconds" in api_server.viewer.get(f"{CAMERA_PATH}/background").json()["detail"]
    api_server.redis.client.hset(keys.get_checkpoint_key("yard", "detector"), "state", b"not a checkpoint")
    assert "cannot be read" in api_server.viewer.get(f"{CAMERA_PATH}/background").json()["detail"]
    for route in ("picture", "view", "ages", "background"):
        assert api_server.viewer.get(f"/v1/cameras/hall/{route}").json()["detail"] == "there is no such camera"
    for query in ("picture?width=1", "picture?frame=-1", f"picture?frame={10**30}", f"view?after={10**30}"):
        assert api_server.viewer.get(f"{CAMERA_PATH}/{query}").status_code == 422


def test_age_and_background_images_are_blanked_by_privacy_mask(api_server, stream_writer, workers):
    whole_frame = [[0, 0], [1, 0], [1, 1], [0, 1]]
    api_server.admin.patch(CAMERA_PATH, json={"privacy_masks": [whole_frame]}).raise_for_status()

    def read_pixels():
        responses = (
            wait_until(
                lambda name=name: (reply := api_server.viewer.get(f"{CAMERA_PATH}/{name}")).status_code == 200 and reply
            )
            for name in ("ages", "background", "view?ages=true")
        )
        ages, background, view = responses
        images = ages.content, background.content, *(decode_data_url(view.json()[key]) for key in ("picture", "ages"))
        with open_event_stream(api_server.viewer, f"{CAMERA_PATH}/live") as messages:
            seconds = next(message["data"]["ages"]["seconds"] for message in messages if message["data"]["ages"])
        return [*(np.array(decode_image(data)) for data in images), np.array(seconds)]

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(read_pixels)
        while not future.done():
            api_server.call(stream_writer.write_frames([make_test_frame(box=True)] * 5))
            api_server.call(stream_writer.wait_until_processed(workers[1]))
    assert not any(pixels.any() for pixels in future.result())
