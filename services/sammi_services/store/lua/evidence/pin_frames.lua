-- Copies frames from a camera's stream to its hash of pins, within a budget, and deletes the pins of other subjects.
-- KEYS: frames, pins
-- ARGV: budget in bytes, the caller's stream position, JSON array of retained subjects, JSON array of slots by rank
-- Constants: MAX_FRAMES, MIN_FRAMES, TTL_SECONDS
local FRAMES, PINS = unpack(KEYS)
local budget_bytes, position = tonumber(ARGV[1]), tonumber(ARGV[2])
local is_retained = {}
for _, subject in ipairs(cjson.decode(ARGV[3])) do is_retained[subject] = true end

-- `pins` is sorted by rank, and `is_pinned` is keyed by "subject frame_id".
local pins, is_pinned, total_bytes = {}, {}, 0

local function register_pin(field, size)
  local subject_and_frame, rank = string.match(field, '(.+) (%d+)')
  local index = #pins + 1
  while index > 1 and pins[index - 1].rank > tonumber(rank) do index = index - 1 end
  table.insert(pins, index, {field = field, rank = tonumber(rank), size = size})
  is_pinned[subject_and_frame], total_bytes = true, total_bytes + size
end

-- Evicts pins of a higher rank until `size` more bytes fit. Returns whether the new pin may be added.
local function evict_pins(size, rank)
  while total_bytes + size > budget_bytes or #pins >= MAX_FRAMES do
    if #pins == 0 or pins[#pins].rank <= rank then return rank == 0 and #pins < MIN_FRAMES end
    local evicted = table.remove(pins)
    redis.call('HDEL', PINS, evicted.field)
    total_bytes = total_bytes - evicted.size
  end
  return true
end

-- Returns the ID and JPEG of the first frame in a range. The second read skips up to three entries without a JPEG.
local function find_frame(range_command, start_id, stop_id)
  for _, count in ipairs({1, 4}) do
    for _, entry in ipairs(redis.call(range_command, FRAMES, start_id, stop_id, 'COUNT', count)) do
      if entry[2][4] ~= '' then return string.sub(entry[1], 1, -3), entry[2][4] end
    end
  end
end

for _, field in ipairs(redis.call('HKEYS', PINS)) do
  local subject, frame_id = string.match(field, '(%S+) (%d+)')
  -- A frame after the caller's position was pinned by a later owner.
  if is_retained[subject] or tonumber(frame_id) > position then
    register_pin(field, redis.call('HSTRLEN', PINS, field))
  else
    redis.call('HDEL', PINS, field)
  end
end
-- The budget decreases when cameras are added.
evict_pins(0, 0)

for _, slot in ipairs(cjson.decode(ARGV[4])) do
  local rank, subject, first_id, target_id, last_id = unpack(slot)
  local frame_id, jpeg = find_frame('XREVRANGE', target_id, first_id)
  if not frame_id and rank == 0 then frame_id, jpeg = find_frame('XRANGE', target_id, last_id) end
  if frame_id and not is_pinned[subject .. ' ' .. frame_id] then
    if not evict_pins(#jpeg, rank) then break end
    local field = subject .. ' ' .. frame_id .. ' ' .. rank
    redis.call('HSET', PINS, field, jpeg)
    register_pin(field, #jpeg)
  end
end
redis.call('EXPIRE', PINS, TTL_SECONDS)
