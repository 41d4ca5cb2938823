"""Shapes, actors and API queries for tests of the analytics."""

import csv
import io

from sammi.timestamps import format_timestamp
from testkit.result_builders import make_pedestrian

GATE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}
DOOR = {"name": "door", "polygon": [[0.6, 0.5], [1, 0.5], [1, 1], [0.6, 1]]}
SHAPES = {"lines": [GATE], "zones": [DOOR]}


def make_visitor(start, stop_seconds, y=400):
    """Return a pedestrian who crosses GATE after 2 s, is in DOOR for about `stop_seconds` + 2 s, and crosses back."""
    arrival = start + 3.6
    departure = arrival + stop_seconds
    return make_pedestrian((start, 120, y), (arrival, 484, y), (departure, 484, y), (departure + 3.6, 120, y))


def query_analytics(api_server, harness, route, seconds=180, **query):
    """Return the response of /v1/analytics/`route` for the first `seconds` of the camera of `harness`."""
    since, until = format_timestamp(harness.epoch), format_timestamp(harness.epoch + seconds)
    params = {"camera": harness.camera_id, "since": since, "until": until} | query
    return api_server.viewer.get(f"/v1/analytics/{route}", params=params).raise_for_status()


def get_column(response, field, series_index=0):
    """Return `field` of each point of one series in a JSON `response`."""
    return [point[field] for point in response.json()["series"][series_index]["points"]]


def parse_csv(response):
    """Return the rows of a CSV `response` as dicts."""
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))
