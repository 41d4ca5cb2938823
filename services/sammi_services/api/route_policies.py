"""The scope rule and the audit action of each authenticated route.

A route that is not listed is refused to callers that have `tags`, and is audited if it writes.
"""

from enum import Enum, auto
from typing import NamedTuple

from fastapi import Request


class ScopeRule(Enum):
    """How a route applies to a caller that is limited to some tags."""

    NO_CAMERA = auto()  # allowed, since it involves no camera's data
    RESOURCE = auto()  # the `camera`, `event`, `webhook` or `channel` in its path must be in scope
    CAMERA_QUERY = auto()  # each `camera` in its query must be in scope; if that is optional, also as FILTERED
    FILTERED = auto()  # the route applies the caller's `CameraScope` to its results and its body
    SITE = auto()  # refused, since it concerns the whole deployment


class Policy(NamedTuple):
    scope_rule: ScopeRule
    audit_action: str | None = None  # by default a write is recorded under its route key, and a read is not recorded


NO_CAMERA, RESOURCE, CAMERA_QUERY, FILTERED, SITE = ScopeRule

EVIDENCE_VIEWED = "evidence.viewed"
EVIDENCE_ERASED = "evidence.erased"
UNAUDITED = ""  # the route stores nothing
AUDITED_BY_STORE = ""  # each change is recorded where it is written, since the commands make such changes too

POLICIES = {
    "GET /v1/cameras": Policy(FILTERED),
    "GET /v1/camera-updates": Policy(FILTERED),
    "POST /v1/cameras": Policy(FILTERED, AUDITED_BY_STORE),
    "GET /v1/cameras.csv": Policy(FILTERED, "camera.exported"),
    "POST /v1/camera-imports": Policy(FILTERED, AUDITED_BY_STORE),
    "POST /v1/camera-tests": Policy(FILTERED, UNAUDITED),
    "GET /v1/config": Policy(FILTERED, "camera.exported"),
    "POST /v1/config": Policy(SITE, AUDITED_BY_STORE),
    "POST /v1/onvif/discoveries": Policy(SITE, UNAUDITED),
    "POST /v1/onvif/inspections": Policy(NO_CAMERA, UNAUDITED),
    "GET /v1/cameras/{camera}": Policy(RESOURCE),
    "PUT /v1/cameras/{camera}": Policy(RESOURCE, AUDITED_BY_STORE),
    "PATCH /v1/cameras/{camera}": Policy(RESOURCE, AUDITED_BY_STORE),
    "DELETE /v1/cameras/{camera}": Policy(RESOURCE, AUDITED_BY_STORE),
    "PUT /v1/cameras/{camera}/snooze": Policy(RESOURCE, AUDITED_BY_STORE),
    "DELETE /v1/cameras/{camera}/snooze": Policy(RESOURCE, AUDITED_BY_STORE),
    "POST /v1/cameras/{camera}/push-token": Policy(RESOURCE, "token.created"),
    "DELETE /v1/cameras/{camera}/push-token": Policy(RESOURCE, "token.deleted"),
    "GET /v1/cameras/{camera}/history": Policy(RESOURCE),
    "POST /v1/cameras/{camera}/history/{revision}/undo": Policy(RESOURCE, AUDITED_BY_STORE),
    "GET /v1/cameras/{camera}/explanations": Policy(RESOURCE),
    "POST /v1/cameras/{camera}/trials": Policy(RESOURCE, UNAUDITED),
    "GET /v1/cameras/{camera}/suppressions": Policy(RESOURCE),
    "DELETE /v1/cameras/{camera}/suppressions/{suppression}": Policy(RESOURCE, "alarm.suppression_deleted"),
    "GET /v1/cameras/{camera}/false-alarm-rate": Policy(RESOURCE),
    "GET /v1/cameras/{camera}/gaps": Policy(RESOURCE),
    "GET /v1/cameras/{camera}/live": Policy(RESOURCE),
    "GET /v1/cameras/{camera}/picture": Policy(RESOURCE),
    "GET /v1/cameras/{camera}/view": Policy(RESOURCE),
    "GET /v1/cameras/{camera}/ages": Policy(RESOURCE),
    "GET /v1/cameras/{camera}/background": Policy(RESOURCE),
    "GET /v1/evidence": Policy(SITE),
    "GET /v1/cameras/{camera}/evidence": Policy(RESOURCE),
    "GET /v1/cameras/{camera}/evidence/{subject}": Policy(RESOURCE),
    "DELETE /v1/cameras/{camera}/evidence/{subject}": Policy(RESOURCE, EVIDENCE_ERASED),
    "GET /v1/cameras/{camera}/evidence/{subject}/story": Policy(RESOURCE, EVIDENCE_VIEWED),
    "GET /v1/cameras/{camera}/evidence/{subject}/{name}": Policy(RESOURCE, EVIDENCE_VIEWED),
    "GET /v1/cameras/{camera}/holds": Policy(RESOURCE),
    "PUT /v1/cameras/{camera}/evidence/{subject}/hold": Policy(RESOURCE, "evidence.held"),
    "DELETE /v1/cameras/{camera}/evidence/{subject}/hold": Policy(RESOURCE, "evidence.hold_released"),
    "GET /v1/cameras/{camera}/evidence/{subject}/hold/export": Policy(RESOURCE, "evidence.exported"),
    "POST /v1/cameras/{camera}/erasures": Policy(RESOURCE, EVIDENCE_ERASED),
    "GET /v1/events": Policy(FILTERED),
    "GET /v1/events/stream": Policy(FILTERED),
    "GET /v1/alarms": Policy(FILTERED),
    "GET /v1/alarms/queue": Policy(FILTERED),
    "GET /v1/events/{event}": Policy(RESOURCE),
    "GET /v1/events/{event}/explanations": Policy(RESOURCE),
    "GET /v1/events/{event}/export": Policy(RESOURCE, "evidence.exported"),
    "PUT /v1/events/{event}/review": Policy(RESOURCE, "alarm.reviewed"),
    "DELETE /v1/events/{event}/review": Policy(RESOURCE, "alarm.review_withdrawn"),
    "POST /v1/events/{event}/dismiss": Policy(RESOURCE, "alarm.dismissed"),
    "GET /v1/analytics/lines": Policy(CAMERA_QUERY),
    "GET /v1/analytics/zones": Policy(CAMERA_QUERY),
    "GET /v1/analytics/activity": Policy(CAMERA_QUERY),
    "GET /v1/analytics/heatmap": Policy(CAMERA_QUERY),
    "GET /v1/analytics/tracks": Policy(CAMERA_QUERY),
    "GET /v1/webhooks": Policy(FILTERED),
    "POST /v1/webhooks": Policy(FILTERED, "webhook.created"),
    "GET /v1/webhooks/{webhook}": Policy(RESOURCE),
    "PATCH /v1/webhooks/{webhook}": Policy(RESOURCE, "webhook.changed"),
    "DELETE /v1/webhooks/{webhook}": Policy(RESOURCE, "webhook.deleted"),
    "POST /v1/webhooks/{webhook}/secret": Policy(RESOURCE, "webhook.secret_rotated"),
    "POST /v1/webhooks/{webhook}/test": Policy(RESOURCE, "webhook.tested"),
    "GET /v1/webhooks/{webhook}/failures": Policy(RESOURCE),
    "DELETE /v1/webhooks/{webhook}/failures": Policy(RESOURCE, "webhook.failures_discarded"),
    "POST /v1/webhooks/{webhook}/replay": Policy(RESOURCE, "webhook.replayed"),
    "GET /v1/notifications": Policy(FILTERED),
    "POST /v1/notifications": Policy(FILTERED, "notification.created"),
    "GET /v1/notifications/{channel}": Policy(RESOURCE),
    "PATCH /v1/notifications/{channel}": Policy(RESOURCE, "notification.changed"),
    "DELETE /v1/notifications/{channel}": Policy(RESOURCE, "notification.deleted"),
    "POST /v1/notifications/{channel}/test": Policy(RESOURCE, "notification.tested"),
    "GET /v1/tokens": Policy(FILTERED),
    "POST /v1/tokens": Policy(FILTERED, "token.created"),
    "DELETE /v1/tokens/{name}": Policy(FILTERED, "token.deleted"),
    "GET /v1/sso-sessions": Policy(FILTERED),
    "DELETE /v1/sso-sessions": Policy(FILTERED, "session.revoked"),
    "GET /v1/audit": Policy(FILTERED),
    "GET /v1/session": Policy(NO_CAMERA),
    "POST /v1/session": Policy(NO_CAMERA, "session.opened"),
    "DELETE /v1/session": Policy(NO_CAMERA, "session.closed"),
    "GET /v1/scaling": Policy(SITE),
    "GET /v1/workers": Policy(SITE),
    "GET /v1/jobs": Policy(SITE),
    "GET /v1/event-types": Policy(NO_CAMERA),
    "GET /v1/legends": Policy(NO_CAMERA),
    "GET /v1/schemas/{name}.json": Policy(NO_CAMERA),
    "GET /v1/openapi.json": Policy(NO_CAMERA),
}


def get_route_key(request: Request) -> str:
    """Return the method and the path template of the request's route."""
    return f"{request.method} {request.scope['route'].path}"


def get_policy(request: Request) -> Policy:
    """Return the policy of the request's route, which is SITE if it is not listed."""
    return POLICIES.get(get_route_key(request), Policy(SITE))
