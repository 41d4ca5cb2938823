-- Copies a camera's privacy settings, which apply to its data after its deletion, and the times of its existence.
-- A camera without any leaves those of an earlier camera with its ID, which may still have data.
-- KEYS: cameras, retained privacy settings, revisions
-- ARGV: camera ID
-- Constants: VERSION
--#include clock
local record = redis.call('HGET', KEYS[1], ARGV[1])
if not record then return end
local config, retained = cjson.decode(record).config, {}
for _, name in ipairs({'privacy_masks', 'evidence_days', 'max_retention_days'}) do retained[name] = config[name] end
if next(retained) == nil then return end
local created_at = tonumber(redis.call('HGET', KEYS[3], ARGV[1]):match('%d+$'))
local fields = {version = VERSION, config = retained, created_at = created_at, deleted_at = now}
redis.call('HSET', KEYS[2], ARGV[1], cjson.encode(fields))
