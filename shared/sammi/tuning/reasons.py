"""The sentences for a candidate's `reason`. A template can use `value`, `percent` and the keys of the candidate."""

# By reason and setting. A setting of None matches any other.
REASON_SENTENCES: dict[tuple[str, str | None], str] = {
    (
        "reported",
        "abandoned_after",
    ): "Reported: it was unattended for {value:g} s, with a confidence of {confidence:.0%}.",
    (
        "reported",
        "removed_after",
    ): "Reported: its position was empty for {value:g} s, with a confidence of {confidence:.0%}.",
    ("reported", None): "Reported: it did not move for {value:g} s, with a confidence of {confidence:.0%}.",
    ("duplicate", None): "Not reported: it belongs to something that has its own alarm, or that was just collected.",
    ("attended", None): "Not reported: its owner is within reach. The {value:g} s delay starts when they leave.",
    ("waiting", None): "Not reported yet: {remaining:.0f} s of its {value:g} s delay remain.",
    (
        "unconfirmed",
        None,
    ): "Not reported yet: its delay has elapsed, but it has not been in clear view for long enough.",
    ("occluded", None): "Not reported yet: its delay has elapsed, but something is in front of it.",
    ("missing", None): "Not reported: it is no longer visible.",
    ("not_armed", "disabled"): "Not reported: this type of alarm is switched off for the camera, or in this zone.",
    ("not_armed", "snoozed_until"): "Not reported: the camera is snoozed.",
    ("not_armed", None): "Not reported: the schedule does not arm this type of alarm at this time.",
    ("size", "max_object_size"): "Not reported: it covers more than {percent:.3g}% of the frame.",
    ("size", "min_object_size"): "Not reported: it covers less than {percent:.3g}% of the frame.",
    ("size", "min_size"): "Not reported: it covers less than {percent:.3g}% of the frame, so every rule ignores it.",
    ("vehicle", None): "Not reported: it looks like a vehicle, and stopped vehicles raise no alarm here.",
    ("person", None): "Not reported: it looks like someone lying down, which raises no alarm here.",
    ("false_alarm", None): "Not reported: it has the position and the appearance of a remembered false alarm.",
    ("too_many_candidates", None): "Not reported: it was the least confident of too many stationary things.",
    ("ignored", "ignore"): "Not reported: it is in an ignored area.",
    ("not_a_candidate", None): "Not reported: it is a change of light, a speck, or a part of something else.",
}

OWNERSHIP_SENTENCES = {
    "no_owner": "Nobody was seen there when it appeared.",
    "attended": "Someone who was there when it appeared is still within reach.",
    "departed": "Someone was there when it appeared, and was seen to move away.",
    "lost": "Someone was there when it appeared, and was not seen to move away.",
}

# By the name of a term in the alarm model.
_PENALTY_CLAUSES = {
    "weak_outline": "it has no clear outline",
    "background_texture": "the background's texture shows through it, as with light or shadow",
    "low_contrast": "it differs little from the background",
    "shadow_contrast": "it has the contrast of a shadow",
    "unstable": "its appearance keeps changing",
    "touches_foreground": "it touches something else, and may be a part of a person",
    "internal_motion": "there is motion inside it",
    "sparse": "it is scattered, not solid",
    "few_blocks": "it is very small",
    "few_blocks_without_departure": "it is very small, and nobody was seen to walk away from it",
    "small": "it is small",
    "small_and_unrecognised": "it is small, and not clearly an object",
    "thin": "it is very thin",
    "person_aspect": "it has the proportions of a standing person",
    "person_height": "it is as tall as the person who was there",
    "track_size": "it is nearly as large as the person who was present",
    "whole_track": "it is as large as everything that arrived there",
    "at_border": "it is at the edge of the frame",
    "new_background": "the background behind it had only just been learned",
    "recent_arrival": "what has gone had not been there for long",
    "scene_change": "much of the scene changed at the same time",
    "no_owner": "nobody was seen at it",
    "no_departure": "nobody was seen to walk away from it",
    "pedestrian_stopped": "a pedestrian stopped there, and was not seen to leave",
    "moved_by_itself": "it seems to have moved by itself",
    "text_overlay": "it is where cameras draw their clock",
    "not_classified": "the classifier has not seen it yet",
    "not_object": "it does not look like an object",
    "not_removed_object": "it does not look as if an object has gone",
    "person": "it looks like a person",
    "clearly_person": "it is almost certainly a person",
    "vehicle": "it looks like a vehicle",
    "light": "it looks like light or shadow",
    "background": "it looks like uncovered background",
    "departed": "what has gone looks like a person or a vehicle",
}


def describe_penalty(term_name: str) -> str:
    """Return a sentence for the term that lowers a confidence most. A custom model's term is given by its name."""
    return f"The main cause: {_PENALTY_CLAUSES.get(term_name, term_name.replace('_', ' '))}."
