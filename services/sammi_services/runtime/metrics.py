"""The Prometheus metrics of the services that own cameras.

None is labelled by camera, so their number does not grow with the site. The API gives each camera's status.
"""

from prometheus_client import Counter, Gauge, Histogram

FRAMES_RECEIVED = Counter("sammi_frames_in", "Frames received", ["service"])
FRAMES_PROCESSED = Counter("sammi_frames_done", "Frames forwarded or analysed", ["service"])
FRAMES_DROPPED = Counter("sammi_frames_dropped", "Frames dropped", ["service", "reason"])
GAPS = Counter("sammi_gaps", "Recorded intervals of frames that were not analysed")
EVENTS = Counter("sammi_events", "Events committed", ["type"])
LAG = Gauge("sammi_lag_seconds", "Maximum recent delay from a frame's arrival to its processing here", ["service"])
STAGE_DURATION = Histogram(
    "sammi_stage_seconds",
    "Time for one batch, by stage",
    ["service", "stage"],
    buckets=[0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3],
)
CHECKPOINT_AGE = Gauge("sammi_checkpoint_age_seconds", "Maximum age of uncheckpointed work", ["service"])
INVALID_CHECKPOINTS = Counter("sammi_bad_checkpoints", "Checkpoints that could not be read", ["service", "reason"])
OWNERSHIP_CHANGES = Counter("sammi_ownership_changes", "Changes of camera ownership", ["service", "change"])
CAMERAS = Gauge("sammi_cameras", "Cameras owned by this worker", ["service"])
FAILING_CAMERAS = Gauge("sammi_cameras_failing", "Cameras owned by this worker that have an error now", ["service"])
LOAD = Gauge("sammi_load_cores", "CPU that this worker uses", ["service"])
READY = Gauge("sammi_ready", "1 while this worker has its lease and reaches Redis", ["service"])
CLOCK_STEPS = Counter("sammi_clock_steps", "Steps of a second or more in a wall clock", ["clock"])
REDIS_ERRORS = Counter("sammi_redis_errors", "Failed Redis requests", ["role"])

_DROP_REASONS = {"ingest": ("max_fps", "overload", "no_lease", "redis_unavailable"), "detector": ("unusable",)}


def initialize_counters(service: str) -> None:
    """Export each counter at zero, because Prometheus computes no increase for a series that first appears at 1."""
    for counter in (FRAMES_RECEIVED, FRAMES_PROCESSED):
        counter.labels(service)
    for counter, labels in (
        (FRAMES_DROPPED, _DROP_REASONS.get(service, ())),
        (INVALID_CHECKPOINTS, ("corrupt", "newer")),
        (OWNERSHIP_CHANGES, ("taken", "handed_over", "lost", "removed")),
    ):
        for label in labels:
            counter.labels(service, label)
    for role in ("durable", "volatile"):
        REDIS_ERRORS.labels(role)
