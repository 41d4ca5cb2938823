-- Returns {the cameras' records, their "revision created_at"}.
-- KEYS: cameras, revisions
-- ARGV: camera IDs, at most as many as `unpack` accepts
return {redis.call('HMGET', KEYS[1], unpack(ARGV)), redis.call('HMGET', KEYS[2], unpack(ARGV))}
