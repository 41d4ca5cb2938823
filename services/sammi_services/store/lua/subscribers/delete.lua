-- Deletes a subscriber and all its keys. Returns 1, or 0 if it does not exist.
-- KEYS: see subscriber
-- ARGV: subscriber ID
--#include subscriber
redis.call('DEL', unpack(KEYS, 2))
return redis.call('HDEL', RECORDS, ARGV[1])
