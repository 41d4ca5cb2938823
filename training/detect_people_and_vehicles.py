# /// script
# dependencies = ["av", "pillow", "timm", "torch", "transformers"]
# ///
"""Labels people and vehicles in sampled video frames with DETR, as training data for the crop classifier.

    uv run training/detect_people_and_vehicles.py OUTPUT_DIRECTORY VIDEO...

Writes NAME.csv for each video. A row is `frame,label,x,y,width,height`, with frames counted from 1. A sampled frame
without detections has one row with the label `none`. SAMMI itself needs none of this script's dependencies.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import av
import torch
from PIL import Image
from transformers import DetrForObjectDetection, DetrImageProcessor

MODEL = "facebook/detr-resnet-50"
REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
LABELS = {"person": "person"} | dict.fromkeys(("car", "truck", "bus", "train"), "vehicle")
MIN_CONFIDENCE = 0.7
INPUT_SIZE = {"shortest_edge": 480, "longest_edge": 720}  # pixels; larger finds smaller people and takes longer


def sample_frames(video: Path, interval_seconds: float) -> Iterator[tuple[int, Image.Image]]:
    """Yield the number and the image of one frame in each `interval_seconds`."""
    with av.open(str(video)) as container:
        step = round(interval_seconds * container.streams.video[0].average_rate)
        for number, frame in enumerate(container.decode(video=0), 1):
            if number % step == 0:
                yield number, frame.to_image()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--interval", type=float, default=2, help="seconds between sampled frames (default: 2)")
    parser.add_argument("--model", default=MODEL, help=f"a directory that holds a copy of {MODEL}")
    args = parser.parse_args()
    processor = DetrImageProcessor.from_pretrained(args.model, revision=REVISION, size=INPUT_SIZE)
    model = DetrForObjectDetection.from_pretrained(args.model, revision=REVISION).to(memory_format=torch.channels_last)
    for video in args.videos:
        rows = []
        for number, image in sample_frames(video, args.interval):
            with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
                outputs = model(**processor(images=image, return_tensors="pt"))
            outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
            (prediction,) = processor.post_process_object_detection(outputs, MIN_CONFIDENCE, [image.size[::-1]])
            boxes = prediction["boxes"].tolist()
            detections = [
                f"{number},{label},{left:.0f},{top:.0f},{right - left:.0f},{bottom - top:.0f}\n"
                for index, (left, top, right, bottom) in zip(prediction["labels"], boxes, strict=True)
                if (label := LABELS.get(model.config.id2label[int(index)]))
            ]
            rows += detections or [f"{number},none,0,0,0,0\n"]
        (args.output_directory / f"{video.stem}.csv").write_text("".join(rows))


if __name__ == "__main__":
    main()
