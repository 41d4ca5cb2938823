-- Gives to its target owner, under a new fencing token, each camera that a worker still owns with the given token.
-- KEYS: see lease_table
-- ARGV: worker name, then pairs of a camera ID and a fencing token
--#include assignment
local was_checked = redis.call('HGET', STATE, 'checked_epoch') == redis.call('GET', EPOCH)
local epoch
for i = 2, #ARGV, 2 do
  local owner, fencing_token, target_owner = parse_assignment(redis.call('HGET', OWNERS, ARGV[i]) or '')
  if owner == ARGV[1] and fencing_token == ARGV[i + 1] then
    epoch = epoch or advance_epoch()
    set_assignment(ARGV[i], target_owner .. ' ' .. epoch .. ' ' .. target_owner)
  end
end
-- The check found every target owner active, so it holds after the transfer too.
if epoch and was_checked then redis.call('HSET', STATE, 'checked_epoch', epoch) end
