"""The names of Redis keys. Keys that only one module uses are defined there, with these functions.

The part in braces is the hash tag: the keys of one script share it, so they are in one slot of a cluster. A camera's
tag is `@` and its ID, so that no ID collides with another tag.
"""

SERVICES = ("ingest", "detector", "events")


def build_camera_key(camera: str, name: str) -> str:
    """Returns a key in the camera's hash slot."""
    return f"sammi:{{@{camera}}}:{name}"


def build_feed_key(name: str) -> str:
    """Returns a key in the hash slot of the event feed."""
    return f"sammi:{{feed}}:{name}"


def build_site_key(name: str) -> str:
    """Returns a key in the hash slot of the camera list, leases and tokens."""
    return f"sammi:{{site}}:{name}"


def build_evidence_key(name: str) -> str:
    """Returns a key in the hash slot of the evidence index."""
    return f"sammi:{{evidence}}:{name}"


# In the durable Redis.

FEED = build_feed_key("events")  # stream: every camera's events
RELAYED = build_feed_key("relayed")  # hash: camera -> the last number of its outbox that is in the feed

CAMERAS = build_site_key("cameras")  # hash: camera -> its config
REVISIONS = build_site_key("revisions")  # hash: camera -> "revision created_at_ms"
LIST_REVISION = build_site_key("revision")  # string: the highest of those revisions
APPLIED = build_site_key("applied")  # hash: camera -> a digest of its entry in the config file, as last applied
AUDIT = build_site_key("audit")  # stream: the audit log
PUSH_TOKENS = build_site_key("push_tokens")  # hash: camera -> the SHA-256 of its push token


def get_removed_key(service: str) -> str:
    """Returns the key of a set: deleted cameras that the service has not cleaned up yet."""
    return build_site_key(f"{service}:removed")


def get_workers_key(service: str) -> str:
    """Returns the key of a hash: worker -> lease expiry in milliseconds, negated while it shuts down."""
    return build_site_key(f"{service}:workers")


def get_owners_key(service: str) -> str:
    """Returns the key of a hash: camera -> "owner fencing_token target_owner"."""
    return build_site_key(f"{service}:owners")


def get_epoch_key(service: str) -> str:
    """Returns the key of a counter that increases with each change of the service's workers or assignments."""
    return build_site_key(f"{service}:epoch")


def get_lease_time_key(service: str) -> str:
    """Returns the key of a string: Redis's time in milliseconds at the service's last lease write."""
    return build_site_key(f"{service}:roster_time")


def get_checkpoint_key(camera: str, service: str) -> str:
    """Returns the key of a hash: the owner's fencing token, and the last committed checkpoint."""
    return build_camera_key(camera, f"{service}:checkpoint")


def get_outbox_key(camera: str) -> str:
    """Returns the key of a stream: committed events, for the relay to the feed."""
    return build_camera_key(camera, "outbox")


def get_gaps_key(camera: str) -> str:
    """Returns the key of a list: the latest gaps in the camera's frames, newest first."""
    return build_camera_key(camera, "gaps")


# In the volatile Redis.

WATCHED = build_site_key("watched")  # sorted set: camera, by the time at which its live view expires


def get_worker_stats_key(service: str) -> str:
    """Returns the key of a hash: worker -> its latest statistics."""
    return build_site_key(f"{service}:reports")


def get_costs_key(service: str) -> str:
    """Returns the key of a hash: camera -> the last measured CPU seconds per frame."""
    return build_site_key(f"{service}:costs")


def get_inbox_key(camera: str) -> str:
    """Returns the key of a stream: pushed frames that the camera's ingest worker has not read yet."""
    return build_camera_key(camera, "inbox")


def get_receipts_key(camera: str, request_id: str) -> str:
    """Returns the key of a list: the outcome of each frame that one request has pushed."""
    return build_camera_key(camera, f"receipts:{request_id}")


def get_standby_key(camera: str) -> str:
    """Returns the key of a string: the ingest worker that is connected and ready to become the owner."""
    return build_camera_key(camera, "standby")


def get_frames_key(camera: str) -> str:
    """Returns the key of a stream: the camera's recent JPEG frames."""
    return build_camera_key(camera, "frames")


def get_results_key(camera: str) -> str:
    """Returns the key of a stream: the detector's result for each frame."""
    return build_camera_key(camera, "results")


def get_live_key(camera: str) -> str:
    """Returns the key of a stream: results with their tracks, written only while a client watches."""
    return build_camera_key(camera, "live")
