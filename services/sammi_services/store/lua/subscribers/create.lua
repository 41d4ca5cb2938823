-- Stores a new subscriber. Returns 1, or 0 if MAX_SUBSCRIBERS exist.
-- KEYS: see subscriber
-- ARGV: subscriber ID, record, initial cursor
-- Constants: MAX_SUBSCRIBERS, PROGRESS_VERSION
--#include subscriber
local id, record, cursor = unpack(ARGV)
if redis.call('HLEN', RECORDS) >= MAX_SUBSCRIBERS then return 0 end
redis.call('HSET', PROGRESS, 'version', PROGRESS_VERSION, 'cursor', cursor)
return redis.call('HSET', RECORDS, id, record)
