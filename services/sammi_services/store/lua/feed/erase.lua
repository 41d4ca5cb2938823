-- Deletes events with their index entries, and an episode's reviews with its last event. It skips open episodes.
-- Returns the number of events deleted.
-- KEYS: see feed, then the events' indexes
-- ARGV: cursors
-- Constants: EVENT_OVERHEAD_BYTES, HISTORY_SUFFIX, INSTANT_TYPES
--#include feed
local head, erased_count = read_head(), 0
for _, cursor in ipairs(ARGV) do
  local entry = redis.call('XRANGE', FEED, cursor, cursor)[1]
  local fields = entry and parse_fields(entry[2])
  local event = fields and cjson.decode(fields.event)
  local episode = event and fields.camera .. ' ' .. fields.type .. ' ' .. event.subject
  if episode and redis.call('HEXISTS', OPEN, episode) == 0 then
    redis.call('XDEL', FEED, cursor)
    redis.call('HDEL', IDS, event.id)
    redis.call('ZREM', QUEUE, cursor)
    if fields.phase == 'end' or (INSTANT_TYPES[fields.type] and fields.phase == 'start') then
      redis.call('HDEL', REVIEWS, episode, episode .. HISTORY_SUFFIX)
    end
    for _, key in ipairs(get_index_keys(fields.camera, fields.type, fields.phase)) do
      redis.call('XDEL', key, cursor)
      if redis.call('XLEN', key) == 0 then redis.call('DEL', key) end
    end
    redis.call('HINCRBY', META, 'bytes', -#fields.event - EVENT_OVERHEAD_BYTES)
    if cursor == head then redis.call('HSET', META, 'erased', cursor) end -- the head cursor must not move back
    erased_count = erased_count + 1
  end
end
return erased_count
