"""Says in a sentence why each stationary thing in a frame is or is not reported."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, Field

from sammi.config.rules import RuleSettings
from sammi.result import Blob, Box, FrameResult
from sammi.rules.stationary.lifecycle import DELAY_SETTINGS
from sammi.rules.stationary.zone_settings import get_setting
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.geometry import PolygonIndex, intersection_over_area
from sammi.tuning.reasons import OWNERSHIP_SENTENCES, REASON_SENTENCES, describe_penalty

MAX_EXPLANATIONS = 48  # per frame; reported and confident candidates come first, and then the largest blobs
MIN_COVERED_FRACTION = 0.5  # of a blob inside a candidate's box, from which that candidate explains it


class Explanation(BaseModel):
    box: Box = Field(description="x, y, width and height, in pixels.")
    subject: str | None = Field(None, description="Of the event that it has raised or would raise.")
    type: str | None = Field(None, description="Of that event. Null for a blob that is not a candidate.")
    reported: bool = False
    reason: str = Field(description="A stable code, such as `attended` or `size`.")
    summary: str = Field(description="The reason as a sentence.")
    setting: str | None = Field(None, description="The setting that decides.")
    value: float | None = Field(None, description="Its value at this position, if it is a number.")
    zone: str | None = Field(None, description="The zone that gives `setting` this value.")
    stationary_seconds: float
    confidence: float | None = None
    scores: dict[str, float] = Field({}, description="The classifier's probability of each class.")
    owner: str | None = Field(None, description="A sentence about the person present when it appeared.")


def explain_frame(
    candidates: Iterable[Mapping[str, Any]], result: FrameResult, settings: RuleSettings
) -> list[Explanation]:
    """Return an explanation of each candidate, and of each other stationary blob in `result`.

    `candidates` are from `Candidate.to_dict`, with `since` on the clock of `result`.
    """
    explainer = _Explainer(result, settings)
    ranked = sorted(candidates, key=lambda candidate: -1 if candidate["reported"] else -candidate["confidence"])
    explanations = [explainer.explain_candidate(candidate) for candidate in ranked[:MAX_EXPLANATIONS]]
    boxes = [tuple(candidate["box"]) for candidate in ranked]
    for blob in sorted(result.blobs, key=lambda blob: -blob.area):
        if len(explanations) == MAX_EXPLANATIONS:
            break
        if blob.settled and all(intersection_over_area(blob.box, box) < MIN_COVERED_FRACTION for box in boxes):
            explanations.append(explainer.explain_blob(blob))
    return explanations


class _Explainer:
    def __init__(self, result: FrameResult, settings: RuleSettings) -> None:
        self._settings, self._frame = settings, FrameContext(result.timestamp, width=result.width, height=result.height)
        self._zones = [(zone, PolygonIndex(zone.polygon)) for zone in settings.zones]
        self._ignored_areas = [PolygonIndex(polygon) for polygon in settings.ignore]

    def explain_candidate(self, candidate: Mapping[str, Any]) -> Explanation:
        box, reason, setting = tuple(candidate["box"]), candidate["reason"], candidate["setting"]
        if reason == "reported":
            setting = DELAY_SETTINGS[candidate["type"].removeprefix("sammi.")]
        value, zone = None, None
        if setting in (*DELAY_SETTINGS.values(), "min_confidence", "min_object_size", "max_object_size"):
            value, zone = get_setting(setting, box, self._settings, self._zones, self._frame)
        if setting == "min_confidence":
            sentence = f"Not reported: its confidence, {candidate['confidence']:.0%}, is below {value:.0%}. "
            sentence += describe_penalty(reason)
        else:
            template = REASON_SENTENCES.get((reason, setting)) or REASON_SENTENCES.get((reason, None))
            values = {"value": value or 0, "percent": 100 * (value or 0), **candidate}
            sentence = template.format_map(values) if template else f"Not reported. {describe_penalty(reason)}"
        return Explanation(
            **{name: candidate[name] for name in ("subject", "type", "reported", "confidence", "scores")},
            box=box,
            reason=reason,
            summary=sentence,
            setting=setting,
            value=value,
            zone=zone,
            stationary_seconds=round(max(self._frame.timestamp - candidate["since"], 0), 1),
            owner=OWNERSHIP_SENTENCES.get(candidate["ownership"]),
        )

    def explain_blob(self, blob: Blob) -> Explanation:
        (x, y, width, height), frame = blob.box, self._frame
        reason, setting, value = "not_a_candidate", None, None
        if any(
            area.contains((x + width / 2) / frame.width, (y + height / 2) / frame.height)
            for area in self._ignored_areas
        ):
            reason, setting = "ignored", "ignore"
        elif blob.area < self._settings.min_size * frame.width * frame.height:
            reason, setting, value = "size", "min_size", self._settings.min_size
        return Explanation(
            box=blob.box,
            reason=reason,
            summary=REASON_SENTENCES[reason, setting].format(percent=100 * (value or 0)),
            setting=setting,
            value=value,
            stationary_seconds=round(blob.age, 1),
        )
