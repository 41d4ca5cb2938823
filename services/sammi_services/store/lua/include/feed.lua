-- Names the first KEYS of every feed script, and defines the functions that they share.
-- Constants: INDEX_PREFIX
local FEED, META, IDS, OPEN, SKEW, REVIEWS, QUEUE = unpack(KEYS, 1, 7)

-- `type_phase` is "type:phase". An empty argument matches every value.
local function get_index_key(camera, type_phase) return INDEX_PREFIX .. ':' .. camera .. ':' .. type_phase end

local function get_index_keys(camera, event_type, phase)
  local type_phase = event_type .. ':' .. phase
  return {get_index_key(camera, ''), get_index_key('', type_phase), get_index_key(camera, type_phase)}
end

local function get_episode_field(camera, event) return camera .. ' ' .. event.type .. ' ' .. event.subject end

-- Converts an array of alternating names and values to a table.
local function parse_fields(array)
  local fields = {}
  for i = 1, #array, 2 do fields[array[i]] = array[i + 1] end
  return fields
end

-- Returns the cursor of the last event that was appended.
local function read_head()
  local last_entry = redis.call('XREVRANGE', FEED, '+', '-', 'COUNT', 1)[1]
  local trimmed, erased = unpack(redis.call('HMGET', META, 'trimmed', 'erased'))
  local head = last_entry and last_entry[1] or trimmed or '0-0'
  if not erased then return head end
  local time, sequence = head:match('(%d+)-(%d+)')
  local erased_time, erased_sequence = erased:match('(%d+)-(%d+)')
  local difference = time == erased_time and sequence - erased_sequence or time - erased_time
  return difference > 0 and head or erased
end

-- Adds the alarm that starts at `cursor` to the queue if it is retained and unreviewed, and otherwise removes it.
local function update_alarm_queue(episode, cursor)
  if redis.call('HEXISTS', REVIEWS, episode) == 1 or not redis.call('XRANGE', FEED, cursor, cursor)[1] then
    redis.call('ZREM', QUEUE, cursor)
  else
    -- A score has 53 bits, which fit the time and a sequence number below 1000.
    local time, sequence = cursor:match('(%d+)-(%d+)')
    redis.call('ZADD', QUEUE, string.format('%s%03d', time, math.min(sequence, 999)), cursor)
  end
end
