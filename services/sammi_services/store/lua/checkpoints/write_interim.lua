-- Replaces an interim checkpoint. Returns 1, or nil if a higher fencing token is stored.
-- KEYS: interim checkpoint
-- ARGV: fencing token, serial, position, state
-- Constants: TTL_SECONDS
if tonumber(redis.call('HGET', KEYS[1], 'fence') or 0) > tonumber(ARGV[1]) then return false end
redis.call('HSET', KEYS[1], 'fence', ARGV[1], 'serial', ARGV[2], 'position', ARGV[3], 'state', ARGV[4])
return redis.call('EXPIRE', KEYS[1], TTL_SECONDS)
