"""Prints every abandoned object, past and new, by polling the REST API. Set SAMMI_URL and SAMMI_TOKEN."""

import json
import os
import sys
import time

import httpx

api = httpx.Client(base_url=os.environ["SAMMI_URL"], headers={"Authorization": f"Bearer {os.environ['SAMMI_TOKEN']}"})
query = {"type": "object.abandoned"}
while True:
    response = api.get("/v1/events", params=query)
    if response.status_code == 410:
        print("some events expired unread", file=sys.stderr)
        query["cursor"] = response.json()["oldest"]
        continue
    page = response.raise_for_status().json()
    for event in page["events"]:
        print(json.dumps(event), flush=True)
    query["cursor"] = page["next"]  # persist it to resume after a restart
    if not page["more"]:
        time.sleep(1)
