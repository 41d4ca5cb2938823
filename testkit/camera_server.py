"""Simulated cameras on loopback, whose frames a test controls."""

import asyncio
import threading
from functools import cache

from sammi.synthetic import Scene, encode_jpeg
from sammi_services.simulator.frame_loop import FrameLoop
from sammi_services.simulator.server import Simulator

SIZE = (256, 192)


@cache
def make_test_frame(box=False, size=SIZE):
    """Return the JPEG of an empty scene of `size` pixels, with a red box in it if `box` is true."""
    pixels = Scene([], size=size).render_rgb(0).copy()
    if box:
        pixels[128:176, 48:96] = (200, 30, 30)
    return encode_jpeg(pixels, 80)


class StaticFrameLoop(FrameLoop):
    """Repeats one frame until `show` replaces it."""

    def __init__(self, jpeg=None, fps=10):
        super().__init__([jpeg or make_test_frame()], fps)
        self._current_loop = self

    def show(self, jpeg):
        self._current_loop = FrameLoop([jpeg], self.fps)

    def get_part(self, index):
        return FrameLoop.get_part(self._current_loop, 0)


class BackgroundLoop:
    """An event loop in a thread, for servers that must run while a test blocks."""

    def __enter__(self):
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def call(self, coroutine):
        """Run `coroutine` on the loop and return its result."""
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def __exit__(self, *_):
        self.call(self._cancel_tasks())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def _cancel_tasks(self):
        if not (tasks := asyncio.all_tasks() - {asyncio.current_task()}):
            return
        _, pending = await asyncio.wait(tasks, timeout=1)
        for task in pending:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class CameraServer(BackgroundLoop):
    """Serves `frame_loops` at `urls`, one per camera. They are reused if `camera_count` is larger."""

    def __init__(self, *frame_loops, camera_count=None, stagger=0.0):
        self.simulator = Simulator(frame_loops, camera_count or len(frame_loops), stagger=stagger)

    def __enter__(self):
        super().__enter__()
        self.call(self.simulator.__aenter__())
        self.urls = [self.simulator.get_url(index + 1) for index in range(self.simulator.camera_count)]
        return self

    def __exit__(self, *_):
        self.call(self.simulator.__aexit__())
        super().__exit__()
