import random

import pytest

from sammi import Rules
from sammi.foreground import TRACKING_RATE
from sammi.result import Blob
from sammi.tracking.estimate import MAX_TRACKS
from sammi.tracking.track import MAX_TRAIL_POINTS
from testkit.result_builders import generate_results, make_pedestrian, run_rules, summarize_events


def collect_finished_tracks(actors, seconds, **options):
    rules, tracks = Rules(), []
    for result in generate_results(actors, seconds, **options):
        rules.update(result)
        tracks += rules.finished_tracks
    assert not rules.tracks
    return tracks


@pytest.mark.parametrize("fps", [2, 5, 25])
def test_one_pedestrian_gives_one_track(fps):
    (track,) = collect_finished_tracks([make_pedestrian((0, 20, 300), (8, 620, 300))], 12, fps=fps)
    assert track.since == 0 and 8 <= track.until < 8 + 1 / TRACKING_RATE
    assert track.trail[0] == (0, 20, 299)
    assert track.trail[-1] == (track.until, pytest.approx(620, abs=1), pytest.approx(299, abs=3))


@pytest.mark.parametrize("fps", [5, 25])
def test_crossing_tracks_keep_their_ids(fps):
    tracks = collect_finished_tracks(
        [make_pedestrian((0, 20, 300), (8, 620, 300)), make_pedestrian((0, 620, 310), (8, 20, 310))], 12, fps=fps
    )
    assert sorted((track.trail[0][1], track.trail[-1][1]) for track in tracks) == [
        pytest.approx(ends, abs=1) for ends in ((20, 620), (620, 20))
    ]


def test_track_persists_through_brief_occlusion():
    tracks = collect_finished_tracks(
        [make_pedestrian((0, 20, 300), (3, 245, 300)), make_pedestrian((4, 320, 300), (8, 620, 300))], 12
    )
    assert len(tracks) == 1


def test_stationary_track_persists_while_another_passes():
    waiting = make_pedestrian((0, 20, 300), (4, 300, 300), (60, 300, 300), (64, 20, 300))
    tracks = collect_finished_tracks([waiting, make_pedestrian((20, 620, 320), (28, 20, 320))], 70)
    assert [track.since for track in tracks] == [20, 0]
    assert [track.until for track in tracks] == pytest.approx([28, 64], abs=1 / TRACKING_RATE)


@pytest.mark.parametrize("fps", [5, 25])
def test_runner_who_stops_suddenly_keeps_track(fps):
    runner, rules = make_pedestrian((0, 20, 300), (2, 340, 300), (20, 340, 300)), Rules()
    for result in generate_results([runner], 10, fps=fps):
        rules.update(result)
    assert [(track.id, track.ground_point[0]) for track in rules.tracks] == [(1, pytest.approx(340, abs=4))]


def test_fragmented_blob_gives_one_track():
    pedestrian = make_pedestrian((0, 20, 300), (8, 620, 300))

    def get_fragments(time):
        if not 3 < time < 5:
            return pedestrian(time)
        x, y, width, _ = pedestrian(time)[0].box
        return [Blob((x, y, width, 40), 1000, 0.1), Blob((x, y + 56, width, 40), 900, 0.1)]

    assert len(collect_finished_tracks([get_fragments], 12)) == 1


def test_vehicle_whose_wheels_enter_first_gives_one_track():
    def get_blobs(time):
        bottom = round(200 * time)
        if bottom <= 24:
            return [Blob((x, 0, 32, 24), 768, 0.1) for x in (200, 288)]
        top = max(bottom - 100, 0)
        return [Blob((200, top, 120, bottom - top), 120 * (bottom - top), 0.1)] if bottom < 480 else []

    assert len(collect_finished_tracks([get_blobs], 6)) == 1


def test_person_whose_head_enters_first_gives_one_upright_track():
    def get_blobs(time):
        top = 456 - round(60 * time)
        head, body = (308, top, 24, 24), (296, top + (32 if time < 1.5 else 24), 48, 120)
        boxes = [(x, y, width, min(height, 480 - y)) for x, y, width, height in (head, body) if y < 480 and time < 5]
        return [Blob(box, box[2] * box[3], 0.1) for box in boxes]

    rules = Rules()
    for result in generate_results([get_blobs], 4):
        rules.update(result)
    (track,) = rules.tracks
    assert track.label == "person" and track.box[3] == pytest.approx(144, abs=15)


def test_splitting_group_gives_two_tracks():
    first = make_pedestrian((0, 20, 300), (4, 300, 300), (8, 620, 150))
    second = make_pedestrian((0, 40, 305), (4, 320, 305), (8, 620, 460))
    assert len(collect_finished_tracks([first, second], 12)) == 2


def test_long_trail_is_bounded_and_keeps_endpoints():
    (track,) = collect_finished_tracks(
        [make_pedestrian(*[(8 * lap, 20 + lap % 2 * 600, 300) for lap in range(40)])], 320
    )
    assert len(track.trail) <= MAX_TRAIL_POINTS
    assert (track.trail[0][0], track.trail[-1][0]) == (0, pytest.approx(312, abs=1 / TRACKING_RATE))


@pytest.mark.parametrize("fps", [5, 25])
def test_random_blobs_emit_no_motion(fps):
    random_index = random.Random(1).randrange

    def get_rain_blobs(time):
        return [Blob((8 * random_index(80), 8 * random_index(54), 8, 48), 384, 0) for _ in range(12)]

    assert run_rules(Rules(), [get_rain_blobs], 30, fps=fps) == []


def test_track_count_is_bounded_for_hundreds_of_blobs():
    rules = Rules(min_size=0)
    for result in generate_results([], 3):
        shift = 3 * result.frame
        result.blobs = [Blob((x + shift, y, 8, 8), 64, 0) for x in range(0, 540, 20) for y in range(0, 480, 20)]
        rules.update(result)
    assert 0 < len(rules.tracks) <= MAX_TRACKS


def test_each_activity_period_gives_one_motion_event():
    people = [make_pedestrian((start, 20, 300), (start + 8, 620, 300)) for start in (1, 14, 50)]
    events = run_rules(Rules(), people, 75)
    assert summarize_events(events) == ["motion start", "motion end calm"] * 2
    assert [event.timestamp for event in events] == pytest.approx([1.5, 32, 50.5, 68], abs=0.5)


def test_ignored_and_small_blobs_emit_no_motion():
    top = [[0, 0], [1, 0], [1, 0.4], [0, 0.4]]
    assert run_rules(Rules(ignore=[top]), [make_pedestrian((0, 20, 150), (8, 620, 150))], 9) == []
    assert run_rules(Rules(min_size=0.02), [make_pedestrian((0, 20, 300), (8, 620, 300))], 9) == []
    assert summarize_events(run_rules(Rules(ignore=[top]), [make_pedestrian((0, 20, 300), (8, 620, 300))], 9)) == [
        "motion start"
    ]
