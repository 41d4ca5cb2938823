"""Prints events from the SSE stream, and resumes it after a disconnect. Set SAMMI_URL and SAMMI_TOKEN."""

import os
import sys
import time

import httpx

url = f"{os.environ['SAMMI_URL']}/v1/events/stream"
headers = {"Authorization": f"Bearer {os.environ['SAMMI_TOKEN']}"}
while True:
    try:
        with httpx.stream("GET", url, headers=headers, timeout=30) as response:
            if response.is_client_error:  # such as 410: the cursor has expired
                sys.exit(response.read().decode())
            print("connected", file=sys.stderr, flush=True)
            message = {}
            for line in response.iter_lines():
                if line:
                    field, _, value = line.partition(": ")
                    message[field] = value
                    continue
                if "data" in message and "event" not in message:  # a blank line ends a message
                    print(message["data"], flush=True)
                if "id" in message:
                    headers["Last-Event-ID"] = message["id"]
                message = {}
    except httpx.TransportError as error:
        print(error, file=sys.stderr)
    time.sleep(1)
