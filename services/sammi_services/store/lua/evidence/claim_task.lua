-- Postpones a due task by a delay that grows with its attempt count. Returns 1, or 0 if it is not due.
-- KEYS: one stage's schedule, attempt counts
-- ARGV: record ID
-- Constants: MAX_SCHEDULE_AHEAD_MS, RETRY_SECONDS, MAX_RETRY_SECONDS
--#include clock
local SCHEDULE, ATTEMPT_COUNTS = unpack(KEYS)
local due_at = tonumber(redis.call('ZSCORE', SCHEDULE, ARGV[1]))
if not due_at or (due_at > now and due_at < now + MAX_SCHEDULE_AHEAD_MS) then return 0 end
local delay_seconds = math.min(RETRY_SECONDS * redis.call('HINCRBY', ATTEMPT_COUNTS, ARGV[1], 1), MAX_RETRY_SECONDS)
redis.call('ZADD', SCHEDULE, string.format('%d', now + 1000 * delay_seconds), ARGV[1])
return 1
