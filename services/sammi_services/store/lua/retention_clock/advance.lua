-- Moves the retention time toward the wall clock at a bounded rate, and returns it in milliseconds.
-- KEYS: retention clock
-- ARGV: the caller's Unix time in milliseconds
-- Constants: MAX_RATE, MAX_INTERVAL_MS, MIN_WRITE_INTERVAL_MS
--#include clock
local target = math.min(now, tonumber(ARGV[1]))
local stored = redis.call('HMGET', KEYS[1], 'time', 'updated')
local time, elapsed = tonumber(stored[1] or target), now - tonumber(stored[2] or 0)
local max_change = MAX_RATE * math.max(0, math.min(elapsed, MAX_INTERVAL_MS))
time = math.max(time - max_change, math.min(target, time + max_change))
if math.abs(elapsed) >= MIN_WRITE_INTERVAL_MS then
  -- A full or read-only server rejects this write. A time is still returned, so that deletion can free memory.
  redis.pcall('HSET', KEYS[1], 'time', string.format('%d', time), 'updated', string.format('%d', now))
end
return math.min(time, target)
