"""Records that a later release has stored are reported, and never misread."""

import json

import pytest

from sammi.config.camera import CameraConfig
from sammi.errors import NewerFormatError
from sammi_services.store import keys
from sammi_services.store.camera_list import CameraList
from sammi_services.store.cameras import put_camera
from sammi_services.store.feed.alarms import read_review_history
from sammi_services.store.feed.webhooks import read_failures
from sammi_services.store.gaps import read_gaps
from sammi_services.store.tags import TagIndex
from sammi_services.store.tokens import list_tokens
from testkit.api_server import make_event

pytestmark = pytest.mark.anyio

CASES = {
    "token": (("HSET", keys.build_site_key("tokens"), "digest"), list_tokens),
    "tag list": (("HSET", keys.build_site_key("tags"), "lobby"), lambda store: TagIndex(CameraList(store)).get_tags()),
    "gap": (("LPUSH", keys.get_gaps_key("lobby")), lambda store: read_gaps(store, "lobby")),
    "review": (
        ("HSET", keys.build_feed_key("reviews"), "lobby sammi.motion subject"),
        lambda store: read_review_history(store, make_event("lobby", subject="subject")),
    ),
    "failed event": (
        ("HSET", keys.build_feed_key("subscription:wh_1:failures"), "1-0"),
        lambda store: read_failures(store, "wh_1"),
    ),
}


@pytest.mark.parametrize("record_name", CASES)
async def test_record_with_newer_format_raises_error_that_names_it(store, record_name):
    write_command, read_records = CASES[record_name]
    await put_camera(store, CameraConfig(id="lobby"))
    await store.durable.call(*write_command, json.dumps({"version": 99}))
    with pytest.raises(NewerFormatError, match=f"the {record_name} has format 99"):
        await read_records(store)
