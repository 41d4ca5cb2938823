-- Defines `append_event`, which adds an event to the feed, its indexes, the open episodes and the alarm queue.
-- Constants: VERSION, HOUR_MS, EVENT_OVERHEAD_BYTES, INSTANT_TYPES, ALARM_TYPES
--#include clock
--#include feed

-- Widens the range of differences between entry IDs and event times that is stored for the hour of `event_time`.
local function record_skew(event_time, skew)
  local hour = math.floor(event_time / HOUR_MS)
  local min_skew, max_skew = string.match(redis.call('HGET', SKEW, hour) or '0 0', '(%S+) (%S+)')
  if skew < tonumber(min_skew) or skew > tonumber(max_skew) then
    redis.call('HSET', SKEW, hour, string.format('%d %d', math.min(skew, min_skew), math.max(skew, max_skew)))
  end
end

-- `text` is the CloudEvent, and `event_time` its time in milliseconds. The entry's ID is `id_time`, in milliseconds,
-- unless the previous ID is higher. Returns its cursor.
local function append_entry(camera, event_type, phase, text, event_time, id_time)
  local head = read_head()
  id_time = math.max(head:match('%d+'), id_time)
  local cursor = redis.call('XADD', FEED, string.format('%d-*', id_time),
    'version', VERSION, 'camera', camera, 'type', event_type, 'phase', phase, 'event', text)
  if head == '0-0' then redis.call('HSET', META, 'first', cursor) end
  redis.call('HINCRBY', META, 'bytes', #text + EVENT_OVERHEAD_BYTES)
  if id_time ~= event_time then record_skew(event_time, id_time - event_time) end
  for _, key in ipairs(get_index_keys(camera, event_type, phase)) do redis.call('XADD', key, cursor, '', '') end
  return cursor
end

local function append_event(camera, text, event_time, id_time)
  local event = cjson.decode(text)
  local phase, episode = event.data.phase, get_episode_field(camera, event)
  local cursor = append_entry(camera, event.type, phase, text, event_time, id_time)
  if phase == 'start' and ALARM_TYPES[event.type] then update_alarm_queue(episode, cursor) end
  local start_cursor, start_id = string.match(redis.call('HGET', OPEN, episode) or '', '^%S+ (%S+) (%S+)')
  redis.call('HSET', IDS, event.id, start_cursor and cursor .. ' ' .. start_cursor or cursor)
  if phase == 'end' then
    redis.call('HDEL', OPEN, episode)
    if start_cursor and redis.call('HEXISTS', IDS, start_id) == 1 then
      redis.call('HSET', IDS, start_id, start_cursor .. ' ' .. cursor)
    end
  elseif not INSTANT_TYPES[event.type] then
    redis.call('HSET', OPEN, episode, table.concat({cursor, start_cursor or cursor, start_id or event.id, text}, ' '))
  end
end
