"""Draws SAMMI's blobs on a video with supervision, and prints its events: `supervision_overlay.py SOURCE TARGET`."""

import sys

import numpy as np
import supervision as sv

from sammi import Detector, Rules

source_path, target_path = sys.argv[1:]
video_info = sv.VideoInfo.from_video_path(source_path)
detector, rules = Detector(), Rules()
annotator = sv.BoxAnnotator(color_lookup=sv.ColorLookup.INDEX)

with sv.VideoSink(target_path, video_info) as sink:
    for index, bgr_image in enumerate(sv.get_video_frames_generator(source_path)):
        result = detector.process(bgr_image[..., ::-1], index / video_info.fps)
        for event in rules.update(result):
            print(event)
        boxes = np.array([blob.box for blob in result.blobs]).reshape(-1, 4)
        sink.write_frame(annotator.annotate(bgr_image, sv.Detections(sv.xywh_to_xyxy(boxes))))
