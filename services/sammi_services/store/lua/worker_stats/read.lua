-- Returns the statistics written within MAX_AGE_MS, with their timestamp prefixes, and deletes the others.
-- KEYS: each service's statistics
-- Constants: MAX_AGE_MS, TIMESTAMP_DIGITS
--#include clock
local records = {}
for _, key in ipairs(KEYS) do
  local fields = redis.call('HGETALL', key)
  for i = 1, #fields, 2 do
    local worker, record = fields[i], fields[i + 1]
    if math.abs(now - string.sub(record, 1, TIMESTAMP_DIGITS)) > MAX_AGE_MS then
      redis.call('HDEL', key, worker)
    else
      table.insert(records, record)
    end
  end
end
return records
