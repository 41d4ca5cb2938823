"""Counts of lines and zones across edits."""

from testkit.analytics import DOOR, GATE, make_visitor, query_analytics
from testkit.processor_harness import ProcessorHarness
from testkit.result_builders import make_pedestrian

REVERSED_GATE = GATE | {"from": GATE["to"], "to": GATE["from"]}


def make_rightward_pedestrian(start):
    return make_pedestrian((start, 120, 400), (start + 4, 520, 400))


def read_totals(api_server, harness, shape_type, *fields):
    all_series = query_analytics(api_server, harness, f"{shape_type}s").json()["series"]
    return {
        series[shape_type]: tuple(sum(point[name] for point in series["points"]) for name in fields)
        for series in all_series
    }


def test_swapped_ends_keep_the_direction_of_past_crossings(api_server):
    harness = ProcessorHarness(api_server, lines=[GATE])
    harness.process_scene([make_rightward_pedestrian(2), make_rightward_pedestrian(10)], 20)
    assert read_totals(api_server, harness, "line", "left", "right") == {"gate": (2, 0)}
    harness.configure(lines=[REVERSED_GATE])
    harness.process_scene([make_rightward_pedestrian(22)], 30)
    assert read_totals(api_server, harness, "line", "left", "right") == {"gate": (0, 3)}
    first, _, last = (event.details for event in harness.get_start_events("line.crossed"))
    assert (first["direction"], first["line_from"]) == ("left", GATE["from"])
    assert (last["direction"], last["line_from"], last["count"]) == ("right", GATE["to"], 3)


def test_counts_follow_rename_across_failover(api_server):
    harness = ProcessorHarness(api_server, lines=[GATE], zones=[DOOR])
    harness.process_scene([make_visitor(2, 2)], 20)
    harness.configure(lines=[GATE | {"name": "entrance"}], zones=[DOOR | {"name": "porch"}])
    harness.restore_from_checkpoint()
    harness.process_scene([make_visitor(22, 2)], 40)
    assert read_totals(api_server, harness, "line", "left", "right") == {"entrance": (2, 2)}
    assert read_totals(api_server, harness, "zone", "visits") == {"porch": (2,)}
    assert harness.get_start_events("line.crossed")[-1].details["count"] == 2


def test_new_line_with_former_name_of_renamed_line_starts_at_zero(api_server):
    harness = ProcessorHarness(api_server, lines=[GATE])
    harness.process_scene([make_rightward_pedestrian(2)], 10)
    harness.configure(lines=[GATE | {"name": "entrance"}, {"name": "gate", "from": [0.6, 0], "to": [0.6, 1]}])
    harness.process_scene([make_rightward_pedestrian(12)], 20)
    assert read_totals(api_server, harness, "line", "left") == {"entrance": (2,), "gate": (1,)}


def test_rename_to_name_of_deleted_line_keeps_both_histories(api_server):
    other = {"name": "other", "from": [0.95, 0], "to": [0.95, 1]}
    harness = ProcessorHarness(api_server, lines=[GATE, other])
    harness.process_scene([make_rightward_pedestrian(2)], 10)
    harness.configure(lines=[other | {"name": "gate"}])
    harness.process_scene([], 12)
    assert read_totals(api_server, harness, "line", "left") == {"gate": (0,), "gate (2)": (1,)}
