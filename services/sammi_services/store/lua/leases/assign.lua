-- Changes camera assignments, and records that every camera has an owner. Returns 1, or 0 if the epoch is not the
-- expected one. The new epoch replaces NEW_FENCING_TOKEN. It follows the clock, so it exceeds any token that a failover
-- has lost.
-- KEYS: see lease_table
-- ARGV: expected epoch, camera list revision, then pairs of a camera ID and its assignment ('' deletes it)
-- Constants: NEW_FENCING_TOKEN, CHECK_INTERVAL_MS
--#include assignment
local epoch = redis.call('GET', EPOCH)
if epoch ~= ARGV[1] then return 0 end
if #ARGV > 2 then epoch = advance_epoch() end
for i = 3, #ARGV, 2 do
  set_assignment(ARGV[i], (ARGV[i + 1]:gsub(' ' .. NEW_FENCING_TOKEN .. ' ', ' ' .. epoch .. ' ')))
end
local next_check_at = string.format('%d', now + CHECK_INTERVAL_MS)
redis.call('HSET', STATE, 'checked_epoch', epoch, 'checked_revision', ARGV[2], 'next_check_at', next_check_at)
return 1
