-- Postpones a scheduled task to at least RETRY_SECONDS from now.
-- KEYS: one stage's schedule
-- ARGV: record ID
-- Constants: RETRY_SECONDS
--#include clock
redis.call('ZADD', KEYS[1], 'XX', 'GT', string.format('%d', now + 1000 * RETRY_SECONDS), ARGV[1])
