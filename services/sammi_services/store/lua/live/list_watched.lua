-- Returns the watched cameras. The upper bound excludes marks from before a backward clock step.
-- KEYS: watched cameras
-- Constants: WATCH_MS
--#include clock
return redis.call('ZRANGEBYSCORE', KEYS[1], string.format('%d', now), string.format('%d', now + WATCH_MS))
