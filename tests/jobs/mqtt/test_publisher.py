import json

import jinja2
import pytest
from cloudevents.core.formats.json import JSONFormat

from sammi.errors import ConfigError
from sammi_services.jobs.mqtt.publisher import MqttSettings
from testkit.api_server import make_event
from testkit.jobs_service import run_jobs_service
from testkit.mosquitto import Mosquitto
from testkit.polling import wait_until
from testkit.workers import GATE

ZONE = {"name": "door #1/a", "polygon": [[0, 0], [1, 0], [1, 1]]}


@pytest.fixture
def broker(tmp_path, monkeypatch):
    broker = Mosquitto(tmp_path)
    monkeypatch.setenv("SAMMI_MQTT_URL", broker.url)
    return broker


def parse_events(messages):
    return [json.loads(text) for topic, text in messages if topic.startswith("sammi/events/")]


def get_status(api_server):
    return api_server.viewer.get("/v1/jobs").json()["mqtt"] or {}


def test_discovery_and_state_messages_follow_camera_lifecycle(api_server, broker):
    api_server.add_camera("lobby", name="Main lobby", zones=[ZONE], lines=[GATE], disabled=["camera.moved"])
    api_server.publish(make_event(type="object.abandoned"))  # open since before MQTT was set up
    with broker, broker.subscribe_to_all() as messages:
        with run_jobs_service(api_server, "mqtt"):
            wait_until(lambda: ("sammi/status", "online") in messages)
            configs = [json.loads(text) for topic, text in messages if topic.startswith("homeassistant/")]
            entities = {config["name"]: config for config in configs}
            assert set(entities) == {
                *("Motion", "Abandoned object", "Removed object", "Offline", "Tampered", "Frozen", "Resized"),
                *("Line crossed", "door #1/a occupied"),
            }
            assert len({config["unique_id"] for config in configs}) == len(configs)
            assert {config["device"]["name"] for config in configs} == {"Main lobby"}

            def get_payloads(name):
                return [text for topic, text in messages if topic == entities[name]["state_topic"]]

            occupancy_events = [
                make_event("lobby", "zone.occupied", phase, "s", zone=ZONE["name"]) for phase in ("start", "end")
            ]
            events = api_server.publish(*occupancy_events, make_event(type="line.crossed"))
            wait_until(lambda: parse_events(messages) == events)
            assert (get_payloads("door #1/a occupied"), get_payloads("Abandoned object")) == (
                ["OFF", "ON", "OFF"],
                ["ON"],
            )
            templates = jinja2.Environment()
            templates.filters["to_json"] = json.dumps
            template = templates.from_string(entities["Line crossed"]["value_template"])
            rendered = json.loads(template.render(value_json=json.loads(get_payloads("Line crossed")[0])))
            assert (rendered["event_type"], rendered["line"]) == ("left", "gate")
        wait_until(lambda: messages[-1] == ("sammi/status", "offline"))
        assert get_status(api_server)["state"] == "stopped"

        api_server.admin.delete("/v1/cameras/lobby")
        with run_jobs_service(api_server, "mqtt"):
            wait_until(lambda: messages[-1] == ("sammi/status", "online"))
            assert {topic for topic, text in dict(messages).items() if text and "/events/" not in topic} == {
                "sammi/status"
            }


def test_backlog_is_published_once_by_two_replicas_after_broker_outage(api_server, broker, monkeypatch):
    monkeypatch.setenv("SAMMI_MQTT_TAGS", "Public, other")
    monkeypatch.setenv("SAMMI_MQTT_TYPES", "sammi.motion")
    api_server.add_camera("lobby", tags=["public"])
    api_server.add_camera("vault")
    with run_jobs_service(api_server, "mqtt"):
        assert "cannot connect" in wait_until(lambda: get_status(api_server).get("last_error"))
        expected = [
            api_server.publish(make_event("vault"), make_event(type="line.crossed"), make_event())[2]
            for _ in range(120)
        ]
    with (
        broker,
        broker.subscribe_to_all() as messages,
        run_jobs_service(api_server, "mqtt"),
        run_jobs_service(api_server, "mqtt"),
    ):
        wait_until(lambda: get_status(api_server)["delivered"] == len(expected))
        expected += api_server.publish(make_event())
        wait_until(lambda: parse_events(messages) == expected)
        assert get_status(api_server)["state"] == "ok"
        assert not any("vault" in topic for topic, _ in messages)


def test_retained_messages_republished_after_broker_restart(api_server, broker):
    api_server.add_camera("lobby")
    with run_jobs_service(api_server, "mqtt"):
        for _ in range(2):
            with broker, broker.subscribe_to_all() as messages:
                wait_until(lambda: {("sammi/status", "online"), ("sammi/state/lobby/motion", "OFF")} <= set(messages))


def test_wrong_password_error_omits_the_password(api_server, broker, monkeypatch):
    monkeypatch.setenv("SAMMI_MQTT_URL", broker.url.replace("word", "wrong"))
    with broker, run_jobs_service(api_server, "mqtt"):
        error = wait_until(lambda: get_status(api_server).get("last_error"))
    assert error == "the broker refused the connection: Not authorized"


def test_event_message_is_a_structured_cloudevent(api_server, broker):
    with broker, broker.subscribe_to_all(lambda message: message) as messages, run_jobs_service(api_server, "mqtt"):
        wait_until(lambda: messages)
        [expected] = api_server.publish(make_event())
        [message] = wait_until(lambda: [message for message in messages if "/events/" in message.topic])
    assert getattr(message.properties, "ContentType", None) == "application/cloudevents+json"
    assert JSONFormat().read(None, message.payload).get_data() == expected["data"]


def test_refused_message_is_reported_and_not_counted_as_delivered(api_server, broker, tmp_path):
    (tmp_path / "acl").write_text("user sammi\ntopic readwrite sammi/status\n")
    broker.config.write_text(f"{broker.config.read_text()}acl_file {tmp_path / 'acl'}\n")
    with broker, broker.subscribe_to_all() as messages, run_jobs_service(api_server, "mqtt"):
        wait_until(lambda: messages)
        api_server.publish(make_event())
        error = wait_until(lambda: get_status(api_server)["last_error"])
    assert error == "the broker refused a message on sammi/events/lobby/motion: Not authorized"
    assert get_status(api_server)["delivered"] == 0


@pytest.mark.parametrize(("name", "value"), [("URL", "tcp://me:hunter2@broker"), ("PREFIX", "a/#"), ("TYPES", "bag")])
def test_invalid_setting_error_names_the_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"SAMMI_MQTT_{name}", value)
    with pytest.raises(ConfigError, match=f"SAMMI_MQTT_{name}") as error_info:
        MqttSettings.from_environment()
    assert "hunter2" not in str(error_info.value)


def test_review_is_published_when_enabled_and_changes_no_state(api_server, broker, monkeypatch):
    monkeypatch.setenv("SAMMI_MQTT_REVIEWS", "true")
    api_server.add_camera("lobby")
    [alarm] = api_server.publish(make_event(type="object.abandoned"))
    with broker, broker.subscribe_to_all() as messages, run_jobs_service(api_server, "mqtt"):
        wait_until(lambda: ("sammi/status", "online") in messages)
        review = api_server.admin.put(f"/v1/events/{alarm['id']}/review", json={"verdict": "false_alarm"}).json()
        text = wait_until(lambda: dict(messages).get("sammi/events/lobby/review"))
        assert JSONFormat().read(None, text).get_data()["review"] == review
        assert dict(messages)["sammi/state/lobby/object.abandoned"] == "ON"
