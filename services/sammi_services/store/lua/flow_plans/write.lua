-- Replaces all plans, and keeps the time at which this update started.
-- KEYS: plans
-- ARGV: pairs of a worker name and its plan
local started_at = redis.call('HGET', KEYS[1], '') or '0'
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], '', started_at)
for i = 1, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
