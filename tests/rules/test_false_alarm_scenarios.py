"""Synthetic scenes with known causes of false alarms, processed by the detector and the rules."""

import math
from dataclasses import replace

import pytest

from sammi import Detector, Rules
from sammi.synthetic import (
    Bag,
    Blur,
    Box,
    CameraShift,
    Car,
    Infrared,
    LensObstruction,
    Light,
    MovingLight,
    Noise,
    Pedestrian,
    Rain,
    Scene,
    TimestampOverlay,
    make_drop_path,
    make_pickup_path,
    make_stationary_path,
)
from sammi.tracking.geometry import iou
from testkit.result_builders import summarize_events

ABANDONED, COLLECTED = "object.abandoned start", "object.abandoned end collected"
NIGHT = [Light(0.35), Infrared(), Noise(4)]
GATE = {"name": "gate", "from": [0.5, 0.6], "to": [0.5, 0.8]}
COAT_COLOURS = [(46, 78, 128), (130, 40, 44), (40, 96, 70), (60, 58, 64), (200, 150, 40)]


def run_pipeline(scene, fps=5, times=None, **settings):
    detector, rules = Detector(), Rules(**settings)
    frames = ((scene.render_jpeg(time), time) for time in times or scene.get_timestamps(fps))
    return [event for frame in frames for event in rules.update(detector.process(*frame))]


def exclude_motion(events):
    return [event for event in events if event.type != "sammi.motion"]


def matches_actor_box(event, scene, actor, time):
    return iou(event.box, scene.get_box(actor, time)) >= 0.4


def make_stopping_pedestrian(arrival_time, x=0.5, y=0.75, stop_seconds=1.5, **appearance):
    """Return a pedestrian who enters from the left, stops at `arrival_time`, and exits to the right."""
    departure_time = arrival_time + stop_seconds
    return Pedestrian(
        [(arrival_time - 3, -0.1, y), (arrival_time, x, y), (departure_time, x, y), (departure_time + 3, 1.1, y)],
        **appearance,
    )


def make_crossing_pedestrian(index, start, y):
    ends = (-0.1, 1.1) if index % 2 else (1.1, -0.1)
    return Pedestrian(
        [(start, ends[0], y), (start + 6, ends[1], y)], colour=COAT_COLOURS[index % len(COAT_COLOURS)], seed=index
    )


def make_owner_and_bag(at=6, **appearance):
    """Return an owner and the bag that they drop at `at` seconds. The bag is unattended about 2 s later."""
    owner = make_stopping_pedestrian(at - 1, **appearance)
    return owner, Bag(make_drop_path(owner, at, 0.07))


@pytest.mark.parametrize("region", [(0, 0, 1, 1), (0, 0, 0.6, 1), (0.3, 0.4, 0.7, 0.9)])
def test_lamp_switched_off_and_on_emits_no_event(region):
    lamp = Light([(5, 1), (5.6, 0.5), (35, 0.5), (35.6, 1)], region)
    assert summarize_events(run_pipeline(Scene([], [lamp, Noise()], duration=45), abandoned_after=10)) == []


def test_open_alarm_persists_through_infrared_switch():
    flashes = Light([(24.9, 1), (25, 2), (25.4, 1), (44.9, 1), (45, 2), (45.4, 1)])
    night = Infrared([(25, 1.1), (28, 0.8)], start=25, end=45)
    scene = Scene(make_owner_and_bag(), [flashes, night, Noise()], duration=65)
    events = run_pipeline(scene, abandoned_after=10)
    assert summarize_events(event for event in events if event.timestamp > 24) == []
    assert summarize_events(exclude_motion(events)) == [ABANDONED]


@pytest.mark.parametrize("at", [12, 24], ids=["before the alarm", "after it"])
@pytest.mark.parametrize(
    ("gains", "region"),
    [((1.7, 1.2, 1), (0, 0, 1, 1)), ((0.5, 0.5, 0.5), (0.3, 0, 1, 1))],
    ids=["glare", "partial dimming"],
)
def test_illumination_change_does_not_affect_alarm_start_and_end(gains, region, at):
    owner, bag = make_owner_and_bag()
    collector = make_stopping_pedestrian(36)
    bag = replace(bag, path=make_pickup_path(bag.path, collector, 37, 0.07))
    light = Light([(at, 1), *zip((at + 0.01, at + 2, at + 4), gains, strict=True)], region)
    scene = Scene([owner, collector, bag], [light, Noise()], duration=48)
    abandoned, collected = events = exclude_motion(run_pipeline(scene, abandoned_after=10))
    assert summarize_events(events) == [ABANDONED, COLLECTED]
    assert abandoned.timestamp < 24  # due at about 19 s, and may be delayed until the illumination is stable
    assert 37 < collected.timestamp < 44


def test_pedestrian_and_bag_are_detected_during_light_switch():
    owner, bag = make_owner_and_bag(9)
    scene = Scene([owner, bag], [Light([(5.4, 0.45), (5.6, 1)]), Noise()], duration=45)
    motion, *_ = events = run_pipeline(scene)
    assert motion.type == "sammi.motion"
    assert 5.4 < motion.timestamp < 7.5
    assert motion.box[2] < 100
    (abandoned,) = exclude_motion(events)
    assert summarize_events([abandoned]) == [ABANDONED]
    assert matches_actor_box(abandoned, scene, bag, 20)


@pytest.mark.parametrize("fps", [5, 25])
@pytest.mark.parametrize("step", [0.5, 1.6])
def test_slow_exposure_convergence_emits_no_event(step, fps):
    exposure = Light([(3, 1), (3.01, step), (5, step**0.4), (8, 1)])
    assert (
        summarize_events(
            run_pipeline(Scene([], [exposure, Noise()], duration=16), fps, abandoned_after=3, removed_after=3)
        )
        == []
    )


def test_rain_at_night_causes_no_false_or_missed_event():
    owner, bag = make_owner_and_bag(25, colour=(30, 30, 36))
    scene = Scene([owner, replace(bag, colour=(30, 34, 60))], [Light(0.35), Infrared(), Rain(), Noise(4)], duration=62)
    events = run_pipeline(scene, 10)
    assert summarize_events(events) == ["motion start", "motion end calm", ABANDONED]
    assert 21 < events[0].timestamp < 25
    assert matches_actor_box(events[-1], scene, bag, 40)


@pytest.mark.parametrize(
    ("region", "ignore"),
    [
        ((0, 0, 0.6, 0.08), [[[0, 0], [0.6, 0], [0.6, 0.08], [0, 0.08]]]),
        ((0, 0, 0.6, 0.08), []),
        ((0.3, 0.86, 0.98, 0.96), []),
    ],
)
def test_timestamp_overlay_at_year_rollover_emits_no_event(region, ignore):
    assert (
        summarize_events(run_pipeline(Scene([], [*NIGHT, TimestampOverlay(region)], duration=55), ignore=ignore)) == []
    )


def test_parked_car_among_pedestrians_gives_one_start_and_one_end():
    car = Car([(2, -0.3, 0.7), (6, 0.5, 0.7), (1806, 0.5, 0.7), (1810, 1.3, 0.7)])
    starts = range(60, 1800, 175)
    people = [
        make_crossing_pedestrian(index, start, (0.76, 0.6, 0.85)[index % 3]) for index, start in enumerate(starts)
    ]
    active_spans = [(0, 10), *((start - 1, start + 8) for start in starts), (1804, 1820)]
    # One frame every two seconds while nothing moves keeps this 30-minute scene fast.
    times = [tick / 5 for tick in range(5 * 1820) if tick % 10 == 0 or any(a <= tick / 5 < b for a, b in active_spans)]
    scene = Scene([car, *people], [Noise()])
    arrival, departure = events = exclude_motion(run_pipeline(scene, times=times, vehicle_stopped_after=30))
    assert summarize_events(events) == ["vehicle.stopped start", "vehicle.stopped end moved"]
    assert arrival.subject == departure.subject
    assert matches_actor_box(arrival, scene, car, 60)
    assert 1806 < departure.timestamp < 1816


def test_moving_light_neither_ends_nor_repeats_alarm():
    owner, bag = make_owner_and_bag()
    collector = make_stopping_pedestrian(90)
    bag = replace(bag, path=make_pickup_path(bag.path, collector, 91, 0.07))
    scene = Scene([owner, collector, bag], [Light(0.6), MovingLight(start=22, y=0.7), Noise()], duration=100)
    events = exclude_motion(run_pipeline(scene, abandoned_after=10))
    assert summarize_events(events) == [ABANDONED, COLLECTED]
    assert events[1].since == pytest.approx(6, abs=1.5)
    assert 91 < events[1].timestamp < 98


def test_abandoned_and_removed_bags_in_crowd_are_each_reported_once():
    owner = make_stopping_pedestrian(9, 0.25, 0.85)
    bag = Bag(make_drop_path(owner, 10, 0.07))
    remover = make_stopping_pedestrian(25, 0.66, 0.62, colour=COAT_COLOURS[2])
    suitcase = Bag(
        make_pickup_path(make_stationary_path(0.73, 0.625), remover, 26, 0.07),
        height=0.15,
        aspect=0.8,
        colour=(30, 50, 110),
    )
    crowd = [make_crossing_pedestrian(index, 1 + 3.5 * index, (0.5, 0.95, 0.72)[index % 3]) for index in range(14)]
    scene = Scene([owner, bag, remover, suitcase, *crowd], [Noise()], duration=52)
    removed, abandoned = events = exclude_motion(run_pipeline(scene, 10))
    assert summarize_events(events) == ["object.removed start", ABANDONED]
    assert matches_actor_box(removed, scene, suitcase, 0)
    assert matches_actor_box(abandoned, scene, bag, 20)
    assert (removed.since, abandoned.since) == pytest.approx((26.5, 10), abs=2)
    assert None is not removed.details["track"] != abandoned.details["track"] is not None


@pytest.mark.parametrize("until", [2, 20])
def test_people_in_initial_frames_cause_no_ghost_alarm(until):
    positions = [(0.25, 0.6, -0.1), (0.5, 0.85, 1.1), (0.75, 0.7, 1.1)]
    people = [
        Pedestrian([(0, x, y), (until, x, y), (until + 4, exit_x, y)], colour=COAT_COLOURS[index], seed=index)
        for index, (x, y, exit_x) in enumerate(positions)
    ]
    assert (
        summarize_events(
            exclude_motion(run_pipeline(Scene(people, [Noise()], duration=until + 25), abandoned_after=10))
        )
        == []
    )


def test_alarm_persists_through_gradual_illumination_change():
    cargo = Box([(2, -0.1, 0.7), (5, 0.45, 0.7), (310, 0.45, 0.7), (313, 1.1, 0.7)])
    scene = Scene([cargo], [Light([(0, 1.1), (320, 0.55)], warmth=-0.2), Noise()])
    times = [tick / 5 for tick in range(5 * 322) if tick % 5 == 0 or not 50 < tick < 5 * 308]
    events = run_pipeline(scene, times=times)
    start, end = exclude_motion(events)
    assert summarize_events([start, end]) == [ABANDONED, COLLECTED]
    assert start.timestamp == pytest.approx(36, abs=3)
    assert 310 < end.timestamp < 320
    assert summarize_events(events).count("motion start") == 2


def test_oscillation_at_line_counts_only_final_crossing():
    oscillation = [
        (4 + second + delay, x, 0.7) for second in range(3) for delay, x in ((0, 0.46), (0.8, 0.46), (0.9, 0.52))
    ]
    pedestrian = Pedestrian([(1, -0.1, 0.7), *oscillation, (7, 0.46, 0.7), (8, 0.46, 0.7), (11, 1.1, 0.7)])
    (crossing,) = exclude_motion(run_pipeline(Scene([pedestrian], [Noise()], duration=12), 10, lines=[GATE]))
    assert (crossing.details["direction"], crossing.details["count"]) == ("left", 1)
    assert 8 < crossing.timestamp < 9.5


def test_only_pedestrian_between_line_endpoints_is_counted():
    people = [
        make_crossing_pedestrian(0, 1, 0.5),
        make_crossing_pedestrian(1, 8, 0.7),
        make_crossing_pedestrian(2, 15, 0.92),
    ]
    (crossing,) = exclude_motion(run_pipeline(Scene(people, [Noise()], duration=22), lines=[GATE]))
    assert 11 < crossing.timestamp < 12.5


@pytest.mark.parametrize(
    ("effect", "cause"),
    [
        (LensObstruction((0, 0, 0.75, 1)), "covered"),
        (LensObstruction((0, 0.25, 1, 1), (150, 40, 40)), "covered"),
        (LensObstruction(colour=(252, 252, 250)), "blinded"),
        (Blur(5), "defocused"),
    ],
)
def test_tampered_starts_once_and_ends_on_recovery(effect, cause):
    scene = Scene([], [replace(effect, start=5, end=65), Noise()], duration=80)
    start, end = events = run_pipeline(scene, 3, abandoned_after=10)
    assert summarize_events(events) == ["camera.tampered start", "camera.tampered end recovered"]
    assert start.details["cause"] == cause
    assert (start.timestamp, end.timestamp) == pytest.approx((10.5, 67.5), abs=1)


def test_one_second_obstruction_emits_no_event():
    assert (
        summarize_events(
            run_pipeline(Scene([], [LensObstruction((0, 0, 0.75, 1), start=5, end=6), Noise()], duration=15), 10)
        )
        == []
    )


def test_stream_outage_emits_only_offline():
    scene = Scene([], [Light([(10, 1), (40, 0.7)]), Noise()], duration=60)
    detector, rules, events = Detector(), Rules(abandoned_after=10), []
    for time in scene.get_timestamps(5):
        if not 10 <= time < 40:
            events += rules.update(detector.process(scene.render_jpeg(time), time))
        elif time % 10 == 0:
            events += rules.offline(time, "timed out")
    assert summarize_events(events) == ["camera.offline start", "camera.offline end recovered"]


@pytest.mark.parametrize("shift", [(16, 0), (0, -16), (11, 11)])
def test_camera_shift_emits_one_moved_event_and_detection_resumes(shift):
    scene = Scene(make_owner_and_bag(20), [CameraShift(*shift, start=5), Noise()], duration=36)
    events = run_pipeline(scene, abandoned_after=10)
    assert summarize_events(events)[:3] == ["camera.moved start", "camera.moved end relearned", "motion start"]
    assert summarize_events(exclude_motion(events))[2:] == [ABANDONED]


def test_camera_shift_ends_alarm_as_view_changed():
    events = run_pipeline(
        Scene(make_owner_and_bag(), [CameraShift(start=22), Noise()], duration=40), abandoned_after=10
    )
    assert summarize_events(events, "object") == [ABANDONED, "object.abandoned end view_changed"]


@pytest.mark.parametrize("sway", [0, 0.012])
@pytest.mark.parametrize("sits", [None, (5, 35)])
def test_stationary_person_emits_no_abandoned_event(sits, sway):
    person = make_stopping_pedestrian(4, stop_seconds=32, sitting_interval=sits, sway_amplitude=sway)
    assert (
        summarize_events(exclude_motion(run_pipeline(Scene([person], [Noise()], duration=48), abandoned_after=10)))
        == []
    )


def test_bag_beside_owner_is_reported_only_after_departure():
    owner = make_stopping_pedestrian(4, stop_seconds=25)
    scene = Scene([owner, Bag(make_drop_path(owner, 5, 0.09))], [Noise()], duration=45)
    (abandoned,) = exclude_motion(run_pipeline(scene, abandoned_after=10))
    assert 39 < abandoned.timestamp < 43
    assert abandoned.since == pytest.approx(5, abs=1.5)


def test_light_switch_is_compensated_in_pillarboxed_frame():
    borders = [LensObstruction(region, (0, 0, 0)) for region in ((0, 0, 0.25, 1), (0.75, 0, 1, 1))]
    scene = Scene([], [Light([(5, 0.5), (5.1, 1)]), Noise(), *borders], duration=8)
    detector = Detector()
    assert max(detector.process(*frame).mask().mean() for frame in scene.iter_frames(5)) < 0.01


def test_bag_that_appears_in_first_second_is_reported():
    scene = Scene([Bag([(1, 0.5, 0.75), (99, 0.5, 0.75)])], [Noise()], duration=16)
    assert summarize_events(exclude_motion(run_pipeline(scene, abandoned_after=10))) == [ABANDONED]


def test_large_truncated_vehicle_emits_no_abandoned_event():
    train = Car([(2, -0.9, 0.6), (8, 0.3, 0.6), (30, 0.3, 0.6), (36, 1.9, 0.6), (math.inf, 1.9, 0.6)], aspect=6)
    assert (
        summarize_events(
            exclude_motion(
                run_pipeline(Scene([replace(train, height=0.28)], [Noise()], duration=48), abandoned_after=10)
            )
        )
        == []
    )
