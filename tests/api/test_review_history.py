import json

from sammi_services.store.feed.append import REVIEWS
from testkit.api_server import make_event


def read_history(api_server, path):
    return [
        (entry["action"], entry["by"], entry["note"]) for entry in api_server.viewer.get(path).json()["review_history"]
    ]


def test_later_reviews_and_withdrawal_keep_earlier_entries(api_server):
    [alarm] = api_server.publish(make_event(type="object.abandoned"))
    path = f"/v1/events/{alarm['id']}"
    api_server.viewer.put(f"{path}/review", json={"verdict": "acknowledged", "note": "sent\nAli"})
    api_server.admin.put(f"{path}/review", json={"verdict": "acknowledged"})
    assert api_server.viewer.get(path).json()["review"]["by"] == "admin"
    for _ in range(2):
        api_server.admin.delete(f"{path}/review").raise_for_status()
    assert api_server.viewer.get(path).json()["review"] is None
    expected = [("acknowledged", "viewer", "sent\nAli"), ("acknowledged", "admin", ""), ("withdrawn", "admin", "")]
    assert read_history(api_server, path) == expected


def test_review_stored_without_history_becomes_its_first_entry(api_server):
    [alarm] = api_server.publish(make_event(type="object.abandoned", subject="bag"))
    path, subject_fields = f"/v1/events/{alarm['id']}", {"camera": "lobby", "type": alarm["type"], "subject": "bag"}
    record = {
        "version": 1,
        "verdict": "false_alarm",
        "note": "a bucket",
        "by": "desk",
        "at": alarm["time"],
        **subject_fields,
    }
    api_server.redis.client.hset(REVIEWS, " ".join(subject_fields.values()), json.dumps(record))
    assert read_history(api_server, path) == [("false_alarm", "desk", "a bucket")]
    api_server.viewer.put(f"{path}/review", json={"verdict": "acknowledged"})
    assert read_history(api_server, path) == [("false_alarm", "desk", "a bucket"), ("acknowledged", "viewer", "")]
