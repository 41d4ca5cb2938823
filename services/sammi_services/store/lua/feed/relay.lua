-- Appends the outbox entries that the feed does not have yet.
-- Returns the cameras whose relayed number is below the expected one. If there are any, nothing is written.
-- KEYS: see feed, then the relayed numbers and the events' indexes
-- ARGV: JSON object of expected numbers by camera, then for each event: camera ID, outbox number, time, CloudEvent
--#include feed_append
local RELAYED = KEYS[8]
local function read_relayed_number(camera) return tonumber(redis.call('HGET', RELAYED, camera) or 0) end

local rolled_back_cameras = {}
for camera, expected_number in pairs(cjson.decode(ARGV[1])) do
  if read_relayed_number(camera) < expected_number then table.insert(rolled_back_cameras, camera) end
end
if #rolled_back_cameras > 0 then return rolled_back_cameras end

local trimmed_time = tonumber(string.match(redis.call('HGET', META, 'trimmed') or '-1', '-?%d+'))
for i = 2, #ARGV, 4 do
  local camera, number, event_time, text = ARGV[i], ARGV[i + 1], tonumber(ARGV[i + 2]), ARGV[i + 3]
  -- A camera's shard reuses outbox numbers after a rollback, so they identify a duplicate only among events that are
  -- old enough for retention to have deleted their IDs.
  local is_next = tonumber(number) > read_relayed_number(camera)
  local is_new = redis.call('HEXISTS', IDS, cjson.decode(text).id) == 0 and (is_next or event_time > trimmed_time)
  -- An ID from the server's clock exceeds any that a failover has lost, so no subscriber's cursor skips the entry.
  if is_new then append_event(camera, text, event_time, now) end
  if is_new or is_next then redis.call('HSET', RELAYED, camera, number) end
end
return {}
