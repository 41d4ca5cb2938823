"""Creates stationary candidates, advances their states, and raises their events."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field

from sammi.result import STATIONARY_AFTER_SECONDS, Blob, Box, FrameResult
from sammi.rules.emitter import EventEmitter
from sammi.rules.schedule import find_disarming_setting
from sammi.rules.stationary.absorption import find_collected
from sammi.rules.stationary.candidate import Candidate, Lifecycle, Ownership, Presence
from sammi.rules.stationary.context import RuleContext
from sammi.rules.stationary.features import MIN_CONTACT_RATIO, update_measurements
from sammi.rules.stationary.lifecycle import CONFIRMATION_SECONDS, classify_candidate, get_delay, update_lifecycle
from sammi.rules.stationary.ownership import add_owner, find_owners, update_ownership
from sammi.rules.stationary.presence import match_regions, update_presence
from sammi.rules.stationary.regions import GHOST_EDGE_SCORE, Region, group_regions, is_ghost
from sammi.rules.stationary.zone_settings import is_disabled_by_zone
from sammi.suppression import find_suppression, is_appearance_new
from sammi.tracking.geometry import box_distance, intersection_over_area, iou, overlap_coefficient

MAX_CANDIDATES = 64  # of each kind, not counting reported ones
UPDATE_INTERVAL_SECONDS = 0.38  # A shorter one costs more CPU time, and makes alarms more punctual.
MIN_SINGLE_BLOCK_EDGE_SCORE = 0.5  # Most regions of one block are noise, with a weaker contour or no class scores.
SAME_OBJECT_IOU = 0.6
MAX_AGE_CHANGE = 0.3  # fraction by which a blob's age may differ from its candidate's
MIN_DUPLICATE_OVERLAP = 0.3  # overlap coefficient
MAX_PUSHED_AREA_RATIO = 1.5  # between a reported object and the new region to which it was pushed
MAX_LUGGAGE_HEIGHT_RATIO = 0.8  # to its owner's height; the tracker ignores confirmed objects below this
IMPLAUSIBLE_CONFIDENCE = 0.1  # Below this, a candidate is classified once a second, which saves CPU time.
# Seconds.
UNCOVERING_AGES = (3.0, 1.0)  # before a removal is found, at which its owner is also looked for
SAME_EVENT_SECONDS = 8.0  # within which adjacent candidates appear, if they are parts of one object
COLLECTED_MEMORY_SECONDS = 15.0  # for which the position of a collected object raises no removal
# A removed object was part of the scene if it was in view for this fraction of the time watched, within limits.
SCENE_TIME_FRACTION, MIN_SCENE_SECONDS, MAX_SCENE_ABSORB_FRACTION = 0.3, 3.0, 0.1


@dataclass(slots=True)
class StationaryRule:
    """The candidates of one camera view."""

    started_at: float = 0.0  # the clock when this view was first seen
    updated_at: float = 0.0  # the clock at the last update
    candidates: list[Candidate] = field(default_factory=list)
    collected: list[tuple[float, Box]] = field(default_factory=list)  # clock and box of recently collected objects

    def update(self, context: RuleContext, emitter: EventEmitter) -> None:
        """Advance every candidate by `context.elapsed` seconds."""
        matches, unmatched = match_regions(self.candidates, self._find_regions(context), context.frame.timestamp)
        for region in unmatched:
            blob = region.parts[0]
            is_distinct = blob.scores and blob.outline >= MIN_SINGLE_BLOCK_EDGE_SCORE and not blob.adjacent_area
            is_eligible = is_distinct or region.area >= 2 * context.frame.block_size**2
            if is_eligible and not self._is_part_of_known(region, matches, context, emitter):
                matches |= {candidate.subject: region for candidate in self._add_candidate(region, context, emitter)}
        is_new_second = int(context.frame.clock) != int(context.frame.clock - context.elapsed)
        for candidate in sorted(self.candidates, key=lambda candidate: -candidate.area):
            matched_region = matches.get(candidate.subject)
            if not update_presence(candidate, matched_region, context):
                self._end_gone(candidate, emitter)
            elif candidate.is_pending:
                if candidate.presence is not Presence.ABSORBED:
                    update_ownership(candidate, matched_region, context)
                    update_measurements(candidate, matched_region, context)
                if matched_region and (
                    candidate.remaining or is_appearance_new(matched_region.parts[0], candidate.stationary_seconds)
                ):
                    candidate.appearance = matched_region.parts[0].appearance or candidate.appearance
                is_new = candidate.observed_seconds <= context.elapsed and matched_region
                if is_new or is_new_second or candidate.confidence >= IMPLAUSIBLE_CONFIDENCE:
                    classify_candidate(candidate, emitter.settings, context)
                if update_lifecycle(candidate, emitter.settings, context):
                    self._report(candidate, context, emitter)

    def update_absorbed(self, result: FrameResult, emitter: EventEmitter) -> None:
        """End the absorbed candidates that `result` shows to be collected. Call it for every frame."""
        if absorbed := [candidate for candidate in self.candidates if candidate.presence is Presence.ABSORBED]:
            for candidate in find_collected(absorbed, result):
                self._end_gone(candidate, emitter)

    def resume(self, is_plausible: Callable[[Candidate], bool]) -> None:
        """Confirm plausible removals after a gap, which can outlast the detector's listing of their regions.

        One that has been occluded since it became plausible is left unconfirmed, because it may be part of a person.
        """
        for candidate in self.candidates:
            if candidate.kind == "removed" and candidate.confident_seconds and is_plausible(candidate):
                candidate.lifecycle = Lifecycle.CONFIRMED
                candidate.observed_seconds += CONFIRMATION_SECONDS
                candidate.confident_seconds += CONFIRMATION_SECONDS

    def end_where(self, is_excluded: Callable[[Candidate], bool], reason: str, emitter: EventEmitter) -> None:
        """End the candidates for which `is_excluded` is true, and their events with `reason`."""
        for candidate in list(filter(is_excluded, self.candidates)):
            emitter.end_event(candidate.subject, reason)
            candidate.lifecycle = Lifecycle.ENDED
            self.candidates.remove(candidate)

    def propagate_owner(self, old_id: int, new_id: int) -> None:
        """Make track `new_id` an owner where `old_id` is one, because the two have split or merged."""
        for candidate in self.candidates:
            if old_id in candidate.owners.track_ids and candidate.owners.state is not Ownership.DEPARTED:
                add_owner(candidate, new_id)

    def select_trackable(self, blobs: list[Blob]) -> list[Blob]:
        """Return the stationary `blobs` that could be part of a track that has stopped."""
        for candidate in self.candidates:
            owners = candidate.owners
            is_short = candidate.box[3] < MAX_LUGGAGE_HEIGHT_RATIO * owners.height
            is_luggage = owners.separation and is_short and candidate.lifecycle is not Lifecycle.TENTATIVE
            if is_luggage and candidate.kind == "left":
                blobs = [blob for blob in blobs if iou(blob.box, candidate.box) < SAME_OBJECT_IOU]
        return blobs

    def _find_regions(self, context: RuleContext) -> list[Region]:
        def is_known_object(blob: Blob) -> bool:
            """An object's edge score can turn negative under new illumination, but its ghost would be younger."""
            return any(
                iou(candidate.box, blob.box) >= SAME_OBJECT_IOU
                and abs(context.frame.timestamp - candidate.appeared_at - blob.age) < MAX_AGE_CHANGE * blob.age
                for candidate in self.candidates
                if candidate.kind == "left" and candidate.lifecycle is not Lifecycle.TENTATIVE
            )

        appeared: list[Blob] = []
        disappeared = list(context.uncovered)
        for blob in context.stationary:
            (appeared if blob.outline > GHOST_EDGE_SCORE or is_known_object(blob) else disappeared).append(blob)
        ghosts, block_size = list(filter(is_ghost, disappeared)), context.frame.block_size
        return group_regions("left", appeared, block_size) + group_regions("removed", ghosts, block_size)

    def _is_part_of_known(
        self, region: Region, matches: dict[str, Region], context: RuleContext, emitter: EventEmitter
    ) -> bool:
        """Return whether `region` belongs to a confirmed candidate. Move a reported one that was pushed to it."""
        for other in self.candidates:
            if other.kind != region.kind or other.lifecycle is Lifecycle.TENTATIVE or not iou(other.box, region.box):
                continue
            is_younger = region.age < (1 - MAX_AGE_CHANGE) * (context.frame.timestamp - other.appeared_at)
            if other.presence is Presence.ABSORBED:
                if is_younger:
                    continue
            elif is_younger and other.subject in emitter.open_events and other.subject not in matches:
                is_similar = max(region.area, other.area) < MAX_PUSHED_AREA_RATIO * min(region.area, other.area)
                if is_similar and region.parts[0].adjacent_area <= MIN_CONTACT_RATIO * region.area:
                    other.box, matches[other.subject] = region.box, region
                    emitter.update_event(other.subject, region.box)
                    return True
            if intersection_over_area(region.box, other.box) >= 0.5:
                return True
        return False

    def _add_candidate(self, region: Region, context: RuleContext, emitter: EventEmitter) -> list[Candidate]:
        """Add a candidate for `region`, and return it in a list that is empty if there is no capacity."""
        peers = [other for other in self.candidates if other.kind == region.kind and other.is_pending]
        if len(peers) >= MAX_CANDIDATES:
            weakest = min(peers, key=lambda other: (other.lifecycle is Lifecycle.CONFIRMED, other.confidence))
            if weakest.lifecycle is Lifecycle.CONFIRMED:
                return []
            weakest.reason, weakest.setting = "too_many_candidates", None
            self.end_where(lambda other: other is weakest, "", emitter)
        since = context.frame.timestamp - region.age
        candidate = Candidate(region.kind, emitter.create_subject("object"), region.box, region.area, since)
        candidate.appeared_at, candidate.stationary_seconds = since, STATIONARY_AFTER_SECONDS
        # The region may be what remains of a larger one, such as a bag's and its owner's. The last match applies.
        for other in sorted(peers, key=lambda other: other.owners.separation):
            is_with_owner = other.attended and not other.owners.separation  # an earlier departure was not from `region`
            is_related = region.kind == "removed" or is_with_owner or abs(other.since - since) < SAME_EVENT_SECONDS
            if is_related and other.owners.track_ids and iou(other.box, region.box):
                candidate.owners, candidate.track = copy.deepcopy(other.owners), other.track
                candidate.unattended_seconds = other.unattended_seconds
        # Uncovered background forms a region only when the collecting person has left it, at any later time.
        for age in (region.age, *UNCOVERING_AGES) if region.kind == "removed" else (region.age,):
            if not candidate.owners.separation:
                find_owners(candidate, age, context)
        if not (candidate.owners.track_ids if region.kind == "left" else region.parts[0].adjacent_area):
            candidate.unattended_seconds = STATIONARY_AFTER_SECONDS
        if region.kind == "removed":
            watched_seconds = context.frame.clock - STATIONARY_AFTER_SECONDS - self.started_at
            required = min(SCENE_TIME_FRACTION * watched_seconds, MAX_SCENE_ABSORB_FRACTION * context.absorb_after)
            candidate.measurements["background_ratio"] = region.parts[0].background_age / max(
                required, MIN_SCENE_SECONDS
            )
        self.candidates.append(candidate)
        return [candidate]

    def _report(self, candidate: Candidate, context: RuleContext, emitter: EventEmitter) -> None:
        if self._is_duplicate(candidate, context):
            candidate.lifecycle, candidate.reason, candidate.setting = Lifecycle.SUPPRESSED, "duplicate", None
            return
        settings, frame, event_type = emitter.settings, context.frame, candidate.event_type
        if find_suppression(settings.suppressions, event_type, candidate.box, candidate.appearance, frame):
            candidate.reason, candidate.setting = "false_alarm", "suppress_for"
            return
        zone_name = get_delay(candidate, settings, context.zones, frame)[1]
        setting = find_disarming_setting(settings, event_type, zone_name, frame.timestamp + frame.clock_offset)
        if setting := "disabled" if is_disabled_by_zone(candidate, context.zones, frame) else setting:
            candidate.reason, candidate.setting = "not_armed", setting
            if candidate.kind == "removed":  # A removal during opening hours is not reported at closing time.
                candidate.lifecycle = Lifecycle.SUPPRESSED
            return
        label = candidate.event_type.partition(".")[0]
        details = {"track": candidate.track, "label": label, "confidence": round(candidate.confidence, 2)}
        if zone_name:
            details["zone"] = zone_name
        emitter.start_event(candidate.event_type, candidate.since, candidate.box, candidate.subject, **details)
        candidate.lifecycle, candidate.reason, candidate.setting = Lifecycle.REPORTED, "reported", None

    def _is_duplicate(self, candidate: Candidate, context: RuleContext) -> bool:
        """Return whether `candidate` is part of a reported object, or the position of a collected one."""
        boxes = []
        if candidate.kind == "removed":
            boxes = [box for clock, box in self.collected if context.frame.clock - clock < COLLECTED_MEMORY_SECONDS]
        for other in self.candidates:
            if other.reported and other.event_type == candidate.event_type:
                is_simultaneous = abs(other.since - candidate.since) < SAME_EVENT_SECONDS
                if is_simultaneous and box_distance(other.box, candidate.box) <= context.frame.block_size:
                    return True
                if other.presence is not Presence.ABSORBED:
                    boxes.append(other.box)
            elif other.kind == "left" != candidate.kind and other.lifecycle is not Lifecycle.TENTATIVE:
                boxes.append(other.box)
        return any(overlap_coefficient(box, candidate.box) >= MIN_DUPLICATE_OVERLAP for box in boxes)

    def _end_gone(self, candidate: Candidate, emitter: EventEmitter) -> None:
        if candidate.kind == "left" and candidate.lifecycle is not Lifecycle.TENTATIVE:
            self.collected = [*self.collected[1 - MAX_CANDIDATES :], (emitter.context.clock, candidate.box)]
        reason = "collected" if candidate.event_type == "object.abandoned" else "moved"
        self.end_where(lambda other: other is candidate, reason, emitter)
