"""Applies backpressure to an ingest worker's cameras: rate limits, stream sizes, thinning and checkpoint requests."""

from collections.abc import Collection, Mapping

from sammi_services.coordination.stats_publisher import PUBLISH_INTERVAL_SECONDS
from sammi_services.ingest.backpressure import (
    MAX_FPS,
    Throttle,
    compute_rate_limits,
    compute_stream_byte_limit,
    ramp_limit,
)
from sammi_services.ingest.frame_writer import FrameWriter
from sammi_services.runtime.settings import ServiceSettings
from sammi_services.store.connection import Command, Store
from sammi_services.store.flow_plans import CameraFlow, FlowPlan, read_flow_plan, write_flow_plans
from sammi_services.store.frames_memory import get_frames_memory
from sammi_services.store.worker_stats import WorkerStats, get_stats_by_camera, read_worker_stats

HISTORY_MS = 30_000  # before the rules' position; checkpointed frames are retained for this long, for evidence
TAKEOVER_SECONDS = 7  # from the expiry of a detector's lease until the next owner reads the stream
MIN_CHECKPOINT_FRACTION = 0.25  # of a stream's size limit; fewer uncommitted bytes never request a checkpoint
MAX_UNSHARED_CAMERAS = 500  # in a larger site, one worker at a time reads all statistics, and plans for all workers
PLANNED_CAMERAS_PER_SECOND = 5000  # bounds the cost of shared plans: a larger site updates them less often
MIN_PLAN_INTERVAL_SECONDS = PUBLISH_INTERVAL_SECONDS  # a more frequent plan would read the same statistics
RATE_LIMIT_TTL_SECONDS = 60  # without new statistics, which an overloaded worker publishes late
MEMORY_POLL_SECONDS = 30  # between reads of Redis's memory limit

_UNREPORTED = CameraFlow(*[None] * len(CameraFlow._fields))


class FlowController:
    def __init__(self, store: Store, settings: ServiceSettings, worker: str) -> None:
        self._store, self._settings, self._worker = store, settings, worker
        self.throttle = Throttle()
        self.memory_bytes = float(settings.frames_memory)  # for the frames of all cameras
        self.offered_fps = 0.0  # of this worker's cameras, at the last update
        self._memory_read_at = 0.0

    async def update_limits(self, frame_writers: Mapping[str, FrameWriter], camera_count: int, now: float) -> None:
        """Set each camera's limits from the workers' statistics. Raises RedisUnavailableError.

        `camera_count` is the number of cameras of all workers, and `now` is the monotonic time.
        """
        if now - self._memory_read_at > MEMORY_POLL_SECONDS:
            self._memory_read_at, self.memory_bytes = now, await get_frames_memory(self._store, self._settings)
        if not (plan := await self._read_plan(frame_writers.keys(), camera_count)):
            return
        flows = {camera: plan.cameras.get(camera, _UNREPORTED) for camera in frame_writers}
        offered_fps = [flow.offered_fps for flow in flows.values() if flow.offered_fps is not None]
        self.offered_fps, throttle_limit = sum(offered_fps), self.throttle.compute_rate_limit(offered_fps)
        deletions: list[Command] = []
        for camera, writer in frame_writers.items():
            flow = flows[camera]
            # After the stream was lost, a running consumer's position can be beyond its checkpoint.
            writer.advance_clock(max(flow.detector_position or 0, flow.rules_position or 0))
            _update_downstream_limit(writer, flow, now)
            writer.rate_limit = min(writer.downstream_limit, throttle_limit)
            writer.stream_writer.max_bytes = plan.max_stream_bytes
            if (checkpoint_position := flow.checkpoint_position) is None:
                continue
            rules_position = writer.position if flow.rules_position is None else flow.rules_position
            if flow.bytes_per_second is not None:
                self._update_retention(writer, flow.bytes_per_second, checkpoint_position, rules_position)
            if flow.clip_range and (
                frame_ids := writer.thinner.select_deletions(checkpoint_position, rules_position, flow.clip_range)
            ):
                deletions.append(("XDEL", writer.stream_writer.key, *frame_ids))
        await self._store.volatile.try_run(deletions)  # if this fails, the frames remain until the stream is trimmed

    async def _read_plan(self, cameras: Collection[str], camera_count: int) -> FlowPlan | None:
        """Return the plan for this worker's `cameras`, or None if the shared plans do not include it yet."""
        volatile, is_shared = self._store.volatile, camera_count > MAX_UNSHARED_CAMERAS
        if is_shared:
            interval_seconds = max(camera_count / PLANNED_CAMERAS_PER_SECOND, MIN_PLAN_INTERVAL_SECONDS)
            plan, should_update = await read_flow_plan(volatile, self._worker, interval_seconds)
            if not should_update:
                return plan
        worker_stats = await read_worker_stats(volatile)
        cameras_by_worker: dict[str, Collection[str]] = {
            stats.worker: stats.cameras for stats in worker_stats if is_shared and stats.service == "ingest"
        }
        cameras_by_worker[self._worker] = cameras
        plans = compute_plans(worker_stats, cameras_by_worker, camera_count, self.memory_bytes)
        if is_shared:
            await write_flow_plans(volatile, plans)
        return plans[self._worker]

    def _update_retention(
        self, writer: FrameWriter, bytes_per_second: float, checkpoint_position: int, rules_position: int
    ) -> None:
        """Allow checkpointed frames to be trimmed, and request a checkpoint before other frames would be."""
        writer.stream_writer.min_required_id = min(checkpoint_position, rules_position - HISTORY_MS)
        # A detector's successor needs every frame since the checkpoint, including those that arrive during a takeover.
        max_bytes = writer.stream_writer.max_bytes
        takeover_bytes = bytes_per_second * (self._settings.lease_seconds + TAKEOVER_SECONDS)
        max_uncommitted_bytes = max(max_bytes - takeover_bytes, max_bytes * MIN_CHECKPOINT_FRACTION)
        uncommitted_bytes = bytes_per_second * (writer.position - checkpoint_position) / 1000
        is_last_request_done = checkpoint_position >= writer.checkpoint_request_id
        writer.is_checkpoint_due = is_last_request_done and uncommitted_bytes > max_uncommitted_bytes


def compute_plans(
    worker_stats: list[WorkerStats],
    cameras_by_worker: Mapping[str, Collection[str]],
    camera_count: int,
    memory_bytes: float,
) -> dict[str, FlowPlan]:
    """Return a plan for each ingest worker in `cameras_by_worker`. All `camera_count` cameras share `memory_bytes`."""
    limits = compute_rate_limits(worker_stats, set[str]().union(*cameras_by_worker.values()))
    max_bytes = compute_stream_byte_limit(worker_stats, camera_count, memory_bytes)
    ingest_stats, detector_stats, events_stats = (
        get_stats_by_camera(worker_stats, service) for service in ("ingest", "detector", "events")
    )

    def build_flow(camera: str) -> CameraFlow:
        ingest, detector, events = ingest_stats.get(camera), detector_stats.get(camera), events_stats.get(camera)
        return CameraFlow(
            limits.get(camera),
            *((ingest.offered_fps, ingest.bytes_per_second) if ingest else (None, None)),
            *((detector.position, detector.checkpoint_position) if detector else (None, None)),
            *((events.position, events.clip_range) if events else (None, None)),
        )

    return {
        worker: FlowPlan(max_bytes, {camera: build_flow(camera) for camera in cameras})
        for worker, cameras in cameras_by_worker.items()
    }


def _update_downstream_limit(writer: FrameWriter, flow: CameraFlow, now: float) -> None:
    elapsed_seconds, limit = now - writer.downstream_limit_at, flow.rate_limit
    if limit is not None and (flow.detector_position is not None or limit < writer.downstream_limit):
        writer.downstream_limit = ramp_limit(writer.downstream_limit, limit, elapsed_seconds)
        writer.downstream_limit_at = now
    elif elapsed_seconds > RATE_LIMIT_TTL_SECONDS:
        writer.downstream_limit = MAX_FPS
