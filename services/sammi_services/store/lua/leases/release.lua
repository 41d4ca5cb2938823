-- Deletes a worker's lease.
-- KEYS: see lease_table
-- ARGV: worker name
--#include lease_table
redis.call('HDEL', WORKERS, ARGV[1])
advance_epoch()
