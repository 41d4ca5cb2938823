"""The terms of the alarm model, and the weights toward which a fit is regularised."""

from sammi.classification import ClassScores
from sammi.config.alarm_model import ALARM_MODEL_VERSION, AlarmModel, Feature, LogisticModel, Term

PRIOR_BIAS = 6.0  # log odds
_CLASS_FEATURES = (*ClassScores._fields, "removed_object")
# The class terms come last, so that the other terms have the same columns in a fit with them and in one without.
# Name: feature, start, end, weight for abandoned objects, weight for removed objects. A weight of 0 omits the term.
_TERMS: dict[str, tuple[Feature, float, float, float, float]] = {
    "weak_outline": ("edge_score", 0.55, 0.0, 4, 4),
    "background_texture": ("retained_texture", 0.0, 0.4, 4, 4),
    "low_contrast": ("contrast", 0.7, 0.3, 3, 3),
    "shadow_contrast": ("contrast", 0.55, 0.45, 0, 4),
    "unstable": ("still", 0.85, 0.4, 4, 4),
    "touches_foreground": ("contact", 0.1, 0.8, 4, 2),
    "internal_motion": ("motion", 0.05, 0.5, 4, 2),
    "sparse": ("fill", 0.6, 0.3, 2, 2),
    "few_blocks": ("block_count", 6, 2, 1.5, 3),
    "few_blocks_without_departure": ("unexplained_block_count", 12, 4, 2, 2),
    "small": ("block_count", 24, 6, 2, 2),
    "small_and_unrecognised": ("small_object_score", 0.95, 0.6, 2, 2),
    "thin": ("thickness", 2, 1, 1.5, 2),
    "person_aspect": ("aspect", 1.5, 2.5, 3, 3),
    "person_height": ("height_ratio", 0.55, 0.95, 3, 3),
    "track_size": ("area_ratio", 0.4, 0.8, 1.5, 1.5),
    "whole_track": ("area_ratio", 0.85, 1.15, 1.5, 1.5),
    "at_border": ("border_contact", 0, 1, 3.5, 6),
    "new_background": ("background_age", 6, 1, 1, 0),
    "recent_arrival": ("background_ratio", 1.2, 0.8, 0, 5),
    "scene_change": ("scene_change", 1.5, 7, 3, 4),
    "no_owner": ("has_owner", 1, 0, 2.5, 3),
    "no_departure": ("separation", 0.25, 0, 1.5, 1),
    "pedestrian_stopped": ("pedestrian_stopped", 0, 1, 2, 1),
    "moved_by_itself": ("track_originated", 0, 1, 2, 6),
    "text_overlay": ("overlay", 0, 1, 4, 4),
    "not_classified": ("scores_pending", 0, 1, 2.5, 2.5),
    "not_object": ("object", 0.6, 0.05, 3, 0),
    "not_removed_object": ("removed_object", 0.6, 0.05, 0, 2),
    "person": ("person", 0.3, 0.9, 3, 1),
    "clearly_person": ("person", 0.75, 0.95, 2.5, 0),
    "vehicle": ("vehicle", 0.25, 0.75, 5, 1),
    "light": ("light", 0.3, 0.9, 2, 2),
    "background": ("background", 0.3, 0.9, 2, 0),
    "departed": ("departed", 0.3, 0.9, 0, 2),
}


def make_prior_model() -> AlarmModel:
    """Return the model before any fit."""
    models = {}
    for index, kind in enumerate(("left", "removed")):
        terms = {
            name: Term(feature=feature, start=start, end=end, weight=weights[index])
            for name, (feature, start, end, *weights) in _TERMS.items()
            if weights[index]
        }
        geometric_terms = {name: term for name, term in terms.items() if term.feature not in _CLASS_FEATURES}
        models[kind] = LogisticModel(bias=PRIOR_BIAS, terms=terms)
        models[f"{kind}_unclassified"] = LogisticModel(bias=PRIOR_BIAS, terms=geometric_terms)
    return AlarmModel(version=ALARM_MODEL_VERSION, **models)
