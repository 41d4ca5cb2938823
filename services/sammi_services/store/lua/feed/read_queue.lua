-- Returns {head cursor, the length of the alarm queue, the cursors of its newest alarms}, or nil if the queue has not
-- been built in format QUEUE_VERSION.
-- KEYS: see feed
-- ARGV: the maximum number of cursors
-- Constants: QUEUE_VERSION, QUEUE_VERSION_FIELD
--#include feed
if tonumber(redis.call('HGET', META, QUEUE_VERSION_FIELD)) ~= QUEUE_VERSION then return false end
return {read_head(), redis.call('ZCARD', QUEUE), redis.call('ZRANGE', QUEUE, 0, ARGV[1] - 1, 'REV')}
