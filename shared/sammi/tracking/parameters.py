"""The tracker's parameters. `benchmarks/counts.py` cross-validates a fit of the five most sensitive."""

from typing import NamedTuple


class TrackerParameters(NamedTuple):
    """Every field is a positive float. A *score* is 1 for a silhouette that alone explains foreground everywhere."""

    # Motion of a person, in heights. Noise terms are standard deviations after one second. Higher values follow
    # sudden changes, and let a track slide onto a neighbour.
    acceleration_x: float = 0.25
    acceleration_y: float = 0.13
    initial_speed: float = 0.3  # of a person who emerges from a group
    position_noise: float = 0.02
    height_noise: float = 0.08
    height_spread: float = 0.2  # of heights about the perspective; a higher value trusts the outline more
    tall_spread: float = 0.15  # the same for heights above it
    manoeuvre_gain: float = 2.0  # the added multiple of the noise terms for a silhouette that is on no foreground
    hidden_damping: float = 0.3  # per second; the rate at which a hidden track slows

    # The likelihood of a box.
    sharpness: float = 35.0  # log-likelihood per unit of score; a higher value trusts the image over the prediction
    width_ratio: float = 1.1  # of a silhouette to the width that lone people's areas imply
    background_penalty: float = 0.55  # per sample of background; a higher value shrinks silhouettes
    leg_penalty: float = 0.45  # the same for the legs, which fill less of their band
    colour_weight: float = 0.6  # the share of a sample's gain that a wrong colour loses
    colour_tolerance: float = 30.0  # grey levels; the distance at which half of that share is lost
    chroma_gain: float = 2.5  # the weight of chroma against luma in that distance
    colour_seconds: float = 1.0  # time constant of a track's colours
    front_discount: float = 0.95  # the share of a nearer track's gain that is subtracted from a sample
    rear_discount: float = 0.6  # likewise for a farther track; a higher value repels overlapping tracks

    # Births. Higher values start fewer tracks on parts of people, and miss more of the half hidden.
    birth_margin: float = 0.15  # in widths; foreground this near to a silhouette belongs to it
    min_person_fraction: float = 0.33  # of a person's area, for unexplained foreground
    min_birth_score: float = 0.35
    fragment_ratio: float = 0.8  # of a person's area; a smaller track's score is reduced

    # Existence. Evidence is the time integral of the score minus the cost, in seconds.
    existence_cost: float = 0.29
    hidden_cost: float = 0.25  # the cost where a nearer track hides it; a lower value keeps more duplicates
    max_evidence: float = 0.4  # a higher value bridges longer occlusions
    min_evidence: float = 0.1  # from which a track is confirmed, and counts as seen
    seen_score: float = 0.2  # below which a track is hidden

    # Samples of the perspective.
    foot_noise: float = 0.06  # standard deviation of a sample's bottom edge, in heights
    min_sample_score: float = 0.55  # from which a person in a group is a sample of the perspective
