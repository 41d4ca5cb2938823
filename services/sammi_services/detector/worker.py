"""Runs the owned cameras' frame processors on a thread, overlapped with Redis I/O."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import structlog

from sammi.classification.registry import BUILT_IN_NAMES
from sammi.errors import CheckpointError, NewerFormatError, SammiError
from sammi.warm_up import warm_up
from sammi_services.coordination.checkpoint_policy import CheckpointPolicy
from sammi_services.coordination.consumer_state import ConsumerState
from sammi_services.coordination.stream_consumer import Batch, StreamConsumer
from sammi_services.coordination.stream_cursor import decode_position
from sammi_services.coordination.worker import Worker
from sammi_services.detector.frame_processor import FrameProcessor
from sammi_services.runtime import metrics
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store import keys
from sammi_services.store.cameras import Camera
from sammi_services.store.checkpoints import Checkpoint
from sammi_services.store.connection import Store
from sammi_services.store.deletion import delete_detector_output
from sammi_services.store.interim_checkpoints import build_interim_write, claim_interim_checkpoint
from sammi_services.store.streams import flush_writers, read_last_id

MAX_CHECKPOINT_INTERVAL_COUNT = 6  # for a slow camera; a scene model's checkpoint costs as much as several frames
# With many cameras, each scene model leaves the CPU's cache between its frames. Processing several frames of a camera
# together avoids that cost, and delays its events by up to MAX_BATCH_SECONDS.
BATCH_SECONDS_PER_CAMERA, MAX_BATCH_SECONDS = 0.003, 0.3
MAX_PLUGIN_THREADS = 16  # cameras that can wait for a classifier plug-in at once
MAX_POISON_FRAMES = 1000  # frames that raised an exception and are skipped; the oldest are forgotten

log = structlog.get_logger()

type DetectorState = ConsumerState[FrameProcessor]


class DetectorWorker(Worker[DetectorState]):
    service = "detector"
    idle_work = 1e-4  # CPU seconds

    def __init__(
        self, store: Store, settings: ServiceSettings, checkpoint_policy: CheckpointPolicy | None = None
    ) -> None:
        super().__init__(store, settings)
        policy = checkpoint_policy or CheckpointPolicy(settings.checkpoint_seconds, MAX_CHECKPOINT_INTERVAL_COUNT)
        self.consumer = StreamConsumer(self, keys.get_frames_key, policy, flush_output=self._flush_output)
        self._poison_frames: deque[tuple[str, int]] = deque(maxlen=MAX_POISON_FRAMES)
        self._output_counts: Counter[str] = Counter()
        # The event loop must renew the lease during a long batch or a compilation. Scratch buffers are per thread.
        self._executor = ThreadPoolExecutor(1, "detector")
        self._running_batch: Batch[FrameProcessor] = []
        self._running_task: asyncio.Task[None] | None = None
        # A plug-in can take any time, so each camera that has one is a batch of its own, which no step waits for.
        self._plugin_executor = ThreadPoolExecutor(MAX_PLUGIN_THREADS, "plugin")
        self._plugin_batches: dict[asyncio.Task[None], Batch[FrameProcessor]] = {}

    async def prepare(self) -> None:
        await asyncio.wrap_future(self._executor.submit(warm_up))

    async def acquire_camera(self, camera: Camera, fencing_token: int, checkpoint: Checkpoint) -> DetectorState:
        interim = await claim_interim_checkpoint(self.store.volatile, camera.config.id, fencing_token)
        state = await self.consumer.restore_camera(
            camera, fencing_token, checkpoint, partial(self._restore_processor, interim), self._reset_processor
        )
        processor = state.processor
        if not processor.is_model_reset:  # without stored results, only a loss before the first entry is detectable
            last_result_id = await read_last_id(self.store.volatile, processor.writer.key)
            processor.replay_end_id = max(last_result_id, state.position + 1)
        return state

    async def run_step(self) -> bool:
        """A batch that outlasts the tick keeps running while the next step does the other cameras' Redis I/O."""
        consumer, deadline = self.consumer, time.monotonic() + self.tick_seconds
        await self._finish_plugin_batches()
        batch = self._start_plugin_batches(await consumer.read_batch())
        previous_batch = await self._wait_for_running_batch()
        if batch and self.lease_table.has_valid_lease():
            for state, _ in batch:
                state.is_processing = True
            self._running_batch, self._running_task = (
                batch,
                asyncio.create_task(self._process_batch(batch, self._executor)),
            )
        if previous_batch or not self._running_task:
            await consumer.finish_batch(previous_batch)
        if not self._running_task:
            return bool(previous_batch)
        if not consumer.has_unread_entries():
            await asyncio.wait([self._running_task], timeout=deadline - time.monotonic())
        if not self._running_task.done():
            return True
        await consumer.finish_batch(await self._wait_for_running_batch())
        return consumer.has_unread_entries()

    async def save_cameras(self, states: Sequence[DetectorState]) -> None:
        await self._finish_plugin_batches()  # A camera that still waits for its plug-in is replayed by its next owner.
        if states and self._running_task:
            await self.consumer.finish_batch(await self._wait_for_running_batch())
        await self.consumer.save([state for state in states if self.is_current(state)])

    async def clean_up_camera(self, camera_id: str, fencing_token: int, checkpoint: Checkpoint) -> None:
        await delete_detector_output(self.store, camera_id)

    async def poll_peers(self) -> None:
        self.consumer.batch_seconds = min(BATCH_SECONDS_PER_CAMERA * len(self.owned_cameras), MAX_BATCH_SECONDS)
        await self.consumer.refresh()

    def _create_processor(self, camera: Camera, checkpoint: Checkpoint) -> FrameProcessor:
        return FrameProcessor(camera, checkpoint, self._poison_frames, self._output_counts)

    def _restore_processor(self, interim: Checkpoint | None, camera: Camera, checkpoint: Checkpoint) -> FrameProcessor:
        """Return a processor from `interim` if that is later than the durable `checkpoint`, and else from that."""
        try:
            if interim and interim.position and interim.serial >= checkpoint.serial:
                durable_position = decode_position(checkpoint.position) if checkpoint.position else 0
                if decode_position(interim.position) > max(durable_position, camera.created_at_ms):
                    return self._create_processor(camera, interim._replace(serial=checkpoint.serial))
        except NewerFormatError:
            raise
        except CheckpointError as error:
            log.warning("the interim checkpoint cannot be used", camera=camera.config.id, error=str(error))
        return self._create_processor(camera, checkpoint)

    async def _reset_processor(self, camera: Camera, corrupt_checkpoint: Checkpoint) -> FrameProcessor:
        """Return a processor with a new scene model, positioned after the last stored result."""
        processor = self._create_processor(camera, Checkpoint(corrupt_checkpoint.serial, None, None))
        last_result_id = await read_last_id(self.store.volatile, processor.writer.key)
        processor.cursor.position = max(processor.cursor.position, last_result_id)
        processor.is_model_reset = True
        return processor

    def _start_plugin_batches(self, batch: Batch[FrameProcessor]) -> Batch[FrameProcessor]:
        """Start processing the cameras of `batch` whose classifier is not built in, and return the other cameras."""
        others = []
        for state, entries in batch:
            if {state.camera.config.classifier, state.processor.cursor.config.classifier} <= BUILT_IN_NAMES:
                others.append((state, entries))
            elif self.lease_table.has_valid_lease():
                state.is_processing, own_batch = True, [(state, entries)]
                task = asyncio.create_task(self._process_batch(own_batch, self._plugin_executor))
                self._plugin_batches[task] = own_batch
        return others

    async def _finish_plugin_batches(self) -> None:
        finished = []
        for task in [task for task in self._plugin_batches if task.done()]:
            finished += self._plugin_batches.pop(task)
            task.result()
        for state, _ in finished:
            state.is_processing = False
        if finished:
            await self.consumer.finish_batch(finished)

    async def _process_batch(self, batch: Batch[FrameProcessor], executor: ThreadPoolExecutor) -> None:
        for state, error in await asyncio.wrap_future(executor.submit(self.consumer.process_batch, batch)):
            if isinstance(error, SammiError):
                self.quarantine_camera(state.id, str(error))
            else:
                self.drop_camera(state, "lost")  # the model may be inconsistent, so it is restored from its checkpoint
        result_count, unusable_count = self._output_counts["result"], self._output_counts["unusable"]
        metrics.FRAMES_RECEIVED.labels(self.service).inc(result_count + unusable_count + self._output_counts["skipped"])
        self._output_counts.clear()
        metrics.FRAMES_PROCESSED.labels(self.service).inc(result_count)
        metrics.FRAMES_DROPPED.labels(self.service, "unusable").inc(unusable_count)

    async def _wait_for_running_batch(self) -> Batch[FrameProcessor]:
        """Return the batch that the thread was processing, once it is complete, or an empty batch."""
        batch, task = self._running_batch, self._running_task
        self._running_batch, self._running_task = [], None
        if task:
            await task
        for state, _ in batch:
            state.is_processing = False
        return batch

    async def _flush_output(self) -> None:
        """Store the results, and then the interim checkpoints that they precede. A rejected checkpoint is dropped."""
        writers = (state.processor.writer for state in self.owned_cameras.values())
        await flush_writers(self.store.volatile, [writer for writer in writers if writer.pending])
        positions, writes = {}, []
        for state in self.owned_cameras.values():
            if state.processor.pending_interim and not state.is_blocked:
                (positions[state], checkpoint), state.processor.pending_interim = state.processor.pending_interim, None
                writes.append(build_interim_write(state.id, state.fencing_token, checkpoint))
        for (state, position), reply in zip(positions.items(), await self.store.volatile.try_run(writes), strict=True):
            if reply == 1:
                state.counters.interim_position = position
