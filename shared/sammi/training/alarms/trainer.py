"""Multiplies labelled clips, fits the alarm model, and cross-validates it by camera view."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgpack

from sammi.config.alarm_model import AlarmModel
from sammi.detector import Detector
from sammi.result import FrameResult
from sammi.rules import Rules
from sammi.training.alarms.clips import (
    Clip,
    Transformation,
    make_enlargement,
    reverse_clip,
    sample_transformation,
    transform_clip,
)
from sammi.training.alarms.dataset import Source
from sammi.training.alarms.examples import collect_examples, match_alarms
from sammi.training.alarms.fitting import Bag, fit_model, make_bags
from sammi.training.alarms.pasting import Cutout, extract_cutouts, paste_cutout, track_clip
from sammi.training.alarms.synthetic import make_synthetic_clip

# Copies at an effort of 1.
PERTURBATION_COUNT = 10  # of each clip in a directory that has labels
PASTE_COUNT = 4  # of each clip without labels
SYNTHETIC_COUNT = 50
# The total weight in the fit of one clip's copies, so that many copies of a clip do not count as many clips.
PERTURBED_WEIGHT, PASTED_WEIGHT, SYNTHETIC_WEIGHT = 2.0, 1.5, 0.5
MIRRORED = Transformation(stride=3, is_mirrored=True)
PASTE_FPS = 5.0


class Variant(NamedTuple):
    """A clip, or a copy of one."""

    group: str  # the row of the score table
    name: str  # says how it differs from the recording
    weight: float  # in the fit
    clip: Clip


class Run(NamedTuple):
    """The detector's results for one variant."""

    variant: Variant  # without its frames
    packed_results: bytes  # MessagePack, to save memory
    seconds: float
    bags: list[Bag]

    def iter_results(self) -> Iterator[FrameResult]:
        """Yield the result of each frame."""
        return map(FrameResult.unpack, msgpack.unpackb(self.packed_results))


def generate_variants(sources: Sequence[Source], fps: float, effort: float = 1.0, seed: int = 0) -> Iterator[Variant]:
    """Yield each clip of `sources`, its copies, and synthetic clips. Raises `SourceError`."""

    def make_seeds(count: int) -> range:
        return range(seed, seed + max(round(effort * count), 1))

    labelled_directories = {source.directory_name for source in sources if source.labels}
    cutouts: list[tuple[str, Cutout]] = []
    for source in sorted(sources, key=lambda source: not source.labels):  # labelled clips supply the cutouts
        clip, group = source.load_clip(fps), source.directory_name
        yield from _add_reversal(Variant(group, "as recorded", 1.0, clip))
        enlarged = transform_clip(clip, [make_enlargement(clip)])[0]
        yield from _add_reversal(Variant(f"{group}, enlarged", "enlarged", 1.0, enlarged))
        if group in labelled_directories:
            yield Variant(group, "mirrored", 1.0, transform_clip(clip, [MIRRORED])[0])
            yield from generate_perturbations(clip, group, make_seeds(PERTURBATION_COUNT))
        tracked = track_clip(transform_clip(clip, [Transformation(stride=max(round(clip.fps / PASTE_FPS), 1))])[0])
        if source.labels:
            cutouts += [(clip.view, cutout) for cutout in extract_cutouts(tracked)]
            continue
        for copy_seed in (seeds := make_seeds(PASTE_COUNT)):
            if pasted := paste_cutout(tracked, [cutout for view, cutout in cutouts if view != clip.view], copy_seed):
                yield from _add_reversal(
                    Variant("pasted objects", f"seed {copy_seed}", PASTED_WEIGHT / len(seeds), pasted)
                )
    for scene_seed in make_seeds(SYNTHETIC_COUNT):
        clip = make_synthetic_clip(scene_seed)
        yield from _add_reversal(Variant("synthetic scenes", "as rendered", SYNTHETIC_WEIGHT, clip))


def generate_perturbations(clip: Clip, group: str, seeds: range) -> Iterator[Variant]:
    """Yield `clip` under the random transformation of each of `seeds`, and the reversal of each that has one."""
    copies = transform_clip(clip, [sample_transformation(clip, seed) for seed in seeds])
    for seed, copy in zip(seeds, copies, strict=True):
        yield from _add_reversal(Variant(f"{group}, perturbed", f"seed {seed}", PERTURBED_WEIGHT / len(seeds), copy))


def _add_reversal(variant: Variant) -> Iterator[Variant]:
    yield variant
    if clip := reverse_clip(variant.clip):
        yield variant._replace(name=f"{variant.name}, reversed", clip=clip)


def run_variant(variant: Variant, detector: Detector) -> Run:
    """Return the results of a new `detector` for `variant`, and the training examples in them."""
    clip = variant.clip
    results = clip.process_frames(detector)
    bags = make_bags(collect_examples(results, clip.labels), variant.weight)
    packed_results = msgpack.packb([result.pack() for result in results])
    return Run(variant._replace(clip=replace(clip, frames=[])), packed_results, clip.duration, bags)


def fit_runs(runs: Sequence[Run], excluded_view: str | None = None) -> AlarmModel:
    """Return the model fitted to `runs`, except those of `excluded_view`."""
    return fit_model([bag for run in runs if run.variant.clip.view != excluded_view for bag in run.bags])


def cross_validate(runs: Sequence[Run]) -> dict[str, Counter[str]]:
    """Return the alarm counts of each group, with each view scored by a model that was fitted without it.

    The keys are the fields of `AlarmMatches`, "seconds" and, for a group that has no labels, "false_at_default_delay".
    """
    models = {view: fit_runs(runs, view) for view in {run.variant.clip.view for run in runs}}
    labelled_groups = {run.variant.group for run in runs if run.variant.clip.labels}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for run in runs:
        group, clip = run.variant.group, run.variant.clip
        rules = Rules(abandoned_after=clip.delay, alarm_model=models[clip.view])
        outcomes = match_alarms(run.iter_results(), clip.labels, rules).count_outcomes()
        counts[group].update(outcomes, seconds=round(run.seconds))
        if group not in labelled_groups:
            false_alarms = match_alarms(run.iter_results(), [], Rules(alarm_model=models[clip.view])).false
            counts[group].update(false_at_default_delay=len(false_alarms))
    return counts
