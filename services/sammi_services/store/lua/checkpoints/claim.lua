-- Stores a new owner's fencing token. Returns {serial, position, state}, or nil if a higher token is stored.
-- KEYS: checkpoint
-- ARGV: fencing token
if tonumber(redis.call('HGET', KEYS[1], 'fence') or 0) > tonumber(ARGV[1]) then return false end
redis.call('HSET', KEYS[1], 'fence', ARGV[1])
return {redis.call('HINCRBY', KEYS[1], 'serial', 0), unpack(redis.call('HMGET', KEYS[1], 'place', 'state'))}
