-- Returns {a worker's plan, 1 if it is to update all plans}. One caller in each interval is told to.
-- KEYS: plans
-- ARGV: worker name, interval in milliseconds
--#include clock
local should_update = math.abs(now - (redis.call('HGET', KEYS[1], '') or 0)) >= tonumber(ARGV[2])
if should_update then redis.call('HSET', KEYS[1], '', string.format('%d', now)) end
return {redis.call('HGET', KEYS[1], ARGV[1]), should_update and 1 or 0}
