-- Finds the first `count` matching events in a range of IDs. It merges the indexes if they are declared, and otherwise
-- scans a bounded part of the feed.
-- Returns {head cursor, {first cursor, trimmed cursor}, {{cursor, CloudEvent}, ...}, server time in seconds}, or nil
-- if the scan was inconclusive and the caller must declare the indexes.
-- KEYS: see feed, then optionally the index of each combination of camera and "type:phase"
-- ARGV: '1' for newest first, start ID, stop ID, count, JSON arrays of cameras and of "type:phase" ([""] matches all)
-- Constants: SCAN_MIN_ENTRIES, SCAN_ENTRIES_PER_RESULT
--#include feed
local newest_first, start_id, stop_id, count = ARGV[1] == '1', ARGV[2], ARGV[3], tonumber(ARGV[4])
local cameras, type_phases = cjson.decode(ARGV[5]), cjson.decode(ARGV[6])
local range_command = newest_first and 'XREVRANGE' or 'XRANGE'
local matches = {}

local function to_set(array)
  local set = {}
  for _, member in ipairs(array) do set[member] = true end
  return set
end

-- Returns whether `matches` is complete.
local function scan_feed(max_entries)
  local entries = redis.call(range_command, FEED, start_id, stop_id, 'COUNT', max_entries)
  local camera_set, type_phase_set = to_set(cameras), to_set(type_phases)
  for _, entry in ipairs(entries) do
    local fields = parse_fields(entry[2])
    if (camera_set[''] or camera_set[fields.camera])
      and (type_phase_set[''] or type_phase_set[fields.type .. ':' .. fields.phase]) and #matches < count then
      matches[#matches + 1] = {entry[1], fields.event}
    end
  end
  return #entries < max_entries or #matches == count
end

-- Once there are `count` IDs, the last one bounds the remaining reads, so many indexes return few extra entries.
local function merge_indexes()
  local ids = {}
  local function sort_and_truncate()
    table.sort(ids, function(a, b)
      if newest_first then a, b = b, a end
      return a[1] < b[1] or (a[1] == b[1] and a[2] < b[2])
    end)
    for i = #ids, count + 1, -1 do ids[i] = nil end
  end
  for _, camera in ipairs(cameras) do
    for _, type_phase in ipairs(type_phases) do
      local key = get_index_key(camera, type_phase)
      for _, entry in ipairs(redis.call(range_command, key, start_id, stop_id, 'COUNT', count)) do
        local time, sequence = entry[1]:match('(%d+)-(%d+)')
        ids[#ids + 1] = {tonumber(time), tonumber(sequence), entry[1]}
      end
      if #ids >= 2 * count then
        sort_and_truncate()
        stop_id = ids[count][3]
      end
    end
  end
  sort_and_truncate()
  for i, id in ipairs(ids) do
    matches[i] = {id[3], parse_fields(redis.call('XRANGE', FEED, id[3], id[3])[1][2]).event}
  end
end

if cameras[1] == '' and type_phases[1] == '' then
  scan_feed(count)
elseif #KEYS > 7 then
  merge_indexes()
elseif #cameras * #type_phases > 0 and not scan_feed(SCAN_MIN_ENTRIES + SCAN_ENTRIES_PER_RESULT * count) then
  return false
end
return {read_head(), redis.call('HMGET', META, 'first', 'trimmed'), matches, redis.call('TIME')[1]}
