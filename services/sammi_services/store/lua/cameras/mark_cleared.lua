-- Records that a service has finished the cleanup of a deleted camera.
-- KEYS: the service's removed set, list revision
-- ARGV: camera ID
--#include clock
redis.call('SREM', KEYS[1], ARGV[1])
advance_counter(KEYS[2])
