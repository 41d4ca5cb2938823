"""Checks the API's responses against its OpenAPI document and JSON Schemas."""

import os
from unittest import SkipTest

import jsonschema
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from sammi.errors import SourceError
from sammi.event_types import EVENT_TYPES
from sammi_services.api.routes import camera_tests, onvif, tuning
from testkit.api_server import make_event
from testkit.service_stack import ADMIN_TOKEN, make_bearer_headers

EXAMPLE_COUNT = int(os.environ.get("FUZZ_EXAMPLES", 3))  # valid requests per route, and as many invalid ones
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


def test_generated_requests_get_documented_responses(api_server, monkeypatch):
    # A generated address must never be contacted, and no probe sent. Ingest and jobs are not running.
    def raise_source_error(*_, **__):
        raise SourceError("connection disabled by the test")

    monkeypatch.setattr(camera_tests, "sample_camera", raise_source_error)
    monkeypatch.setattr(onvif, "_run_in_thread", raise_source_error)
    monkeypatch.setattr(tuning, "LIVE_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(api_server.app.state.context.worker, "is_leaving", True)  # so that streams end
    schema = schemathesis.openapi.from_url(
        f"{api_server.url}/v1/openapi.json", headers=make_bearer_headers(ADMIN_TOKEN), timeout=60
    )
    [alarm] = api_server.publish(make_event(type="object.abandoned"))
    for operation in (result.ok() for result in schema.get_all_operations()):
        api_server.admin.post("/v1/cameras", json={"id": "lobby"})
        webhook = api_server.admin.post("/v1/webhooks", json={"url": "http://127.0.0.1:9/"}).json().get("id", "x")
        existing_ids = {"camera": "lobby", "event": alarm["id"], "webhook": webhook}
        for mode in GenerationMode:
            fuzz_operation(operation, mode, existing_ids)
        api_server.admin.delete(f"/v1/webhooks/{webhook}")


def fuzz_operation(operation, mode, existing_ids):
    @settings(max_examples=EXAMPLE_COUNT, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(operation.as_strategy(generation_mode=mode), st.integers(0, 4))
    def check_case(case, id_choice):
        if id_choice != 4:  # use existing IDs in most requests, which would otherwise return 404
            case.path_parameters = {
                name: existing_ids.get(name, value) for name, value in (case.path_parameters or {}).items()
            }
        case.call_and_validate(
            headers=make_bearer_headers(ADMIN_TOKEN), checks=CHECKS, timeout=60, allow_redirects=False
        )

    try:
        check_case()
    except Unsatisfiable, SkipTest:  # a route with no input has no invalid one
        assert mode is GenerationMode.NEGATIVE


def test_event_schema_lists_every_type_and_rejects_invalid_event(api_server):
    schema = api_server.viewer.get("/v1/schemas/event.json").json()
    assert schema["properties"]["type"]["examples"] == [f"sammi.{name}" for name in EVENT_TYPES]
    crossing = make_event(type="line.crossed")
    jsonschema.validate(crossing, schema)
    del crossing["data"]["direction"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(crossing, schema)


def test_camera_response_validates_against_settings_schema(api_server):
    camera = api_server.add_camera("lobby", lines=[{"name": "gate", "from": [0, 0], "to": [1, 1]}], schedules=[{}])
    schema = api_server.viewer.get("/v1/schemas/camera.json").json()
    assert camera.keys() - schema["properties"].keys() == {"revision", "created_at", "has_push_token", "status"}
    jsonschema.validate({name: camera[name] for name in schema["properties"]}, schema)
