"""Analytics that are selected by tag and summed."""

import pytest

from testkit.analytics import SHAPES, get_column, make_visitor, parse_csv, query_analytics
from testkit.processor_harness import ProcessorHarness


def test_sum_over_tag_adds_counts_of_tagged_cameras_only(api_server):
    north = ProcessorHarness(api_server, "north", tags=["entrance"], **SHAPES)
    south = ProcessorHarness(api_server, "south", north.epoch, tags=["entrance"], **SHAPES)
    yard = ProcessorHarness(api_server, "yard", north.epoch, **SHAPES)
    north.process_scene([make_visitor(2, 1), make_visitor(20, 4)], 40.2)
    south.process_scene([make_visitor(2, 8)], 20.2)
    yard.process_scene([make_visitor(2, 1)], 20.2)

    def query_tag(route, **query):
        return query_analytics(api_server, north, route, camera=[], tag="entrance", **query)

    assert [series["camera"] for series in query_tag("lines").json()["series"]] == ["north", "south"]
    [row] = parse_csv(query_tag("lines", sum=True, format="csv"))
    assert (row["camera"], row["line"], row["left"], row["right"], float(row["observed"])) == ("*", "*", "3", "3", 30)
    zones, summed = query_tag("zones"), query_tag("zones", sum=True)
    assert (get_column(summed, "visits"), get_column(summed, "max_occupancy")) == ([3], [1])
    mean_occupancies = [get_column(zones, "mean_occupancy", index)[0] for index in (0, 1)]
    assert get_column(summed, "mean_occupancy") == [pytest.approx(sum(mean_occupancies), abs=0.001)]
    assert get_column(summed, "max_dwell") == get_column(zones, "max_dwell", 1)
    assert api_server.viewer.get("/v1/analytics/tracks?camera=north&tag=entrance").status_code == 422
