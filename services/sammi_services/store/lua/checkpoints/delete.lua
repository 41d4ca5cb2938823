-- Deletes all KEYS if the caller's fencing token is the stored one. Returns the number deleted, or nil.
-- KEYS: checkpoint, then the keys that depend on it
-- ARGV: fencing token
if redis.call('HGET', KEYS[1], 'fence') == ARGV[1] then return redis.call('DEL', unpack(KEYS)) end
