-- Deletes up to BATCH_SIZE of the oldest events, with their index entries and reviews. Its first write is a deletion,
-- so it runs even when Redis is full.
-- Returns the number of events deleted or, before any write, the required index keys if some are not declared.
-- KEYS: see feed, then indexes
-- ARGV: the earliest ID time to retain in milliseconds, the maximum size of the feed in bytes
-- Constants: BATCH_SIZE, EVENT_OVERHEAD_BYTES, HISTORY_SUFFIX, HOUR_MS, INSTANT_TYPES
--#include feed
local min_time, max_bytes = tonumber(ARGV[1]), tonumber(ARGV[2])
local total_bytes = tonumber(redis.call('HGET', META, 'bytes') or 0)
local function is_retained(entry) return total_bytes <= max_bytes and tonumber(entry[1]:match('%d+')) >= min_time end

local first_entry = redis.call('XRANGE', FEED, '-', '+', 'COUNT', 1)[1]
if not first_entry or is_retained(first_entry) then return 0 end

local expired, index_keys, last_cursor = {}, {}, nil
for _, entry in ipairs(redis.call('XRANGE', FEED, '-', '+', 'COUNT', BATCH_SIZE)) do
  if is_retained(entry) then break end
  local fields = parse_fields(entry[2])
  fields.cursor = entry[1]
  table.insert(expired, fields)
  for _, key in ipairs(get_index_keys(fields.camera, fields.type, fields.phase)) do index_keys[key] = true end
  total_bytes, last_cursor = total_bytes - #fields.event - EVENT_OVERHEAD_BYTES, entry[1]
end

local declared_keys, required_keys, all_declared = {}, {}, true
for _, key in ipairs(KEYS) do declared_keys[key] = true end
for key in pairs(index_keys) do
  table.insert(required_keys, key)
  all_declared = all_declared and declared_keys[key]
end
if not all_declared then return required_keys end

for _, fields in ipairs(expired) do
  local event = cjson.decode(fields.event)
  redis.call('HDEL', IDS, event.id)
  redis.call('ZREM', QUEUE, fields.cursor)
  if fields.phase == 'end' or INSTANT_TYPES[fields.type] then
    local episode = get_episode_field(fields.camera, event)
    redis.call('HDEL', REVIEWS, episode, episode .. HISTORY_SUFFIX)
  end
end

local last_time, last_sequence = last_cursor:match('(%d+)-(%d+)')
local min_id = last_time .. '-' .. string.format('%d', last_sequence + 1)
redis.call('XTRIM', FEED, 'MINID', min_id)
for key in pairs(index_keys) do
  redis.call('XTRIM', key, 'MINID', min_id)
  if redis.call('XLEN', key) == 0 then redis.call('DEL', key) end
end
for hour, skew_range in pairs(parse_fields(redis.call('HGETALL', SKEW))) do
  if (hour + 1) * HOUR_MS + skew_range:match('%S+$') < tonumber(last_time) then redis.call('HDEL', SKEW, hour) end
end
redis.call('HSET', META, 'trimmed', last_cursor, 'bytes', string.format('%d', math.max(total_bytes, 0)))
return #expired
