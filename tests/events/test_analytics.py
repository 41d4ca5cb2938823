"""Analytics from scripted results to the API's responses."""

import io
import time
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image

from sammi.result import ViewStatus
from sammi.timestamps import format_timestamp
from sammi_services.store import keys
from sammi_services.store.analytics.expiry import get_schedule_key
from testkit.analytics import DOOR, GATE, SHAPES, get_column, make_visitor, parse_csv, query_analytics
from testkit.processor_harness import ProcessorHarness


def test_crossings_are_counted_by_direction_even_without_events(api_server):
    harness = ProcessorHarness(api_server, lines=[GATE | {"direction": "left"}])
    harness.process_scene([make_visitor(5, 1), make_visitor(30, 1), make_visitor(56, 1)], 90)
    response = query_analytics(api_server, harness, "lines", interval="1m")
    assert (get_column(response, "left"), get_column(response, "right")) == ([3, 0, 0], [2, 1, 0])
    assert get_column(response, "observed") == [60, 29.8, 0]
    assert len(harness.get_start_events("line.crossed")) == 3
    assert get_column(query_analytics(api_server, harness, "lines"), "left") == [3]
    assert get_column(query_analytics(api_server, harness, "activity"), "tracks") == [3]


def test_zone_series_has_occupancy_and_dwell(api_server):
    harness = ProcessorHarness(api_server, **SHAPES)
    harness.process_scene([make_visitor(2, 18), make_visitor(10, 4, y=270)], 121)
    first, second, third = query_analytics(api_server, harness, "zones", interval="1m").json()["series"][0]["points"]
    assert (first["visits"], first["max_occupancy"]) == (2, 2)
    assert (first["mean_dwell"], first["max_dwell"]) == pytest.approx((13, 20), abs=0.5)
    assert first["occupied"] == pytest.approx(20, abs=0.7)
    assert first["mean_occupancy"] == pytest.approx(26 / 60, abs=0.02)
    assert (second["observed"], second["mean_occupancy"], second["mean_dwell"]) == (60, 0, None)
    [hour] = query_analytics(api_server, harness, "zones").json()["series"][0]["points"]
    assert (hour["max_dwell"], hour["max_occupancy"], hour["observed"]) == (first["max_dwell"], 2, 120.8)
    assert get_column(query_analytics(api_server, harness, "zones", 240, interval="1m"), "mean_occupancy")[2:] == [
        0,
        None,
    ]
    assert third["observed"] == 0.8


def test_outages_gaps_and_obstruction_are_excluded_from_observed_time(api_server):
    harness = ProcessorHarness(api_server, fps=1, **SHAPES)
    harness.process_scene([], 31)
    harness.interrupt(120, "offline")
    harness.process_scene([], 131)
    harness.interrupt(133)
    harness.process_scene([], 154, view=lambda time: ViewStatus("covered" if 140 < time <= 150 else None))
    harness.now = 175  # frames are missing, without a gap entry
    harness.process_scene([], 178)
    for route in ("lines", "zones", "activity"):
        assert get_column(query_analytics(api_server, harness, route, interval="1m"), "observed") == [
            30,
            0,
            10 + 7 + 3 + 2,
        ]


def test_deleted_line_retains_history_and_stops_accumulating_observed_time(api_server):
    harness, actors = (
        ProcessorHarness(api_server, lines=[GATE]),
        [make_visitor(5, 1), make_visitor(65, 1), make_visitor(125, 1)],
    )
    harness.process_scene(actors, 60.2)
    harness.configure(lines=[{"name": "new", "from": [0.45, 0], "to": [0.45, 1]}])
    harness.process_scene(actors, 120.2)
    harness.configure(lines=[GATE])
    harness.process_scene(actors, 150.2)
    response = query_analytics(api_server, harness, "lines", interval="1m")
    assert [series["line"] for series in response.json()["series"]] == ["gate", "new"]
    assert [get_column(response, "left", series) for series in (0, 1)] == [[1, 0, 1], [0, 1, 0]]
    assert get_column(response, "observed", 0) + get_column(response, "observed", 1) == pytest.approx(
        [60, 0, 30, 0, 60, 0], abs=0.3
    )
    assert len(query_analytics(api_server, harness, "lines", line="new").json()["series"]) == 1


def query_all_routes(api_server, camera):
    responses = [query_analytics(api_server, camera, route, interval="1m") for route in ("lines", "zones", "activity")]
    responses += [
        query_analytics(api_server, camera, "heatmap", format="json"),
        query_analytics(api_server, camera, "tracks"),
    ]
    return [response.text.replace(camera.camera_id, "") for response in responses]


def test_analytics_after_failovers_equal_reference(api_server):
    actors, rng = [make_visitor(40, 12), make_visitor(47, 2, y=270), make_visitor(70, 3)], np.random.default_rng(7)
    reference = ProcessorHarness(api_server, "reference", **SHAPES)
    interrupted = ProcessorHarness(api_server, "interrupted", reference.epoch, **SHAPES)
    reference.now = interrupted.now = 38
    reference.process_scene(actors, 90)
    for second in range(39, 91):
        interrupted.process_scene(actors, second, commit=False)
        if rng.random() < 0.4:
            interrupted.commit()
        if rng.random() < 0.4:
            interrupted.restore_from_checkpoint()
    interrupted.commit()
    assert sum(get_column(query_analytics(api_server, reference, "zones"), "visits")) == 3
    assert query_all_routes(api_server, interrupted) == query_all_routes(api_server, reference)


def test_counts_survive_deletion_of_outbox_checkpoint_and_camera(api_server):
    harness = ProcessorHarness(api_server, **SHAPES)
    harness.process_scene([make_visitor(1, 2)], 20)
    heatmap_max = query_analytics(api_server, harness, "heatmap", format="json").json()["max"]
    api_server.redis.client.delete(keys.get_outbox_key("yard"), keys.get_checkpoint_key("yard", "events"))
    harness.entries.clear()
    harness.restore_from_checkpoint()
    harness.process_scene([make_visitor(21, 2)], 40)
    api_server.admin.delete("/v1/cameras/yard").raise_for_status()
    assert get_column(query_analytics(api_server, harness, "lines"), "left") == [2]
    assert query_analytics(api_server, harness, "heatmap", format="json").json()["max"] == 2 * heatmap_max
    assert api_server.viewer.get("/v1/analytics/lines").json()["series"] == []
    expiry_times = dict(api_server.redis.client.zrange(get_schedule_key("yard"), 0, -1, withscores=True))
    assert len(expiry_times) == api_server.redis.client.exists(*expiry_times) == 10
    assert all(7 * 86400 - 7200 < at / 1000 - time.time() <= 416 * 86400 for at in expiry_times.values())


def test_local_days_split_at_local_midnight(api_server):
    # Nepal's midnight is 18:15 UTC, and India's 18:30.
    harness = ProcessorHarness(api_server, epoch=(time.time() // 86400 - 100) * 86400 + 18.25 * 3600 - 30, **SHAPES)
    harness.process_scene([make_visitor(5, 1), make_visitor(40, 1)], 60)
    nepal = query_analytics(api_server, harness, "lines", interval="1d", timezone="Asia/Kathmandu")
    assert (get_column(nepal, "left"), get_column(nepal, "observed")) == ([1, 1], [30, 29.8])
    assert get_column(nepal, "start")[1].endswith("T00:00:00+05:45")
    assert get_column(
        query_analytics(api_server, harness, "lines", interval="1d", timezone="Asia/Kolkata"), "left"
    ) == [2]
    day = datetime.fromtimestamp(harness.epoch, UTC).date().isoformat()
    by_date = query_analytics(
        api_server, harness, "lines", since=day, until=f"{day}T23:59", interval="1d", timezone="Asia/Kathmandu"
    )
    assert get_column(by_date, "left") == [1]
    year = query_analytics(
        api_server,
        harness,
        "lines",
        since=format_timestamp(time.time() - 365 * 86400),
        until=format_timestamp(time.time()),
    )
    assert (len(get_column(year, "left")), sum(get_column(year, "left"))) == (365 * 24 + 1, 2)
    old_heatmap = query_analytics(api_server, harness, "heatmap", format="json").json()
    assert (old_heatmap["since"], old_heatmap["observed"], old_heatmap["max"] > 0) == (f"{day}T00:00:00Z", 59.8, True)


def test_heatmap_accumulates_dwell_by_position_and_time(api_server):
    harness = ProcessorHarness(api_server, epoch=(time.time() // 86400 - 1) * 86400 - 30, frames=True)
    harness.process_scene([make_visitor(2, 10), make_visitor(35, 4, y=200)], 60)
    before, after = (
        np.array(query_analytics(api_server, harness, "heatmap", format="json", **time_range).json()["seconds"])
        for time_range in ({"seconds": 30}, {"since": format_timestamp(harness.epoch + 30)})
    )
    assert (before[39, 48], before.max()) == pytest.approx((10, 10), abs=1)
    assert (after[19, 48], after.max()) == pytest.approx((4, 4), abs=1)
    assert not before[:36].any()
    assert not after[21:].any()
    days = query_analytics(
        api_server, harness, "heatmap", 2 * 86400, format="json", since=format_timestamp(harness.epoch - 2 * 86400)
    ).json()
    assert np.array_equal(days["seconds"], before + after)
    assert float(parse_csv(query_analytics(api_server, harness, "heatmap", format="csv"))[39]["48"]) == before[39, 48]

    layer = Image.open(io.BytesIO(query_analytics(api_server, harness, "heatmap").content)).convert("RGBA")
    assert (layer.size, layer.getpixel((600, 50))[3]) == ((640, 480), 0)
    composite = Image.open(io.BytesIO(query_analytics(api_server, harness, "heatmap", over="picture").content))
    red, green, _, alpha = composite.getpixel((484, 388))
    assert (red > green + 100, alpha, composite.getpixel((600, 50))) == (True, 255, (236, 236, 236, 255))


def test_finished_tracks_are_paged_exported_and_bounded(api_server, configure):
    configure(tracks_per_camera=3)
    harness = ProcessorHarness(api_server)
    harness.process_scene([make_visitor(1 + 15 * number, 0.5) for number in range(4)], 65)
    first = query_analytics(api_server, harness, "tracks", limit=2).json()
    second = query_analytics(api_server, harness, "tracks", limit=2, cursor=first["next"]).json()
    tracks = first["tracks"] + second["tracks"]
    assert ([track["track"] for track in tracks], second["next"]) == ([2, 3, 4], None)
    assert {track["label"] for track in tracks} == {"person"}
    assert tracks[0]["duration"] == pytest.approx(7.7, abs=0.3)
    assert tracks[0]["until"] <= first["oldest"] < tracks[1]["since"]
    assert max(point["x"] for point in tracks[0]["trail"]) == pytest.approx(484, abs=30)
    rows = parse_csv(query_analytics(api_server, harness, "tracks", format="csv", limit=1))
    assert [(row["time"], int(row["x"])) for row in rows] == [
        (point["time"], point["x"]) for track in tracks for point in track["trail"]
    ]


def test_csv_export_escapes_formulas_in_names(api_server):
    names = ["=1+1", "+a", "-a", "@a", 'a;=1,"b"\n=2', "dør {x}: ü"]
    harness = ProcessorHarness(api_server, lines=[GATE | {"name": name} for name in names], zones=[DOOR])
    harness.process_scene([make_visitor(1, 1)], 12)
    assert [series["line"] for series in query_analytics(api_server, harness, "lines").json()["series"]] == names
    rows = parse_csv(query_analytics(api_server, harness, "lines", format="csv"))
    assert [row["line"] for row in rows] == ["'=1+1", "'+a", "'-a", "'@a", "a;'=1,\"b\"\n'=2", "dør {x}: ü"]
    assert {(row["camera"], row["left"], row["observed"]) for row in rows} == {("yard", "1", "11.8")}
    assert [row["max_dwell"] for row in parse_csv(query_analytics(api_server, harness, "zones", 7200, format="csv"))][
        1:
    ] == [""]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("timezone=Mars/Olympus", "timezone"),
        ("timezone=../../etc/passwd", "timezone"),
        ("timezone=Europe", "timezone"),
        ("timezone=%00", "timezone"),
        ("tz=Europe/Oslo", "tz"),
        ("interval=7m", "interval"),
        ("since=2020-01-01&until=2020-01-02&interval=1m", "interval"),
        ("since=2020-01-01&until=2022-01-01", "interval"),
        ("since=2001-01-01&until=2100-01-01&interval=1y", "since"),
        ("since=2020-01-02&until=2020-01-01", "since"),
        ("since=0001-01-01T00:00:00%2B14:00", "since"),
        ("until=9999-12-31T23:59:59", "until"),
        ("since=nan", "since"),
        ("camera=a}b", "camera.0"),
        ("format=xml", "format"),
        ("since=2020-01-01&until=2021-01-01", "camera"),
    ],
)
def test_invalid_query_error_names_the_field(api_server, query, field):
    api_server.add_camera("yard", lines=[GATE | {"name": str(number)} for number in range(30)])
    response = api_server.viewer.get(f"/v1/analytics/lines?{query}")
    assert (response.status_code, response.json()["faults"][0]["field"]) == (422, field)


@pytest.mark.parametrize("route", ["lines", "zones", "activity", "heatmap", "tracks"])
def test_camera_without_counts_returns_200_and_unknown_camera_404(api_server, route):
    api_server.add_camera("yard", **SHAPES)
    for extra_query in (
        "",
        "&format=csv",
        "&since=2000-01-01&until=2000-01-02",
        "&until=2199-12-31&timezone=Pacific/Apia",
    ):
        assert api_server.viewer.get(f"/v1/analytics/{route}?camera=yard{extra_query}").status_code == 200
    assert api_server.viewer.get(f"/v1/analytics/{route}?camera=hall").status_code == 404
