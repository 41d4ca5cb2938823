-- Stores a checkpoint with its events and writes. The serial makes it idempotent, so it can be resent after a lost
-- reply. A stored token or serial below the expected one means that Redis has lost writes.
-- Returns {errors of writes, outbox entries}, nil for a stale fencing token, or 0 for an unexpected serial.
-- KEYS: checkpoint, outbox, then the key of each write
-- ARGV: as unpacked below; `events` and `writes` are MessagePack arrays
local CHECKPOINT, OUTBOX = KEYS[1], KEYS[2]
local token, serial, position, state, events, writes, min_outbox_id, first_unrelayed_id, contiguous = unpack(ARGV)
local stored_token, stored_serial, stored_position = unpack(redis.call('HMGET', CHECKPOINT, 'fence', 'serial', 'place'))
if not stored_token or tonumber(stored_token) > tonumber(token) then return false end

local errors, increment = {}, tonumber(serial) - tonumber(stored_serial)
if increment ~= 0 or stored_position ~= position then
  if increment < 1 or (increment > 1 and contiguous == '1') then return 0 end
  redis.call('HSET', CHECKPOINT, 'fence', token, 'serial', serial, 'place', position, 'state', state)
  for _, event in ipairs(cmsgpack.unpack(events)) do
    redis.call('XADD', OUTBOX, redis.call('HINCRBY', CHECKPOINT, 'events', 1) .. '-0', 'event', event)
  end
  for _, write in ipairs(cmsgpack.unpack(writes)) do
    -- Scripts have no rollback, so a failed write must not prevent the remaining ones.
    local reply = redis.pcall(unpack(write))
    if type(reply) == 'table' and reply.err then table.insert(errors, reply.err) end
  end
end
redis.call('XTRIM', OUTBOX, 'MINID', min_outbox_id)
return {errors, redis.call('XRANGE', OUTBOX, first_unrelayed_id, '+')}
