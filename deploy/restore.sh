#!/bin/sh
# Run in the durable Redis's container, with a backup on standard input. Redis reads it when it next starts.
# With appendonly enabled it ignores dump.rdb, but loads an RDB snapshot from the legacy file appendonly.aof.
set -eu
cat >restored.rdb
report=$(redis-check-rdb restored.rdb) || {
    echo "$report"
    echo "The backup failed redis-check-rdb, so nothing was replaced." >&2
    exit 1
}
# `redis-cli --rdb -` appends an EOF marker to the snapshot, which Redis would parse as an invalid command.
truncate --size "$(echo "$report" | sed -n 's/^\[offset \([0-9]*\)\].*RDB looks OK.*/\1/p')" restored.rdb
mv restored.rdb appendonly.aof
mv appendonlydir "before-restore-$(date +%s)"
echo "The backup is installed. Restart Redis to load it."
