"""Keeps a camera's suppressions consistent with the reviews of its alarms."""

import time
from typing import Any

from fastapi import HTTPException

from sammi.config.suppression import Suppression
from sammi.event_types import TYPE_PREFIX
from sammi_services.store.cameras import StaleEditError, get_camera
from sammi_services.store.connection import Store
from sammi_services.store.explanations import read_explanations
from sammi_services.store.feed.append import parse_event_time
from sammi_services.store.suppressions import replace_suppression


async def remember_false_alarm(store: Store, event: dict[str, Any], author: str) -> None:
    """Add a suppression for the CloudEvent `event`, if its object's appearance is known and the camera allows it."""
    camera_id, subject, now = event["data"]["camera"], event["subject"], time.time()
    camera, record = await get_camera(store, camera_id), await read_explanations(store, camera_id, subject)
    if not (camera and camera.config.suppress_for and record and record.appearance):
        return
    if parse_event_time(event) < camera.created_at_ms:  # it is from a deleted camera with the same ID
        return
    x, y, width, height = next(entry["box"] for entry in record.explanations if entry.get("subject") == subject)
    suppression = Suppression(
        id=subject,
        event_id=event["id"],
        event_type=event["type"].removeprefix(TYPE_PREFIX),
        region=(x / record.width, y / record.height, width / record.width, height / record.height),
        appearance=record.appearance.hex(),
        created_by=author,
        created_at=now,
        expires_at=now + camera.config.suppress_for,
    )
    await set_suppression(store, camera_id, subject, suppression)


async def set_suppression(store: Store, camera_id: str, subject: str, suppression: Suppression | None) -> bool:
    """Replace or delete the suppression of `subject`, and return whether it had one. Raises HTTPException with 409."""
    try:
        return await replace_suppression(store, camera_id, subject, suppression)
    except StaleEditError as error:
        raise HTTPException(409, str(error)) from None
