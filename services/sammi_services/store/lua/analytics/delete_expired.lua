-- Deletes the given keys, except those whose expiry has been postponed since the caller listed them.
-- KEYS: expiry schedule, then the keys to delete
-- ARGV: retention time in milliseconds
local SCHEDULE = KEYS[1]
for i = 2, #KEYS do
  if tonumber(redis.call('ZSCORE', SCHEDULE, KEYS[i]) or math.huge) <= tonumber(ARGV[1]) then
    redis.call('DEL', KEYS[i])
    redis.call('ZREM', SCHEDULE, KEYS[i])
  end
end
