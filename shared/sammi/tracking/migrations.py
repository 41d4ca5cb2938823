"""Migration of the tracker's part of a rules checkpoint."""

from typing import Any

_REMOVED_TRACK_KEYS = (
    "anchor_box",
    "stable_frame_count",
    "created_at",
    "last_unmerged_at",
    "last_motion_at",
    "last_stationary_at",
    "split_at",
)
_MIN_PERSON_ASPECT_RATIO = 1.4  # height / width


def migrate_blob_tracker(tracker: dict[str, Any], clock: float) -> None:
    """Convert the `tracker` of format 2 in place. Its confirmed tracks get their estimates at the next update."""
    tracker["tracks"] = [track for track in tracker["tracks"] if track["id"]]
    for track in (*tracker["tracks"], *tracker["finished"]):
        for key in _REMOVED_TRACK_KEYS:
            del track[key]
        label = "person" if track["height"] >= _MIN_PERSON_ASPECT_RATIO * track["width"] else "other"
        track |= {"label": label, "is_person": False, "class_scores": [0.0] * 3}
    tracker |= {
        "estimates": b"",
        "perspective": b"",
        "lost": [],
        "classifier": {"shares": [0.0] * 3},
        "updated_at": clock,
    }
