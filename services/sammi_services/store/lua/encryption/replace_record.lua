-- Replaces a field of a hash. Returns 1, or 0 if its value is not the expected one.
-- KEYS: the hash
-- ARGV: field, expected value, new value
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
return 1
