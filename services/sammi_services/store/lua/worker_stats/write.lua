-- Stores a worker's statistics, prefixed with the server's time because the workers' clocks may differ.
-- KEYS: the service's statistics
-- ARGV: worker name, encoded statistics
-- Constants: TIMESTAMP_DIGITS
--#include clock
redis.call('HSET', KEYS[1], ARGV[1], string.format('%0' .. TIMESTAMP_DIGITS .. 'd', now) .. ARGV[2])
