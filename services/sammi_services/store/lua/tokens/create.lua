-- Stores an API token. Returns 1, 0 if the name is in use, -1 if MAX_TOKENS exist, or -2 if the digest is in use.
-- KEYS: tokens, token names
-- ARGV: lower-case name, digest, record
-- Constants: MAX_TOKENS
local TOKENS, NAMES = unpack(KEYS)
local name, digest, record = unpack(ARGV)
if redis.call('HLEN', NAMES) >= MAX_TOKENS then return -1 end
if redis.call('HEXISTS', TOKENS, digest) == 1 then return -2 end
if redis.call('HSETNX', NAMES, name, digest) == 0 then return 0 end
return redis.call('HSET', TOKENS, digest, record)
