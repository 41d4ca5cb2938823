-- Returns {epoch, leases, the assignments that have a worker as their owner or target owner}.
-- KEYS: see lease_table
-- ARGV: worker name
--#include assignment
local worker, epoch = ARGV[1], redis.call('GET', EPOCH)
if redis.call('HGET', STATE, 'indexed_epoch') ~= epoch then -- a release without the index has changed the table
  redis.call('DEL', INDEX)
  local fields = redis.call('HGETALL', OWNERS)
  for i = 1, #fields, 2 do add_to_index(fields[i], fields[i + 1]) end
  redis.call('HSET', STATE, 'indexed_epoch', epoch or '0')
end
local assignments = {}
for i, member in ipairs(redis.call('ZRANGE', INDEX, '[' .. worker .. ' ', '(' .. worker .. '!', 'BYLEX')) do
  local camera = member:sub(#worker + 2)
  assignments[2 * i - 1], assignments[2 * i] = camera, redis.call('HGET', OWNERS, camera)
end
return {epoch, redis.call('HGETALL', WORKERS), assignments}
