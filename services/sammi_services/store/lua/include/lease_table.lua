-- Names the keys that all lease scripts share, and keeps the index of assignments by worker current.
-- STATE has `indexed_epoch`, the epoch that INDEX is valid for; `checked_epoch` and `checked_revision`, at which every
-- camera was last found to have an owner; and `next_check_at`, before which no worker is told to check again.
-- KEYS: epoch, workers, owners, index, state
--#include clock
local EPOCH, WORKERS, OWNERS, INDEX, STATE = unpack(KEYS, 1, 5)

-- Increments the epoch and returns it. An index that was stale stays stale.
local function advance_epoch()
  local previous = redis.call('GET', EPOCH)
  local epoch = advance_counter(EPOCH)
  if redis.call('HGET', STATE, 'indexed_epoch') == previous then redis.call('HSET', STATE, 'indexed_epoch', epoch) end
  return epoch
end
