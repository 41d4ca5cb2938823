-- Returns {head cursor, the records of the open episodes}.
-- KEYS: see feed
--#include feed
return {read_head(), redis.call('HVALS', OPEN)}
