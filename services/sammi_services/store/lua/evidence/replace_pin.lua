-- Replaces the JPEG of a pin, unless the pin has been deleted.
-- KEYS: pins
-- ARGV: field, JPEG
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end
