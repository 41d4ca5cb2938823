"""Stories from scripted detector results."""

import msgpack
import pytest

from sammi import Rules
from sammi.stories import Story, StoryRecorder, track_log
from testkit.processor_harness import BAG, make_drop_actors
from testkit.result_builders import generate_results, make_object, make_pedestrian

TAKER = make_pedestrian((20, 620, 400), (23, 355, 400), (24.5, 355, 400), (27, 620, 400))


def record_story(actors, seconds, restore_interval=None, **settings):
    """Return the last version of the only story. With `restore_interval`, state is restored every so many frames."""
    rules, recorder, stories = Rules(**{"abandoned_after": 8} | settings), StoryRecorder(), {}
    for result in generate_results(actors, seconds):
        stories |= {story.subject: story for story in recorder.update(result, rules, rules.update(result))}
        if restore_interval and result.frame % restore_interval == 0:
            recorder = StoryRecorder(msgpack.unpackb(msgpack.packb(recorder.get_state())))
    [story] = (stories | {story.subject: story for story in recorder.flush(rules)}).values()
    return story


def list_texts(story):
    return [story.describe_step(step) for step in story.steps]


def find_step(story, action):
    return next(step for step in story.steps if step.action == action)


def test_dropped_and_collected_object_has_owner_and_taker():
    story = record_story([*make_drop_actors(4, until=24), TAKER], 32)
    assert list_texts(story) == [
        "The owner was first seen",
        "The owner put the object down",
        "The owner walked off",
        "The owner left the view",
        "The alarm was raised",
        "Someone was first seen",
        "Someone took the object",
        "They walked off",
        "They left the view",
    ]
    times = [find_step(story, action).timestamp for action in ("put_down", "left", "taken")]
    assert times == pytest.approx([4, 4.7, 24], abs=1)
    owner, taker = story.paths
    assert (owner.role, taker.role) == ("owner", "taker")
    assert owner.interpolate_box(2)[0] == pytest.approx(108, abs=16) and owner.interpolate_box(15) is None
    assert Story.from_dict(story.to_dict()).to_dict() == story.to_dict()


def test_passer_by_after_collection_is_not_the_taker():
    passer_by = make_pedestrian((24.5, 20, 402), (26.5, 480, 402), (27.5, 480, 130))
    story = record_story([*make_drop_actors(4, until=24), TAKER, passer_by], 32)
    [taker] = [path for path in story.paths if path.role == "taker"]
    assert taker.samples[0].box[0] > 500


def test_object_that_nobody_touched_names_nobody():
    story = record_story([make_object(BAG, 4, 24)], 35)
    assert list_texts(story) == [
        "The object appeared; nobody was seen to bring it",
        "The alarm was raised",
        "The object disappeared; nobody was seen to take it",
    ]
    assert story.paths == []


def test_owner_who_stays_in_view_and_collects_is_named():
    waypoints = [(1, 20, 400), (3.5, 280, 400), (4.5, 280, 400), (7, 60, 400), (11, 60, 150), (15, 200, 150)]
    owner = make_pedestrian(*waypoints, (19, 60, 400), (22, 285, 400), (23.5, 285, 400), (26, 20, 400))
    story = record_story([owner, make_object(BAG, 4, 23)], 32)
    assert list_texts(story)[-4:] == [
        "The owner came back",
        "The owner took the object",
        "The owner walked off",
        "The owner left the view",
    ]


def test_loitering_has_path_of_its_track():
    zone = {"name": "door", "polygon": [[0.4, 0.5], [1, 0.5], [1, 1], [0.4, 1]], "loitering_after": 3}
    story = record_story([make_pedestrian((1, 20, 400), (12, 620, 400))], 16, zones=[zone])
    assert [step.action for step in story.steps] == ["appeared", "entered", "alarm", "exited"]


@pytest.mark.parametrize("restore_interval", [1, 37])
def test_restored_state_gives_equal_story(restore_interval):
    actors = [*make_drop_actors(4, until=24), TAKER]
    assert record_story(actors, 32, restore_interval).to_dict() == record_story(actors, 32).to_dict()


def test_state_is_bounded_and_empties_after_activity():
    pedestrian = make_pedestrian(*((4 * index, 60 + 500 * (index % 2), 400) for index in range(20)))
    rules, recorder, max_sample_count = Rules(), StoryRecorder(), 0
    for result in generate_results([pedestrian], 105, fps=5):
        recorder.update(result, rules, rules.update(result))
        max_sample_count = max(max_sample_count, *(len(samples) for _, samples in recorder.get_state()["tracks"]), 0)
    assert 60 < max_sample_count <= track_log.MAX_SAMPLES
    assert (recorder.get_state()["tracks"], recorder.get_state()["episodes"]) == ([], {})
