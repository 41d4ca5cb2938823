-- Returns the IDs of the records whose task is due, including those scheduled before a backward clock step.
-- KEYS: one stage's schedule
-- Constants: MAX_SCHEDULE_AHEAD_MS
--#include clock
local ids = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', string.format('%d', now))
for _, id in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], string.format('%d', now + MAX_SCHEDULE_AHEAD_MS), '+inf')) do
  table.insert(ids, id)
end
return ids
