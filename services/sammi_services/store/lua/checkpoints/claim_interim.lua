-- Stores a new owner's fencing token in an interim checkpoint. Returns {serial, position, state}, with nil for each
-- if there is none.
-- KEYS: interim checkpoint
-- ARGV: fencing token
-- Constants: TTL_SECONDS
if tonumber(redis.call('HGET', KEYS[1], 'fence') or 0) < tonumber(ARGV[1]) then
  redis.call('HSET', KEYS[1], 'fence', ARGV[1])
  redis.call('EXPIRE', KEYS[1], TTL_SECONDS)
end
return redis.call('HMGET', KEYS[1], 'serial', 'position', 'state')
