"""Prints the fraction of blocks that changed recently: `live.py CAMERA`. Set SAMMI_URL and SAMMI_TOKEN."""

import json
import os
import sys

import httpx
import numpy as np

url = f"{os.environ['SAMMI_URL']}/v1/cameras/{sys.argv[1]}/live"
headers = {"Authorization": f"Bearer {os.environ['SAMMI_TOKEN']}"}
with httpx.stream("GET", url, headers=headers, timeout=30) as response:
    for line in response.raise_for_status().iter_lines():
        if line.startswith("data: ") and (frame := json.loads(line[6:]))["ages"]:
            changed_fraction = np.mean(np.array(frame["ages"]["seconds"]) < 10)
            counts = f"{len(frame['blobs'])} blobs, {len(frame['tracks'])} tracks"
            print(f"{frame['time']} {counts}, {changed_fraction:.0%} changed in the last 10 s", flush=True)
