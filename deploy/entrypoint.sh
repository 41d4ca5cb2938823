#!/bin/sh
# The image contains kernels compiled for the CPU that built it. Another CPU adds its own to this writable copy.
# The rename is atomic, so a container that is killed during the copy leaves no partial cache.
[ -d "$NUMBA_CACHE_DIR" ] || {
    cp -RT /opt/sammi/kernels "$NUMBA_CACHE_DIR.new" && mv "$NUMBA_CACHE_DIR.new" "$NUMBA_CACHE_DIR"
}
exec sammi "$@"
