import asyncio
import io
import subprocess
import sys
import urllib.error
import urllib.request
from itertools import pairwise

import aiohttp
import numpy as np
import pytest
from PIL import Image

from sammi.config.file import load_config
from sammi.errors import SourceError
from sammi.synthetic import encode_jpeg
from sammi_services.cli.main import main
from sammi_services.simulator.frame_loop import FrameLoop
from sammi_services.simulator.server import Simulator


async def read_parts(session, url, count):
    async with session.get(url) as response:
        parts = aiohttp.MultipartReader.from_response(response)
        return [bytes(await (await parts.next()).read()) for _ in range(count)]


async def wait_until_loaded(frame_loop):
    async with asyncio.timeout(60):
        while not frame_loop.is_complete:
            await asyncio.sleep(0.01)
    return frame_loop


def test_each_camera_loops_its_assigned_frames():
    async def run_scenario():
        frame_loops = [
            await wait_until_loaded(FrameLoop([b"%b%d" % (name, n) for n in range(5)], fps=50)) for name in (b"a", b"b")
        ]
        async with Simulator(frame_loops, camera_count=60) as simulator, aiohttp.ClientSession() as session:
            return await asyncio.gather(
                *(read_parts(session, simulator.get_url(camera), 12) for camera in range(1, 61))
            )

    for index, frames in enumerate(asyncio.run(run_scenario())):
        assert frames[0] == (b"a0", b"b0")[index % 2]
        assert {frame[:1] for frame in frames} == {frames[0][:1]}
        assert any(later < earlier for earlier, later in pairwise(frames))


def test_loop_advances_without_clients_and_stagger_delays_start():
    async def run_scenario():
        frame_loop = await wait_until_loaded(FrameLoop([b"%06d" % n for n in range(50_000)], fps=100))
        async with (
            Simulator([frame_loop], camera_count=2, stagger=1000) as simulator,
            aiohttp.ClientSession() as session,
        ):
            return [await read_parts(session, simulator.get_url(camera), 4) for camera in (1, 2, 1)]

    first, staggered, reconnected = asyncio.run(run_scenario())
    assert first == sorted(set(first))
    assert reconnected[0] > first[-1]
    assert set(staggered) == {b"000000"}


def test_loading_error_stops_simulator():
    def iter_failing_frames():
        yield b"first"
        raise SourceError("disk read failed")

    with pytest.raises(SourceError, match="disk read failed"):
        asyncio.run(Simulator([FrameLoop(iter_failing_frames(), fps=10)]).run())


def test_file_is_served_unchanged_or_resampled_and_resized(tmp_path):
    jpegs = [encode_jpeg(np.full((48, 64, 3), 10 * n, np.uint8)) for n in range(20)]
    (tmp_path / "clip.mjpeg").write_bytes(b"".join(jpegs))
    original = asyncio.run(wait_until_loaded(FrameLoop.from_file(str(tmp_path / "clip.mjpeg"))))
    assert [original.get_jpeg(n) for n in range(21)] == [*jpegs, jpegs[0]]
    resized = asyncio.run(
        wait_until_loaded(FrameLoop.from_file(str(tmp_path / "clip.mjpeg"), fps=original.fps / 5, size=(32, 24)))
    )
    images = [Image.open(io.BytesIO(resized.get_jpeg(n))) for n in range(5)]
    assert {image.size for image in images} == {(32, 24)}
    assert [image.getpixel((0, 0))[0] for image in images] == pytest.approx([0, 50, 100, 150, 0], abs=2)


def test_command_serves_cameras_listed_in_written_config(tmp_path):
    config = tmp_path / "cameras.yaml"
    options = ["--cameras", "3", "--port", "0", "--size", "160x120", "--fps", "1", "--config", config]
    with subprocess.Popen(
        [sys.executable, "-m", "sammi_services", "simulate", *options], stdout=subprocess.PIPE
    ) as process:
        try:
            first_line = process.stdout.readline().decode()
            urls = [camera.url for camera in load_config(config).cameras]
            assert first_line == f"Serving {urls[0]} to {urls[2]}\n"
            with urllib.request.urlopen(urls[2].replace(".mjpg", ".jpg")) as snapshot:
                assert Image.open(snapshot).size == (160, 120)
            with pytest.raises(urllib.error.HTTPError, match="404"):
                urllib.request.urlopen(urls[2].replace("3.mjpg", "4.mjpg"))
        finally:
            process.terminate()


@pytest.mark.parametrize("option", ["cameras=0", "fps=nan", "quality=101", "stagger=inf"])
def test_out_of_range_option_is_rejected(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["simulate", f"--{option}"])
    assert f"argument --{option.split('=')[0]}: expected" in capsys.readouterr().err


def test_duration_too_short_for_demo_scene_is_rejected(capsys):
    assert main(["simulate", "--duration=3"]) == 1
    assert "needs at least 16 seconds" in capsys.readouterr().err


def test_existing_user_config_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "site.yaml").write_text("cameras: []\n")
    assert main(["simulate", "--config", str(tmp_path / "site.yaml")]) == 1
    assert "name another file" in capsys.readouterr().err
    assert (tmp_path / "site.yaml").read_text() == "cameras: []\n"
