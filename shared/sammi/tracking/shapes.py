"""Decides from the components' shapes which tracks are upright people, and which are compact objects."""

import math

import numpy as np

from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.tracking.components import has_upright_shape
from sammi.tracking.estimate import POSITION, Record, is_upright, set_box
from sammi.tracking.perspective import MAX_UNCERTAINTY, is_compact_view, is_height_known, predict_height

MAX_COMPACT_RATIO = 1.5  # height / width of a vehicle, or of a person from above
MIN_SOLIDITY = 0.83  # of a compact component; a group of people has gaps between its heads and legs
SOLIDITY_NOISE_CELLS = 0.8  # divided by a component's size and added to that, since small outlines are blurred
# A vehicle from the side is not convex, but its rows have fewer gaps than those of a group.
MAX_LONG_RATIO, MAX_LONG_JAGGEDNESS, MIN_LONG_SOLIDITY = 0.8, 0.17, 0.7  # the ratio is height / width
MIN_GROUP_JAGGEDNESS = 0.25  # a higher value leaves more groups as one compact track
MIN_VEHICLE_AREA_RATIO = 2.0  # to a person's area
VEHICLE_VOTE = -3.0  # the weight of a component that is vehicle-like
MAX_UPRIGHTNESS = 2.0  # seconds of the other shape that change an established track's silhouette
INITIAL_UPRIGHTNESS = 0.05  # seconds
ESTABLISHED_UPRIGHTNESS = 0.3  # seconds, from which a person is not merged into a compact component
ESTABLISHED_SECONDS = 2.0  # nor is one of this age
GROUP_VOTE = 0.3  # the weight of a component that is not convex, in a view of upright people
MIN_LONE_AREA_RATIO = 0.5  # of a component to its only track's foreground; a smaller one is a fragment
MIN_GROWTH_SOLIDITY = 0.78  # of a component whose box a lone compact track takes, however much larger it is
MAX_IRREGULAR_GROWTH = 1.25  # area ratio up to which it takes that of any other component
MAX_DUPLICATE_SECONDS = 1.0  # up to this age, a track that shares a convex component is a duplicate
MAX_CROUCHED_HEIGHT_RATIO = 0.7  # to the standing height
# Heights of an upright component. A track that is much shorter takes its box, unless it may be people in a file.
MAX_PART_HEIGHT_RATIO = 0.8  # of the track to the component
MAX_PERSON_HEIGHT_RATIO = 1.1  # of the component to a person at its position
MAX_STACK_HEIGHT_RATIO = 2.2  # likewise; above it, the perspective is wrong
RESIZE_SECONDS = 0.05  # time constant with which a lone compact track takes its component's box
MAX_FRAGMENT_HEIGHT_RATIO = 0.7  # to a track that contains it, for a track whose own size nothing confirms
# A lone person's box grows toward the top and the bottom of their component, which include a thin head and legs.
MAX_EXTENSION = 0.25  # of each edge, in heights; a component that reaches farther has something else in it
EXTENSION_SECONDS = 0.1  # time constant
MIN_PERSISTENT_UPDATES = 2  # in which a track was seen, as a raindrop is not
SHARE_WEIGHT = 0.02  # of each displacement of a lone track in `upright_share`


@inline_kernel
def has_compact_shape(component: Record, perspective: Record) -> bool:
    """Return whether `component` is convex, or long and smooth. A view of upright people requires more convexity."""
    ratio = (component.bottom - component.top) / (component.right - component.left)
    min_solidity = MIN_SOLIDITY + (perspective.upright_share > 0) * SOLIDITY_NOISE_CELLS / math.sqrt(component.area)
    is_long = ratio <= MAX_LONG_RATIO and component.jaggedness <= MAX_LONG_JAGGEDNESS
    return (is_long and component.solidity >= MIN_LONG_SOLIDITY) or (
        ratio <= MAX_COMPACT_RATIO and component.solidity >= min_solidity
    )


@inline_kernel
def is_vehicle_like(component: Record, perspective: Record) -> bool:
    """Return whether `component` is compact, and much larger than a person at its position."""
    height, variance = predict_height(perspective, (component.left + component.right) / 2, component.bottom)
    min_area = MIN_VEHICLE_AREA_RATIO * perspective.area_ratio * (height + math.sqrt(variance)) ** 2
    return perspective.sample_count > 0 and component.area >= min_area and has_compact_shape(component, perspective)


@inline_kernel
def _vote_shape(estimate: Record, component: Record, perspective: Record) -> float:
    """Return a vote that is negative for compact and positive for upright, and 1 in size for a clear shape."""
    is_lone = component.track_count == 1
    if has_upright_shape(component):
        return 1.0 if is_lone and not (component.is_clipped and is_compact_view(perspective)) else 0.0
    if has_compact_shape(component, perspective):
        is_new = is_upright(estimate) and not component.has_person
        if is_new and is_vehicle_like(component, perspective):
            return VEHICLE_VOTE
        return -1.0 if (is_lone or is_new) and not component.is_clipped else 0.0
    height, variance = predict_height(perspective, estimate.x[POSITION], component.bottom)
    is_low = component.bottom - component.top < MAX_CROUCHED_HEIGHT_RATIO * (height - math.sqrt(variance))
    if is_lone and is_low and not component.is_clipped:  # someone who sits, crouches or lies
        return -1.0
    is_tall = component.bottom - component.top > MAX_COMPACT_RATIO * (component.right - component.left)
    is_group = is_tall or component.jaggedness >= MIN_GROUP_JAGGEDNESS
    return GROUP_VOTE if is_group and not is_compact_view(perspective) and not component.is_clipped else 0.0


@inline_kernel
def _is_duplicate(earlier: np.ndarray, estimate: Record, component: Record, perspective: Record) -> bool:
    """Return whether an `earlier` track has the same convex `component`, as when a vehicle's pieces have joined."""
    for other in earlier:
        if other.component == estimate.component and other.evidence >= 0:
            return has_compact_shape(component, perspective)
    return False


@inline_kernel
def _is_part_of_person(estimate: Record, component: Record, perspective: Record) -> bool:
    """Return whether `component` is one person, and `estimate` a much shorter or a compact part of them."""
    height = component.bottom - component.top
    if is_upright(estimate):
        is_part = estimate.height <= MAX_PART_HEIGHT_RATIO * height
    else:
        is_part = not (component.has_person or is_compact_view(perspective))
    if not (is_part and has_upright_shape(component)):
        return False
    expected, variance = predict_height(perspective, estimate.x[POSITION], component.bottom)
    is_unknown = variance > (MAX_UNCERTAINTY * expected) ** 2 or height > MAX_STACK_HEIGHT_RATIO * expected
    return is_unknown or height < MAX_PERSON_HEIGHT_RATIO * expected


@inline_kernel
def _is_fragment(estimates: np.ndarray, estimate: Record, perspective: Record) -> bool:
    """Return whether `estimate` is centred in a much taller track of its component, and is no person of known size."""
    x, y = estimate.x[POSITION], estimate.y[POSITION] - estimate.height / 2
    if is_compact_view(perspective) or (is_upright(estimate) and is_height_known(perspective, x, estimate.y[POSITION])):
        return False
    for other in estimates:
        if (
            other.component == estimate.component
            and other.evidence >= 0
            and estimate.height < MAX_FRAGMENT_HEIGHT_RATIO * other.height
            and 2 * abs(other.x[POSITION] - x) < other.aspect * other.height
            and 0 < other.y[POSITION] - y < other.height
        ):
            return True
    return False


@inline_kernel
def _extend_to_component(estimate: Record, component: Record, elapsed: float, perspective: Record) -> None:
    """Extend a lone person's box toward the top and the bottom of `component`, unless that is too tall for a person."""
    height = component.bottom - component.top
    above, below = estimate.y[POSITION] - estimate.height - component.top, component.bottom - estimate.y[POSITION]
    expected, variance = predict_height(perspective, estimate.x[POSITION], component.bottom)
    if max(abs(above), abs(below)) <= MAX_EXTENSION * height and height <= expected + math.sqrt(variance):
        weight = elapsed / (elapsed + EXTENSION_SECONDS)
        above, below = max(above, 0.0), max(below, 0.0)  # A shorter component may lack the head or the legs.
        estimate.height += weight * (above + below)
        estimate.y[POSITION] += weight * below


@no_alloc_kernel
def _take_component(estimates: np.ndarray, estimate: Record, component: Record) -> None:
    """Give `estimate` the box of `component`, and end its other tracks. A person does not if another is as tall."""
    for other in estimates:
        is_part = other.height < MAX_PART_HEIGHT_RATIO * (component.bottom - component.top)
        is_same = other.x[POSITION] == estimate.x[POSITION] and other.age == estimate.age
        if other.component == estimate.component and not is_same:
            if not is_part and is_upright(estimate):
                return
            other.evidence = -1.0
    set_box(estimate, component, 1.0)
    estimate.colour_weights[:] = 0


@no_alloc_kernel
def update_shapes(estimates: np.ndarray, elapsed: float, perspective: Record, components: np.ndarray) -> None:
    """Update each track's `uprightness`, and give a compact track that is alone the box of its component."""
    for estimate in estimates:
        if estimate.evidence >= 0 and estimate.component:
            component = components[int(estimate.component)]
            component.track_count += 1
            component.is_persistent |= estimate.seen_count >= MIN_PERSISTENT_UPDATES
            min_uprightness = 0.0 if estimate.age >= ESTABLISHED_SECONDS else ESTABLISHED_UPRIGHTNESS
            component.has_person |= estimate.uprightness > min_uprightness
    for index, estimate in enumerate(estimates):
        component = components[int(estimate.component)]
        if estimate.evidence < 0 or not estimate.component or component.area < MIN_LONE_AREA_RATIO * estimate.area:
            continue
        vote, was_upright = _vote_shape(estimate, component, perspective), is_upright(estimate)
        estimate.uprightness = min(max(estimate.uprightness + vote * elapsed, -MAX_UPRIGHTNESS), MAX_UPRIGHTNESS)
        if not is_upright(estimate) and component.track_count == 1:
            # A component that is larger and not convex has a second object, which must get its own track.
            is_single = component.solidity >= MIN_GROWTH_SOLIDITY or component.is_clipped
            is_single |= has_compact_shape(component, perspective)
            if is_single or component.area < MAX_IRREGULAR_GROWTH * estimate.area:
                set_box(estimate, component, elapsed / (elapsed + RESIZE_SECONDS))
        elif not was_upright and not is_upright(estimate):
            earlier = estimates[:index]  # in order of birth; two wheels can start two tracks in one update
            if estimate.age < MAX_DUPLICATE_SECONDS and _is_duplicate(earlier, estimate, component, perspective):
                estimate.evidence = -1.0
        elif was_upright and not is_upright(estimate):  # Several new tracks were parts of one vehicle.
            _take_component(estimates, estimate, component)
        if estimate.evidence >= 0 and _is_part_of_person(estimate, component, perspective):
            _take_component(estimates, estimate, component)
            estimate.uprightness = max(estimate.uprightness, INITIAL_UPRIGHTNESS)
        elif component.track_count > 1:
            if _is_fragment(estimates, estimate, perspective):
                estimate.evidence = -1.0
        elif is_upright(estimate) and not component.is_clipped:
            _extend_to_component(estimate, component, elapsed, perspective)
        if estimate.displacement_count > estimate.sampled_count:
            estimate.sampled_count, component.has_moved = estimate.displacement_count, True
            if abs(vote) == 1 and not component.is_clipped:
                perspective.upright_share += SHARE_WEIGHT * (vote - perspective.upright_share)
