-- Deletes an API token. Returns its digest, or nil if it does not exist.
-- KEYS: tokens, token names
-- ARGV: lower-case name
local TOKENS, NAMES = unpack(KEYS)
local digest = redis.call('HGET', NAMES, ARGV[1])
if digest then
  redis.call('HDEL', TOKENS, digest)
  redis.call('HDEL', NAMES, ARGV[1])
end
return digest
