"""Prints events from the Redis feed as one member of a consumer group: `redis_group.py NAME`. Set SAMMI_REDIS_URL."""

import os
import sys

import redis

FEED, GROUP = "sammi:{feed}:events", "example"

client = redis.Redis.from_url(os.environ["SAMMI_REDIS_URL"], decode_responses=True, protocol=2)
try:
    client.xgroup_create(FEED, GROUP, "0", mkstream=True)  # "$" would start from now
except redis.ResponseError as error:
    if "BUSYGROUP" not in str(error):
        raise

start_id = "0"  # first this consumer's pending entries from before a crash, then new events
while True:
    response = client.xreadgroup(GROUP, sys.argv[1], {FEED: start_id}, count=100, block=2000)
    entries = response[0][1] if response else []
    for cursor, fields in entries:
        if fields:  # empty if retention has deleted the entry
            print(fields["event"], flush=True)
        client.xack(FEED, GROUP, cursor)
    if not entries:
        start_id = ">"
