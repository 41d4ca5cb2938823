-- Reads and writes assignments, which are "owner fencing_token target_owner". The index has "worker camera" for both.
-- KEYS: see lease_table
--#include lease_table
local function parse_assignment(assignment) return assignment:match('(%S+) (%S+) (%S+)') end

local function add_to_index(camera, assignment)
  local owner, _, target_owner = parse_assignment(assignment)
  redis.call('ZADD', INDEX, '0', owner .. ' ' .. camera, '0', target_owner .. ' ' .. camera)
end

-- An empty `assignment` deletes the camera's.
local function set_assignment(camera, assignment)
  local previous = redis.call('HGET', OWNERS, camera)
  if previous then
    local owner, _, target_owner = parse_assignment(previous)
    redis.call('ZREM', INDEX, owner .. ' ' .. camera, target_owner .. ' ' .. camera)
  end
  if assignment == '' then return redis.call('HDEL', OWNERS, camera) end
  redis.call('HSET', OWNERS, camera, assignment)
  add_to_index(camera, assignment)
end
