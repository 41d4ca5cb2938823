-- Marks a camera as watched for WATCH_MS, and deletes expired marks.
-- KEYS: watched cameras
-- ARGV: camera ID
-- Constants: WATCH_MS
--#include clock
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
redis.call('ZADD', KEYS[1], string.format('%d', now + WATCH_MS), ARGV[1])
