"""Measures what the crop classifier adds to the detector's CPU time and to its process's memory.

    python -m benchmarks.classifier CLIP...

CLIP is anything that `read_frames` takes. Detectors with and without the classifier take turns on each batch of
frames, and each batch counts at its best time in any round, which leaves out other programs' interference.
"""

import argparse
import time
from itertools import batched

import numpy as np
import psutil

from sammi import Detector, read_frames
from sammi.classification import NetworkClassifier, register_classifier
from sammi.warm_up import warm_up

BATCH_SIZE, ROUND_COUNT = 25, 3


class CountingClassifier(NetworkClassifier):
    crop_count = 0

    def classify(self, crop):
        self.crop_count += 1
        return super().classify(crop)


def measure_memory(frames):
    """Return the megabytes by which the process grows when it first classifies `frames`."""
    Detector(classifier="none").process_many(frames)
    before = psutil.Process().memory_info().rss
    Detector().process_many(frames)
    return (psutil.Process().memory_info().rss - before) / 1e6


def measure_cpu(frames):
    """Return the CPU seconds that `frames` take without the classifier and with it."""
    batches = list(batched(frames, BATCH_SIZE, strict=False))
    seconds = np.empty((ROUND_COUNT, len(batches), 2))
    for round_seconds in seconds:
        detectors = Detector(classifier="none"), Detector(classifier="counting")
        for batch_index, batch in enumerate(batches):
            for index in (0, 1) if batch_index % 2 else (1, 0):
                start = time.thread_time()
                for frame in batch:
                    detectors[index].process(*frame)
                round_seconds[batch_index, index] = time.thread_time() - start
    return seconds.min(axis=0).sum(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", nargs="+", metavar="CLIP")
    register_classifier("counting", classifier := CountingClassifier.load())
    total_without = total_with = 0.0
    for index, clip in enumerate(parser.parse_args().clips):
        frames, classifier.crop_count = list(read_frames(clip)), 0
        if index == 0:
            print(f"memory: {measure_memory(frames):+.0f} MB")
            warm_up()
        without, with_classifier = measure_cpu(frames)
        total_without, total_with = total_without + without, total_with + with_classifier
        rate = classifier.crop_count / ROUND_COUNT / frames[-1][1]
        print(f"{clip}: {with_classifier / without - 1:+.1%} CPU, {rate:.1f} crops a second", flush=True)
    print(f"all clips: {total_with / total_without - 1:+.1%} CPU")


if __name__ == "__main__":
    main()
